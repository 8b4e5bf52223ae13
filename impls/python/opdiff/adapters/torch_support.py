"""What PyTorch's own ops can do, in the terms of a worker's first line."""

from typing import Any

from .torch_calls import INTERPOLATIONS, OPS


def support(lanczos: bool) -> dict[str, dict[str, Any]]:
    """The limits of each op. Only recent releases have `lanczos`, and only on the CPU."""
    ops: dict[str, dict[str, Any]] = {op: {} for op in OPS}
    ops["resize"] = {"keep_aspect_ratio_policy": ["stretch"], "without": ["empty"], "any_of": _resize(lanczos)}
    for op in ("index_select", "gather_elements", "scatter_elements"):
        ops[op] = {"without": ["negative_index"]}
    ops["gather_nd"] = {"batch_dims": [0]}
    ops["scatter_nd"] = {"reduction": ["none", "add"]}
    ops["dequantize"] = {"dtypes": ["f32"], "backward": False}
    ops["slice"] = {"without": ["negative_step"]}
    for op in ("max", "min"):
        ops[op] = {"without": ["empty_reduction"]}
    ops["prod"] = {"any_of": [{"without": ["several_axes"]}, {"axes": [], "keepdims": [0]}]}
    for op in ("cumsum", "cumprod"):
        ops[op] = {"exclusive": [0], "reverse": [0]}
    ops["max_pool"] = {"auto_pad": ["notset"], "without": ["uneven_pads", "wide_pads"]}
    ops["avg_pool"] = {"auto_pad": ["notset"], "without": ["uneven_pads", "wide_pads", "dilated"]}
    ops["avg_pool"]["any_of"] = [{"ranks": [3, 4]}, {"dtypes": ["f32", "f64"]}]
    ops["conv"] = {
        "any_of": [
            {"auto_pad": ["notset", "valid"], "without": ["uneven_pads"]},
            {"auto_pad": ["same_upper"], "without": ["strided"]},
        ]
    }
    ops["conv_transpose"] = {"auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"]}
    ops["grid_sample"] = {"any_of": [{"ranks": [4]}, {"ranks": [5], "mode": ["linear", "nearest"]}]}
    ops["pad"] = {"any_of": [{"mode": ["constant"]}, *_copying_pads()]}
    return ops


def _resize(lanczos: bool) -> list[dict[str, Any]]:
    # The batch and the channels must stay.
    spatial: dict[int, dict[str, Any]] = {
        3: {"axes": [2, -1]},
        4: {"without": ["leading_axes"]},
        5: {"axes": [2, 3, 4, -3, -2, -1]},
    }
    return [
        {"ranks": [rank], **spatial[rank], **{name: [value] for name, value in kind.attrs.items()}}
        | ({"dtypes": ["f32", "f64"]} if kind.attrs.get("antialias") else {})
        for kind in INTERPOLATIONS
        if lanczos or kind.attrs["mode"] != "lanczos3"
        for rank in kind.modes
    ]


def _copying_pads() -> list[dict[str, Any]]:
    """They reach the last three axes at most, and never the first."""
    numbers = ["f32", "f64", "f16", "bf16", "i64", "i32", "i8", "u8"]
    return [
        {"mode": modes, "dtypes": numbers, "ranks": ranks, "without": ["negative_pad", "empty", kept, *widths]}
        for modes, widths in ((["edge"], []), (["reflect", "wrap"], ["wide_pads"]))
        for ranks, kept in (([2, 3, 4], "first_axis"), ([5], "leading_axes"))
    ]
