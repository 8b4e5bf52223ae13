"""ONNX Runtime: its kernels on single ops, and its graph optimizations on cases of several."""

import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import onnxruntime
from onnxruntime.capi import _pybind_state as runtime

from ..case import Answer, Case, Unsupported
from . import Script, onnx_graph
from .onnx_graph import Graph

_SESSIONS_KEPT = 512
_FLOATS = {"f32": "tensor(float)", "f64": "tensor(double)", "f16": "tensor(float16)"}

# The messages with which it turns down, on purpose, something that the standard allows.
_REFUSAL = re.compile(
    "NOT_IMPLEMENTED|only supports|not supported|Only 4-D or 5-D|exclude_outside can be set|Pad reflect"
    "|Pad should be smaller than kernel|Scale value should be greater than 0"
    "|inconsistent with input spatial dimensions|mode to pad dimension with a value of 0"
    "|with zero effective input extent|Only N can be zero|invalid channel count"
)

# Interpolation has kernels for images and volumes: in rank 4 with the channels first or last.
_IMAGES: list[dict[str, Any]] = [{"ranks": [2]}, {"ranks": [4], "without": ["leading_axes"]}]
_LINEAR_LAYOUTS = [
    *_IMAGES,
    {"ranks": [3]},
    {"ranks": [4], "without": ["first_axis", "last_axis"]},
    {"ranks": [5], "axes": [2, 3, 4, -3, -2, -1]},
]

# Where it takes less than the standard allows, and says so.
_LIMITS: dict[str, dict[str, Any]] = {
    "resize": {
        "any_of": [
            {"mode": ["nearest"], "antialias": [0], "exclude_outside": [0]},
            {"mode": ["linear"], "exclude_outside": [0], "any_of": _LINEAR_LAYOUTS},
            {"mode": ["linear"], "antialias": [1], "any_of": _LINEAR_LAYOUTS},
            {"mode": ["cubic"], "any_of": _IMAGES},
        ]
    },
    **dict.fromkeys(
        ("scatter_elements", "scatter_nd"), {"any_of": [{"reduction": ["none"]}, {"dtypes": ["f32", "f64"]}]}
    ),
    "conv": {"any_of": [{"auto_pad": ["notset", "valid"]}, {"without": ["dilated"]}]},
    "pad": onnx_graph.SINGLE_REFLECTION,
    "grid_sample": {"any_of": [{"ranks": [4]}, {"ranks": [5], "mode": ["linear", "nearest"]}]},
}


class OnnxRuntime:
    """An execution provider of ONNX Runtime, on one thread."""

    def __init__(self, device: str) -> None:
        providers = onnxruntime.get_available_providers()
        named = [name for name in providers if name.lower() in (device.lower(), f"{device}ExecutionProvider".lower())]
        if not named:
            raise Unsupported(f"onnxruntime has no device {device!r}; it has {', '.join(providers)}")
        self._provider = named[0]
        self._options = {fixed: _options(fixed) for fixed in (False, True)}
        self._sessions: OrderedDict[tuple[Any, ...], Any] = OrderedDict()

    def hello(self) -> dict[str, Any]:
        kernels = [kernel for kernel in runtime.get_all_opkernel_def() if not kernel.domain]
        ops = onnx_graph.support(max(kernel.version_range[0] for kernel in kernels))
        for op, limits in ops.items():
            limits.update(_LIMITS.get(op, {}))
            limits.setdefault("dtypes", _dtypes(kernels, onnx_graph.OPS[op][0]))
        return {
            "version": onnxruntime.__version__,
            "device": self._provider,
            "dtypes": list(_FLOATS),
            "integer_dtypes": ["i64", "i32", "i8", "u8", "bool"],
            "ops": ops,
        }

    def run(self, case: Case) -> Answer:
        graph = Graph.of(case)
        try:
            session = self._load(graph) if graph.fixed else self._reuse(graph)
            return Answer(session.run([graph.steps[-1].output], graph.feeds, None)[0])
        except Exception as error:
            if refusal := _REFUSAL.search(str(error)):
                raise Unsupported(refusal.string) from error
            raise

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        graph = Graph.of(case, keep_names=True)
        load = [
            "options = onnxruntime.SessionOptions()",
            "options.intra_op_num_threads = 1",
            f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{_level(graph.fixed)}",
            f"session = onnxruntime.InferenceSession(model, options, providers=[{self._provider!r}])",
        ]
        return graph.script(checks, stem, ["import onnxruntime"], load)

    def _load(self, graph: Graph) -> Any:
        # The class inside `onnxruntime.InferenceSession`. That wrapper doubles the time to load a small model,
        # and hides a provider's failure by trying again on the CPU.
        is_path, has_options = False, False
        model = graph.model().SerializeToString()
        session = runtime.InferenceSession(self._options[graph.fixed], model, is_path, has_options)
        session.initialize_session([self._provider], [{}], set())
        return session

    def _reuse(self, graph: Graph) -> Any:
        key = graph.key()
        if key in self._sessions:
            self._sessions.move_to_end(key)
        else:
            self._sessions[key] = self._load(graph)
            if len(self._sessions) > _SESSIONS_KEPT:
                self._sessions.popitem(last=False)
        return self._sessions[key]


def _level(fixed: bool) -> str:
    """One op with no shapes and no constants gives an optimizer nothing to work on."""
    return "ORT_ENABLE_ALL" if fixed else "ORT_DISABLE_ALL"


def _options(fixed: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, _level(fixed))
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A kept session would hold on to its own arena, and to a memory plan for each shape that it has seen.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    return options


def _dtypes(kernels: list[Any], op: str) -> list[str]:
    """The dtypes that the runtime's own table of kernels lists for the data of `op`."""
    current = (k for k in kernels if k.op_name == op and k.version_range[1] >= onnx_graph.OPSET)
    listed = {name for k in current for name in k.type_constraints.get("T") or k.type_constraints.get("T1", ())}
    if _FLOATS["f32"] in listed:
        listed.add(_FLOATS["f16"])  # It casts to f32 and back where it has no kernel.
    names = {**_FLOATS, "i64": "tensor(int64)", "i32": "tensor(int32)", "i8": "tensor(int8)", "u8": "tensor(uint8)"}
    return [dtype for dtype, name in {**names, "bool": "tensor(bool)"}.items() if name in listed]
