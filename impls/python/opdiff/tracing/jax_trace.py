"""Turns a JAX function into a formula, one primitive of its jaxpr at a time."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from . import composite as c
from . import indexing
from .errors import DEPENDS_ON_DATA, TraceError, place
from .graph import Graph, Shape, Value
from .numpy_trace import DTYPES

# The primitives that only call a function, by the parameter that holds it.
_CALLS = ("jaxpr", "call_jaxpr", "fun_jaxpr")
_LOOPS = ("scan", "while", "cond", "pallas_call")
_DATA_ERRORS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


def _broadcast_in_dim(out: Shape, x: Value, *, broadcast_dimensions: Sequence[int], **_: Any) -> Value:
    lengths = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return x.reshape([lengths.get(axis, 1) for axis in range(len(out))]).expand(out)


def _slice(out: Shape, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any) -> Value:
    for axis in range(x.rank):
        x = x.slice(axis, start_indices[axis], limit_indices[axis], strides[axis] if strides else 1)
    return x


def _window(x: Value, starts: Sequence[Value], lengths: Shape) -> Value:
    """The row-major positions of a window, which is moved inside `x` if it sticks out."""
    arrays = [
        c.clip(start, 0, x.shape[axis] - length) + x.graph.iota(length, axis, x.rank)
        for axis, (start, length) in enumerate(zip(starts, lengths, strict=True))
    ]
    return indexing.index(indexing.positions(x.graph, x.shape), arrays)


def _indexed(x: Value, indices: Value, out: Shape, sizes: Shape, numbers: Sequence[Sequence[int]]) -> list[Value]:
    """For each axis of `x`, the index that each element of a gather's result has there."""
    window_axes, dropped, indexed, batched, batched_indices = numbers
    graph, batch_axes = x.graph, [axis for axis in range(len(out)) if axis not in window_axes]
    spread = [length if axis in batch_axes else 1 for axis, length in enumerate(out)]
    windows, arrays = iter(window_axes), []
    for axis in range(x.rank):
        array = graph.constant(0)
        if axis in indexed:
            column = list(indexed).index(axis)
            array = c.clip(indices.slice(-1, column, column + 1).reshape(spread), 0, x.shape[axis] - sizes[axis])
        if axis in batched:
            along = batch_axes[batched_indices[list(batched).index(axis)]]
        else:
            along = -1 if axis in dropped else next(windows)
        arrays.append((array if along < 0 else array + graph.iota(out[along], along, len(out))).expand(out))
    return arrays


def _gather(out: Shape, x: Value, indices: Value, *, dimension_numbers: Any, slice_sizes: Shape, **_: Any) -> Value:
    return indexing.index(x, _indexed(x, indices, out, slice_sizes, dimension_numbers))


def _scatter(reduction: str) -> Callable[..., Value]:
    def rule(out: Shape, x: Value, indices: Value, updates: Value, *, dimension_numbers: Any, **_: Any) -> Value:
        window_axes, dropped, _indexed_axes, batched, _batched_indices = dimension_numbers
        lengths = iter(updates.shape[axis] for axis in window_axes)
        sizes = tuple(1 if axis in (*dropped, *batched) else next(lengths) for axis in range(x.rank))
        arrays = _indexed(x, indices, updates.shape, sizes, dimension_numbers)
        return indexing.put(x, indexing.index(indexing.positions(x.graph, x.shape), arrays), updates, reduction)

    return rule


def _pad(out: Shape, x: Value, fill: Value, *, padding_config: Any) -> Value:
    if any(interior for _, _, interior in padding_config):
        raise ValueError("padding between elements")
    return c.pad(x, [widths[:2] for widths in padding_config], "constant", fill)


def _convolution(out: Shape, x: Value, weight: Value, *, dimension_numbers: Any, padding: Any, **p: Any) -> Value:
    if any(step != 1 for step in (*p["lhs_dilation"], p["batch_group_count"])):
        raise ValueError("a transposed convolution")
    given, kernel, result = dimension_numbers
    attrs = {"strides": p["window_strides"], "dilations": p["rhs_dilation"], "group": p["feature_group_count"]}
    pads = [int(pair[end]) for end in (0, 1) for pair in padding]
    y = c.convolve("conv", [x.permute(given), weight.permute(kernel)], [out[n] for n in result], pads=pads, **attrs)
    return y.permute(np.argsort(result).tolist())


