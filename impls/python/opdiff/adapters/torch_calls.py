"""PyTorch's rows for the ops that move, sample, pool, reduce and multiply."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .rows import DTYPES, Call, Row, function, require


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
        wide, options = {transform: at, "antialias": 1, "exclude_outside": 1}, {**options, "antialias": True}
        kinds.append(Interpolation({"mode": "linear", **wide}, {4: "bilinear"}, options))
        kinds.append(Interpolation({"mode": "cubic", "cubic_coeff_a": -0.5, **wide}, {4: "bicubic"}, options))
        kinds += [Interpolation({"mode": "lanczos3", **wide}, {4: "lanczos"}, options)] * (at == "half_pixel")
    return kinds


INTERPOLATIONS = _interpolations()


def _resize(call: Call) -> str:
    kinds = [kind for kind in INTERPOLATIONS if call.rank in kind.modes]
    kinds = [kind for kind in kinds if all(call[name] == value for name, value in kind.attrs.items())]
    require(kinds and call["keep_aspect_ratio_policy"] == "stretch", "this rank and combination of attributes")
    targets = {}
    for name, keyword, kept in (("sizes", "size", call.shapes[0]), ("scales", "scale_factor", (1.0,) * call.rank)):
        if call[name] is not None:
            full = tuple(call.by_axis(call[name], kept))
            require(full[:2] == kept[:2], "resizing the batch or the channels")
            targets[keyword] = full[2:]
    return call.to("F.interpolate", **targets, mode=kinds[0].modes[call.rank], **kinds[0].options)


def _gather(call: Call) -> str:
    data, indices = call.args
    return f"{data}[{':, ' * call.axis}{indices}]"


def _index_select(call: Call) -> str:
    data, indices = call.args
    flat = indices if len(call.shapes[1]) == 1 else f"{indices}.flatten()"
    return f"torch.index_select({data}, {call['axis']!r}, {flat})"


def _gather_nd(call: Call) -> str:
    require(call["batch_dims"] == 0, "batch_dims")
    return f"{call.args[0]}[{call.args[1]}.unbind(-1)]"


def _scatter_elements(call: Call) -> str:
    data, indices, updates = call.args
    operands = f"{data}, {call['axis']!r}, {indices}, {updates}"
    if reduce := {"mul": "prod", "max": "amax", "min": "amin"}.get(call["reduction"]):
        return f"torch.scatter_reduce({operands}, {reduce!r})"
    return f"torch.{'scatter_add' if call['reduction'] == 'add' else 'scatter'}({operands})"


def _scatter_nd(call: Call) -> str:
    data, indices, updates = call.args
    require(call["reduction"] in ("none", "add"), f"reduction {call['reduction']}")
    return f"torch.index_put({data}, {indices}.unbind(-1), {updates}, accumulate={call['reduction'] == 'add'})"


def _dequantize(call: Call) -> str:
    levels, scale, *rest = call.args
    zero = f"{rest[0]}.long()" if rest else f"torch.zeros_like({scale}, dtype=torch.int64)"
    if call.shapes[1] in ((), (1,)):
        return f"torch._make_per_tensor_quantized_tensor({levels}, {scale}.item(), {zero}.item()).dequantize()"
    return f"torch._make_per_channel_quantized_tensor({levels}, {scale}, {zero}, {call.axis}).dequantize()"


def reduction(name: str, **keywords: Any) -> Callable[[Call], str]:
    """The function of this name, over the op's axes."""
    return lambda call: call.to(name, **keywords, dim=call["axes"] or call.axes(None), keepdim=bool(call["keepdims"]))


def _prod(call: Call) -> str:
    axes = call["axes"] or call.axes(None)
    if len(axes) == 1:
        return call.to("torch.prod", dim=axes[0], keepdim=bool(call["keepdims"]))
    require(len(call.axes(axes)) == call.rank and not (axes and call["keepdims"]), "a product over several axes")
    return call.to("torch.prod")


def _scan(call: Call) -> str:
    require(not call["exclusive"] and not call["reverse"], "an exclusive or reversed scan")
    return call.to(f"torch.{call.node.op}", call["axis"])


