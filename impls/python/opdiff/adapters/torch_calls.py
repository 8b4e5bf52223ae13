"""Each op as one PyTorch expression.

Variables are named by position and attributes are written with `repr`, so no text of a case becomes code.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..case import Node, Unsupported

DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "i8": "int8",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}


@dataclass
class Call:
    """A node with the variables and shapes of its operands. Indexing it gives an attribute."""

    node: Node
    args: list[str]
    shapes: list[tuple[int, ...]]

    @classmethod
    def of(cls, node: Node, names: Mapping[str, str], scope: Mapping[str, Any]) -> "Call":
        """Looks the operands up: `names` gives their variables, and `scope` the tensors in those."""
        args = [names[arg] for arg in node.args]
        return cls(node, args, [tuple(scope[arg].shape) for arg in args])

    def __getitem__(self, name: str) -> Any:
        return self.node.attrs[name]

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    def axes(self, stated: Sequence[int] | None) -> list[int]:
        """Counts axes from the front. None stated means all."""
        if stated is None:
            return list(range(self.rank))
        axes = [range(self.rank)[axis] for axis in stated]
        if len(set(axes)) < len(axes):
            raise ValueError(f"an axis is listed twice in {stated}")
        return axes

    def to(self, function: str, *positional: Any, **keywords: Any) -> str:
        """A call of `function` on the operands and these values. Keywords that are `None` are left out."""
        named = (f"{name}={value!r}" for name, value in keywords.items() if value is not None)
        return f"{function}({', '.join([*self.args, *map(repr, positional), *named])})"


def expression(call: Call) -> str:
    """The source code that computes a node."""
    _require(call.node.op in OPS, f"the op {call.node.op}")
    return OPS[call.node.op](call)


def _require(condition: object, feature: str) -> None:
    if not condition:
        raise Unsupported(feature)


class Interpolation(NamedTuple):
    """One way to call `interpolate`: what it means in ONNX's terms, its mode for each rank, and its options."""

    attrs: dict[str, Any]
    modes: dict[int, str]
    options: dict[str, bool]


def _interpolations() -> list[Interpolation]:
    transform = "coordinate_transformation_mode"
    nearest = [("nearest", "asymmetric", "floor"), ("nearest-exact", "half_pixel", "round_prefer_ceil")]
    kinds = [
        Interpolation({"mode": "nearest", transform: at, "nearest_mode": rounding}, dict.fromkeys((3, 4, 5), mode), {})
        for mode, at, rounding in nearest
    ]
    for at in ("half_pixel", "align_corners"):
        plain, options = {transform: at, "antialias": 0, "exclude_outside": 0}, {"align_corners": at != "half_pixel"}
        kinds.append(Interpolation({"mode": "linear", **plain}, {3: "linear", 4: "bilinear", 5: "trilinear"}, options))
        kinds.append(Interpolation({"mode": "cubic", "cubic_coeff_a": -0.75, **plain}, {4: "bicubic"}, options))
    wide, options = {transform: "half_pixel", "antialias": 1, "exclude_outside": 1}, {"antialias": True}
    kinds.append(Interpolation({"mode": "linear", **wide}, {4: "bilinear"}, options))
    kinds.append(Interpolation({"mode": "cubic", "cubic_coeff_a": -0.5, **wide}, {4: "bicubic"}, options))
    kinds.append(Interpolation({"mode": "lanczos3", **wide}, {4: "lanczos"}, options))
    return kinds


INTERPOLATIONS = _interpolations()


def _resize(call: Call) -> str:
    kinds = [kind for kind in INTERPOLATIONS if call.rank in kind.modes]
    kinds = [kind for kind in kinds if all(call[name] == value for name, value in kind.attrs.items())]
    _require(kinds and call["keep_aspect_ratio_policy"] == "stretch", "this rank and combination of attributes")
    targets = {}
    for name, keyword, kept in (("sizes", "size", call.shapes[0]), ("scales", "scale_factor", (1.0,) * call.rank)):
        if call[name] is not None:
            stated = dict(zip(call.axes(call["axes"]), call[name], strict=True))
            full = tuple(stated.get(axis, value) for axis, value in enumerate(kept))
            _require(full[:2] == kept[:2], "resizing the batch or the channels")
            targets[keyword] = full[2:]
    return call.to("F.interpolate", **targets, mode=kinds[0].modes[call.rank], **kinds[0].options)


