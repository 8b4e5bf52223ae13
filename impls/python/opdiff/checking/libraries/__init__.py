"""What `check` needs of an array library."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from ...tensors import Array
from ...tracing.graph import Graph, Value
from ..wire import Operand

Function = Callable[..., Any]
NAMES = ("numpy", "torch", "jax")


@dataclass
class Placed:
    """An array of the library, and the whole buffer that it is a view of."""

    array: Any
    buffer: Any


@dataclass
class Traced:
    """What a formula returns, each with its dtype, and what it does to its operands, by their positions."""

    results: list[tuple[Value, str]]
    written: dict[int, tuple[Value, str]] = field(default_factory=dict)
    # The operands that it returns as they are, and those that a result shares memory with.
    returned: set[int] = field(default_factory=set)
    aliased: set[int] = field(default_factory=set)


@dataclass
class Called:
    """What a function returned, the operands that it was given, and its backward pass.

    `backward` takes a gradient for each output, or `None`, and gives one for each operand, or `None`.
    """

    returned: Any
    operands: Sequence[Any]
    backward: Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]] | None = None


class Library(ABC):
    """An array library on one device."""

    # The kinds of view that it has, as the engine names them.
    views: Sequence[str] = ()
    has_autodiff = False
    imports: Sequence[str] = ()

    def __init__(self, device: str | None) -> None:
        self.device = device

    def with_parameters(
        self, kernel: Function, formula: Function, count: int
    ) -> tuple[Function, Function, dict[str, tuple[int, ...]]]:
        """Both as functions of `count` operands and then of their modules' parameters, and the shapes of those."""
        return kernel, formula, {}

    @abstractmethod
    def is_array(self, given: Any) -> bool: ...

    @abstractmethod
    def read(self, array: Any) -> tuple[Array, str]:
        """A copy of the values, and the dtype in opdiff's words if it has one."""

    @abstractmethod
    def place(self, operand: Operand, values: Array) -> Placed: ...

    @abstractmethod
    def refill(self, placed: Placed, operand: Operand) -> None:
        """Writes the operand's values into a buffer that holds others."""

    @abstractmethod
    def share_memory(self, one: Any, other: Any) -> bool: ...

    @abstractmethod
    def running(self, dtype: str) -> AbstractContextManager[Any]:
        """The library's settings while user code runs. Fresh memory is filled with NaN where that can be done."""

    @abstractmethod
    def call(self, function: Function, arrays: Sequence[Any], tracked: Sequence[int], in_place: set[int]) -> Called: ...

    def has_gradient(self, output: Any) -> bool:
        return True

    @abstractmethod
    def trace(self, graph: Graph, function: Function, arrays: Sequence[Any]) -> Traced: ...

    @abstractmethod
    def source(self, numpy: str, dtype: str) -> str:
        """Code that turns the NumPy expression into an array of the library."""

    def view_source(self, name: str, operand: Operand) -> list[str]:
        """Code that turns the variable into the operand's view."""
        return []

    def refill_source(self, name: str, values: str, operand: Operand) -> str:
        """Code that gives the variable new values in the same memory."""
        return f"{name} = {values}"

    def sharing_source(self, one: str, other: str) -> str:
        return f"{one} is {other}"

    def gradient_source(
        self, call: str, names: Sequence[str], tracked: Sequence[str], upstreams: Sequence[str], several: bool
    ) -> list[str]:
        """Code that sets `output`, and `grad_x` for each tracked `x`."""
        return []


def as_list(returned: Any) -> list[Any]:
    return [] if returned is None else list(returned) if isinstance(returned, (tuple, list)) else [returned]


def load(name: str, device: str | None) -> Library:
    if name not in NAMES:
        raise ValueError(f"arrays must be one of {', '.join(NAMES)}, not {name!r}")
    library: Library = getattr(importlib.import_module(f"{__name__}.{name}_arrays"), name.title())(device)
    return library


def name_of(given: Any) -> str | None:
    """The library of an array, a module, or a type hint."""
    if isinstance(given, str):
        words = {"torch": "torch", "Tensor": "torch", "jax": "jax", "jnp": "jax", "np": "numpy", "numpy": "numpy"}
        return words.get(given.partition(".")[0])
    kinds = given.__mro__ if isinstance(given, type) else type(given).__mro__
    packages = (kind.__module__.partition(".")[0].removesuffix("lib") for kind in kinds)
    return next((package for package in packages if package in NAMES), None)
