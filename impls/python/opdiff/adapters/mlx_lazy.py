"""MLX, as it evaluates a graph and under `mx.compile`."""

from typing import Any

import mlx.core as mx

from ..case import Case, Unsupported
from .mlx_rows import ROWS, dtype_name
from .programs import Programs, Signature
from .refusals import Refusals
from .rows import DTYPES, FLOATS, limits


class Mlx(Programs):
    """MLX on the CPU or the GPU."""

    rows = ROWS
    refusals = Refusals(
        "[Convolution::eval] got unsupported data type",
        "Slice indices must be 32-bit integers",
        "[logsumexp] Received empty array",
        "[*] Cannot * reduce zero size array",
        "[*] Cannot * reduce over axis * with size 0",
    )

    def __init__(self, device: str) -> None:
        if device not in ("cpu", "gpu") or not mx.is_available(mx.Device(getattr(mx, device))):
            raise Unsupported(f"mlx cannot use the device {device!r}; it knows cpu and gpu")
        self._device = device
        super().__init__(["import mlx.core as mx", "import mlx.nn as nn"], [f"mx.set_default_device(mx.{device})"])

    def hello(self) -> dict[str, Any]:
        return {
            "version": mx.__version__,
            "device": self._device,
            "dtypes": [dtype for dtype in FLOATS if dtype != "f64" or self._device == "cpu"],
            "integer_dtypes": [dtype for dtype in DTYPES if dtype not in FLOATS],
            "also": ["integer_math", "inner_output"],
            "backward": True,
            "ops": limits(ROWS),
            # On the CPU, each fused kernel takes a run of the C++ compiler.
            "variants": {"compile": ["off"] * 127 + ["on"]},
            # It documents that it does not check indices.
            "valid_only": True,
        }

    def upload(self, dtype: str, tracked: bool) -> str:
        return f"mx.array({{}}, {dtype_name(dtype)})"

    def download(self, dtype: str) -> str:
        return f"np.array({{}}{'.astype(mx.float32)' * (dtype == 'bf16')})"

    def driver(self, signature: Signature) -> list[str]:
        lines = ["run = compute"]
        if signature.wanted:
            arguments = f"[{', '.join(signature.wanted)}], [{', '.join(signature.upstreams.values())}]"
            lines = [
                f"def run({signature.parameters}):",
                f"    _, grads = mx.vjp({signature.differentiated()}, {arguments})",
                f"    return [*compute({', '.join(signature.fed)}), *grads]",
            ]
        return [*lines, "run = mx.compile(run)"] if _compiles(signature.case) else lines

    def preamble(self, case: Case) -> list[str]:
        # Its own activations are compiled unless that is turned off.
        return [f"mx.{'enable' if _compiles(case) else 'disable'}_compile()"]


def _compiles(case: Case) -> bool:
    return case.variant.get("compile") == "on"
