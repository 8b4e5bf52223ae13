"""Workers for real frameworks, started as `python -m opdiff.adapters NAME`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..case import Answer, Case


@dataclass
class Script:
    """Source code that runs one case with the framework alone.

    `body` sets `output`, and `grads` by input name, to NumPy arrays. It may use `np`, `inf` and `nan`.
    `files` go beside it.
    """

    imports: list[str]
    body: list[str]
    files: Mapping[str, bytes] = field(default_factory=dict)


class Adapter(Protocol):
    """A framework on one device."""

    def hello(self) -> dict[str, Any]:
        """The keywords for `serve`: the version, the device and what it supports."""

    def run(self, case: Case) -> Answer:
        """Computes a case."""

    def script(self, case: Case) -> Script:
        """The calls that `run` makes, as source code."""
