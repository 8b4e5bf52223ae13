"""The values that an operand may hold."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Domain:
    """What `index`, `positive`, `interval` and the others give. Without a `dtype`, it is the one being checked."""

    kind: str
    details: Mapping[str, Any]
    dtype: str | None = None


def real(dtype: str | None = None) -> Domain:
    """Any finite values, which is the default. With a `dtype`, the operand keeps that one in each check."""
    return Domain("real", {}, dtype)


def positive(dtype: str | None = None) -> Domain:
    """Values above 0."""
    return Domain("positive", {}, dtype)


def interval(low: float, high: float = math.inf, dtype: str | None = None) -> Domain:
    """Values from `low` to `high`, both included. One end may be infinite."""
    if not low <= high or (math.isinf(low) and math.isinf(high)):
        raise ValueError(f"interval({low}, {high}) needs low <= high, and one end that is finite")
    ends = {"low": low, "high": high}
    return Domain("interval", {name: float(end) for name, end in ends.items() if math.isfinite(end)}, dtype)


def probabilities(dtype: str | None = None) -> Domain:
    """Positive values that add up to 1 along the last axis, but for rounding."""
    return Domain("probabilities", {}, dtype)


def index(length: str | int, ignore: int | None = None, dtype: str = "i64") -> Domain:
    """Integers from 0 to below a length, given by its name or as a number. Some are `ignore`, if that is given."""
    if not isinstance(length, str) and length < 1:
        raise ValueError(f"index({length}) has no values")
    below = {"name": length, "factor": 1} if isinstance(length, str) else {"factor": int(length)}
    return Domain("index", {"below": below, "ignore": ignore}, dtype)


def integers(low: int, high: int, dtype: str = "i64") -> Domain:
    """Whole numbers from `low` to `high`, both included."""
    if low > high:
        raise ValueError(f"integers({low}, {high}) has no values")
    return Domain("integers", {"low": int(low), "high": int(high)}, dtype)


def mask() -> Domain:
    """True and false."""
    return Domain("mask", {}, "bool")


def fixed(value: Any) -> Domain:
    """Always this value. An array is an operand like any other, and anything else is passed as it is."""
    return Domain("fixed", {"value": value})


def as_domain(given: Any) -> Domain:
    """A domain, also from the short forms: a pair for an interval, a number for itself, or a function's name."""
    named = {"real": real, "positive": positive, "probabilities": probabilities, "mask": mask}
    if isinstance(given, Domain):
        return given
    for name, make in named.items():
        if given is make or (isinstance(given, str) and given == name):
            return make()
    if isinstance(given, range) and given.step == 1:
        return integers(given.start, given.stop - 1)
    if isinstance(given, tuple) and len(given) == 2:
        return interval(*given)
    if isinstance(given, numbers.Number):
        return fixed(given)
    raise TypeError(f"{given!r} is no domain; use opdiff.index, positive, interval, integers, mask or fixed")
