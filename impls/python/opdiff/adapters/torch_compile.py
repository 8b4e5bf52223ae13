"""PyTorch under `torch.compile`, with its default backend."""

from typing import Any

import torch

from . import torch_eager
from .programs import Programs, Signature
from .rows import DTYPES


class TorchCompile(Programs):
    """Inductor on a torch device. A graph takes seconds to compile, so each gets many sets of data."""

    rows = torch_eager.ROWS
    refusals = torch_eager.REFUSALS

    def __init__(self, device: str) -> None:
        self._eager, self._device = torch_eager.TorchEager(device), device
        setting_up = ["torch.backends.cudnn.allow_tf32 = False"] if torch.device(device).type == "cuda" else []
        super().__init__(["import torch", "import torch.nn.functional as F"], setting_up)
        # The first compilation also builds headers and probes the processor, which must not count against a case.
        torch.compile(lambda x: x.sin() + 1)(torch.ones(3, device=device))

    def hello(self) -> dict[str, Any]:
        hello = self._eager.hello()
        # Quantized tensors cannot be traced.
        del hello["ops"]["dequantize"]
        return {**hello, "variants": {"shapes": ["fixed", "fixed", "symbolic"]}, "data_sets": 32, "valid_only": True}

    def upload(self, dtype: str, tracked: bool) -> str:
        device = "" if self._device == "cpu" else f", device={self._device!r}"
        return f"torch.tensor({{}}, dtype=torch.{DTYPES[dtype]}{device}{', requires_grad=True' * tracked})"

    def download(self, dtype: str) -> str:
        return f"{{}}{'.float()' * (dtype == 'bf16')}.numpy(force=True)"

    def driver(self, signature: Signature) -> list[str]:
        # With `fullgraph`, nothing falls back to eager mode unseen.
        is_dynamic = signature.case.variant.get("shapes") == "symbolic"
        compiled = f"torch.compile(compute, fullgraph=True, dynamic={is_dynamic})"
        if not signature.wanted:
            return [f"run = {compiled}"]
        wanted, pairs = (
            ", ".join(signature.wanted),
            [f"(outputs[{at}], {name})" for at, name in signature.upstreams.items()],
        )
        return [
            f"compiled = {compiled}",
            "",
            f"def run({signature.parameters}):",
            f"    outputs = compiled({', '.join(signature.fed)})",
            f"    tracked = [pair for pair in [{', '.join(pairs)}] if pair[0].requires_grad]",
            "    if tracked:",
            "        torch.autograd.backward(*zip(*tracked))",
            f"    return outputs + [torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in [{wanted}]]",
        ]

    def forget(self) -> None:
        torch.compiler.reset()
