"""Functions that the libraries share, in forms that stay in range."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .graph import Axes, Graph, Value

FUNCTIONS = (
    *("sqrt", "rsqrt", "reciprocal", "exp", "expm1", "log", "log1p", "erf", "sigmoid"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)


# Marks a value inside one of a library's ops that the library itself may store in 16 bits, such as a norm's mean.
Store = Callable[[Value], Value]


def _as_it_is(value: Value) -> Value:
    return value


def store_in(graph: Graph, dtype: str) -> Store:
    return (lambda value: graph.stored(value, dtype)) if dtype in ("f16", "bf16") else _as_it_is


def _function(op: str) -> Callable[[Value], Value]:
    return lambda x: x.apply(op)


def _to_whole(op: str) -> Callable[[Value], Value]:
    return lambda x: x.apply(op) if x.is_float else x


def _classify(op: str) -> Callable[[Value], Value]:
    return lambda x: x.graph.map(op, x.real())


def _binary(op: str) -> Callable[[Value, Any], Value]:
    return lambda a, b: a.graph.map(op, a, b)


def _logical(op: str) -> Callable[..., Value]:
    return lambda *xs: xs[0].graph.map(op, *(xs[0].graph.constant(x).cast("bool") for x in xs))


def _bitwise(op: str) -> Callable[..., Value]:
    def rule(*operands: Any) -> Value:
        values = operands[0].graph.promoted(*operands)
        result: Value = values[0].graph.map(op if values[0].dtype == "bool" else f"bitwise_{op}", *values)
        return result

    return rule


def power(base: Value, exponent: Any) -> Value:
    if isinstance(exponent, Value) or not (exponent in (0.5, -0.5) or exponent in range(-4, 9)):
        return base.graph.map("pow", base.real(), exponent)
    if exponent in (0.5, -0.5):
        return base.apply("sqrt" if exponent > 0 else "rsqrt")
    if exponent == 0:
        return base.graph.constant(1).expand(base.shape)
    product = functools.reduce(Value.__mul__, [base] * abs(int(exponent)))
    return product if exponent > 0 else product.apply("reciprocal")


def floor_divide(a: Value, b: Any) -> Value:
    a, b = a.graph.promoted(a, b)
    return (a / b).apply("floor") if a.is_float else a.graph.map("div", a - a.graph.map("remainder", a, b), b)


def trunc_divide(a: Value, b: Any) -> Value:
    a, b = a.graph.promoted(a, b)
    return (a / b).apply("trunc") if a.is_float else a.graph.map("div", a, b)


def logaddexp(a: Value, b: Any) -> Value:
    return logsumexp(stack(broadcast(a.graph.promoted(a.real(), b)), 0), 0, False)


ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **{op: _function(op) for op in FUNCTIONS},
    **{op: _to_whole(op) for op in ("floor", "ceil", "round", "trunc")},
    **{op: _classify(op) for op in ("isnan", "isinf")},
    **{op: _binary(op) for op in ("add", "sub", "mul", "maximum", "minimum", "remainder")},
    **{op: _binary(op) for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")},
    **{f"logical_{op}": _logical(op) for op in ("and", "or", "xor", "not")},
    **{f"bitwise_{op}": _bitwise(op) for op in ("and", "or", "xor", "not")},
    "abs": abs,
    "neg": lambda x: -x,
    "sign": lambda x: x.apply("sign"),
    "square": lambda x: x * x,
    "exp2": lambda x: (x * math.log(2)).apply("exp"),
    "log2": lambda x: x.apply("log") / math.log(2),
    "log10": lambda x: x.apply("log") / math.log(10),
    "erfc": lambda x: 1 - x.apply("erf"),
    "isfinite": lambda x: abs(x) < math.inf,
    "div": lambda a, b: a / b,
    "pow": power,
    "atan2": lambda a, b: a.graph.map("atan2", a.real(), b),
    "hypot": lambda a, b: (a * a + b * b).apply("sqrt"),
    "fmod": lambda a, b: a.graph.map("remainder", a, b, fmod=1),
    "floor_divide": floor_divide,
    "logaddexp": logaddexp,
}


def clip(x: Value, low: Any, high: Any) -> Value:
    x = x if low is None else x.graph.map("maximum", x, low)
    return x if high is None else x.graph.map("minimum", x, high)


def broadcast(values: Sequence[Value]) -> list[Value]:
    shape = np.broadcast_shapes(*(value.shape for value in values))
    return [value.expand(shape) for value in values]


def concat(parts: Sequence[Value], axis: int) -> Value:
    parts = parts[0].graph.promoted(*([part for part in parts if part.size] or parts[:1]))
    shape, axis = list(parts[0].shape), axis % parts[0].rank
    shape[axis] = sum(part.shape[axis] for part in parts)
    return parts[0].graph.node("concat", parts, shape, axis=axis) if parts[1:] else parts[0]


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([part.unsqueeze(axis) for part in parts], axis)


def split(x: Value, axis: int, lengths: Sequence[int]) -> list[Value]:
    return [x.slice(axis, sum(lengths[:at]), sum(lengths[: at + 1])) for at in range(len(lengths))]


def flip(x: Value, axes: Axes) -> Value:
    return x.graph.node("flip", [x], x.shape, axes=x.axes(axes)) if x.axes(axes) else x


def roll(x: Value, shifts: Sequence[int], axes: Sequence[int]) -> Value:
    for shift, axis in zip(shifts, axes, strict=True):
        cut = -shift % max(x.shape[axis], 1)
        x = concat([x.slice(axis, cut, None), x.slice(axis, None, cut)], axis)
    return x


def tile(x: Value, shape: Sequence[int]) -> Value:
    """Repeats `x` until it has this shape."""
    x = x.reshape((1,) * (len(shape) - x.rank) + x.shape)
    repeats = [whole // max(part, 1) for whole, part in zip(shape, x.shape, strict=True)]
    return x.graph.node("tile", [x], shape, repeats=repeats)


def pad(x: Value, widths: Sequence[Sequence[int]], mode: str = "constant", fill: Any = 0) -> Value:
    """`widths` has what comes before and after each axis."""
    shape = [length + int(before + after) for length, (before, after) in zip(x.shape, widths, strict=True)]
    pads = [int(pair[end]) for end in (0, 1) for pair in widths]
    padded = x.graph.node("pad", [x], shape, pads=pads, mode=mode)
    if mode != "constant" or (not isinstance(fill, Value) and fill == 0):
        return padded
    return pad(x.graph.constant(True).expand(x.shape), widths).where(padded, fill)


def triangle(x: Value, diagonal: int, lower: bool) -> Value:
    rows, columns = x.graph.iota(x.shape[-2], 0, 2) + diagonal, x.graph.iota(x.shape[-1])
    return (columns <= rows if lower else columns >= rows).where(x, x.graph.constant(0).cast(x.dtype))


def matmul(a: Value, b: Value) -> Value:
    """Matrix units take their operands in the kernel's dtype, whatever the formula has them in."""
    graph = a.graph
    left, right = (a if a.rank > 1 else a.unsqueeze(0)), (b if b.rank > 1 else b.unsqueeze(1))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.rank > 1 else ()))
    if not (a.is_float or b.is_float):
        return (left.unsqueeze(-1) * right.unsqueeze(-3)).reduce("sum", -2).reshape(shape)
    return graph.node("matmul", [x.cast(graph.dtype) for x in (a, b)], shape)


