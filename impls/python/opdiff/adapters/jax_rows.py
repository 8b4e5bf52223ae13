"""JAX's row for each op."""

import math
from collections.abc import Callable

from . import numpy_like
from .numpy_like import index_tuple, reduction
from .rows import DTYPES, FLOATS, Call, Row, function, require, spelled

_ACTIVATIONS = {
    "softsign": "soft_sign",
    **{op: op for op in ("relu", "sigmoid", "softplus", "log_sigmoid", "mish", "hard_swish")},
}
_UPDATES = {"none": "set", "add": "add", "mul": "multiply", "max": "max", "min": "min"}


def _in_own_dtype(expression: Callable[[Call], str]) -> Callable[[Call], str]:
    """Sums and products of integers are widened unless they are told not to be."""
    return lambda call: expression(call) if call.is_float else f"{expression(call)[:-1]}, dtype={call.args[0]}.dtype)"


def _div(call: Call) -> str:
    return call.to("jnp.divide") if call.is_float else f"lax.div(*{call.to('jnp.broadcast_arrays')})"


def _resize(call: Call) -> str:
    require(call["sizes"] is not None, "scales")
    return call.to(
        "jax.image.resize", call.by_axis(call["sizes"], call.shapes[0]), call["mode"], bool(call["antialias"])
    )


def _padding(call: Call, kept: int = 0) -> str | list[tuple[int, int]]:
    named = {"valid": "VALID", "same_upper": "SAME", "same_lower": "SAME_LOWER"}
    return named.get(call["auto_pad"]) or [(0, 0)] * kept + call.window_pads()


def _with_bias(call: Call, product: str) -> str:
    return f"{product} + {call.args[2]}[:{', None' * (call.rank - 2)}]" if len(call.args) > 2 else product


def _conv(call: Call) -> str:
    options = {"rhs_dilation": call.steps("dilations"), "feature_group_count": call["group"]}
    return _with_bias(
        call, spelled("lax.conv_general_dilated", call.args[:2], call.steps("strides"), _padding(call), **options)
    )


def _conv_transpose(call: Call) -> str:
    # Its padding is that of the convolution that it runs on the spread input.
    reaches = [
        (length - 1) * dilation for length, dilation in zip(call.shapes[1][2:], call.steps("dilations"), strict=True)
    ]
    ends = zip(reaches, call.window_pads(), call["output_padding"] or [0] * len(reaches), strict=True)
    padding, spatial = (
        [(reach - before, reach - after + more) for reach, (before, after), more in ends],
        "DHW"[5 - call.rank :],
    )
    layouts = (f"NC{spatial}", f"OI{spatial}", f"NC{spatial}")
    positional = (call.steps("strides"), padding, call.steps("dilations"), layouts)
    return _with_bias(call, spelled("lax.conv_transpose", call.args[:2], *positional, transpose_kernel=True))


def _windows(call: Call, start: str, operator: str) -> str:
    sizes = ([1, 1, *call["kernel_shape"]], [1, 1, *call.steps("strides")], _padding(call, 2))
    dilation = [1, 1, *call.steps("dilations")]
    return spelled("lax.reduce_window", [call.args[0], start, operator], *sizes, window_dilation=dilation)


def _pad(call: Call) -> str:
    if call["mode"] != "constant":
        return call.to("jnp.pad", call.margins(), call["mode"])
    fill = f"jnp.array({call['constant_value']!r}, {call.args[0]}.dtype)"
    return spelled("lax.pad", [call.args[0], fill], [(*margin, 0) for margin in call.margins()])


def _attention(call: Call) -> str:
    require(len(call.args) <= 4, "a past")
    operands = [f"{x}.swapaxes(1, 2)" for x in call.args[:3]]
    operands += [f"{'mask' if call.dtypes[3] == 'bool' else 'bias'}={mask}" for mask in call.args[3:]]
    require(all(shape[-1:] == call.shapes[1][2:3] for shape in call.shapes[3:]), "a mask that is shorter than the keys")
    require(call.shapes[2] == call.shapes[1], "values of another width than the keys")
    return (
        spelled("jax.nn.dot_product_attention", operands, scale=call["scale"], is_causal=bool(call["is_causal"]))
        + ".swapaxes(1, 2)"
    )