def _windows(call: Call, name: str, *positional: Any, **keywords: Any) -> str:
    count = call.rank - 2
    pads = call["pads"] or [0] * 2 * count
    require(pads[:count] == pads[count:], "uneven pads")
    require(call["auto_pad"] == "notset" or "padding" in keywords, f"auto_pad {call['auto_pad']}")
    keywords = {"stride": call["strides"] or [1] * count, "padding": pads[:count], **keywords}
    return call.to(f"F.{name}{count}d", *positional, **keywords)


def _max_pool(call: Call) -> str:
    return _windows(
        call, "max_pool", call["kernel_shape"], dilation=call["dilations"], ceil_mode=bool(call["ceil_mode"])
    )


def _avg_pool(call: Call) -> str:
    require(set(call["dilations"] or ()) <= {1}, "dilation")
    flags = {name: bool(call[name]) for name in ("ceil_mode", "count_include_pad")}
    return _windows(call, "avg_pool", call["kernel_shape"], **flags)


def _conv(call: Call) -> str:
    padding = {"valid": {"padding": "valid"}, "same_upper": {"padding": "same"}}.get(call["auto_pad"], {})
    return _windows(call, "conv", dilation=call["dilations"], groups=call["group"], **padding)


def _conv_transpose(call: Call) -> str:
    require(call["output_shape"] is None, "output_shape")
    options = {"output_padding": call["output_padding"], **({"padding": 0} if call["auto_pad"] == "valid" else {})}
    return _windows(call, "conv_transpose", dilation=call["dilations"], groups=call["group"], **options)


def _grid_sample(call: Call) -> str:
    mode = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest"}[call["mode"]]
    corners = bool(call["align_corners"])
    return call.to("F.grid_sample", mode=mode, padding_mode=call["padding_mode"], align_corners=corners)


def _pad(call: Call) -> str:
    changed = {axis: pair for axis, pair in enumerate(call.margins()) if pair != (0, 0)}
    first = min(changed, default=max(call.rank - 1, 0))
    if call["mode"] == "constant":
        options = {"value": call["constant_value"]}
    else:
        # These modes pad all axes but the first one or two.
        first = min(first, 2)
        require(first > 0 and call.rank - first <= 3, "padding these axes in this mode")
        options = {"mode": {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}[call["mode"]]}
    pads = [pad for axis in reversed(range(first, call.rank)) for pad in changed.get(axis, (0, 0))]
    return call.to("F.pad", pads, **options)


def resize_limits(lanczos: bool) -> list[dict[str, Any]]:
    """Only recent releases have `lanczos`, and only on the CPU."""
    return [
        {"ranks": list(kind.modes), **{name: [value] for name, value in kind.attrs.items()}}
        | ({"dtypes": ["f32", "f64"]} if kind.attrs.get("antialias") else {})
        for kind in INTERPOLATIONS
        if lanczos or kind.attrs["mode"] != "lanczos3"
    ]


def _copying_pads() -> list[dict[str, Any]]:
    """They reach the last three axes at most, and never the first."""
    numbers = ["f32", "f64", "f16", "bf16", "i64", "i32", "i16", "i8", "u8"]
    return [
        {"mode": modes, "dtypes": numbers, "ranks": ranks, "without": ["empty", kept, *widths]}
        for modes, widths in ((["edge"], []), (["reflect"], ["wide_pads"]), (["wrap"], ["wide_pads", "negative_pad"]))
        for ranks, kept in (([2, 3, 4], "first_axis"), ([5], "leading_axes"))
    ]


def _div(call: Call) -> str:
    return call.to("torch.div", rounding_mode=None if call.is_float else "trunc")


def _in_own_dtype(expression: Callable[[Call], str]) -> Callable[[Call], str]:
    """Sums and products of integers are widened unless they are told not to be."""
    return lambda call: expression(call) if call.is_float else f"{expression(call)[:-1]}, dtype={call.args[0]}.dtype)"


