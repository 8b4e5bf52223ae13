"""ONNX Runtime, at each level of optimization."""

import functools
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnxruntime
from onnxruntime.capi import _pybind_state as runtime

from ..case import Answer, Case, Model, Unsupported
from ..onnx import answer, model_of
from . import Script, onnx_script
from .refusals import Refusals

_SESSIONS_KEPT = 512
_USUAL_OPSET = 22
_LEVELS = {
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "off": "ORT_DISABLE_ALL",
}
_FLOATS = {"f32": "float", "f64": "double", "f16": "float16"}
_INTEGERS = {f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (64, 32, 16, 8)}
_INTEGERS["bool"] = "bool"

# The messages with which it turns down, on purpose, something that the standard allows.
_REFUSALS = Refusals(
    "Could not find an implementation for * node with name *",
    "Failed to find kernel for * kernel is not supported in *",
    "Failed to find kernel for *. Kernel not found",
    "Updating cos_cache and sin_cache in RotaryEmbedding is not currently supported",
    "'Linear' mode only supports:",
    "'Cubic' mode only supports:",
    "exclude_outside can be set to 1 when *",
    "Scale value should be greater than 0",
    "Only 4-D or 5-D tensor is supported",
    "Pad should be smaller than kernel",
    "Pad reflect: * exceeds maximum allowed *",
    "Pad reflect requires axis length >= 2 after slicing. Input shape:*",
    "Cannot use '*' mode to pad dimension with a value of 0. Input shape:*",
    "Cannot use * with zero effective input extent",
    "Computed output shape is inconsistent with input spatial dimensions. *",
    "Explicit output_shape is inconsistent with input spatial dimensions and convolution parameters. *",
    "Invalid input shape. Only N can be zero. Got:*",
    "invalid channel count",
    "Size of X.shape[axis:] must be at least 1, got 0",
    "Batch size must be greater than 0",
    *(f"{part} sequence length must be greater than 0" for part in ("Q", "KV", "Total")),
    *(f"{part} number of heads must be greater than 0" for part in ("Q", "KV")),
    "Head size must be greater than 0",
    "V head size must be greater than 0",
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
    "dequantize": {"dtypes": ["f32", "f16"]},
    "one_hot": {"dtypes": ["i64"]},
    # Its function calls Swish, which has no kernel either.
    "swiglu": {"dtypes": []},
    "grid_sample": {"any_of": [{"ranks": [4]}, {"ranks": [5], "mode": ["linear", "nearest"]}]},
}


class OnnxRuntime:
    """An execution provider of ONNX Runtime."""

    def __init__(self, device: str) -> None:
        providers = onnxruntime.get_available_providers()
        named = [name for name in providers if name.lower() in (device.lower(), f"{device}ExecutionProvider".lower())]
        if not named:
            raise Unsupported(f"onnxruntime has no device {device!r}; it has {', '.join(providers)}")
        self._provider = named[0]
        self._sessions: OrderedDict[tuple[bytes, str, int], Any] = OrderedDict()

    def hello(self) -> dict[str, Any]:
        kernels = [kernel for kernel in runtime.get_all_opkernel_def() if not kernel.domain]
        opset = max(kernel.version_range[0] for kernel in kernels)
        return {
            "version": onnxruntime.__version__,
            "device": self._provider,
            "dtypes": list(_FLOATS),
            "integer_dtypes": list(_INTEGERS),
            "onnx": {"opset": opset, "dtypes": _dtypes(kernels)},
            "ops": _LIMITS,
            "variants": {
                "optimization": ["all", *_LEVELS],
                "shapes": ["fixed", "symbolic", "any"],
                "threads": [1, 1, 1, 3],
                "call": ["first", "first", "second"],
            },
        }

    def run(self, case: Case) -> Answer:
        model, outputs, (level, threads) = model_of(case), [case.nodes[-1].name, *case.outputs], _settings(case)
        try:
            return answer(case, self._run(model, outputs, level, threads))
        except Exception as error:
            refusal = _REFUSALS.find(error)
            # If the model runs as it is written, then the optimizer made what is refused, and that is a fault.
            if refusal and (level == _LEVELS["off"] or not self._runs_as_written(model, outputs)):
                raise Unsupported(refusal) from error
            raise

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        level, threads = _settings(case)
        load = [
            "options = onnxruntime.SessionOptions()",
            f"options.intra_op_num_threads = {threads}",
            f"options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{level}",
            f"session = onnxruntime.InferenceSession(model, options, providers=[{self._provider!r}])",
        ]
        return onnx_script.script(case, checks, stem, ["import onnxruntime"], load, "session.run(None, feeds)")

    def _runs_as_written(self, model: Model, outputs: list[str]) -> bool:
        try:
            self._run(model, outputs, _LEVELS["off"], 1)
        except Exception:
            return False
        return True

    def _run(self, model: Model, outputs: list[str], level: str, threads: int) -> Any:
        # A session with several threads is not kept, since they would add up.
        session = (self._load if model.fixed or threads > 1 else self._reuse)(model.bytes, level, threads)
        return [session.run(outputs, feeds, None) for feeds in model.calls()][-1]

    def _load(self, model: bytes, level: str, threads: int) -> Any:
        # The class inside `onnxruntime.InferenceSession`. That wrapper doubles the time to load a small model,
        # and hides a provider's failure by trying again on the CPU.
        is_path, has_options = False, False
        session = runtime.InferenceSession(_options(level, threads), model, is_path, has_options)
        session.initialize_session([self._provider], [{}], set())
        return session

    def _reuse(self, model: bytes, level: str, threads: int) -> Any:
        key = (model, level, threads)
        if key in self._sessions:
            self._sessions.move_to_end(key)
        else:
            self._sessions[key] = self._load(*key)
            if len(self._sessions) > _SESSIONS_KEPT:
                self._sessions.popitem(last=False)
        return self._sessions[key]


def _settings(case: Case) -> tuple[str, int]:
    return _LEVELS[str(case.variant.get("optimization", "all"))], int(case.variant.get("threads", 1))


@functools.cache
def _options(level: str, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A kept session would hold on to its own arena, and to a memory plan for each shape that it has seen.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    return options


def _dtypes(kernels: list[Any]) -> dict[str, list[str]]:
    """For each ONNX op, the dtypes that the runtime's own table of kernels lists for its data."""
    listed: dict[str, set[str]] = {schema.name: set() for schema in onnx.defs.get_all_schemas() if not schema.domain}
    for kernel in kernels:
        if kernel.version_range[1] >= _USUAL_OPSET and kernel.op_name in listed:
            constraints = kernel.type_constraints
            data = ("T2", "T") if kernel.op_name == "DequantizeLinear" else ("T", "T1")
            listed[kernel.op_name].update(next((constraints[name] for name in data if name in constraints), ()))
    for op, names in listed.items():
        # It runs an op with no kernel as the function that ONNX defines it by, and f16 by way of f32.
        schema: Any = onnx.defs.get_schema(op)
        if not names and (schema.has_function or schema.has_context_dependent_function):
            names.add("tensor(float)")
        if "tensor(float)" in names:
            names.add("tensor(float16)")
    dtypes = {**_FLOATS, **_INTEGERS}.items()
    return {op: [dtype for dtype, name in dtypes if f"tensor({name})" in names] for op, names in listed.items()}
