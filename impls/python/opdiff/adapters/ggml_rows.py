"""ggml's row for each op. Its tensors have four axes, which it counts from the back.

It refuses by aborting, so each row keeps to what the function asserts, and copies a view where that is needed.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .rows import Call, Row, require

_UNARY = {
    **{op: op for op in "abs neg sqrt log exp expm1 sin cos tanh relu sigmoid softplus floor ceil trunc".split()},  # noqa: SIM905
    "sign": "sgn",
    "hard_swish": "hardswish",
}


def _call(name: str, *arguments: object) -> str:
    return f"ggml.ggml_{name}({', '.join(['context', *map(str, arguments)])})"


def _dense(x: str) -> str:
    return _call("cont", x)


def _of_rows(name: str, *attrs: str) -> Callable[[Call], str]:
    return lambda call: _call(name, *map(_dense, call.args), *(repr(float(call[attr])) for attr in attrs))


def _along_rows(name: str) -> Callable[[Call], str]:
    def expression(call: Call) -> str:
        require(
            call.axes(call["axes"] if "axes" in call.node.attrs else [call["axis"]]) == [3],
            "another axis than the last",
        )
        return _call(name, _dense(call.args[0]))

    return expression


def _binary(call: Call) -> str:
    require(np.broadcast_shapes(*call.shapes) == call.shapes[0], "broadcasting the first operand")
    return _call(call.node.op, _dense(call.args[0]), call.args[1])


def _swiglu(call: Call) -> str:
    require(call.shapes[0] == call.shapes[1], "operands of two shapes")
    return _call("swiglu_split", *map(_dense, call.args))


def _affine(call: Call, normalized: str, others: list[str]) -> str:
    for name, operand in zip(("mul", "add"), others, strict=False):
        normalized = _call(name, normalized, _dense(operand))
    return normalized


def _row_norm(name: str) -> Callable[[Call], str]:
    return lambda call: _affine(call, _call(name, _dense(call.args[0]), repr(call["epsilon"])), call.args[1:])


def _channels(call: Call, operands: list[str]) -> list[str]:
    """Vectors as one value for each channel."""
    return [_call("reshape_4d", x, 1, 1, call.shapes[call.args.index(x)][-1], 1) for x in operands]


def _group_norm(call: Call) -> str:
    normalized = _call("group_norm", _dense(call.args[0]), repr(call["num_groups"]), repr(call["epsilon"]))
    return _affine(call, normalized, _channels(call, call.args[1:]))


def _matmul(call: Call) -> str:
    require(
        np.broadcast_shapes(call.shapes[0][:2], call.shapes[1][:2]) == call.shapes[0][:2],
        "broadcasting the first operand",
    )
    return _call("mul_mat", _dense(_call("transpose", call.args[1])), _dense(call.args[0]))


def _permute(call: Call) -> str:
    order = call.axes(call["perm"] or [3, 2, 1, 0])
    return _call("permute", call.args[0], *(3 - order.index(3 - axis) for axis in range(4)))


def _reshape(call: Call) -> str:
    require(len(call["shape"]) == 4, "a result of another rank")
    return _call("reshape_4d", _dense(call.args[0]), *map(int, reversed(call["shape"])))


def _repeat(call: Call) -> str:
    is_tile = call.node.op == "tile"
    shape = (
        np.multiply(call.shapes[0], call["repeats"]) if is_tile else np.broadcast_shapes(call.shapes[0], call["shape"])
    )
    require(len(shape) == 4, "a result of another rank")
    return _call("repeat_4d", _dense(call.args[0]), *map(int, reversed(shape)))


def _concat(call: Call) -> str:
    require(len(call.args) == 2, "other than two operands")
    return _call("concat", *call.args, 3 - call.axis)


def _pad(call: Call) -> str:
    return _call("pad_ext", _dense(call.args[0]), *(int(pad) for margin in reversed(call.margins()) for pad in margin))


def _windows(call: Call) -> list[int]:
    """The strides and then the pads, each with the width first."""
    return [*map(int, call.steps("strides")[::-1]), *(int(before) for before, _ in call.window_pads()[::-1])]


def _pool(kind: str) -> Callable[[Call], str]:
    return lambda call: _call(
        "pool_2d",
        _dense(call.args[0]),
        f"ggml.GGML_OP_POOL_{kind}",
        *map(int, call["kernel_shape"][::-1]),
        *_windows(call),
    )


def _conv(call: Call) -> str:
    x, weight = map(_dense, call.args[:2])
    product = _call("conv_2d_direct", weight, x, *_windows(call), *map(int, call.steps("dilations")[::-1]))
    return _call("add", product, *_channels(call, call.args[2:])) if call.args[2:] else product


def _resize(call: Call) -> str:
    require(call["sizes"] is not None, "scales")
    flags = [f"MODE_{ {'nearest': 'NEAREST', 'linear': 'BILINEAR', 'cubic': 'BICUBIC'}[call['mode']] }"]
    flags += ["FLAG_ALIGN_CORNERS"] * (call["coordinate_transformation_mode"] == "align_corners")
    flags += ["FLAG_ANTIALIAS"] * bool(call["antialias"] and call["mode"] != "nearest")
    sizes = map(int, reversed(call.by_axis(call["sizes"], call.shapes[0])))
    return _call("interpolate", call.args[0], *sizes, " | ".join(f"ggml.GGML_SCALE_{flag}" for flag in flags))


def _attention(call: Call) -> str:
    require(len(call.args) == 3, "a mask or a past")
    scale = 1 / math.sqrt(call.shapes[0][-1]) if call["scale"] is None else call["scale"]
    heads_second = _call(
        "flash_attn_ext", *map(_dense, call.args), None, repr(scale), 0.0, repr(float(call["softcap"]))
    )
    return _call("permute", heads_second, 0, 2, 1, 3)


def _clip(call: Call) -> str:
    low, high = (
        default if call[name] is None else call[name] for name, default in (("min", -math.inf), ("max", math.inf))
    )
    require(low <= high, "limits in the wrong order")
    return _call("clamp", _dense(call.args[0]), repr(low), repr(high))


_LAST: dict[str, Any] = {"axis": [-1, 3]}
_ROW_SUM: dict[str, Any] = {"axes": [[-1], [3]], "keepdims": [1]}
_WINDOWS: dict[str, Any] = {"auto_pad": ["notset", "valid"], "without": ["uneven_pads"]}
_POOLS: dict[str, Any] = {**_WINDOWS, "ceil_mode": [0], "without": ["uneven_pads", "dilated"]}
_SAMPLING = {
    "scales": [],
    "keep_aspect_ratio_policy": ["stretch"],
    "without": ["leading_axes"],
    "any_of": [
        {"mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"]},
        {
            "mode": ["linear", "cubic"],
            "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            **{"cubic_coeff_a": [-0.75], "antialias": [0], "exclude_outside": [0]},
        },
        {
            "mode": ["linear"],
            "coordinate_transformation_mode": ["half_pixel"],
            "antialias": [1],
            "exclude_outside": [1],
        },
    ],
}

ROWS: dict[str, Row] = {
    **{op: Row(_of_rows(name)) for op, name in _UNARY.items()},
    **{op: Row(_binary, {"without": ["broadcast_left"]}) for op in ("add", "sub", "mul", "div")},
    **{op: Row(_of_rows(op), {"alpha": [1]}) for op in ("elu", "silu")},
    "swiglu": Row(_swiglu, {"alpha": [1]}),
    "gelu": Row(lambda call: _of_rows("gelu" if call["approximate"] == "tanh" else "gelu_erf")(call)),
    "leaky_relu": Row(lambda call: _call("leaky_relu", _dense(call.args[0]), repr(call["alpha"]), False)),
    "mul_scalar": Row(_of_rows("scale", "value")),
    "clip": Row(_clip),
    "sum": Row(_along_rows("sum_rows"), _ROW_SUM),
    "mean": Row(_along_rows("mean"), _ROW_SUM),
    "cumsum": Row(_along_rows("cumsum"), {**_LAST, "exclusive": [0], "reverse": [0]}),
    "softmax": Row(_along_rows("soft_max"), _LAST),
    "layer_norm": Row(_row_norm("norm"), _LAST),
    "rms_norm": Row(_row_norm("rms_norm"), _LAST),
    "group_norm": Row(_group_norm),
    "matmul": Row(_matmul, {"without": ["broadcast_left", "vector_operand"]}),
    "attention": Row(_attention, {"is_causal": [0], "left_window_size": [-1], "right_window_size": [-1]}),
    "permute": Row(_permute),
    "reshape": Row(_reshape),
    "expand": Row(_repeat),
    "tile": Row(_repeat),
    "concat": Row(_concat, {"without": ["many_operands"]}),
    "pad": Row(_pad, {"mode": ["constant"], "without": ["fill_value", "negative_pad"]}),
    "max_pool": Row(_pool("MAX"), _POOLS),
    "avg_pool": Row(_pool("AVG"), {**_POOLS, "count_include_pad": [1]}),
    "conv": Row(_conv, {**_WINDOWS, "group": [1]}),
    "resize": Row(_resize, _SAMPLING),
}
