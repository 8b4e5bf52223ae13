"""Workers for real frameworks, started as `python -m opdiff.adapters NAME`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..case import Answer, Case
from ..tensors import Array


@dataclass
class Script:
    """Source code that runs one case with the framework alone. It may use `np`, `Path`, `inf` and `nan`.

    `forward` leaves each output in a variable that is named after its result, and `backward` the gradient of each
    checked input `x` in `grad_x`. `files` go beside the code.
    """

    imports: list[str]
    forward: list[str]
    backward: list[str] = field(default_factory=list)
    files: Mapping[str, bytes] = field(default_factory=dict)


def array_source(array: Array) -> str:
    """The expression that makes a NumPy array."""
    dtype = "bool" if array.dtype.kind == "b" else f"np.{array.dtype.name}"
    return f"np.array({array.tolist()!r}, {dtype})" if array.size else f"np.empty({array.shape!r}, {dtype})"


class Adapter(Protocol):
    """A framework on one device."""

    def hello(self) -> dict[str, Any]:
        """The keywords for `serve`: the version, the device and what it supports."""

    def run(self, case: Case) -> Answer:
        """Computes a case."""

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        """The calls that `run` makes, as source code. A model that it needs is the file `stem`.onnx."""
