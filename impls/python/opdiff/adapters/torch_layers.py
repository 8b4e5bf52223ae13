"""PyTorch's rows for functions, norms, attention, losses, orderings and the like."""

import math
from collections.abc import Callable

from .rows import FLOATS, Call, Row, function, require
from .torch_calls import reduction

_SAME_NAME = """
abs neg sign floor ceil round trunc reciprocal sqrt rsqrt exp expm1 log log1p erf sin cos tan asin acos atan sinh cosh
tanh asinh acosh atanh pow atan2 sigmoid relu isnan less less_equal greater greater_equal not_equal bitwise_and
bitwise_or bitwise_xor bitwise_not
"""
_RENAMED = {
    "equal": "torch.eq",
    "and": "torch.logical_and",
    "or": "torch.logical_or",
    "xor": "torch.logical_xor",
    "not": "torch.logical_not",
    "log_sigmoid": "F.logsigmoid",
    "softsign": "F.softsign",
    "mish": "F.mish",
    "hard_swish": "F.hardswish",
    "linear": "F.linear",
}
_SIGNED = [*FLOATS, "i64", "i32", "i16", "i8"]


def _clip(call: Call) -> str:
    require(call["min"] is not None or call["max"] is not None, "a clip without limits")
    limits = {
        name: value if call.is_float else int(value) for name in ("min", "max") if (value := call[name]) is not None
    }
    return call.to("torch.clamp", **limits)


def _isinf(call: Call) -> str:
    names = {(1, 1): "isinf", (1, 0): "isneginf", (0, 1): "isposinf"}
    require(call["detect_negative"] or call["detect_positive"], "a test for nothing")
    return call.to(f"torch.{names[call['detect_negative'], call['detect_positive']]}")


def _prelu(call: Call) -> str:
    slope, count = (1,) * (call.rank - len(call.shapes[1])) + call.shapes[1], math.prod(call.shapes[1])
    require(count == 1 or slope[1:2] == (count,), "a slope that varies along another axis than the channels")
    return f"F.prelu({call.args[0]}, {call.args[1]}.flatten())"


def _trailing_norm(call: Call) -> str:
    x, *weights = call.args
    shape = call.shapes[0][call.axis :]
    require(all(other == shape for other in call.shapes[1:]), "a scale that is broadcast")
    return f"F.{call.node.op}({x}, {shape!r}, {', '.join(weights)}, eps={call['epsilon']!r})"


def _integer_product(call: Call) -> str:
    require(call.dtypes == ["i8"] * 2, "operands other than two of i8")
    return call.to("torch._int_mm")


def _group_norm(call: Call) -> str:
    x, scale, bias = call.args
    return f"F.group_norm({x}, {call['num_groups']!r}, {scale}, {bias}, {call['epsilon']!r})"


def _instance_norm(call: Call) -> str:
    x, scale, bias = call.args
    require(math.prod(call.shapes[0][2:]) > 1, "a norm of one element")
    return f"F.instance_norm({x}, weight={scale}, bias={bias}, eps={call['epsilon']!r})"


def _batch_norm(call: Call) -> str:
    x, scale, bias, mean, variance = call.args
    require(not call["training_mode"] or call.shapes[0][0] * math.prod(call.shapes[0][2:]) > 1, "a norm of one element")
    # Training updates the running statistics in place.
    running = "None, None" if call["training_mode"] else f"{mean}, {variance}"
    return f"F.batch_norm({x}, {running}, {scale}, {bias}, {bool(call['training_mode'])}, eps={call['epsilon']!r})"


def _attention(call: Call) -> str:
    require(len(call.args) <= 3 + (not call["is_causal"]), "a past, or a mask beside is_causal")
    grouped = True if call.shapes[0][1] != call.shapes[1][1] else None
    causal = bool(call["is_causal"])
    return call.to("F.scaled_dot_product_attention", is_causal=causal, scale=call["scale"], enable_gqa=grouped)


