"""A NumPy gather with its backward pass. Test it with `opdiff run --worker 'python gather_worker.py'`."""

from typing import Any

import numpy as np
import opdiff
from opdiff import Array


def gather(data: Array, indices: Array, axis: int) -> Array:
    return np.take(data, indices, axis)


def gather_backward(upstream: Array, data: Array, indices: Array, axis: int) -> Array:
    grad = np.zeros_like(data)
    # `grad[where] += upstream` would lose all but one of a repeated index. Try it.
    where: Any = (*[slice(None)] * (axis % data.ndim), indices)
    np.add.at(grad, where, upstream)
    return grad


opdiff.serve_ops("numpy-gather", {"gather": opdiff.Kernel(gather, gather_backward)}, dtypes=["f32", "f64"])
