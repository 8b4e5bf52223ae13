"""Tensors as the engine sends and takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import tensors
from ..tensors import Array


def encode(array: Array, dtype: str) -> dict[str, Any]:
    return {"dtype": dtype, "shape": array.shape, "hex": tensors.to_bytes(tensors.convert(array, dtype), dtype).hex()}


def decode(tensor: Mapping[str, Any]) -> Array:
    return tensors.from_bytes(tensor, bytes.fromhex(tensor["hex"]), 0)[0]


@dataclass
class Operand:
    """An operand or an upstream gradient, and its place in a buffer of `size`. For `bf16` it is float32."""

    dtype: str
    values: Array
    size: int
    strides: tuple[int, ...]
    offset: int
    grad: bool = False
    # What the same buffer holds in a call before the one that counts.
    earlier: Array | None = None

    @classmethod
    def dense(cls, dtype: str, values: Array) -> "Operand":
        values = np.array(values, order="C")
        return cls(dtype, values, values.size, tuple(step // values.itemsize for step in values.strides), 0)

    @classmethod
    def read(cls, message: Mapping[str, Any]) -> "Operand":
        tensor, earlier = message["tensor"], message["earlier"]
        place = message["size"], tuple(message["strides"]), message["offset"]
        return cls(tensor["dtype"], decode(tensor), *place, message["grad"], decode(earlier) if earlier else None)

    @property
    def is_dense(self) -> bool:
        return self.size == self.values.size and self.view(np.empty(self.size, np.int8)).flags.c_contiguous

    def view(self, buffer: Array) -> Array:
        return as_strided(buffer[self.offset :], self.values.shape, [step * buffer.itemsize for step in self.strides])

    def buffer(self, values: Array) -> Array:
        """What lies between and behind the elements is NaN, so that reading it shows."""
        buffer = np.full(self.size, np.nan if values.dtype.kind == "f" else 0, values.dtype)
        self.view(buffer)[...] = values
        return buffer