def _gather(call: Call) -> str:
    data, indices = call.args
    return f"{data}[{':, ' * call.axes([call['axis']])[0]}{indices}]"


def _index_select(call: Call) -> str:
    data, indices = call.args
    flat = indices if len(call.shapes[1]) == 1 else f"{indices}.flatten()"
    return f"torch.index_select({data}, {call['axis']!r}, {flat})"


def _gather_nd(call: Call) -> str:
    _require(call["batch_dims"] == 0, "batch_dims")
    return f"{call.args[0]}[{call.args[1]}.unbind(-1)]"


def _scatter_elements(call: Call) -> str:
    data, indices, updates = call.args
    operands = f"{data}, {call['axis']!r}, {indices}, {updates}"
    if reduce := {"mul": "prod", "max": "amax", "min": "amin"}.get(call["reduction"]):
        return f"torch.scatter_reduce({operands}, {reduce!r})"
    return f"torch.{'scatter_add' if call['reduction'] == 'add' else 'scatter'}({operands})"


def _scatter_nd(call: Call) -> str:
    data, indices, updates = call.args
    _require(call["reduction"] in ("none", "add"), f"reduction {call['reduction']}")
    return f"torch.index_put({data}, {indices}.unbind(-1), {updates}, accumulate={call['reduction'] == 'add'})"


def _dequantize(call: Call) -> str:
    levels, scale, *rest = call.args
    zero = f"{rest[0]}.long()" if rest else f"torch.zeros_like({scale}, dtype=torch.int64)"
    if call.shapes[1] in ((), (1,)):
        return f"torch._make_per_tensor_quantized_tensor({levels}, {scale}.item(), {zero}.item()).dequantize()"
    axis = call.axes([call["axis"]])[0]
    return f"torch._make_per_channel_quantized_tensor({levels}, {scale}, {zero}, {axis}).dequantize()"


def _slice(call: Call) -> str:
    count = len(call["starts"])
    axes = call.axes(range(count) if call["axes"] is None else call["axes"])
    runs = [":"] * call.rank
    for axis, start, end, step in zip(axes, call["starts"], call["ends"], call["steps"] or [1] * count, strict=True):
        _require(step >= 0, "a negative step")
        runs[axis] = f"{start!r}:{end!r}:{step!r}"
    return f"{call.args[0]}[{', '.join(runs) or '...'}]"


def _reduction(function: str) -> Callable[[Call], str]:
    return lambda call: call.to(function, dim=call["axes"] or call.axes(None), keepdim=bool(call["keepdims"]))


def _prod(call: Call) -> str:
    axes = call["axes"] or call.axes(None)
    if len(axes) == 1:
        return call.to("torch.prod", dim=axes[0], keepdim=bool(call["keepdims"]))
    _require(len(call.axes(axes)) == call.rank and not (axes and call["keepdims"]), "a product over several axes")
    return call.to("torch.prod")


def _scan(call: Call) -> str:
    _require(not call["exclusive"] and not call["reverse"], "an exclusive or reversed scan")
    return call.to(f"torch.{call.node.op}", call["axis"])


def _windows(call: Call, function: str, *positional: Any, **keywords: Any) -> str:
    count = call.rank - 2
    pads = call["pads"] or [0] * 2 * count
    _require(pads[:count] == pads[count:], "uneven pads")
    _require(call["auto_pad"] == "notset" or "padding" in keywords, f"auto_pad {call['auto_pad']}")
    keywords = {"stride": call["strides"] or [1] * count, "padding": pads[:count], **keywords}
    return call.to(f"F.{function}{count}d", *positional, **keywords)


def _max_pool(call: Call) -> str:
    return _windows(
        call, "max_pool", call["kernel_shape"], dilation=call["dilations"], ceil_mode=bool(call["ceil_mode"])
    )