def _scan(name: str) -> Row:
    return Row(
        lambda call: call.to(f"lax.{name}", call.axis, reverse=call["reverse"]),
        {} if "log" in name else {"exclusive": [0]},
    )


_SAMPLING = {
    "scales": [],
    "coordinate_transformation_mode": ["half_pixel"],
    "keep_aspect_ratio_policy": ["stretch"],
    "any_of": [
        {"mode": ["nearest"], "nearest_mode": ["round_prefer_ceil"]},
        {"mode": ["linear", "cubic", "lanczos3"], "cubic_coeff_a": [-0.5], "exclude_outside": [1]},
    ],
}

ROWS: dict[str, Row] = {
    **numpy_like.rows("jnp"),
    **{op: Row(function(f"jax.nn.{name}")) for op, name in _ACTIVATIONS.items()},
    **{op: Row(function(f"jax.nn.{op}", "alpha")) for op in ("leaky_relu", "elu", "celu")},
    **{op: Row(function(f"jax.nn.{op}", "axis")) for op in ("softmax", "log_softmax", "glu")},
    "silu": Row(function("jax.nn.silu"), {"alpha": [1]}),
    "gelu": Row(lambda call: call.to("jax.nn.gelu", approximate=call["approximate"] == "tanh")),
    "erf": Row(function("lax.erf")),
    "rsqrt": Row(function("lax.rsqrt")),
    "div": Row(_div),
    "remainder": Row(lambda call: call.to("jnp.fmod" if call["fmod"] else "jnp.remainder")),
    "cast": Row(lambda call: f"{call.args[0]}.astype(jnp.{DTYPES[call['to']]})"),
    "sum": Row(_in_own_dtype(reduction("jnp.sum"))),
    "prod": Row(_in_own_dtype(reduction("jnp.prod"))),
    "logsumexp": Row(reduction("jax.nn.logsumexp")),
    "l1": Row(lambda call: reduction("jnp.linalg.vector_norm")(call)[:-1] + ", ord=1)"),
    "l2": Row(reduction("jnp.linalg.vector_norm")),
    "cumsum": _scan("cumsum"),
    "cumprod": _scan("cumprod"),
    "logcumsumexp": _scan("cumlogsumexp"),
    "argsort": Row(function("jnp.argsort", "axis", descending="descending", stable="stable")),
    "top_k": Row(function("lax.top_k", "k", axis="axis"), {"largest": [1]}, is_tuple=True),
    "scatter_elements": Row(
        lambda call: call.to("jnp.put_along_axis", call["axis"], inplace=False),
        {"reduction": ["none"], "without": ["narrow_indices"]},
    ),
    "scatter_nd": Row(
        lambda call: f"{call.args[0]}.at[{index_tuple(call)}].{_UPDATES[call['reduction']]}({call.args[2]})",
        {"any_of": [{"reduction": ["none", "add", "max", "min"]}, {"reduction": ["mul"], "backward": False}]},
    ),
    "index_add": Row(lambda call: f"{call.args[0]}.at[{':, ' * call.axis}{call.args[1]}].add({call.args[2]})"),
    "slice_assign": Row(lambda call: f"{call.args[0]}.at[{call.subscripts()}].set({call.args[1]})"),
    "pad": Row(_pad, {"any_of": [{"mode": ["constant"]}, {"without": ["negative_pad", "empty"]}]}),
    "resize": Row(_resize, _SAMPLING),
    "conv": Row(_conv),
    "conv_transpose": Row(
        _conv_transpose, {"group": [1], "auto_pad": ["notset", "valid"], "without": ["output_shape"]}
    ),
    "max_pool": Row(
        lambda call: _windows(call, "-inf", "lax.max"),
        {"ceil_mode": [0], "dtypes": FLOATS, "any_of": [{"without": ["dilated"]}, {"backward": False}]},
    ),
    "avg_pool": Row(
        lambda call: f"{_windows(call, '0.0', 'lax.add')} / {math.prod(call['kernel_shape'])}",
        {"ceil_mode": [0], "count_include_pad": [1]},
    ),
    # It documents that its softmax runs in f32.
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
