"""OpenVINO, through its reader of ONNX models."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..case import Answer, Case, Unsupported
from ..onnx import answer, model_of
from . import Script, onnx_script
from .refusals import Refusals

# The messages with which it turns down, on purpose, something that the standard allows.
_REFUSALS = Refusals(
    "No conversion rule found for operations: *",
    "unsupported dst_prc: *",
    "Unsupported padding mode: [wrap]",
    "DequantizeLinear doesn't support case when dimension of X at axis * cannot be divided by block_size *",
    "The input data axis size: * must be divisible by the block size: *",
    "GridSample is only supported for 4D input tensors. Got rank: *",
    "- this type of coordinate transformation mode is not supported. Choose one of the following modes: *",
    "Interpolate node with name * only supports resize on spatial dimensions(depth, height and width)",
)

# Importing its converter, which is not needed here, reports to its makers.
_NO_TELEMETRY = 'sys.modules["openvino.tools.ovc"] = None'

_LIMITS: dict[str, dict[str, Any]] = {
    "grid_sample": {"ranks": [4]},
    "pad": {"mode": ["constant", "reflect", "edge"]},
    "resize": {"coordinate_transformation_mode": ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]},
}


class OpenVino:
    """A device of OpenVINO. A model takes milliseconds to compile, so each gets several sets of data."""

    def __init__(self, device: str) -> None:
        exec(_NO_TELEMETRY, {"sys": sys})
        openvino = importlib.import_module("openvino")
        self._version = openvino.__version__.split("-")[0]
        self._core, self._device = openvino.Core(), device.upper()
        if self._device not in self._core.available_devices:
            raise Unsupported(f"openvino has no device {device!r}; it has {', '.join(self._core.available_devices)}")
        self._last: tuple[object, Any] = (None, None)

    def hello(self) -> dict[str, Any]:
        return {
            "version": self._version,
            "device": self._device,
            "dtypes": ["f32", "f16"],
            "integer_dtypes": ["i64", "i32", "i8", "u8", "bool"],
            "onnx": {"opset": 23},
            "ops": _LIMITS,
            "variants": {"threads": [1, 1, 3], "call": ["first", "first", "second"]},
            "data_sets": 4,
            "valid_only": True,
            "arithmetic": {"flushes_subnormals": True},
        }

    def run(self, case: Case) -> Answer:
        model = model_of(case)
        # It documents that it computes in 32 bits.
        if any(item.dtype == "i64" and np.any(item.array != item.array.astype(np.int32)) for item in case.inputs):
            raise Unsupported("integers beyond 32 bits")
        try:
            key = (model.bytes, self._config(case))
            if self._last[0] != key:
                self._last = (key, self._core.compile_model(self._core.read_model(model.bytes), self._device, key[1]))
            request = self._last[1].create_infer_request()
            return answer(case, [request.infer(list(feeds.values())) for feeds in model.calls()][-1].to_tuple())
        except RuntimeError as error:
            if refusal := _REFUSALS.find(error):
                raise Unsupported(refusal) from error
            # The cause comes after the places that passed it on, and before any summary.
            lines = str(error).split("Summary:")[0].strip().splitlines()
            raise RuntimeError("\n".join(reversed(lines))) from error

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        load = [
            f"{_NO_TELEMETRY}  # Its converter would send telemetry.",
            "import openvino",
            "core = openvino.Core()",
            f"compiled = core.compile_model(core.read_model(model), {self._device!r}, {self._config(case)!r})",
            "request = compiled.create_infer_request()",
        ]
        run = "request.infer(list(feeds.values())).to_tuple()"
        return onnx_script.script(case, checks, stem, ["import sys"], load, run)

    def _config(self, case: Case) -> dict[str, str | int]:
        # Where the processor has bf16, it would compute in that.
        threads = {"INFERENCE_NUM_THREADS": int(case.variant.get("threads", 1)), "ENABLE_CPU_PINNING": False}
        return {"INFERENCE_PRECISION_HINT": "f32", **(threads if self._device == "CPU" else {})}