def contract(a: Value, b: Value, summed: Sequence[Sequence[int]], batch: Sequence[Sequence[int]] = ((), ())) -> Value:
    """Sums products over pairs of axes. The result has the batch axes, then the others of `a`, then those of `b`."""
    matrices, kept = [], []
    for x, inner, outer in zip((a, b), summed, batch, strict=True):
        groups = [
            x.axes(outer),
            [axis for axis in range(x.rank) if axis not in x.axes([*inner, *outer])],
            x.axes(inner),
        ]
        kept.append([x.shape[axis] for axis in groups[1]])
        lengths = [math.prod(x.shape[axis] for axis in group) for group in groups]
        matrices.append(x.permute([axis for group in groups for axis in group]).reshape(lengths))
    return matmul(matrices[0], matrices[1].swap(1, 2)).reshape([*(a.shape[n] for n in batch[0]), *kept[0], *kept[1]])


def convolve(op: str, operands: Sequence[Value], shape: Sequence[int], **attrs: Any) -> Value:
    graph = operands[0].graph
    return graph.node(op, [x.cast(graph.dtype) for x in operands], shape, **attrs)


def any_or_all(op: str, x: Value, axes: Axes, keepdims: bool) -> Value:
    return x.cast("bool").reduce("max" if op == "any" else "min", axes, keepdims).cast("bool")


