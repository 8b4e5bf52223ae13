"""The reference evaluator that comes with the `onnx` package."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from ..case import Answer, Case, Unsupported
from . import Script, onnx_graph
from .onnx_graph import Graph


class OnnxReference:
    """`onnx.reference.ReferenceEvaluator`. It loads a model in less time than it takes to run one."""

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise Unsupported("onnx-reference runs only on the device cpu")
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, on each NaN

    def hello(self) -> dict[str, Any]:
        ops = {**onnx_graph.support(onnx.defs.onnx_opset_version()), "pad": onnx_graph.SINGLE_REFLECTION}
        # Here it clamps the point, where opdiff, ONNX Runtime and PyTorch clamp each tap. The text allows both.
        ops["grid_sample"] = {"any_of": [{"mode": ["linear", "nearest"]}, {"padding_mode": ["zeros", "reflection"]}]}
        return {
            "version": onnx.__version__,
            "dtypes": ["f32", "f64", "f16"],
            "integer_dtypes": ["i64", "i32", "i8", "u8", "bool"],
            "ops": ops,
        }

    def run(self, case: Case) -> Answer:
        graph = Graph.of(case)
        try:
            outputs: Any = ReferenceEvaluator(graph.model()).run(None, graph.feeds)
        except Exception as error:
            if isinstance(error, NotImplementedError) or str(error).startswith("Reflect padding"):
                raise Unsupported(str(error)) from error
            raise
        return Answer(np.asarray(outputs[0]))

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        imports = ["from onnx.reference import ReferenceEvaluator"]
        return Graph.of(case, keep_names=True).script(checks, stem, imports, ["session = ReferenceEvaluator(model)"])
