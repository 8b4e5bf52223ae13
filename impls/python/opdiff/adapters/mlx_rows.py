"""MLX's row for each op. Its images have their channels last."""

import math
from collections.abc import Callable

from . import numpy_like
from .numpy_like import index_tuple, reduction
from .rows import DTYPES, FLOATS, Call, Row, function, require, spelled

_ACTIVATIONS = {
    "hard_swish": "hardswish",
    **{op: op for op in ("relu", "softplus", "log_sigmoid", "softsign", "mish", "prelu")},
}
_UPDATES = {"add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}


def dtype_name(dtype: str) -> str:
    return f"mx.{DTYPES[dtype]}{'_' * (dtype == 'bool')}"


def _channels_last(x: str) -> str:
    return f"mx.moveaxis({x}, 1, -1)"


def _channels_first(y: str) -> str:
    return f"mx.moveaxis({y}, -1, 1)"


def _layer(call: Call, layer: str) -> str:
    return _channels_first(f"{layer}({_channels_last(call.args[0])})")


def _even_pads(call: Call) -> tuple[int, ...]:
    require(all(before == after for before, after in call.window_pads()), "uneven pads")
    return tuple(before for before, _ in call.window_pads())


def _per_axis(call: Call, *lists: tuple[int, ...] | list[int]) -> list[int | tuple[int, ...]]:
    """In one dimension it takes numbers."""
    return [values[0] if call.rank == 3 else tuple(values) for values in lists]


def _conv(call: Call) -> str:
    pads = tuple(map(list, zip(*call.window_pads(), strict=True)))
    operands = [_channels_last(x) for x in call.args[:2]]
    product = spelled(
        "mx.conv_general", operands, call.steps("strides"), pads, call.steps("dilations"), groups=call["group"]
    )
    return _channels_first(" + ".join([product, *call.args[2:]]))


def _conv_transpose(call: Call) -> str:
    more = call["output_padding"] or [0] * (call.rank - 2)
    operands = [_channels_last(call.args[0]), f"mx.moveaxis({call.args[1]}, 0, -1)"]
    sizes = _per_axis(call, call.steps("strides"), _even_pads(call), call.steps("dilations"), more)
    return _channels_first(
        " + ".join([spelled(f"mx.conv_transpose{call.rank - 2}d", operands, *sizes), *call.args[2:]])
    )


def _pool(kind: str) -> Callable[[Call], str]:
    def expression(call: Call) -> str:
        sizes = _per_axis(call, call["kernel_shape"], call.steps("strides"), _even_pads(call))
        return _layer(call, spelled(f"nn.{kind}Pool{call.rank - 2}d", [], *sizes))

    return expression


def _resize(call: Call) -> str:
    require(call["scales"] is not None, "sizes")
    scales = tuple(call.by_axis(call["scales"], [1.0] * call.rank)[2:])
    corners = call["coordinate_transformation_mode"] == "align_corners"
    return _layer(
        call, spelled("nn.Upsample", [], scales, call["mode"], corners, antialias=bool(call["antialias"]) or None)
    )


def _pad(call: Call) -> str:
    fill = f", mx.array({call['constant_value']!r}).astype({call.args[0]}.dtype)" * (call["mode"] == "constant")
    return f"{call.to('mx.pad', call.margins(), call['mode'])[:-1]}{fill})"


def _row_norm(call: Call) -> str:
    require(call.axis == call.rank - 1, "a norm over several axes")
    require(all(shape == call.shapes[0][-1:] for shape in call.shapes[1:]), "a scale that is broadcast")
    no_bias = [None] * (call.node.op == "layer_norm" and len(call.args) == 2)
    return call.to(f"mx.fast.{call.node.op}", *no_bias, call["epsilon"])


def _attention(call: Call) -> str:
    require(len(call.args) <= 3 + (not call["is_causal"]), "a past, or a mask beside is_causal")
    require(not call["is_causal"] or call.shapes[0][2] == call.shapes[1][2], "a diagonal that starts at the first key")
    require(all(shape[-1:] == call.shapes[1][2:3] for shape in call.shapes[3:]), "a mask that is shorter than the keys")
    scale = 1 / math.sqrt(max(call.shapes[0][-1], 1)) if call["scale"] is None else call["scale"]
    operands = [*call.args[:3], *(f"mask={mask}" for mask in call.args[3:])]
    return spelled(
        "mx.fast.scaled_dot_product_attention", operands, scale=scale, mask="causal" if call["is_causal"] else None
    )


def _positions(name: str, *attrs: str, **renamed: str) -> Callable[[Call], str]:
    """Its own type for indices has no sign, and must not reach the next node."""
    return lambda call: f"{function(name, *attrs, **renamed)(call)}.astype(mx.int64)"


def _leaky_relu(call: Call) -> str:
    require(call["alpha"] <= 1, "a slope over 1, for which it documents the greater of the two lines")
    return call.to("nn.leaky_relu", call["alpha"])


def _gemm(call: Call) -> str:
    a, b = (f"{x}.T" if call[turned] else x for x, turned in zip(call.args, ("trans_a", "trans_b"), strict=False))
    return spelled("mx.addmm", [call.args[2], a, b], call["alpha"], call["beta"])


def _scan(call: Call) -> str:
    is_inclusive = not call.node.attrs.get("exclusive")
    return call.to(f"mx.{call.node.op}", call["axis"], reverse=call["reverse"], inclusive=is_inclusive)


def _slice_assign(call: Call) -> str:
    x, values = call.args
    return f"(lambda into: (into.__setitem__(np.s_[{call.subscripts()}], {values}), into)[1])(mx.array({x}))"


# Narrower integers are summed in a wider dtype.
_WIDE = {"dtypes": [*FLOATS, "i32", "i64", "u32", "u64"]}
_WINDOWS = {"auto_pad": ["notset", "valid"], "ceil_mode": [0], "dtypes": FLOATS, "without": ["uneven_pads", "dilated"]}
_SAMPLING = {
    "ranks": [3, 4, 5],
    "sizes": [],
    "without": ["batch_or_channels"],
    "any_of": [
        # For other factors it does not say which element is the nearest.
        {
            "mode": ["nearest"],
            "coordinate_transformation_mode": ["asymmetric"],
            "nearest_mode": ["floor"],
            "scales": [1, 2, 3, 4],
        },
        {
            "mode": ["linear", "cubic"],
            "coordinate_transformation_mode": ["half_pixel_symmetric", "align_corners"],
            **{"cubic_coeff_a": [-0.75], "antialias": [0], "exclude_outside": [0]},
        },
    ],
}

ROWS: dict[str, Row] = {
    **numpy_like.rows("mx"),
    **{op: Row(function(f"mx.{op}")) for op in ("erf", "rsqrt", "sigmoid")},
    **{op: Row(function(f"nn.{name}")) for op, name in _ACTIVATIONS.items()},
    **{op: Row(function(f"nn.{op}", "alpha")) for op in ("elu", "celu")},
    **{op: Row(_positions(f"mx.{op}", "axis", keepdims="keepdims"), numpy_like.FIRST) for op in ("argmax", "argmin")},
    "leaky_relu": Row(_leaky_relu),
    **{op: Row(function(f"nn.{op}", "axis")) for op in ("log_softmax", "glu")},
    **{op: Row(_scan, _WIDE) for op in ("cumsum", "cumprod", "logcumsumexp")},
    **{op: Row(reduction(f"mx.{op}"), _WIDE) for op in ("sum", "prod", "logsumexp")},
    **{op: Row(_row_norm, {"axis": [-1]}) for op in ("layer_norm", "rms_norm")},
    "matmul": Row(function("mx.matmul"), {"dtypes": FLOATS}),
    "softmax": Row(function("mx.softmax", "axis")),
    "silu": Row(function("nn.silu"), {"alpha": [1]}),
    "gelu": Row(lambda call: call.to("nn.gelu_approx" if call["approximate"] == "tanh" else "nn.gelu")),
    "remainder": Row(function("mx.remainder"), {"fmod": [0]}),
    "cast": Row(lambda call: f"{call.args[0]}.astype({dtype_name(call['to'])})"),
    "argsort": Row(_positions("mx.argsort", "axis"), {"descending": [0]}),
    "sort": Row(
        lambda call: f"{call.to('mx.sort', call['axis'])}, {_positions('mx.argsort', 'axis')(call)}",
        {"descending": [0]},
        is_tuple=True,
    ),
    "scatter_elements": Row(
        function("mx.put_along_axis", "axis"), {"reduction": ["none"], "without": ["narrow_indices"]}
    ),
    "scatter_nd": Row(
        lambda call: f"{call.args[0]}.at[{index_tuple(call)}].{_UPDATES[call['reduction']]}({call.args[2]})",
        {"any_of": [{"reduction": ["add", "max", "min"]}, {"reduction": ["mul"], "backward": False}]},
    ),
    "index_add": Row(lambda call: f"{call.args[0]}.at[{':, ' * call.axis}{call.args[1]}].add({call.args[2]})"),
    "slice_assign": Row(_slice_assign),
    "pad": Row(_pad, {"mode": ["constant", "edge", "reflect"], "without": ["negative_pad"]}),
    "resize": Row(_resize, _SAMPLING),
    "conv": Row(_conv, {"auto_pad": ["notset", "valid"], "any_of": [{"ranks": [3, 4]}, {"group": [1]}]}),
    "conv_transpose": Row(
        _conv_transpose, {"group": [1], "auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"]}
    ),
    "max_pool": Row(_pool("Max"), _WINDOWS),
    "avg_pool": Row(_pool("Avg"), {**_WINDOWS, "count_include_pad": [1]}),
    "gemm": Row(_gemm, {"with": ["bias"]}),
    # Its scale is an f32.
    "attention": Row(
        _attention,
        {
            "dtypes": ["f32", "f16", "bf16"],
            "ranks": [4],
            "softcap": [0],
            "left_window_size": [-1],
            "right_window_size": [-1],
        },
    ),
}
