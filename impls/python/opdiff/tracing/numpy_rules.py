"""What NumPy's functions mean. Each rule takes the shape of the result, and then the function's own arguments."""

import functools
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import composite as c
from . import indexing
from .errors import DEPENDS_ON_DATA, untraceable
from .graph import Shape, Value

_RENAMED = {
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div", "power": "pow"},
    **{"negative": "neg", "absolute": "abs", "fabs": "abs", "rint": "round", "invert": "bitwise_not"},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **{"expit": "sigmoid", "float_power": "pow"},
}

UFUNCS: dict[str, Callable[..., Value]] = {
    **c.ELEMENTWISE,
    **{name: c.ELEMENTWISE[ours] for name, ours in _RENAMED.items()},
    "positive": lambda x: x,
    "matmul": c.matmul,
}
REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "logaddexp": "logsumexp"}


def reduce(op: str, a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    if op in ("any", "all"):
        return c.any_or_all(op, a, axis, keepdims)
    return c.logsumexp(a, axis, keepdims) if op == "logsumexp" else a.reduce(op, axis, keepdims)


def _reduction(op: str) -> Callable[..., Value]:
    return lambda _, *args, **kwargs: reduce(op, *args, **kwargs)


def _flat(a: Value, axis: int | None) -> tuple[Value, int]:
    return (a.reshape([a.size]), 0) if axis is None else (a, axis)


def _scan(op: str) -> Callable[..., Value]:
    return lambda _, a, axis=None, dtype=None: _flat(a, axis)[0].along(op, axis or 0)


def _variance(
    _: Shape, a: Value, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Value:
    return c.variance(a.real(), axis, keepdims, ddof)


def _norm(_: Shape, x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    if ord not in (None, "fro") and len(x.axes(axis)) > 1:
        raise untraceable(f"numpy.linalg.norm of a matrix with ord={ord!r}")
    return c.norm(x, 2 if ord in (None, "fro") else ord, axis, keepdims)


def _dot(_: Shape, a: Value, b: Value) -> Value:
    return c.contract(a, b, ([-1], [-min(b.rank, 2)])) if a.rank and b.rank else a * b


def _tensordot(_: Shape, a: Value, b: Value, axes: Any = 2) -> Value:
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else (a.axes(axes[0]), b.axes(axes[1]))
    return c.contract(a, b, pairs)


def _einsum(shape: Shape, subscripts: str, *operands: Value, optimize: Any = False) -> Value:
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)[:8]
    if not arrow:
        wanted = "..." + "".join(sorted(n for n in given if n.isalpha() and given.count(n) == 1))

    def spelled(letters: str, rank: int) -> str:
        return letters.replace("...", spare[len(spare) - (rank - len(letters) + 3) :])

    def summed(x: Value, letters: str, needed: str) -> tuple[Value, str]:
        """Without the axes that nothing else uses, and those of length 1, which broadcast."""
        kept = [axis for axis, letter in enumerate(letters) if letter in needed and x.shape[axis] != 1]
        x = x.reduce("sum", [axis for axis in range(x.rank) if axis not in kept and x.shape[axis] != 1], True)
        return x.reshape([x.shape[axis] for axis in kept]), "".join(letters[axis] for axis in kept)

    terms = [spelled(letters, x.rank) for letters, x in zip(given.split(","), operands, strict=True)]
    wanted = spelled(wanted, len(shape))
    if any(len(set(letters)) < len(letters) for letters in terms):
        raise untraceable("numpy.einsum with a diagonal")
    total, have = summed(operands[0], terms[0], "".join(terms[1:]) + wanted)
    for at in range(1, len(terms)):
        later = "".join(terms[at + 1 :]) + wanted
        x, letters = summed(operands[at], terms[at], have + later)
        batch, inner = ([n for n in have if n in letters and (n in later) == stays] for stays in (True, False))
        pairs = [[[side.index(n) for n in group] for side in (have, letters)] for group in (inner, batch)]
        have = "".join(batch + [n for n in have + letters if n not in batch + inner])
        total, have = summed(c.contract(total, x, *pairs), have, later)
    return total.permute([have.index(letter) for letter in wanted if letter in have]).reshape(shape)


def _reshape(shape: Shape, a: Value, *_: Any, order: str = "C", **_named: Any) -> Value:
    if order != "C":
        raise untraceable(f"a reshape with order={order!r}")
    return a.reshape(shape)


def _moveaxis(_: Shape, a: Value, source: Any, destination: Any) -> Value:
    order = [axis for axis in range(a.rank) if axis not in a.axes(source)]
    for to, moved in sorted(zip(a.axes(destination), a.axes(source), strict=True)):
        order.insert(to, moved)
    return a.permute(order)


def _split(_: Shape, ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    parts = np.array_split(np.arange(ary.shape[axis]), indices_or_sections)
    return c.split(ary, axis, [len(part) for part in parts])


def _roll(shape: Shape, a: Value, shift: Any, axis: Any = None) -> Value:
    a, axis = _flat(a, axis)
    return c.roll(a, np.broadcast_to(shift, len(a.axes(axis))).tolist(), a.axes(axis)).reshape(shape)


def _repeat(_: Shape, a: Value, repeats: Any, axis: int | None = None) -> Value:
    a, axis = _flat(a, axis)
    return indexing.take(a, a.graph.constant(np.repeat(np.arange(a.shape[axis]), repeats)), axis)


def _pad(_: Shape, array: Value, pad_width: Any, mode: str = "constant", *, constant_values: float = 0) -> Value:
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise untraceable(f"numpy.pad with mode={mode!r}")
    return c.pad(array, np.broadcast_to(pad_width, (array.rank, 2)).tolist(), mode, constant_values)


def _take(_: Shape, a: Value, indices: Any, axis: int | None = None) -> Value:
    a, axis = _flat(a, axis)
    return indexing.take(a, a.graph.constant(indices), axis)


def _take_along(shape: Shape, arr: Value, indices: Value, axis: int = -1) -> Value:
    whole = [arr.shape[at] if at == axis % arr.rank else length for at, length in enumerate(shape)]
    return indexing.take_along(arr.expand(whole), indices.expand(shape), axis)


def _clip(_: Shape, a: Value, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Value:
    return c.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _where(_: Shape, condition: Value, *branches: Any) -> Value:
    if not branches:
        raise untraceable("numpy.where with one argument", DEPENDS_ON_DATA)
    return condition.where(*branches)


def _diff(_: Shape, a: Value, n: int = 1, axis: int = -1) -> Value:
    return functools.reduce(lambda x, _: x.slice(axis, 1, None) - x.slice(axis, None, -1), range(n), a)


def _filled(fill: float) -> Callable[..., Value]:
    return lambda shape, a, *_, **_named: a.graph.constant(fill).expand(shape)


_GROUPS: dict[str, Callable[..., Value | list[Value]]] = {
    **{op: _reduction(op) for op in ("sum", "mean", "prod", "max", "min", "any", "all")},
    **{f"a{op}": _reduction(op) for op in ("max", "min")},
    **{op: _scan(op) for op in ("cumsum", "cumprod")},
    "var": _variance,
    "std": lambda *args, **kwargs: _variance(*args, **kwargs).apply("sqrt"),
    "norm": _norm,
    "argmax": lambda _, a, axis=None, *, keepdims=False: c.position_of("argmax", a, axis, keepdims),
    "argmin": lambda _, a, axis=None, *, keepdims=False: c.position_of("argmin", a, axis, keepdims),
    "sort": lambda _, a, axis=-1, kind=None: c.sort(*_flat(a, axis), False)[0],
    "argsort": lambda _, a, axis=-1, kind=None: c.sort(*_flat(a, axis), False)[1],
    "dot": _dot,
    "inner": lambda _, a, b: c.contract(a, b, ([-1], [-1])),
    "outer": lambda _, a, b: a.reshape([a.size, 1]) * b.reshape([b.size]),
    "tensordot": _tensordot,
    "einsum": _einsum,
    "reshape ravel squeeze expand_dims atleast_1d atleast_2d": _reshape,
    "copy": lambda _, a, order="K": a,
    "broadcast_to": lambda shape, array, *_, **_named: array.expand(shape),
    "transpose": lambda _, a, axes=None: a.permute(a.axes(None)[::-1] if axes is None else axes),
    "matrix_transpose": lambda _, x: x.swap(-1, -2),
    "swapaxes": lambda _, a, axis1, axis2: a.swap(axis1, axis2),
    "moveaxis": _moveaxis,
    "concatenate": lambda _, arrays, axis=0: c.concat(arrays, axis),
    "hstack": lambda shape, arrays: c.concat(arrays, min(1, len(shape) - 1)),
    "vstack": lambda _, arrays: c.concat([x if x.rank > 1 else x.unsqueeze(0) for x in arrays], 0),
    "stack": lambda _, arrays, axis=0: c.stack(arrays, axis),
    "split array_split": _split,
    "flip": lambda _, m, axis=None: c.flip(m, axis),
    "roll": _roll,
    "tile": lambda shape, a, reps: c.tile(a, shape),
    "repeat": _repeat,
    "pad": _pad,
    "tril": lambda _, m, k=0: c.triangle(m, k, True),
    "triu": lambda _, m, k=0: c.triangle(m, k, False),
    "take": _take,
    "take_along_axis": _take_along,
    "where": _where,
    "clip": _clip,
    "diff": _diff,
    "round around": lambda _, a: c.ELEMENTWISE["round"](a),
    "zeros_like empty_like": _filled(0.0),
    "ones_like": _filled(1.0),
    "full_like": lambda shape, a, fill_value, *_, **_named: a.graph.constant(fill_value).expand(shape),
}
FUNCTIONS = {name: rule for names, rule in _GROUPS.items() for name in names.split()}


def select(x: Value, key: Sequence[Any]) -> Value:
    """`x[key]`, where the key has no masks."""
    has_arrays = any(isinstance(item, Value) for item in key)
    is_array = [has_arrays and isinstance(item, (Value, int, np.integer)) for item in key]
    adjacent = has_arrays and all(is_array[is_array.index(True) :][: sum(is_array)])
    rest = x.rank - sum(item is not None and item is not ... for item in key)
    indices: list[Value | None] = []
    for item in key:
        axis = len(indices)
        if item is ...:
            indices += [None] * rest
        elif item is None or isinstance(item, slice):
            x = x.unsqueeze(axis) if item is None else x.slice(axis, item.start, item.stop, item.step)
            indices.append(None)
        elif has_arrays:
            indices.append(x.graph.constant(item))
        else:
            x = x.slice(axis, item, item + 1 or None).reshape(x.shape[:axis] + x.shape[axis + 1 :])
    return indexing.index(x, indices, adjacent) if has_arrays else x
