"""A blocked layer norm with a fault, for docs/start-kernel.md. The test fails until the padding is masked."""

import numpy as np
import opdiff

BLOCK = 64


def layer_norm(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    centered = x - x.mean(-1, keepdims=True)
    return centered / np.sqrt((centered**2).mean(-1, keepdims=True) + 1e-5) * w


def fused_layer_norm(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    n = x.shape[-1]
    lanes = np.pad(x, [(0, 0), (0, -n % BLOCK)])  # whole blocks, as a masked load gives them
    centered = lanes - lanes.sum(-1, keepdims=True) / n
    variance = (centered**2).sum(-1, keepdims=True) / n
    return centered[:, :n] / np.sqrt(variance + 1e-5) * w


def test_layer_norm():
    opdiff.check(fused_layer_norm, layer_norm, "b n, n")