def count(x: Value, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in x.axes(axes))


def variance(x: Value, axes: Axes, keepdims: bool, correction: float = 0, stored: Store = _as_it_is) -> Value:
    centred = x - stored(x.reduce("mean", axes, True))
    if not correction:
        return (centred * centred).reduce("mean", axes, keepdims)
    return (centred * centred).reduce("sum", axes, keepdims) / max(count(x, axes) - correction, 0)


def standardize(x: Value, axes: Axes, epsilon: float, stored: Store) -> tuple[Value, Value, Value]:
    """The standardized values, the mean, and the reciprocal of the deviation."""
    mean = stored(x.reduce("mean", axes, True))
    scale = stored((variance(x, axes, True) + epsilon).apply("rsqrt"))
    return (x - mean) * scale, mean, scale


def norm(x: Value, order: float, axes: Axes, keepdims: bool) -> Value:
    if order == 2:
        return (x * x).reduce("sum", axes, keepdims).apply("sqrt")
    if order == 0:
        return x.cast("bool").reduce("sum", axes, keepdims)
    if math.isinf(order):
        return abs(x).reduce("max" if order > 0 else "min", axes, keepdims)
    return power(power(abs(x), order).reduce("sum", axes, keepdims), 1 / order)


def logsumexp(x: Value, axes: Axes, keepdims: bool, stored: Store = _as_it_is) -> Value:
    def shifted_by(shift: Value) -> Value:
        shift = x.graph.map("isinf", shift).where(0.0, shift.constant_for_gradients())
        return stored(stored(stored(stored(x - shift).apply("exp")).reduce("sum", axes, True)).apply("log") + shift)

    result = shifted_by(x.real().reduce("max", axes, True))
    if stored is not _as_it_is:
        # The backward pass subtracts the stored result from `x`, and so has that one's error.
        result = shifted_by(result)
    return result.reshape([n for axis, n in enumerate(result.shape) if keepdims or axis not in x.axes(axes)])


def log_softmax(x: Value, axis: int, stored: Store) -> Value:
    if stored is _as_it_is:
        return x.along("log_softmax", axis)
    shifted = x - x.reduce("max", axis, True).constant_for_gradients()
    result = shifted - shifted.apply("exp").reduce("sum", axis, True).apply("log").constant_for_gradients()
    # This takes off log(1). It brings in what rounding the sum loses, and a backward pass from the stored result.
    return result - stored(stored(result).apply("exp").reduce("sum", axis, True)).apply("log")


def position_of(op: str, x: Value, axis: int | None, keepdims: bool) -> Value:
    """`argmax` or `argmin`. Without an axis, the position among all elements."""
    if axis is None or not x.rank:
        return position_of(op, x.reshape([x.size]), 0, False).reshape([1] * x.rank if keepdims else [])
    axis %= x.rank
    shape = [1 if at == axis else n for at, n in enumerate(x.shape) if keepdims or at != axis]
    return x.graph.node(op, [x.number()], shape, "i64", axis=axis, keepdims=int(keepdims))


def sort(x: Value, axis: int, descending: bool) -> list[Value]:
    return x.graph.nodes("sort", [x], x.shape, [x.dtype, "i64"], axis=axis, descending=int(descending))


def top_k(x: Value, k: int, axis: int, largest: bool) -> list[Value]:
    shape = [k if at == axis % x.rank else n for at, n in enumerate(x.shape)]
    return x.graph.nodes("top_k", [x], shape, [x.dtype, "i64"], k=k, axis=axis, largest=int(largest))
