"""Follows a NumPy function. It gets stand-ins, each of which holds a real array for its shape, dtype and errors."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn
from unittest import mock

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..tensors import Array
from . import indexing, numpy_rules
from .errors import DEPENDS_ON_DATA, TraceError, untraceable
from .graph import Graph, Value
from .indexing import Memory, View

DTYPES = {
    **{"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"},
    **{"int8": "i8", "uint8": "u8", "int32": "i32", "int64": "i64", "bool": "bool"},
}
_METHODS = {
    *("sum", "mean", "prod", "max", "min", "any", "all", "var", "std", "cumsum", "cumprod", "argmax", "argmin"),
    *("argsort", "dot", "ravel", "squeeze", "swapaxes", "repeat", "take", "clip", "round", "copy"),
}


def _view(array: Array) -> View:
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    offset = (array.ctypes.data - root.ctypes.data) // array.itemsize
    return View(id(root), root.size, array.shape, tuple(step // array.itemsize for step in array.strides), offset)


def _each(tree: Any, convert: Callable[[Any], Any]) -> Any:
    """Converts the arrays and stand-ins among some arguments."""
    if isinstance(tree, dict):
        return {key: _each(item, convert) for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        return (list if isinstance(tree, list) else tuple)(_each(item, convert) for item in tree)
    return convert(tree) if isinstance(tree, (Traced, np.ndarray)) else tree


def _real(tree: Any) -> Any:
    return _each(tree, lambda item: item.array if isinstance(item, Traced) else item)


class NumpyTracer:
    """Gives each array that the function makes a value in the graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.memory = graph, Memory(_view)

    def run(self, function: Callable[..., Any], operands: Sequence[Array]) -> Any:
        for operand in operands:
            self.memory.define(operand, self.graph.operand(DTYPES[operand.dtype.name], operand.shape))
        with np.errstate(all="ignore"), _conversions_that_keep_stand_ins():
            return _real(function(*(Traced(self, operand) for operand in operands)))

    def was_written(self, operand: Array) -> bool:
        return self.memory.was_written(operand)

    def value(self, array: Any) -> Value:
        array = _real(array)
        is_known = isinstance(array, np.ndarray) and self.memory.holds(array)
        return self.memory.read(array) if is_known else self.graph.constant(array)

    def call(self, name: str, real: Any, rule: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The stand-ins for what a call gave. The rule gets values in place of arrays."""
        outputs = [np.asarray(output) for output in (real if isinstance(real, (list, tuple)) else [real])]
        try:
            values = rule(*_each(args, self.value), **_each(kwargs, self.value))
        except TraceError:
            raise
        except Exception as error:
            raise untraceable(name, f"its rule does not cover these arguments ({error})") from error
        results = []
        for output, value in zip(outputs, [values] if isinstance(values, Value) else values, strict=True):
            if output.dtype.name not in DTYPES:
                raise untraceable(name, f"opdiff has no {output.dtype}")
            self.memory.define(output, self.graph.stored(value, DTYPES[output.dtype.name]).expand(output.shape))
            results.append(Traced(self, output))
        return results if isinstance(real, (list, tuple)) else results[0]


class Traced(NDArrayOperatorsMixin):
    """An array whose values depend on the operands."""

    def __init__(self, tracer: NumpyTracer, array: Array) -> None:
        self.tracer, self.array = tracer, array

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **kwargs: Any) -> Any:
        name, tracer = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}"), self.tracer
        reduction, rule = numpy_rules.REDUCTIONS.get(ufunc.__name__), numpy_rules.UFUNCS.get(ufunc.__name__)
        if method == "at" and reduction == "sum" and inputs[0] is self:
            return self._update(inputs[1], inputs[2], "add")
        if method == "reduce" and reduction:
            real = ufunc.reduce(*_real(inputs), **kwargs)
            result = tracer.call(name, real, numpy_rules.reduce, reduction, *inputs, **{"axis": 0, **kwargs})
        elif method == "__call__" and rule and kwargs.keys() <= {"dtype"}:
            real = ufunc(*_real(inputs), **kwargs)
            # NumPy rounds a Python number to the dtype of the array beside it. An exponent selects a rule.
            rounds, dtype = self.dtype.kind not in "biu" and ufunc is not np.power, DTYPES[self.dtype.name]
            stored = [tracer.graph.stored(tracer.value(x), dtype) if rounds and type(x) is float else x for x in inputs]
            result = tracer.call(name, real, lambda first, *rest: rule(tracer.graph.constant(first), *rest), *stored)
        else:
            raise untraceable(name + (f" with {', '.join(kwargs)}" if kwargs else ""))
        if out is None:
            return result
        if not isinstance(out[0], Traced):
            self.__array__()
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, _types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, rule = f"{function.__module__}.{function.__name__}", numpy_rules.FUNCTIONS.get(function.__name__)
        if function in (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj):
            return function(*_real(args), **kwargs)
        if rule is None:
            raise untraceable(name)
        real = function(*_real(args), **_real(kwargs))
        return self.tracer.call(name, real, rule, getattr(real, "shape", ()), *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dtype", "itemsize"):
            return getattr(self.array, name)
        if name in _METHODS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        raise untraceable(f"ndarray.{name}")

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Any:
        stand_in: Any = self
        return np.transpose(stand_in, (axes[0] if len(axes) == 1 else axes) or None)

    def reshape(self, *shape: Any) -> Any:
        stand_in: Any = self
        return np.reshape(stand_in, shape[0] if len(shape) == 1 else shape)

    def flatten(self) -> Any:
        return self.ravel().copy()

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        real, graph = self.array.astype(dtype, copy=copy), self.tracer.graph
        return self.tracer.call("astype", real, lambda x: graph.converted(x, DTYPES.get(real.dtype.name, "f64")), self)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        key = _without_masks(key)
        return self.tracer.call("indexing", self.array[_real(key)], numpy_rules.select, self, key)

    def __setitem__(self, key: Any, updates: Any) -> None:
        tracer = self.tracer
        if isinstance(key, Traced) and key.dtype == bool and np.ndim(updates) == 0:
            mask = tracer.value(key).reshape(key.shape + (1,) * (self.ndim - key.ndim))
            self._write(mask.where(tracer.value(updates), tracer.value(self)))
        elif key is ...:
            self.array[...] = _real(updates)
            self._write(tracer.value(updates).expand(self.shape))
        else:
            self._update(key, updates, "none")

    def _update(self, key: Any, updates: Any, reduction: str) -> None:
        key, tracer = _without_masks(key), self.tracer
        self.array[_real(key)] = _real(updates)
        where = numpy_rules.select(indexing.positions(tracer.graph, self.shape), _each(key, tracer.value))
        self._write(indexing.put(tracer.value(self), where, tracer.value(updates), reduction))

    def _write(self, value: Value) -> None:
        self.tracer.memory.write(self.array, self.tracer.graph.stored(value, DTYPES[self.dtype.name]))

    def __array__(self, *_: Any, **_named: Any) -> NoReturn:
        why = "to fill an array, make it with `np.zeros_like(operand, shape=…)`; to index a table, use an operand"
        raise untraceable("a conversion to a plain array", why)

    def __bool__(self) -> NoReturn:
        raise untraceable("an array as a Python number or condition", DEPENDS_ON_DATA)

    __float__ = __int__ = __bool__


def _without_masks(key: Any) -> tuple[Any, ...]:
    items: list[Any] = []
    for item in key if isinstance(key, tuple) else [key]:
        item = np.asarray(item) if isinstance(item, (list, range)) else item
        is_mask = isinstance(item, (Traced, np.ndarray)) and item.dtype == bool
        if is_mask and isinstance(item, Traced):
            raise untraceable("indexing with a mask", DEPENDS_ON_DATA)
        items += item.nonzero() if is_mask else [item]
    return tuple(items)


@contextlib.contextmanager
def _conversions_that_keep_stand_ins() -> Iterator[None]:
    """NumPy offers no hook for `np.asarray(x)`, with which many functions start."""

    def keeping(convert: Any) -> Any:
        def converted(*args: Any, **kwargs: Any) -> Any:
            if not (args and isinstance(args[0], Traced)):
                return convert(*args, **kwargs)
            dtype = args[1] if args[1:] else kwargs.get("dtype")
            return args[0].astype(args[0].dtype if dtype is None else dtype, copy=convert.__name__ == "array")

        return converted

    names = ("array", "asarray", "asanyarray", "ascontiguousarray")
    with mock.patch.multiple(np, **{name: keeping(getattr(np, name)) for name in names}):
        yield
