"""The defaults of the attributes that a request may leave out. It states all those of the ops not listed here."""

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

_FLOATS = frozenset({"scales", "roi", "cubic_coeff_a", "extrapolation_value", "constant_value"})


def complete(op: str, stated: Mapping[str, Any]) -> dict[str, Any]:
    """Every attribute of `op`: keywords in lower case, flags as 0 or 1, floats rounded to f32."""
    attrs = dict(DEFAULTS.get(op, ()))
    for name, value in stated.items():
        if value is None:
            attrs.setdefault(name, None)
            continue
        if name in _FLOATS:
            value = [_f32(item) for item in value] if isinstance(value, list) else _f32(value)
        elif isinstance(value, str):
            value = value.lower()
        elif isinstance(value, bool):
            value = int(value)
        attrs[name] = value
    return attrs


def _f32(value: float | str) -> float:
    return c_float(float(value)).value
