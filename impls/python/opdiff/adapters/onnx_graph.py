"""A case as an ONNX model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..attributes import DEFAULTS
from ..case import Case, Node, Unsupported
from ..tensors import NUMPY_DTYPES, Array, convert
from . import Script

# For each op: the ONNX op, and in order the attributes that ONNX takes as further inputs.
OPS: dict[str, tuple[str, tuple[str, ...]]] = {
    "resize": ("Resize", ("roi", "scales", "sizes")),
    "gather": ("Gather", ()),
    "index_select": ("Gather", ()),
    "gather_elements": ("GatherElements", ()),
    "gather_nd": ("GatherND", ()),
    "scatter_elements": ("ScatterElements", ()),
    "scatter_nd": ("ScatterND", ()),
    "dequantize": ("DequantizeLinear", ()),
    "add": ("Add", ()),
    "sub": ("Sub", ()),
    "mul": ("Mul", ()),
    "div": ("Div", ()),
    "expand": ("Expand", ("shape",)),
    "sum": ("ReduceSum", ("axes",)),
    "permute": ("Transpose", ()),
    "reshape": ("Reshape", ("shape",)),
    "slice": ("Slice", ("starts", "ends", "axes", "steps")),
    "flip": ("Slice", ("starts", "ends", "axes", "steps")),
    "concat": ("Concat", ()),
    "tile": ("Tile", ("repeats",)),
    "cast": ("Cast", ()),
    "max_pool": ("MaxPool", ()),
    "avg_pool": ("AveragePool", ()),
    "conv": ("Conv", ()),
    "conv_transpose": ("ConvTranspose", ()),
    "mean": ("ReduceMean", ("axes",)),
    "prod": ("ReduceProd", ("axes",)),
    "max": ("ReduceMax", ("axes",)),
    "min": ("ReduceMin", ("axes",)),
    "cumsum": ("CumSum", ("axis",)),
    "cumprod": ("CumProd", ("axis",)),
    "softmax": ("Softmax", ()),
    "log_softmax": ("LogSoftmax", ()),
    "matmul": ("MatMul", ()),
    "grid_sample": ("GridSample", ()),
    "pad": ("Pad", ("pads", "constant_value", "axes")),
    "where": ("Where", ()),
    "maximum": ("Max", ()),
    "minimum": ("Min", ()),
    "remainder": ("Mod", ()),
}

OPSET = 22
_CUMPROD_OPSET = 26
_FLOAT_MOD_OPSET = 28

# The limits of `pad` for a runtime that mirrors an axis only once.
SINGLE_REFLECTION = {"any_of": [{"mode": ["constant", "edge", "wrap"]}, {"without": ["wide_pads"]}]}


def support(newest_opset: int) -> dict[str, dict[str, Any]]:
    """The ops with the limits that the ONNX standard itself sets."""
    ops: dict[str, dict[str, Any]] = {op: {} for op in OPS}
    ops["resize"] = {"mode": ["nearest", "linear", "cubic"]}
    ops["gather_nd"] = {"index_dtypes": ["i64"]}
    ops["scatter_nd"] = {"index_dtypes": ["i64"]}
    ops["permute"] = {"without": ["negative_axis"]}
    # A zero point for i32 must be 0.
    ops["dequantize"] = {"dtypes": ["f32", "f16"], "any_of": [{"index_dtypes": ["i8", "u8"]}, {"without": ["bias"]}]}
    if newest_opset < _FLOAT_MOD_OPSET:
        ops["remainder"] = {"fmod": [1]}
    if newest_opset < _CUMPROD_OPSET:
        del ops["cumprod"]
    return ops


class Step(NamedTuple):
    """An ONNX node."""

    op: str
    inputs: tuple[str, ...]
    output: str
    attrs: tuple[tuple[str, Any], ...]


@dataclass
class Graph:
    """The model of a case, before any protobuf is built, and the arrays to feed it.

    A single op takes all arrays as inputs of any shape, so that one loaded model serves many cases. Several
    ops get fixed shapes and constant parameters, as an exported model has, since optimizers work on those.
    """

    fixed: bool
    steps: list[Step]
    feeds: dict[str, Array]
    constants: dict[str, Array]
    output_dtype: str
    opset: int = OPSET

    @classmethod
    def of(cls, case: Case, keep_names: bool = False) -> "Graph":
        """Translates a case. Values are named by position unless they `keep_names`, so that models repeat."""
        dtypes = case.dtypes()
        if case.upstream is not None or "bf16" in dtypes.values():
            raise Unsupported("the backward pass" if case.upstream is not None else "dtype bf16")
        graph = cls(len(case.nodes) > 1, [], {}, {}, dtypes[case.nodes[-1].name])
        names = {name: name if keep_names else f"v{position}" for position, name in enumerate(dtypes)}
        weights = {arg for node in case.nodes if node.op in ("conv", "conv_transpose") for arg in node.args[1:]}
        for item in case.inputs:
            arrays = graph.constants if graph.fixed and item.name in weights else graph.feeds
            arrays[names[item.name]] = item.array
        for node in case.nodes:
            graph._add(node, [names[arg] for arg in node.args], names[node.name], dtypes[node.name])
        return graph

    def key(self) -> tuple[Any, ...]:
        """What two graphs that are not `fixed` have in common if their models are the same."""
        return (*self.steps, *(array.dtype for array in self.feeds.values()))

    def model(self) -> onnx.ModelProto:
        """Builds the protobuf."""
        opsets = [helper.make_opsetid("", self.opset)]
        model = onnx.ModelProto(opset_import=opsets, ir_version=helper.find_min_ir_version_for(opsets))
        graph = model.graph
        graph.name = "case"
        for step in self.steps:
            node = graph.node.add(op_type=step.op, input=step.inputs, output=[step.output])
            node.attribute.extend(_attribute(name, value) for name, value in step.attrs)
        for name, array in self.feeds.items():
            shape = array.shape if self.fixed else None
            graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in self.constants.items())
        graph.output.append(helper.make_tensor_value_info(self.steps[-1].output, _onnx_dtype(self.output_dtype), None))
        return model

    def script(self, checks: Sequence[Mapping[str, Any]], stem: str, imports: list[str], load: list[str]) -> Script:
        """A script in which `load` makes `session` from the path `model`."""
        output = self.steps[-1].output
        forward = [
            *(f"# {name} = {array.tolist()!r}" for name, array in self.constants.items()),
            *(f"# {step.output} = {step.op}({', '.join(_arguments(step))})" for step in self.steps),
            f'model = str(Path(__file__).with_name("{stem}.onnx"))',
            *load,
            "feeds = {",
            *(f'    "{name}": {_array_source(array)},' for name, array in self.feeds.items()),
            "}",
            f"{output} = np.asarray(session.run(None, feeds)[0])",
        ]
        files = {f"{stem}.onnx": self.model().SerializeToString()}
        # The data again, in the form of ONNX's own test suite.
        for check in checks:
            right = convert(np.array(check["data"], np.float64), self.output_dtype).reshape(check["shape"])
            files["output_0.pb"] = numpy_helper.from_array(right, output).SerializeToString()
        for at, (name, array) in enumerate(self.feeds.items() if stem == "model" else ()):
            files[f"input_{at}.pb"] = numpy_helper.from_array(array, name).SerializeToString()
        return Script(imports, forward, files=files)

    def _add(self, node: Node, inputs: list[str], output: str, dtype: str) -> None:
        if node.op not in OPS:
            raise Unsupported(f"the op {node.op}")
        op, as_inputs = OPS[node.op]
        attrs = _onnx_attrs(node)
        if node.op == "index_select":
            flat = f"{output}_indices"
            self.steps.append(Step("Reshape", (inputs[1], self._parameter(f"{flat}_shape", [-1], "i64")), flat, ()))
            inputs[1] = flat
        elif node.op == "cumprod":
            self.opset = max(self.opset, _CUMPROD_OPSET)
        elif node.op == "remainder" and not node.attrs["fmod"]:
            self.opset = max(self.opset, _FLOAT_MOD_OPSET)
        for name in as_inputs:
            kind = dtype if name == "constant_value" else "f32" if name in ("roi", "scales") else "i64"
            inputs.append(self._parameter(f"{output}_{name}", attrs.pop(name), kind) if name in attrs else "")
        while not inputs[-1]:
            inputs.pop()
        stated = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in attrs.items())
        self.steps.append(Step(op, tuple(inputs), output, stated))

    def _parameter(self, name: str, value: Any, dtype: str) -> str:
        (self.constants if self.fixed else self.feeds)[name] = np.array(value, NUMPY_DTYPES[dtype])
        return name


def _arguments(step: Step) -> list[str]:
    return [*(name or "None" for name in step.inputs), *(f"{name}={value!r}" for name, value in step.attrs)]


def _array_source(array: Array) -> str:
    dtype = "bool" if array.dtype.kind == "b" else f"np.{array.dtype.name}"
    return f"np.array({array.tolist()!r}, {dtype})" if array.size else f"np.empty({array.shape!r}, {dtype})"


def _onnx_attrs(node: Node) -> dict[str, Any]:
    """The attributes as ONNX spells them. Defaults are left out, so that the runtime's own are tested."""
    defaults = DEFAULTS[node.op]
    attrs = {name: value for name, value in node.attrs.items() if value != defaults.get(name)}
    if "auto_pad" in attrs:
        attrs["auto_pad"] = attrs["auto_pad"].upper()
    match node.op:
        case "resize" if node.attrs["mode"] == "lanczos3":
            raise Unsupported("mode lanczos3")
        case "resize" if node.attrs["coordinate_transformation_mode"] == "tf_crop_and_resize":
            count = len(attrs.get("sizes") or attrs.get("scales") or ())
            attrs.setdefault("roi", [0.0] * count + [1.0] * count)
        case "flip":
            count = len(attrs["axes"])
            attrs.update(starts=[-1] * count, ends=[-(2**63)] * count, steps=[-1] * count)
        case "reshape":
            attrs["allowzero"] = 1
        case "cast":
            attrs["to"] = _onnx_dtype(attrs["to"])
        case "concat" | "cumsum" | "cumprod":
            attrs["axis"] = node.attrs["axis"]
    return attrs


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, tuple):  # The helper cannot tell the type of an empty list.
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value)
    return helper.make_attribute(name, value)


def _onnx_dtype(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(NUMPY_DTYPES[dtype]))