def _sort(out: Shape, keys: Value, *others: Value, dimension: int, num_keys: int, **_: Any) -> list[Value]:
    if num_keys != 1:
        raise ValueError("several keys")
    values, order = c.sort(keys, dimension, False)
    return [values, *(indexing.take_along(other, order, dimension) for other in others)]


def _select(out: Shape, which: Value, *cases: Value) -> Value:
    chosen = cases[0]
    for at, case in enumerate(cases[1:], 1):
        chosen = (which if which.dtype == "bool" else which.equals(at)).where(case, chosen)
    return chosen


def _round(out: Shape, x: Value, *, rounding_method: Any) -> Value:
    is_to_even = rounding_method == jax.lax.RoundingMethod.TO_NEAREST_EVEN
    return x.apply("round") if is_to_even else x.apply("sign") * (abs(x) + 0.5).apply("floor")


def _elementwise(name: str) -> Callable[..., Value]:
    return lambda out, *operands, **_: c.ELEMENTWISE[name](*operands)


def _reduce(op: str) -> Callable[..., Value]:
    return lambda out, x, *, axes, **_: x.reduce(op, axes)


def _scan(op: str) -> Callable[..., Value]:
    return lambda out, x, *, axis, reverse: x.along(op, axis, reverse=int(reverse))


_RENAMED = {
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
    **{"max": "maximum", "min": "minimum", "logistic": "sigmoid", "is_finite": "isfinite", "rem": "fmod"},
    **{op: f"bitwise_{op}" for op in ("and", "or", "xor", "not")},
}
_RULES: dict[str, Callable[..., Value | list[Value]]] = {
    **{name: _elementwise(name) for name in c.ELEMENTWISE},
    **{name: _elementwise(ours) for name, ours in _RENAMED.items()},
    **{f"reduce_{op}": _reduce(op) for op in ("sum", "prod", "max", "min")},
    **{op: _scan(op) for op in ("cumsum", "cumprod")},
    **dict.fromkeys(("copy", "copy_p", "convert_element_type", "name", "device_put"), lambda out, x, **_: x),
    **dict.fromkeys(("reshape", "squeeze", "expand_dims"), lambda out, x, **_: x.reshape(out)),
    "div": lambda out, a, b: a / b if a.is_float else c.trunc_divide(a, b),
    "integer_pow": lambda out, x, *, y: c.power(x, y),
    "round": _round,
    "clamp": lambda out, low, x, high: c.clip(x, low, high),
    "select_n": _select,
    "stop_gradient": lambda out, x: x.constant_for_gradients(),
    "reduce_or": lambda out, x, *, axes, **_: c.any_or_all("any", x, axes, False),
    "reduce_and": lambda out, x, *, axes, **_: c.any_or_all("all", x, axes, False),
    "argmax": lambda out, x, *, axes, **_: c.position_of("argmax", x, axes[0], False),
    "argmin": lambda out, x, *, axes, **_: c.position_of("argmin", x, axes[0], False),
    "sort": _sort,
    "top_k": lambda out, x, *, k, axis=-1, **_: c.top_k(x, k, axis, True),
    "dot_general": lambda out, a, b, *, dimension_numbers, **_: c.contract(a, b, *dimension_numbers),
    "conv_general_dilated": _convolution,
    "broadcast_in_dim": _broadcast_in_dim,
    "transpose": lambda out, x, *, permutation: x.permute(permutation),
    "rev": lambda out, x, *, dimensions: c.flip(x, dimensions),
    "slice": _slice,
    "split": lambda out, x, *, sizes, axis: c.split(x, axis, [int(size) for size in sizes]),
    "unstack": lambda out, x, *, axis: [part.reshape(out) for part in c.split(x, axis, [1] * x.shape[axis])],
    "concatenate": lambda out, *parts, dimension: c.concat(parts, dimension),
    "stack": lambda out, *parts, axis: c.stack(parts, axis),
    "tile": lambda out, x, **_: c.tile(x, out),
    "pad": _pad,
    "dynamic_slice": lambda out, x, *at, **_: indexing.take(x.reshape([x.size]), _window(x, at, out), 0),
    "dynamic_update_slice": lambda out, x, update, *at: indexing.put(x, _window(x, at, update.shape), update),
    "gather": _gather,
    "scatter": _scatter("none"),
    "scatter-add": _scatter("add"),
}