def _gemm(call: Call) -> str:
    a, b = (f"{x}.T" if call[turned] else x for x, turned in zip(call.args, ("trans_a", "trans_b"), strict=False))
    return f"torch.addmm({call.args[2]}, {a}, {b}, beta={call['beta']!r}, alpha={call['alpha']!r})"


def _class_loss(call: Call) -> str:
    return call.to(f"F.{call.node.op}", ignore_index=call["ignore_index"], reduction=call["reduction"])


def _split(call: Call) -> str:
    name, parts = ("chunk", call["num_outputs"]) if call["split"] is None else ("split", call["split"])
    return call.to(f"torch.{name}", parts, call["axis"])


def _unsqueeze(call: Call) -> str:
    axes = sorted(range(call.rank + len(call["axes"]))[axis] for axis in call["axes"])
    return call.args[0] + "".join(f".unsqueeze({axis})" for axis in axes)


def _masked_fill(call: Call) -> str:
    return call.to("torch.masked_fill", call["value"])


def _slice_assign(call: Call) -> str:
    x, values = call.args
    # `torch.compile` does not trace NumPy's `s_`.
    runs = [f"slice({', '.join(end or 'None' for end in run.split(':'))})" for run in call.subscripts().split(", ")]
    index = f"({', '.join(runs)},)" if call.rank else "..."
    return f"(lambda into: (into.__setitem__({index}, {values}), into)[1])({x}.clone())"


def _col2im(call: Call) -> str:
    pads = call["pads"] or [0] * 4
    require(len(call["image_shape"]) == 2 and pads[:2] == pads[2:], "other than two axes with even pads")
    steps = {"dilation": call["dilations"], "padding": pads[:2], "stride": call["strides"]}
    return call.to("F.fold", call["image_shape"], call["block_shape"], **steps)


def _lp_pool(call: Call) -> str:
    is_plain = set(call["dilations"] or ()) <= {1} and not any(call["pads"] or ())
    require(is_plain, "padding or dilation")
    count = call.rank - 2
    kernel, strides = call["kernel_shape"], call["strides"] or [1] * count
    return call.to(f"F.lp_pool{count}d", call["p"], *((kernel[0], strides[0]) if count == 1 else (kernel, strides)))


def _global(kind: str) -> Callable[[Call], str]:
    return lambda call: call.to(f"F.adaptive_{kind}_pool{call.rank - 2}d", 1)


_FIRST = {"select_last_index": [0]}
_SUMS = {"reduction": "reduction"}

