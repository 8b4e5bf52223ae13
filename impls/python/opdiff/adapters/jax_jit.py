"""JAX, with each case under `jax.jit`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from ..case import Unsupported
from .jax_rows import ROWS
from .programs import Programs, Signature
from .refusals import Refusals
from .rows import DTYPES, FLOATS, limits


class JaxJit(Programs):
    """XLA on one platform. An input that is a constant is compiled in."""

    rows = ROWS
    refusals = Refusals(
        "zero-size array to reduction operation * which has no identity",
    )

    def __init__(self, device: str) -> None:
        # Without `highest`, a GPU rounds the factors of a product to TF32.
        options = {"jax_platforms": device, "jax_enable_x64": True, "jax_default_matmul_precision": "highest"}
        setting_up = [f"jax.config.update({name!r}, {value!r})" for name, value in options.items()]
        super().__init__(["import jax", "import jax.numpy as jnp", "from jax import lax"], setting_up)
        try:
            self._device = jax.devices()[0].device_kind
        except RuntimeError as error:
            raise Unsupported(f"jax cannot use the device {device!r}: {error}") from error

    def hello(self) -> dict[str, Any]:
        return {
            "version": jax.__version__,
            "device": self._device,
            "dtypes": FLOATS,
            "integer_dtypes": [dtype for dtype in DTYPES if dtype not in FLOATS],
            "also": ["integer_math", "inner_output"],
            "backward": True,
            "ops": limits(ROWS),
            "constants": True,
            "data_sets": 8,
            # It documents that it clamps or drops an index that is out of bounds.
            "valid_only": True,
            "arithmetic": {"flushes_subnormals": True},
        }

    def upload(self, dtype: str, tracked: bool) -> str:
        return f"jax.device_put({{}}{'.astype(jnp.bfloat16)' * (dtype == 'bf16')})"

    def download(self, dtype: str) -> str:
        return f"np.asarray({{}}{', np.float32' * (dtype == 'bf16')})"

    def driver(self, signature: Signature) -> list[str]:
        if not signature.wanted:
            return ["run = jax.jit(compute)"]
        fed, upstreams = ", ".join(signature.fed), ", ".join(signature.upstreams.values())
        return [
            "@jax.jit",
            f"def run({signature.parameters}):",
            f"    _, backward = jax.vjp({signature.differentiated()}, {', '.join(signature.wanted)})",
            f"    return [*compute({fed}), *backward([{upstreams}])]",
        ]

    def trace(self, walk: Callable[..., None], tensors: Sequence[Any]) -> None:
        jax.eval_shape(walk, *tensors)

    def forget(self) -> None:
        jax.clear_caches()
