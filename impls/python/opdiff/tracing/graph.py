"""A formula under construction.

Integers inside it are `i64`. Floats have the dtype that is being checked, or an operand's wider one. The judge holds
them to the precision of sums, so the formula marks each place where the library would round one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tensors import Array, convert, to_json

Shape = tuple[int, ...]
Axes = int | Sequence[int] | None

SIGNIFICAND = {"bf16": 8, "f16": 11, "f32": 24, "f64": 53}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "isnan", "isinf"}
# The results of these are among their operands, so that storing them rounds nothing.
_COPIES = {
    *("reshape", "permute", "expand", "slice", "flip", "tile", "concat", "gather", "gather_elements", "where"),
    *("maximum", "minimum", "max", "min", "max_pool", "relu", "abs", "neg", "stop_gradient", "sort"),
}


@dataclass(eq=False)
class Value:
    """An operand, or the result of a step. If it `is_stored`, rounding it to its dtype changes nothing."""

    graph: "Graph"
    name: str
    dtype: str
    shape: Shape
    is_stored: bool = False

    # NumPy's scalars and arrays then leave their operators to this class.
    __array_ufunc__ = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype in SIGNIFICAND

    def axes(self, axes: Axes) -> list[int]:
        """These axes counted from the front; all for `None`. A scalar has none."""
        listed = range(self.rank) if axes is None else [axes] if isinstance(axes, (int, np.integer)) else axes
        return [int(axis) % self.rank for axis in listed] if self.rank else []

    def cast(self, dtype: str) -> "Value":
        if dtype == self.dtype:
            return self
        if dtype == "bool":
            return self.graph.map("not_equal", self, 0)
        return self.graph.node("cast", [self], self.shape, dtype, to=dtype)

    def real(self) -> "Value":
        return self if self.is_float else self.cast(self.graph.dtype)

    def number(self) -> "Value":
        return self.cast("i64") if self.dtype == "bool" else self

    def apply(self, op: str, **attrs: Any) -> "Value":
        """An op on floats that keeps the shape."""
        return self.graph.node(op, [self.real()], self.shape, **attrs)

    def constant_for_gradients(self) -> "Value":
        return self.apply("stop_gradient") if self.is_float else self

    def reshape(self, shape: Sequence[int]) -> "Value":
        shape = tuple(map(int, shape))
        return self if shape == self.shape else self.graph.node("reshape", [self], shape, shape=shape)

    def expand(self, shape: Sequence[int]) -> "Value":
        shape = tuple(map(int, shape))
        return self if shape == self.shape else self.graph.node("expand", [self], shape, shape=shape)

    def permute(self, order: Sequence[int]) -> "Value":
        order = self.axes(order)
        if order == sorted(order):
            return self
        return self.graph.node("permute", [self], [self.shape[axis] for axis in order], perm=order)

    def swap(self, first: int, second: int) -> "Value":
        order = self.axes(None)
        if order:
            order[first], order[second] = order[second], order[first]
        return self.permute(order)

    def unsqueeze(self, axis: int) -> "Value":
        axis %= self.rank + 1
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def slice(self, axis: int, start: int | None, stop: int | None, step: int | None = None) -> "Value":
        axis %= self.rank
        kept = range(self.shape[axis])[start:stop:step]
        shape = (*self.shape[:axis], len(kept), *self.shape[axis + 1 :])
        if kept == range(self.shape[axis]):
            return self
        if not kept:
            return self.graph.constant(np.zeros(shape)).cast(self.dtype)
        end = kept.stop if kept.stop >= 0 else -self.shape[axis] - 1
        return self.graph.node("slice", [self], shape, starts=[kept.start], ends=[end], axes=[axis], steps=[kept.step])

    def reduce(self, op: str, axes: Axes = None, keepdims: bool = False) -> "Value":
        axes = sorted(self.axes(axes))
        source = self.real() if op == "mean" else self.number()
        if not axes:
            return source
        shape = [1 if axis in axes else n for axis, n in enumerate(self.shape) if keepdims or axis not in axes]
        return self.graph.node(op, [source], shape, axes=axes, keepdims=int(keepdims))

    def along(self, op: str, axis: int, **attrs: Any) -> "Value":
        """An op that works along one axis, and keeps the shape."""
        source = self.number().reshape(self.shape or (1,))
        return self.graph.node(op, [source], source.shape, axis=axis % source.rank, **attrs).reshape(self.shape)

    def __add__(self, other: Any) -> "Value":
        return self.graph.map("add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.map("sub", self, other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.map("sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.map("mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.map("div", self.real(), other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.graph.map("div", other, self.real())

    def __neg__(self) -> "Value":
        return self.apply("neg") if self.is_float else 0 - self

    def __abs__(self) -> "Value":
        return self.apply("abs") if self.is_float else self.graph.map("maximum", self, -self)

    def __lt__(self, other: Any) -> "Value":
        return self.graph.map("less", self, other)

    def __le__(self, other: Any) -> "Value":
        return self.graph.map("less_equal", self, other)

    def __gt__(self, other: Any) -> "Value":
        return self.graph.map("greater", self, other)

    def __ge__(self, other: Any) -> "Value":
        return self.graph.map("greater_equal", self, other)

    def equals(self, other: Any) -> "Value":
        return self.graph.map("equal", self, other)

    def where(self, chosen: Any, otherwise: Any) -> "Value":
        """`chosen` where this is true."""
        operands = [self.cast("bool"), *self.graph.promoted(chosen, otherwise)]
        return self.graph.node("where", operands, _broadcast(operands), operands[1].dtype)

    __radd__ = __add__
    __rmul__ = __mul__


def _broadcast(values: Sequence[Value]) -> Shape:
    return np.broadcast_shapes(*(value.shape for value in values))


class Graph:
    """The steps of a formula for a kernel that works in `dtype` and adds up in `sums`.

    With `rounds_steps`, the kernel may round each value that the formula's library would store in a narrower dtype.
    """

    def __init__(self, dtype: str, sums: str, rounds_steps: bool) -> None:
        self.dtype, self._sums, self._rounds_steps = dtype, sums, rounds_steps
        self._operands: list[Value] = []
        self._nodes: list[tuple[dict[str, Any], list[Value], int]] = []
        self._known: dict[str, list[Value]] = {}

    def operand(self, dtype: str, shape: Sequence[int]) -> Value:
        self._operands.append(Value(self, f"a{len(self._operands)}", dtype, tuple(shape), is_stored=True))
        return self._carried(self._operands[-1])

    def _carried(self, value: Value) -> Value:
        """The same value in one of the types that the formula works in."""
        if not value.is_float:
            return value.cast("bool" if value.dtype == "bool" else "i64")
        return value.cast(self.dtype) if SIGNIFICAND[value.dtype] < SIGNIFICAND[self.dtype] else value

    def nodes(
        self, op: str, args: Sequence[Value], shape: Sequence[int], dtypes: Sequence[str], /, **attrs: Any
    ) -> list[Value]:
        """A step with one result of this shape for each dtype. One that was taken before is not taken again."""
        key = repr((op, [arg.name for arg in args], attrs))
        if key not in self._known:
            names = [f"t{len(self._nodes)}{'_' * at}" for at in range(len(dtypes))]
            is_stored = op in _COPIES and all(arg.is_stored for arg in args if arg.is_float)
            results = [Value(self, *pair, tuple(shape), is_stored) for pair in zip(names, dtypes, strict=True)]
            node = {"name": names if names[1:] else names[0], "op": op, "args": [arg.name for arg in args]}
            self._nodes.append(({**node, "attrs": attrs}, results, _work(op, args, results[0])))
            self._known[key] = results
        return self._known[key]

    def node(
        self, op: str, args: Sequence[Value], shape: Sequence[int], dtype: str | None = None, /, **attrs: Any
    ) -> Value:
        return self.nodes(op, args, shape, [dtype or args[0].dtype], **attrs)[0]

    def constant(self, given: Any) -> Value:
        """Numbers that do not depend on the operands. A kernel may round them to the precision of its sums."""
        if isinstance(given, Value):
            return given
        array = np.asarray(given)
        dtype = {"b": "bool", "i": "i64", "u": "i64"}.get(array.dtype.kind, self.dtype)
        core = _without_repeats(array.astype(np.float64) if dtype == self.dtype else array)
        value = self.node("constant", [], core.shape, dtype, data=to_json(core), shape=core.shape, dtype=dtype)
        value.is_stored = np.array_equal(convert(core, dtype), core)
        return value.expand(array.shape)

    def iota(self, length: int, axis: int = 0, rank: int = 1) -> Value:
        """0, 1, 2 and so on along one axis."""
        return self.constant(np.arange(length).reshape([length if at == axis % rank else 1 for at in range(rank)]))

    def promoted(self, *operands: Any) -> list[Value]:
        """The operands in their common type."""
        is_float = any(x.is_float if isinstance(x, Value) else isinstance(x, (float, np.floating)) for x in operands)
        values = [self.constant(float(x) if is_float and isinstance(x, int) else x) for x in operands]
        dtype = max((value.dtype for value in values), key=lambda name: SIGNIFICAND.get(name, name == "i64"))
        return [value.cast(dtype) for value in values]

    def map(self, op: str, *operands: Any, **attrs: Any) -> Value:
        """An op on each element, with broadcasting."""
        values = self.promoted(*operands)
        if op not in ("and", "or", "xor", "not"):
            values = [value.number() for value in values]
        return self.node(op, values, _broadcast(values), "bool" if op in _COMPARISONS else None, **attrs)

    def stored(self, value: Value, dtype: str) -> Value:
        """The result of a step that the library gives in `dtype`."""
        return self.converted(value, dtype) if self._rounds_steps or dtype not in SIGNIFICAND else value.real()

    def converted(self, value: Value, dtype: str) -> Value:
        """A value that the kernel may or may not have rounded to `dtype`."""
        if dtype not in SIGNIFICAND:
            return self._carried(value.cast(dtype))
        value = value.real()
        if SIGNIFICAND[dtype] < SIGNIFICAND[value.dtype]:
            return self._carried(value.cast(dtype))
        if dtype != value.dtype or value.is_stored or SIGNIFICAND[dtype] >= SIGNIFICAND[self._sums]:
            return value
        rounded = value.apply("may_round", overflows=0)
        rounded.is_stored = True
        return rounded

    def finish(self, results: Sequence[tuple[Value, str]]) -> tuple[dict[str, Any], int]:
        """The formula that gives these values in these dtypes, and a measure of the work to judge it."""
        names: list[str] = []
        for value, dtype in results:
            value = value.cast(dtype)
            while value in self._operands or value.name in names:
                value = self.node("reshape", [value], value.shape, shape=value.shape)
            names.append(value.name)
        needed, nodes, work = set(names), [], sum(operand.size for operand in self._operands)
        for node, values, cost in reversed(self._nodes):
            if any(value.name in needed for value in values):
                needed.update(node["args"])
                nodes.append(node)
                work += cost
        return {"operands": [value.name for value in self._operands], "nodes": nodes[::-1], "results": names}, work


def _work(op: str, args: Sequence[Value], result: Value) -> int:
    """The elements that a step makes. A contraction's products are much cheaper, and count as a part of one."""
    if op == "matmul":
        return result.size + result.size * args[0].shape[-1] // 16
    if op in ("conv", "conv_transpose"):
        return result.size + (result if op == "conv" else args[0]).size * math.prod(args[1].shape[1:]) // 4
    return result.size


def _without_repeats(array: Array) -> Array:
    """The smallest array that broadcasts to this one."""
    for axis in range(array.ndim if array.size else 0):
        first = array.take([0], axis)
        if (array == first).all():
            array = first
    return array
