"""What a worker for a PyTorch backend needs. It imports `torch`.

`TorchEager(device)` runs a case with `run`, and `hello()` gives the keywords for `opdiff.serve`.
"""

from .adapters.torch_eager import TorchEager, support

__all__ = ["TorchEager", "support"]
