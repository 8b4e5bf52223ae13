"""Reading and writing elements by index, and through views."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .composite import broadcast
from .graph import Graph, Value


def take(x: Value, indices: Value, axis: int) -> Value:
    """The shape of `indices` replaces the axis."""
    axis %= x.rank
    return x.graph.node("gather", [x, indices], (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), axis=axis)


def take_along(x: Value, indices: Value, axis: int) -> Value:
    return x.graph.node("gather_elements", [x, indices], indices.shape, axis=axis)


def index(x: Value, indices: Sequence[Value | None], adjacent: bool | None = None) -> Value:
    """Indexes each axis that has an array. Their shape takes their place if they are adjacent, or comes first."""
    axes = [axis for axis, given in enumerate(indices) if given is not None]
    others = [axis for axis in range(x.rank) if axis not in axes]
    arrays = broadcast([given for given in indices if given is not None])
    if len(axes) == 1 and adjacent is not False:
        return take(x, arrays[0], axes[0])
    flat = x.graph.constant(0)
    for axis, array in zip(axes, arrays, strict=True):
        flat = flat * x.shape[axis] + (array < 0).where(array + x.shape[axis], array)
    rows = x.permute(axes + others).reshape([math.prod(x.shape[n] for n in axes), *(x.shape[n] for n in others)])
    taken = take(rows, flat, 0)
    if not (axes[-1] - axes[0] < len(axes) if adjacent is None else adjacent):
        return taken
    before = range(flat.rank, flat.rank + axes[0])
    return taken.permute([*before, *(axis for axis in range(taken.rank) if axis not in before)])


def positions(graph: Graph, shape: Sequence[int], strides: Sequence[int] | None = None, offset: int = 0) -> Value:
    """Where each element lies in memory. By default they lie in row-major order."""
    total = graph.constant(offset)
    for axis, (length, stride) in enumerate(zip(shape, strides or _row_major(shape), strict=True)):
        total = total + graph.iota(length, axis, len(shape)) * stride
    return total


def put(x: Value, where: Value, updates: Value, reduction: str = "none") -> Value:
    """`x` with `updates` at these row-major positions."""
    updates = updates.reshape(updates.shape[max(updates.rank - where.rank, 0) :]).cast(x.dtype).expand(where.shape)
    operands = [value.reshape([value.size]) for value in (x, where, updates)]
    return x.graph.node("scatter_elements", operands, [x.size], reduction=reduction).reshape(x.shape)


def _row_major(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class View(NamedTuple):
    """Where an array lies in its storage, in elements."""

    storage: int
    size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def is_whole(self) -> bool:
        steps = zip(self.shape, self.strides, _row_major(self.shape), strict=True)
        return math.prod(self.shape) == self.size and all(n == 1 or got == dense for n, got, dense in steps)

    def positions(self, graph: Graph) -> Value:
        return positions(graph, self.shape, self.strides, self.offset)


@dataclass
class _Storage:
    """What was last written to a storage, over what it held before."""

    view: View
    value: Value
    before: "_Storage | None" = None

    def flat(self) -> Value:
        graph, size = self.value.graph, self.view.size
        if self.view.is_whole():
            return self.value.reshape([size])
        under = self.before.flat() if self.before else graph.constant(0).cast(self.value.dtype).expand([size])
        return put(under, self.view.positions(graph), self.value)


class Memory:
    """The value of each real array that a function has made, so that a write through one view shows in the others."""

    def __init__(self, view_of: Callable[[Any], View]) -> None:
        self._view_of = view_of
        self._storages: dict[int, _Storage] = {}
        # The array is kept alive, so that no other takes its identity or its storage.
        self._arrays: dict[int, tuple[Any, Value, _Storage]] = {}

    def holds(self, array: Any) -> bool:
        return id(array) in self._arrays or self.was_written(array)

    def was_written(self, array: Any) -> bool:
        storage = self._storages.get(self._view_of(array).storage)
        return storage is not None and storage.before is not None

    def define(self, array: Any, value: Value) -> Value:
        view = self._view_of(array)
        self._arrays[id(array)] = array, value, self._storages.setdefault(view.storage, _Storage(view, value))
        return value

    def write(self, array: Any, value: Value) -> None:
        view = self._view_of(array)
        self._storages[view.storage] = _Storage(view, value, self._storages[view.storage])
        self.define(array, value)

    def contents(self, array: Any) -> Value:
        """All elements of the array's storage."""
        return self._storages[self._view_of(array).storage].flat()

    def read(self, array: Any) -> Value:
        view = self._view_of(array)
        storage, known = self._storages[view.storage], self._arrays.get(id(array))
        if known and known[2] is storage:
            return known[1]
        flat = storage.flat()
        value = flat.reshape(view.shape) if view.is_whole() else take(flat, view.positions(flat.graph), 0)
        return self.define(array, value)
