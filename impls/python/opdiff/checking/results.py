"""What a check returns or raises."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..tensors import Array


class CheckError(Exception):
    """The check could not be made, or judged too little to say that the kernel is right."""


@dataclass(frozen=True)
class Finding:
    """One fault, with the smallest case that shows it.

    `kind` is its class, such as `value`. `detail` gives the element with its right value and its bound, `when`
    says what it takes to fail, and `code` reproduces it without opdiff. `known` is the reason if it is accepted.
    """

    kind: str
    severity: str
    signature: str
    dtype: str
    lengths: Mapping[str, int]
    detail: str
    when: str
    operands: Mapping[str, Array] = field(repr=False)
    code: str = field(repr=False)
    folder: Path | None
    known: str | None

    def __str__(self) -> str:
        lengths = "".join(f", {name} = {length}" for name, length in self.lengths.items())
        lines = [self.detail, self.when, "", textwrap.indent(self.code, "  ")]
        lines += ["", f"saved: {self.folder}"] if self.folder else []
        return f"{self.kind} ({self.severity}) in {self.dtype}{lengths}\n" + textwrap.indent("\n".join(lines), "  ")


@dataclass(frozen=True)
class Report:
    """What a check did. `judged` counts the cases whose bounds were tight enough to say something.

    `longest` has the greatest value of each length, and `varying` counts the cases whose answer changed from call to
    call inside its bounds.
    """

    cases: int
    judged: int
    with_gradients: int
    undefined: int
    unsupported: int
    varying: int
    elements: int
    not_judged: int
    shapes: int
    longest: Mapping[str, int]
    seed: int
    seconds: float
    findings: Sequence[Finding]


class Mismatch(AssertionError):
    """The kernel does not compute its formula. `findings` has each fault, the worst first."""

    def __init__(self, message: str, findings: Sequence[Finding] = (), report: Report | None = None) -> None:
        super().__init__(message)
        self.findings, self.report = list(findings), report
