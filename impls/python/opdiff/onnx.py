"""What a worker for an ONNX runtime needs. It imports `onnx`.

`Graph.of(case)` has the `model()` and the `feeds` of a case, and `support(opset)` gives the `ops` for `opdiff.serve`.
"""

from .adapters.onnx_graph import Graph, support

__all__ = ["Graph", "support"]
