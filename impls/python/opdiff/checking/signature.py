"""The operands of a check: their names, shapes and domains."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..tensors import NUMPY_DTYPES, Array
from . import domains, shapes
from .domains import Domain
from .libraries import Function, Library
from .shapes import Axis
from .wire import Operand

FLOATS = ("f16", "bf16", "f32", "f64")


@dataclass
class Parameter:
    """An operand that is an array."""

    name: str
    axes: list[Axis]
    domain: Domain
    # Whether it belongs to a module.
    is_weight: bool = False


@dataclass
class Signature:
    """The arrays that the engine draws, and the arguments that are passed as they are, by their positions."""

    parameters: list[Parameter] = field(default_factory=list)
    constants: dict[int, Any] = field(default_factory=dict)
    # What examples tell: the value of each named length in them, and their dtype.
    lengths: dict[str, int] = field(default_factory=dict)
    dtype: str | None = None

    def arguments(self, arrays: Sequence[Any], constant: Any = lambda value: value) -> list[Any]:
        rest = iter(arrays)
        count = len(arrays) + len(self.constants)
        return [constant(self.constants[at]) if at in self.constants else next(rest) for at in range(count)]

    def of_arrays(self, function: Function) -> Function:
        return lambda *arrays: function(*self.arguments(arrays))

    def positions(self, option: str, names: Sequence[str] | str) -> set[int]:
        known = [parameter.name for parameter in self.parameters]
        names = [names] if isinstance(names, str) else names
        require_known(option, names, known)
        return {known.index(name) for name in names}


def require_known(option: str, names: Any, known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{option}: there is no {name!r}, only {', '.join(map(repr, known)) or 'nothing'}")


def positional(function: Function) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def names(formula: Function, count: int) -> list[str]:
    named = [parameter.name for parameter in positional(formula)][:count]
    return named + [f"x{at}" for at in range(len(named), count)]


def _is_array(library: Library, value: Any) -> bool:
    return isinstance(value, np.ndarray) or (library.is_array(value) and not isinstance(value, np.generic))


def _is_constant(library: Library, domain: Domain | None) -> bool:
    return domain is not None and domain.kind == "fixed" and not _is_array(library, domain.details["value"])


def _parameter(library: Library, name: str, axes: list[Axis], domain: Domain) -> Parameter:
    if domain.dtype is not None:
        require_known(f"the dtype of {name}", [domain.dtype], list(NUMPY_DTYPES))
    if domain.kind != "fixed":
        return Parameter(name, axes, domain)
    value = domain.details["value"]
    values = library.read(value)[0] if library.is_array(value) else np.asarray(value)
    dtype = {"b": "bool", "i": "i64" if values.itemsize > 4 else "i32", "u": "u8"}.get(values.dtype.kind)
    axes = [Axis(None, length) for length in values.shape] or axes
    return Parameter(name, axes, Domain("fixed", {"values": [repr(float(x)) for x in values.ravel()]}, dtype))


def from_string(library: Library, formula: Function, text: str, given: Mapping[str, Domain]) -> Signature:
    """An argument that is fixed, and no array, may have an empty group or none."""
    groups, signature = shapes.parse(text), Signature()
    named = names(formula, max(len(groups), len(positional(formula))))
    required = [p.name for p in positional(formula) if p.default is p.empty]
    constants = [name for name in named if _is_constant(library, given.get(name))]
    for name in constants:
        at = named.index(name)
        if len(groups) <= max(map(named.index, required + constants)) and at <= len(groups):
            groups.insert(at, [])
    if len(groups) < len(required):
        raise ValueError(f"shapes: {text!r} has {len(groups)} groups, but the formula takes {', '.join(required)}")
    for at, (name, axes) in enumerate(zip(named, groups, strict=False)):
        if name in constants and not axes:
            signature.constants[at] = given[name].details["value"]
        else:
            signature.parameters.append(_parameter(library, name, axes, given.get(name, domains.real())))
    return signature


def from_examples(
    library: Library, formula: Function, examples: Sequence[Any], given: Mapping[str, Domain]
) -> Signature:
    """Each length is as in the examples, until `vary_lengths`."""
    signature = Signature()
    for at, (name, example) in enumerate(zip(names(formula, len(examples)), examples, strict=True)):
        if not _is_array(library, example):
            signature.constants[at] = (
                given[name].details["value"] if _is_constant(library, given.get(name)) else example
            )
            continue
        values, dtype = library.read(example)
        if not values.size:
            raise ValueError(f"the example of {name} is empty")
        signature.dtype = signature.dtype or (dtype if dtype in FLOATS else None)
        domain = given.get(name) or _domain_like(values, None if dtype == signature.dtype else dtype)
        signature.parameters.append(_parameter(library, name, [Axis(None, n) for n in values.shape], domain))
    return signature


def _domain_like(values: Array, dtype: str | None) -> Domain:
    if dtype is None or dtype in FLOATS:
        return domains.real(dtype)
    return domains.mask() if dtype == "bool" else domains.integers(values.min(), values.max(), dtype)


def stand_in(parameter: Parameter, dtype: str, shape: Sequence[int]) -> Operand:
    """Values for a run of the formula that only tells shapes. Indices are at their least."""
    details = parameter.domain.details
    value = details.get("low", 0) if parameter.domain.kind in ("index", "integers") else 1 if dtype == "bool" else 0.5
    return Operand.dense(dtype, np.full(shape, value, NUMPY_DTYPES[dtype]))


def vary_lengths(library: Library, formula: Function, signature: Signature, given: Mapping[str, Domain]) -> None:
    """Names the lengths that the formula lets change, and finds the integers that are indices into one of them."""
    parameters, dtype = signature.parameters, signature.dtype or "f32"

    def run(changed: Mapping[str, Sequence[int]], filled: Mapping[str, int]) -> None:
        operands = []
        for p in parameters:
            shape = changed.get(p.name) or [axis.factor * signature.lengths.get(axis.name or "", 1) for axis in p.axes]
            operands.append(stand_in(p, p.domain.dtype or dtype, shape))
            operands[-1].values[...] = filled.get(p.name, operands[-1].values)
        with library.running(dtype):
            formula(*(library.place(operand, operand.values).array for operand in operands))

    def accepts(changed: Mapping[str, Sequence[int]], **filled: int) -> bool:
        try:
            run(changed, filled)
        except Exception:
            return False
        return True

    run({}, {})
    free = [p for p in parameters if not p.is_weight and p.domain.kind != "fixed"]
    axes, signature.lengths = shapes.from_examples({p.name: [axis.factor for axis in p.axes] for p in free}, accepts)
    for p in free:
        p.axes = axes[p.name]
    # A value out of range can end a GPU's whole context.
    for p in (p for p in free if p.name not in given and p.domain.kind == "integers" and p.domain.details["low"] >= 0):
        for name, length in signature.lengths.items():
            is_last_index = library.device in (None, "cpu") and length > p.domain.details["high"]
            if is_last_index and accepts({}, **{p.name: length - 1}) and not accepts({}, **{p.name: length}):
                p.domain = domains.index(name, dtype=p.domain.dtype or "i64")
                break
