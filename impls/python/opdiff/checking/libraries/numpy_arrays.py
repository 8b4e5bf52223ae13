"""NumPy's arrays."""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np

from ...tensors import NUMPY_DTYPES, Array
from ...tracing.graph import Graph
from ...tracing.numpy_trace import DTYPES, NumpyTracer
from ..wire import Operand
from . import Called, Function, Library, Placed, Traced, as_list


def numpy_dtype(dtype: str) -> Any:
    if dtype != "bf16":
        return NUMPY_DTYPES[dtype]
    try:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise ImportError("NumPy has no bf16 of its own; `pip install ml_dtypes` adds it") from None


def read(array: Any) -> tuple[Array, str]:
    dtype = DTYPES.get(array.dtype.name, array.dtype.name)
    return np.array(array, np.float32 if dtype == "bf16" else None), dtype


def _poisoned(allocate: Any) -> Any:
    def filled(*args: Any, **kwargs: Any) -> Any:
        array = allocate(*args, **kwargs)
        if isinstance(array, np.ndarray) and array.dtype.name in DTYPES:
            array.fill(np.iinfo(array.dtype).max if array.dtype.kind in "iu" else np.nan)
        return array

    return filled


class Numpy(Library):
    views = ("permuted", "sliced", "flipped", "expanded", "followed")
    imports = ("import numpy as np",)

    def __init__(self, device: str | None) -> None:
        if device not in (None, "cpu"):
            raise ValueError(f"NumPy has no device {device!r}")
        super().__init__(device)

    def is_array(self, given: Any) -> bool:
        return isinstance(given, (np.ndarray, np.generic))

    def read(self, array: Any) -> tuple[Array, str]:
        return read(array)

    def place(self, operand: Operand, values: Array) -> Placed:
        buffer = operand.buffer(values).astype(numpy_dtype(operand.dtype))
        step = buffer.itemsize
        strides = [stride * step for stride in operand.strides]
        return Placed(np.ndarray(values.shape, buffer.dtype, buffer, operand.offset * step, strides), buffer)

    def refill(self, placed: Placed, operand: Operand) -> None:
        placed.buffer[...] = operand.buffer(operand.values)

    def share_memory(self, one: Any, other: Any) -> bool:
        return np.may_share_memory(one, other)

    @contextlib.contextmanager
    def running(self, dtype: str) -> Iterator[None]:
        poisoned = {name: _poisoned(getattr(np, name)) for name in ("empty", "empty_like")}
        with np.errstate(all="ignore"), mock.patch.multiple(np, **poisoned):
            yield

    def call(self, function: Function, arrays: Sequence[Any], tracked: Sequence[int], in_place: set[int]) -> Called:
        return Called(function(*arrays), arrays)

    def trace(self, graph: Graph, function: Function, arrays: Sequence[Any]) -> Traced:
        tracer = NumpyTracer(graph)
        outputs = as_list(tracer.run(function, arrays))
        if not all(map(self.is_array, outputs)):
            raise TypeError("a formula must return an array or a tuple of arrays")
        return Traced(
            [(tracer.value(output), DTYPES[output.dtype.name]) for output in outputs],
            {at: (tracer.value(x), DTYPES[x.dtype.name]) for at, x in enumerate(arrays) if tracer.was_written(x)},
            {at for at, x in enumerate(arrays) if any(x is output for output in outputs)},
            {at for at, x in enumerate(arrays) if any(self.share_memory(x, output) for output in outputs)},
        )

    def source(self, numpy: str, dtype: str) -> str:
        name = "__import__('ml_dtypes').bfloat16" if dtype == "bf16" else f"np.{NUMPY_DTYPES[dtype].name}"
        return f"{numpy}.astype({name})"

    def view_source(self, name: str, operand: Operand) -> list[str]:
        step = numpy_dtype(operand.dtype).itemsize
        place = f"{operand.offset * step}, {tuple(stride * step for stride in operand.strides)}"
        fill = "np.nan" if operand.values.dtype.kind == "f" else 0
        return [
            f"view = np.ndarray({name}.shape, {name}.dtype, np.full({operand.size}, {fill}, {name}.dtype), {place})",
            f"view[...], {name} = {name}, view",
        ]

    def refill_source(self, name: str, values: str, operand: Operand) -> str:
        return f"{name}[...] = {values}"

    def sharing_source(self, one: str, other: str) -> str:
        return f"np.shares_memory({one}, {other})"
