"""The reference evaluator that comes with the `onnx` package."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from ..case import Answer, Case, Unsupported
from ..onnx import answer, model_of
from . import Script, onnx_script
from .refusals import Refusals

_REFUSALS = Refusals(
    "Reflect padding cannot exceed the cropped axis length minus 1: *",
    "No implementation for operator * and version *",
)


class OnnxReference:
    """`onnx.reference.ReferenceEvaluator`. It loads a model in less time than it takes to run one."""

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise Unsupported("onnx-reference runs only on the device cpu")
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, on each NaN

    def hello(self) -> dict[str, Any]:
        # Here it clamps the point, where opdiff, ONNX Runtime and PyTorch clamp each tap. The text allows both.
        sampling = {"any_of": [{"mode": ["linear", "nearest"]}, {"padding_mode": ["zeros", "reflection"]}]}
        return {
            "version": onnx.__version__,
            "dtypes": ["f32", "f64", "f16"],
            "integer_dtypes": ["i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8", "bool"],
            "onnx": {"opset": onnx.defs.onnx_opset_version()},
            "ops": {"grid_sample": sampling},
            "variants": {"shapes": ["fixed"], "weights": ["constant"]},
            "max_work": 0,  # Several of its ops are loops in Python.
        }

    def run(self, case: Case) -> Answer:
        model = model_of(case)
        try:
            outputs: Any = ReferenceEvaluator(model.bytes).run(None, model.feeds)
        except Exception as error:
            if isinstance(error, NotImplementedError) or _REFUSALS.find(error):
                raise Unsupported(str(error)) from error
            raise
        return answer(case, [np.asarray(output) for output in outputs])

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        imports = ["from onnx.reference import ReferenceEvaluator"]
        return onnx_script.script(
            case, checks, stem, imports, ["session = ReferenceEvaluator(model)"], "session.run(None, feeds)"
        )