def _constant(graph: Graph, given: Any) -> Value:
    array = np.asarray(given)
    if array.dtype.kind in "biu":
        return graph.constant(array)
    wide = array.astype(np.float64)
    if (
        array.ndim
        or array.dtype.name == "float64"
        or float(np.frexp(wide)[0] * 16).is_integer()
        or not np.isfinite(wide)
    ):
        return graph.constant(wide)
    # JAX has rounded a Python number to the dtype, and the kernel may hold the number itself.
    return graph.converted(graph.constant(wide * (1 + 2**-40)), DTYPES[array.dtype.name])


def _apply(graph: Graph, equation: Any, operands: list[Value]) -> list[Value]:
    name, parameters = equation.primitive.name, equation.params
    inner = next((parameters[key] for key in _CALLS if key in parameters and name not in _LOOPS), None)
    if inner is not None:
        return _evaluate(graph, getattr(inner, "jaxpr", inner), getattr(inner, "consts", []), operands)
    types = [variable.aval for variable in equation.outvars]
    if name == "iota":
        values: Value | list[Value] = graph.iota(
            types[0].shape[parameters["dimension"]], parameters["dimension"], types[0].ndim
        )
    elif name in _RULES:
        values = _RULES[name](types[0].shape, *operands, **parameters)
    else:
        raise ValueError("opdiff has no rule for it")
    store = graph.converted if name == "convert_element_type" else graph.stored
    pairs = zip([values] if isinstance(values, Value) else values, types, strict=True)
    return [store(value, DTYPES[array.dtype.name]).expand(array.shape) for value, array in pairs]


def _evaluate(graph: Graph, jaxpr: Any, constants: Sequence[Any], operands: Sequence[Value]) -> list[Value]:
    given = [*(_constant(graph, constant) for constant in constants), *operands]
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(variable: Any) -> Value:
        return _constant(graph, variable.val) if hasattr(variable, "val") else values[variable]

    for equation in jaxpr.eqns:
        try:
            results = _apply(graph, equation, [read(variable) for variable in equation.invars])
        except Exception as error:
            frames = equation.source_info.traceback.frames if equation.source_info.traceback else []
            lines = [(frame.file_name, frame.line_num, frame.function_name, None) for frame in reversed(frames)]
            cause = str(error).partition("\n")[0]
            cause = cause if isinstance(error, TraceError) else f"cannot trace {equation.primitive.name}: {cause}"
            raise TraceError(cause + place(traceback.StackSummary.from_list(lines))) from error
        values.update(zip(equation.outvars, results, strict=True))
    return [read(variable) for variable in jaxpr.outvars]


def trace(graph: Graph, function: Callable[..., Any], operands: Sequence[Any]) -> list[tuple[Value, str]]:
    """The function's results, each with its dtype."""
    try:
        closed = jax.make_jaxpr(function)(*operands)
    except _DATA_ERRORS as error:
        where = place(traceback.extract_tb(error.__traceback__))
        raise TraceError(f"cannot trace an array as a Python or NumPy value: {DEPENDS_ON_DATA}{where}") from error
    inputs = [graph.operand(DTYPES[array.dtype.name], array.shape) for array in closed.in_avals]
    values = _evaluate(graph, closed.jaxpr, closed.consts, inputs)
    return [(value, DTYPES[array.dtype.name]) for value, array in zip(values, closed.out_avals, strict=True)]
