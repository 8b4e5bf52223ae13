"""The rows of ops that a framework names as NumPy does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .rows import FLOATS, Call, Row, function, require, spelled

_SAME_NAME = """
abs sign floor ceil round trunc reciprocal sqrt exp expm1 log log1p sin cos tan sinh cosh tanh maximum minimum where
matmul isnan equal not_equal less less_equal greater greater_equal bitwise_and bitwise_or bitwise_xor
"""
_RENAMED = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "pow": "power",
    "bitwise_not": "bitwise_invert",
    **{op: f"arc{op[1:]}" for op in ("asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2")},
    **{op: f"logical_{op}" for op in ("and", "or", "xor", "not")},
}
FIRST = {"select_last_index": [0]}
NOT_OF_NOTHING = {"without": ["empty_reduction"]}


def reduction(name: str, **keywords: str) -> Callable[[Call], str]:
    """The function of this name over the op's axes, with attributes under its own keywords."""

    def expression(call: Call) -> str:
        named = {key: call[attr] for key, attr in keywords.items()}
        return call.to(name, axis=tuple(call["axes"] or call.axes(None)), keepdims=call["keepdims"], **named)

    return expression


def index_tuple(call: Call) -> str:
    """The subscripts that an operand of index tuples stands for."""
    return ", ".join(f"{call.args[1]}[..., {at}]" for at in range(call.shapes[1][-1])) or "..."


def rows(xp: str) -> dict[str, Row]:
    """The rows, for a module of this name."""

    def clip(call: Call) -> str:
        require(call["min"] is not None or call["max"] is not None, "a clip without limits")
        return call.to(f"{xp}.clip", call["min"], call["max"])

    def isinf(call: Call) -> str:
        names = {(1, 1): "isinf", (1, 0): "isneginf", (0, 1): "isposinf"}
        require(call["detect_negative"] or call["detect_positive"], "a test for nothing")
        return call.to(f"{xp}.{names[call['detect_negative'], call['detect_positive']]}")

    def split(call: Call) -> str:
        length = call.shapes[0][call.axis]
        parts = call["split"] or [-(-length // call["num_outputs"])] * call["num_outputs"]
        return call.to(f"{xp}.split", np.cumsum(parts[:-1], dtype=int).tolist(), call["axis"])

    def masked_fill(call: Call) -> str:
        return f"{xp}.where({call.args[1]}, {call['value']!r}, {call.args[0]})"

    def take(call: Call) -> str:
        indices = call.args[1] if call.node.op == "gather" else f"{call.args[1]}.reshape(-1)"
        return spelled(f"{xp}.take", [call.args[0], indices], axis=call["axis"])

    floats: dict[str, Any] = {"dtypes": FLOATS}
    with_number = {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power"}
    return {
        **{op: Row(function(f"{xp}.{op}")) for op in _SAME_NAME.split()},
        **{op: Row(function(f"{xp}.{name}")) for op, name in _RENAMED.items()},
        **{f"{op}_scalar": Row(function(f"{xp}.{name}", "value"), floats) for op, name in with_number.items()},
        "div": Row(function(f"{xp}.divide"), floats),
        "clip": Row(clip, floats),
        "isinf": Row(isinf),
        "bit_shift": Row(lambda call: call.to(f"{xp}.{call['direction']}_shift")),
        "mean": Row(reduction(f"{xp}.mean")),
        "max": Row(reduction(f"{xp}.max"), NOT_OF_NOTHING),
        "min": Row(reduction(f"{xp}.min"), NOT_OF_NOTHING),
        "variance": Row(reduction(f"{xp}.var", ddof="correction")),
        **{op: Row(function(f"{xp}.{op}", "axis", keepdims="keepdims"), FIRST) for op in ("argmax", "argmin")},
        "gather": Row(take),
        "index_select": Row(take),
        "gather_elements": Row(function(f"{xp}.take_along_axis", "axis"), {"without": ["narrow_indices"]}),
        "gather_nd": Row(lambda call: f"{call.args[0]}[{index_tuple(call)}]", {"batch_dims": [0]}),
        "expand": Row(
            lambda call: call.to(f"{xp}.broadcast_to", np.broadcast_shapes(call.shapes[0], tuple(call["shape"])))
        ),
        "permute": Row(function(f"{xp}.transpose", axes="perm")),
        "reshape": Row(function(f"{xp}.reshape", "shape")),
        "slice": Row(lambda call: f"{call.args[0]}[{call.subscripts()}]"),
        "flip": Row(lambda call: call.to(f"{xp}.flip", tuple(call["axes"]))),
        "tile": Row(function(f"{xp}.tile", "repeats")),
        "concat": Row(lambda call: f"{xp}.concatenate([{', '.join(call.args)}], {call['axis']!r})"),
        "split": Row(split, is_tuple=True),
        "squeeze": Row(lambda call: call.to(f"{xp}.squeeze", axis=call["axes"] and tuple(call["axes"]))),
        "unsqueeze": Row(lambda call: call.to(f"{xp}.expand_dims", tuple(call["axes"]))),
        "trilu": Row(lambda call: call.to(f"{xp}.{'triu' if call['upper'] else 'tril'}", call["k"])),
        "masked_fill": Row(masked_fill, floats),
        "einsum": Row(lambda call: f"{xp}.einsum({call['equation']!r}, {', '.join(call.args)})", floats),
    }