_FROM_FRONT = {"without": ["negative_index"]}
_NOT_OF_NOTHING = {"without": ["empty_reduction"]}
_PLAIN_SCAN = {"exclusive": [0], "reverse": [0]}

ROWS: dict[str, Row] = {
    "resize": Row(_resize, {"keep_aspect_ratio_policy": ["stretch"], "without": ["batch_or_channels"]}),
    "gather": Row(_gather),
    "index_select": Row(_index_select, _FROM_FRONT),
    "gather_elements": Row(lambda call: f"torch.gather({call.args[0]}, {call['axis']!r}, {call.args[1]})", _FROM_FRONT),
    "gather_nd": Row(_gather_nd, {"batch_dims": [0]}),
    "scatter_elements": Row(_scatter_elements, _FROM_FRONT),
    "scatter_nd": Row(_scatter_nd, {"reduction": ["none", "add"]}),
    "dequantize": Row(_dequantize, {"dtypes": ["f32"], "index_dtypes": ["i8", "u8", "i32"], "backward": False}),
    **{op: Row(function(f"torch.{op}")) for op in ("add", "sub", "mul", "matmul", "where", "maximum", "minimum")},
    "div": Row(_div),
    "expand": Row(lambda call: f"{call.args[0]}.expand({np.broadcast_shapes(call.shapes[0], tuple(call['shape']))!r})"),
    "sum": Row(_in_own_dtype(reduction("torch.sum"))),
    "permute": Row(
        lambda call: call.to("torch.permute", call.axes(None)[::-1] if call["perm"] is None else call["perm"])
    ),
    "reshape": Row(function("torch.reshape", "shape")),
    "slice": Row(lambda call: f"{call.args[0]}[{call.subscripts()}]", {"without": ["negative_step"]}),
    "flip": Row(function("torch.flip", "axes")),
    "concat": Row(lambda call: f"torch.cat([{', '.join(call.args)}], {call['axis']!r})"),
    "tile": Row(function("torch.tile", "repeats")),
    "cast": Row(lambda call: f"{call.args[0]}.to(torch.{DTYPES[call['to']]})"),
    "max_pool": Row(_max_pool, {"auto_pad": ["notset"], "without": ["uneven_pads", "wide_pads"]}),
    "avg_pool": Row(
        _avg_pool,
        {
            "auto_pad": ["notset"],
            "without": ["uneven_pads", "wide_pads", "dilated"],
            "any_of": [{"ranks": [3, 4]}, {"dtypes": ["f32", "f64"]}],
        },
    ),
    "adaptive_avg_pool": Row(lambda call: call.to(f"F.adaptive_avg_pool{call.rank - 2}d", call["output_size"])),
    "conv": Row(
        _conv,
        {
            "any_of": [
                {"auto_pad": ["notset", "valid"], "without": ["uneven_pads"]},
                {"auto_pad": ["same_upper"], "without": ["strided"]},
            ]
        },
    ),
    "conv_transpose": Row(
        _conv_transpose, {"auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"]}
    ),
    "mean": Row(reduction("torch.mean")),
    "prod": Row(_in_own_dtype(_prod), {"any_of": [{"without": ["several_axes"]}, {"axes": [], "keepdims": [0]}]}),
    "max": Row(reduction("torch.amax"), _NOT_OF_NOTHING),
    "min": Row(reduction("torch.amin"), _NOT_OF_NOTHING),
    "cumsum": Row(_in_own_dtype(_scan), _PLAIN_SCAN),
    "cumprod": Row(_in_own_dtype(_scan), _PLAIN_SCAN),
    "softmax": Row(function("torch.softmax", "axis")),
    "log_softmax": Row(function("torch.log_softmax", "axis")),
    "grid_sample": Row(_grid_sample, {"any_of": [{"ranks": [4]}, {"ranks": [5], "mode": ["linear", "nearest"]}]}),
    "pad": Row(_pad, {"any_of": [{"mode": ["constant"]}, *_copying_pads()]}),
    "remainder": Row(lambda call: call.to("torch.fmod" if call["fmod"] else "torch.remainder")),
}
