"""JAX's arrays. They have no views, and cannot be overwritten."""

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import numpy as np

from ...tensors import Array
from ...tracing import jax_trace
from ...tracing.graph import Graph
from ..wire import Operand
from . import Called, Function, Library, Placed, Traced, as_list
from .numpy_arrays import numpy_dtype, read


class Jax(Library):
    has_autodiff = True
    imports = ("import jax", "import jax.numpy as jnp", "import numpy as np")

    def __init__(self, device: str | None) -> None:
        platform, _, number = (device or "").partition(":")
        try:
            self._device = jax.devices(platform or None)[int(number or 0)]
        except (RuntimeError, IndexError, ValueError) as error:
            raise ValueError(f"jax cannot use the device {device!r}: {error}") from error
        super().__init__(device)

    def is_array(self, given: Any) -> bool:
        return isinstance(given, (jax.Array, np.ndarray))

    def read(self, array: Any) -> tuple[Array, str]:
        # A donated operand is gone, which is as good as overwritten.
        is_gone = isinstance(array, jax.Array) and array.is_deleted()
        return read(np.zeros(0) if is_gone else array)

    def place(self, operand: Operand, values: Array) -> Placed:
        array = jax.device_put(values.astype(numpy_dtype(operand.dtype)), self._device)
        return Placed(array, array)

    def refill(self, placed: Placed, operand: Operand) -> None:
        placed.array = placed.buffer = self.place(operand, operand.values).array

    def share_memory(self, one: Any, other: Any) -> bool:
        return False

    def running(self, dtype: str) -> AbstractContextManager[Any]:
        switch = (jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")).enable_x64
        context: AbstractContextManager[Any] = switch(dtype == "f64" or jax.config.jax_enable_x64)
        return context

    def call(self, function: Function, arrays: Sequence[Any], tracked: Sequence[int], in_place: set[int]) -> Called:
        def of_tracked(*varied: Any) -> list[Any]:
            replaced = dict(zip(tracked, varied, strict=True))
            return as_list(function(*(replaced.get(at, array) for at, array in enumerate(arrays))))

        if not tracked:
            return Called(function(*arrays), arrays)
        returned, pull_back = jax.vjp(of_tracked, *(arrays[at] for at in tracked))

        def backward(outputs: Sequence[Any], upstreams: Sequence[Any]) -> list[Any]:
            pairs = zip(outputs, upstreams, strict=True)
            grads = pull_back([np.zeros(y.shape, jax.dtypes.float0) if seed is None else seed for y, seed in pairs])
            return [dict(zip(tracked, grads, strict=True)).get(at) for at in range(len(arrays))]

        return Called(returned, arrays, backward)

    def trace(self, graph: Graph, function: Function, arrays: Sequence[Any]) -> Traced:
        return Traced(jax_trace.trace(graph, function, arrays))

    def source(self, numpy: str, dtype: str) -> str:
        return f"jnp.asarray({numpy}, {numpy_dtype(dtype).name!r})"

    def gradient_source(
        self, call: str, names: Sequence[str], tracked: Sequence[str], upstreams: Sequence[str], several: bool
    ) -> list[str]:
        grads, varied = "".join(f"grad_{name}, " for name in tracked).strip(), ", ".join(tracked)
        seeds = [seed or f"np.zeros(output[{at}].shape, jax.dtypes.float0)" for at, seed in enumerate(upstreams)]
        return [
            f"output, pull_back = jax.vjp(lambda {varied}: {call}({', '.join(names)}), {varied})",
            f"{grads} = pull_back({'type(output)([' + ', '.join(seeds) + '])' if several else seeds[0]})",
        ]
