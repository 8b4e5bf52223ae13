"""Tensors to and from their two encodings: JSON numbers and little-endian bytes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# NumPy has no bfloat16, so such a tensor is a float32 array whose values all fit.
NUMPY_DTYPES: dict[str, np.dtype[Any]] = {
    "bf16": np.dtype("<f4"),
    "f16": np.dtype("<f2"),
    "f32": np.dtype("<f4"),
    "f64": np.dtype("<f8"),
    "i8": np.dtype("i1"),
    "u8": np.dtype("u1"),
    "i32": np.dtype("<i4"),
    "i64": np.dtype("<i8"),
    "i16": np.dtype("<i2"),
    "u16": np.dtype("<u2"),
    "u32": np.dtype("<u4"),
    "u64": np.dtype("<u8"),
    "bool": np.dtype("?"),
}


def convert(array: Array, dtype: str) -> Array:
    """Rounds each value once to `dtype`. The result is `array` itself where nothing changes."""
    if dtype != "bf16" and array.dtype == NUMPY_DTYPES[dtype]:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype == "bf16":
            exact = array.astype(np.float64)
            # Eight significant bits, and steps of 2^-133 among the subnormals.
            step = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 8, -133))
            array = np.asarray(np.rint(exact / step) * step)
        return array.astype(NUMPY_DTYPES[dtype])


def from_json(tensor: Mapping[str, Any], dtype: str) -> Array:
    """Reads `shape`, and `data` or `runs`. NumPy parses the strings that stand for non-finite values."""
    written = np.float64 if NUMPY_DTYPES[dtype].kind == "f" else NUMPY_DTYPES[dtype]
    if "runs" in tensor:
        counts, values = zip(*tensor["runs"], strict=True)
        return np.repeat(convert(np.array(values, written), dtype), counts).reshape(tensor["shape"])
    return convert(np.array(tensor["data"], written), dtype).reshape(tensor["shape"])


def to_json(array: Array) -> list[Any]:
    """The elements in row-major order, with strings for the non-finite ones."""
    if array.dtype.kind != "f":
        return [int(value) for value in array.ravel().tolist()]
    return [value if math.isfinite(value) else str(value) for value in array.ravel().tolist()]


def from_bytes(tensor: Mapping[str, Any], payload: bytes, offset: int) -> tuple[Array, int]:
    """The tensor that starts at `offset`, as an aligned and writable copy, and the offset after it."""
    dtype, shape = tensor["dtype"], tensor["shape"]
    stored = np.frombuffer(payload, "<u2" if dtype == "bf16" else NUMPY_DTYPES[dtype], math.prod(shape), offset)
    array: Array = (stored.astype(np.uint32) << 16).view(np.float32) if dtype == "bf16" else stored.copy()
    return array.reshape(shape), offset + stored.nbytes


def to_bytes(array: Array, dtype: str) -> bytes:
    """The bytes of an array that `convert` has brought to `dtype`."""
    if dtype == "bf16":
        return (array.ravel().view(np.uint32) >> 16).astype("<u2").tobytes()
    return array.tobytes()