def _avg_pool(call: Call) -> str:
    _require(set(call["dilations"] or ()) <= {1}, "dilation")
    flags = {name: bool(call[name]) for name in ("ceil_mode", "count_include_pad")}
    return _windows(call, "avg_pool", call["kernel_shape"], **flags)


def _conv(call: Call) -> str:
    padding = {"valid": {"padding": "valid"}, "same_upper": {"padding": "same"}}.get(call["auto_pad"], {})
    return _windows(call, "conv", dilation=call["dilations"], groups=call["group"], **padding)


def _conv_transpose(call: Call) -> str:
    _require(call["output_shape"] is None, "output_shape")
    options = {"output_padding": call["output_padding"], **({"padding": 0} if call["auto_pad"] == "valid" else {})}
    return _windows(call, "conv_transpose", dilation=call["dilations"], groups=call["group"], **options)


def _grid_sample(call: Call) -> str:
    mode = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest"}[call["mode"]]
    corners = bool(call["align_corners"])
    return call.to("F.grid_sample", mode=mode, padding_mode=call["padding_mode"], align_corners=corners)


def _pad(call: Call) -> str:
    axes = call.axes(call["axes"])
    margins = zip(call["pads"][: len(axes)], call["pads"][len(axes) :], strict=True)
    changed = {axis: pair for axis, pair in zip(axes, margins, strict=True) if pair != (0, 0)}
    first = min(changed, default=max(call.rank - 1, 0))
    if call["mode"] == "constant":
        options = {"value": call["constant_value"]}
    else:
        # These modes pad all axes but the first one or two.
        first = min(first, 2)
        _require(first > 0 and call.rank - first <= 3, "padding these axes in this mode")
        options = {"mode": {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}[call["mode"]]}
    pads = [pad for axis in reversed(range(first, call.rank)) for pad in changed.get(axis, (0, 0))]
    return call.to("F.pad", pads, **options)


def _plain(call: Call) -> str:
    return call.to(f"torch.{call.node.op}")


OPS: dict[str, Callable[[Call], str]] = {
    "resize": _resize,
    "gather": _gather,
    "index_select": _index_select,
    "gather_elements": lambda call: f"torch.gather({call.args[0]}, {call['axis']!r}, {call.args[1]})",
    "gather_nd": _gather_nd,
    "scatter_elements": _scatter_elements,
    "scatter_nd": _scatter_nd,
    "dequantize": _dequantize,
    **dict.fromkeys(("add", "sub", "mul", "div", "matmul", "where", "maximum", "minimum"), _plain),
    "expand": lambda call: f"{call.args[0]}.expand({np.broadcast_shapes(call.shapes[0], tuple(call['shape']))!r})",
    "sum": _reduction("torch.sum"),
    "permute": lambda call: call.to("torch.permute", call.axes(None)[::-1] if call["perm"] is None else call["perm"]),
    "reshape": lambda call: call.to("torch.reshape", call["shape"]),
    "slice": _slice,
    "flip": lambda call: call.to("torch.flip", call["axes"]),
    "concat": lambda call: f"torch.cat([{', '.join(call.args)}], {call['axis']!r})",
    "tile": lambda call: call.to("torch.tile", call["repeats"]),
    "cast": lambda call: f"{call.args[0]}.to(torch.{DTYPES[call['to']]})",
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "adaptive_avg_pool": lambda call: call.to(f"F.adaptive_avg_pool{call.rank - 2}d", call["output_size"]),
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "mean": _reduction("torch.mean"),
    "prod": _prod,
    "max": _reduction("torch.amax"),
    "min": _reduction("torch.amin"),
    "cumsum": _scan,
    "cumprod": _scan,
    "softmax": lambda call: call.to("torch.softmax", call["axis"]),
    "log_softmax": lambda call: call.to("torch.log_softmax", call["axis"]),
    "grid_sample": _grid_sample,
    "pad": _pad,
    "remainder": lambda call: call.to("torch.fmod" if call["fmod"] else "torch.remainder"),
}
