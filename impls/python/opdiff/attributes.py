"""The ops, and the defaults of the attributes that a request may leave out. It states all those of the later ops."""

from collections.abc import Mapping
from ctypes import c_float
from typing import Any

_WINDOWS = {"kernel_shape": None, "strides": None, "pads": None, "dilations": None, "auto_pad": "notset"}

DEFAULTS: dict[str, Mapping[str, Any]] = {
    "resize": {
        "mode": "nearest",
        "sizes": None,
        "scales": None,
        "axes": None,
        "coordinate_transformation_mode": "half_pixel",
        "nearest_mode": "round_prefer_floor",
        "cubic_coeff_a": -0.75,
        "exclude_outside": 0,
        "antialias": 0,
        "roi": None,
        "extrapolation_value": 0.0,
        "keep_aspect_ratio_policy": "stretch",
    },
    **{op: {"axis": 0} for op in ("gather", "index_select", "gather_elements", "concat")},
    "gather_nd": {"batch_dims": 0},
    "scatter_elements": {"axis": 0, "reduction": "none"},
    "scatter_nd": {"reduction": "none"},
    "dequantize": {"axis": 1},
    **{op: {} for op in ("add", "sub", "mul", "div", "matmul", "where", "maximum", "minimum")},
    **{op: {"shape": None} for op in ("expand", "reshape")},
    **{op: {"axes": None, "keepdims": 1} for op in ("sum", "mean", "prod", "max", "min")},
    "permute": {"perm": None},
    "slice": {"starts": None, "ends": None, "axes": None, "steps": None},
    "flip": {"axes": None},
    "tile": {"repeats": None},
    "cast": {"to": None},
    "max_pool": {**_WINDOWS, "ceil_mode": 0},
    "avg_pool": {**_WINDOWS, "ceil_mode": 0, "count_include_pad": 0},
    "adaptive_avg_pool": {"output_size": None},
    "conv": {**_WINDOWS, "group": 1},
    "conv_transpose": {**_WINDOWS, "group": 1, "output_padding": None, "output_shape": None},
    **{op: {"axis": 0, "exclusive": 0, "reverse": 0} for op in ("cumsum", "cumprod")},
    **{op: {"axis": -1} for op in ("softmax", "log_softmax")},
    "grid_sample": {"mode": "linear", "padding_mode": "zeros", "align_corners": 0},
    "pad": {"mode": "constant", "pads": None, "constant_value": 0.0, "axes": None},
    "remainder": {"fmod": 0},
}

_LATER = """
abs acos acosh add_scalar and argmax argmin argsort asin asinh atan atan2 atanh attention batch_norm
binary_cross_entropy binary_cross_entropy_with_logits bit_shift bitwise_and bitwise_not bitwise_or bitwise_xor ceil
celu clip col2im cos cosh cross_entropy depth_to_space div_scalar dynamic_quantize einsum elu equal erf exp expm1
flatten floor geglu gelu gemm global_avg_pool global_max_pool glu greater greater_equal group_norm hard_sigmoid
hard_swish index_add instance_norm isinf isnan kl_div l1 l2 layer_norm leaky_relu less less_equal linear log log1p
log_sigmoid log_sum logcumsumexp logsumexp lp_norm lp_pool masked_fill matmul_integer max_with_index min_with_index
mish mse_loss mul_scalar neg nll_loss not not_equal one_hot or pow pow_scalar prelu qlinear_matmul quantize
reciprocal relu rms_norm rotary_embedding round rsqrt selu sigmoid sign silu sin sinh slice_assign softplus softsign
sort space_to_depth split sqrt squeeze sub_scalar sum_square swiglu tan tanh thresholded_relu top_k trilu trunc
unsqueeze variance xor
"""
OPS = frozenset([*DEFAULTS, *_LATER.split()])
_FLOATS = frozenset({"scales", "roi", "cubic_coeff_a", "extrapolation_value", "constant_value", "value", "min", "max"})


def complete(op: str, stated: Mapping[str, Any]) -> dict[str, Any]:
    """Every attribute of `op`: keywords in lower case, flags as 0 or 1, floats rounded to f32."""
    attrs = dict(DEFAULTS.get(op, ()))
    for name, value in stated.items():
        if value is None:
            attrs.setdefault(name, None)
            continue
        if name in _FLOATS:
            value = [_f32(item) for item in value] if isinstance(value, list) else _f32(value)
        elif isinstance(value, str) and name not in ("equation", "name"):
            value = value.lower()
        elif isinstance(value, bool):
            value = int(value)
        attrs[name] = value
    return attrs


def _f32(value: float | str) -> float:
    return c_float(float(value)).value