ROWS: dict[str, Row] = {
    **{op: Row(function(f"torch.{op}")) for op in _SAME_NAME.split()},
    **{op: Row(function(name)) for op, name in _RENAMED.items()},
    **{f"{op}_scalar": Row(function(f"torch.{op}", "value")) for op in ("add", "sub", "mul", "div", "pow")},
    "clip": Row(_clip, {"dtypes": _SIGNED}),
    "isinf": Row(_isinf),
    "bit_shift": Row(lambda call: call.to(f"torch.bitwise_{call['direction']}_shift")),
    "leaky_relu": Row(function("F.leaky_relu", "alpha")),
    "elu": Row(function("F.elu", "alpha")),
    "celu": Row(function("F.celu", "alpha")),
    "selu": Row(function("torch.ops.aten.elu", "alpha", "gamma")),
    "thresholded_relu": Row(lambda call: call.to("F.threshold", call["alpha"], 0.0)),
    # Past its default threshold of 20 it gives `x`, which is not right to the last digit of an f64.
    "softplus": Row(lambda call: call.to("F.softplus", threshold=40)),
    "gelu": Row(function("F.gelu", approximate="approximate")),
    "silu": Row(function("F.silu"), {"alpha": [1]}),
    # Its slope is a sixth, of which an attribute holds only the digits of an f32.
    "hard_sigmoid": Row(function("F.hardsigmoid"), {"alpha": [1 / 6], "beta": [0.5], "dtypes": ["f32", "f16", "bf16"]}),
    "prelu": Row(_prelu),
    "glu": Row(function("F.glu", "axis")),
    "layer_norm": Row(_trailing_norm),
    "rms_norm": Row(_trailing_norm),
    "group_norm": Row(_group_norm),
    "instance_norm": Row(_instance_norm),
    "batch_norm": Row(_batch_norm, {"backward_args": [0, 1, 2]}),
    "argmax": Row(function("torch.argmax", "axis", keepdim="keepdims"), _FIRST),
    "argmin": Row(function("torch.argmin", "axis", keepdim="keepdims"), _FIRST),
    "max_with_index": Row(function("torch.max", "axis", keepdim="keepdims"), _FIRST, is_tuple=True),
    "min_with_index": Row(function("torch.min", "axis", keepdim="keepdims"), _FIRST, is_tuple=True),
    "argsort": Row(function("torch.argsort", dim="axis", descending="descending", stable="stable")),
    "sort": Row(function("torch.sort", dim="axis", descending="descending", stable="stable"), is_tuple=True),
    "top_k": Row(function("torch.topk", "k", "axis", "largest"), is_tuple=True),
    "variance": Row(lambda call: reduction("torch.var", correction=call["correction"])(call)),
    "l1": Row(reduction("torch.linalg.vector_norm", ord=1)),
    "l2": Row(reduction("torch.linalg.vector_norm", ord=2)),
    "logsumexp": Row(reduction("torch.logsumexp")),
    "logcumsumexp": Row(function("torch.logcumsumexp", "axis"), {"reverse": [0]}),
    "global_avg_pool": Row(_global("avg"), {"without": ["empty"]}),
    "global_max_pool": Row(_global("max"), {"without": ["empty"]}),
    # It takes no absolute value, so an odd power is another op.
    "lp_pool": Row(_lp_pool, {"p": [2], "auto_pad": ["valid"], "without": ["empty"]}),
    "attention": Row(_attention, {"ranks": [4], "softcap": [0], "left_window_size": [-1], "right_window_size": [-1]}),
    "gemm": Row(_gemm, {"with": ["bias"]}),
    "einsum": Row(lambda call: f"torch.einsum({call['equation']!r}, {', '.join(call.args)})", {"dtypes": FLOATS}),
    "nll_loss": Row(_class_loss, {"backward_args": [0]}),
    "cross_entropy": Row(_class_loss, {"backward_args": [0]}),
    "mse_loss": Row(function("F.mse_loss", **_SUMS)),
    "binary_cross_entropy": Row(function("F.binary_cross_entropy", **_SUMS), {"without": ["computed", "nonfinite"]}),
    "binary_cross_entropy_with_logits": Row(function("F.binary_cross_entropy_with_logits", **_SUMS)),
    "kl_div": Row(function("F.kl_div", **_SUMS)),
    "matmul_integer": Row(_integer_product, {"ranks": [2], "dtypes": ["i8"], "without": ["bias", "empty"]}),
    "split": Row(_split, {"without": ["empty"]}, is_tuple=True),
    "squeeze": Row(lambda call: call.to("torch.squeeze", dim=call["axes"])),
    "unsqueeze": Row(_unsqueeze),
    "flatten": Row(function("torch.flatten", "axis"), {"axis": [1], "ranks": [2, 3, 4, 5, 6]}),
    "trilu": Row(lambda call: call.to("torch.triu" if call["upper"] else "torch.tril", call["k"])),
    "masked_fill": Row(_masked_fill, {"dtypes": FLOATS}),
    "slice_assign": Row(_slice_assign, {"without": ["negative_step"]}),
    "index_add": Row(lambda call: f"torch.index_add({call.args[0]}, {call['axis']!r}, {', '.join(call.args[1:])})"),
    "depth_to_space": Row(function("F.pixel_shuffle", "blocksize"), {"mode": ["crd"]}),
    "space_to_depth": Row(function("F.pixel_unshuffle", "blocksize"), {"mode": ["crd"]}),
    "col2im": Row(_col2im, {"without": ["empty"]}),
}
