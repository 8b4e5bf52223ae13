"""Writes a case as a test that needs the framework and not opdiff.

Whatever comes from the case enters the source through `repr`, so it stays data.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import tensors
from ..case import Case
from ..tensors import Array
from . import Adapter

# With no bounds given: the share of the largest right value by which any may be off.
_TOLERANCE = {"f16": 2e-2, "bf16": 1e-1, "f32": 1e-5, "f64": 1e-6}

_CHECK = """\
def check(what, actual, shape, right, bound):
    assert list(actual.shape) == shape, f"{what} has shape {list(actual.shape)}, and should have {shape}"
    for at, (got, want, within) in enumerate(zip(actual.ravel().tolist(), right, bound)):
        fits = within == inf or got == want or abs(got - want) <= within or (isnan(got) and isnan(want))
        assert fits, f"{what}[{at}] is {got}, and should be {want} within {within:.3g}"
"""

_MUST_RAISE = [
    "try:",
    "    output, _ = run()",
    "except Exception:",
    "    return",
    'raise AssertionError(f"this invalid case should be rejected, and gave {output!r}")',
]


def array_source(array: Array) -> str:
    """An expression that makes this NumPy array."""
    dtype = "bool" if array.dtype.kind == "b" else f"np.{array.dtype.name}"
    return f"np.array({array.ravel().tolist()!r}, {dtype}).reshape({list(array.shape)!r})"


def write_test(name: str, adapter: Adapter, case_file: Path, folder: Path) -> Path:
    """Writes `test_finding.py` and the files that it reads into `folder`, and returns its path."""
    message = json.loads(case_file.read_text("utf-8-sig"))
    bounds_file = case_file.with_name("bounds.json")
    bounds = json.loads(bounds_file.read_text("utf-8-sig")) if bounds_file.exists() else {}
    expect: Any = message.get("expect") or ("invalid" if "error" in bounds else bounds)
    if not expect:
        raise ValueError("it has no `expect`; put the output of `opdiff eval` beside it as bounds.json")
    case = Case.from_json(message)
    script = adapter.script(case)
    test = _MUST_RAISE if expect == "invalid" else _checks(case, expect, bounds)
    lines = [
        f'"""Written against {name} {adapter.hello()["version"]}. Run it with pytest or python."""',
        "",
        "from math import inf, isnan, nan  # noqa: F401",
        "",
        "import numpy as np",
        *script.imports,
        *_function("def run():", [*script.body, "return output, grads"]),
        *([] if expect == "invalid" else ["", "", _CHECK.rstrip()]),
        *_function("def test_finding():", test),
        *_function('if __name__ == "__main__":', ["test_finding()"]),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in script.files.items():
        (folder / file).write_bytes(content)
    path = folder / "test_finding.py"
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def _function(head: str, body: list[str]) -> list[str]:
    return ["", "", head, *(f"    {line}" for line in body)]


def _checks(case: Case, expect: Mapping[str, Any], bounds: Mapping[str, Any]) -> list[str]:
    tolerance = max(_TOLERANCE.get(dtype, 0.0) for dtype in case.dtypes().values())
    lines = ["output, grads = run()", *_check("output", "output", expect["output"], bounds.get("output"), tolerance)]
    for name, right in (expect.get("grads") or {}).items():
        bounded = (bounds.get("grads") or {}).get(name)
        lines += _check(f"the gradient of {name}", f"grads[{name!r}]", right, bounded, tolerance)
    return lines


def _check(
    what: str, actual: str, expected: Mapping[str, Any], bounded: Mapping[str, Any] | None, tolerance: float
) -> list[str]:
    right = tensors.from_json(expected, "f64").ravel()
    if bounded is None:
        bound = np.full(right.shape, tolerance * np.abs(right[np.isfinite(right)]).max(initial=0.0))
    else:
        bound = np.array(["inf" if item is None else item for item in bounded["bound"]], np.float64)
        # The bound lies around the reference's value, of which `expect` may hold only some digits.
        with np.errstate(invalid="ignore"):
            bound += np.nan_to_num(np.abs(right - tensors.from_json(bounded, "f64").ravel()), posinf=0.0)
    return [
        f"right = {right.tolist()!r}",
        f"bound = {bound.tolist()!r}",
        f"check({what!r}, {actual}, {expected['shape']!r}, right, bound)",
    ]
