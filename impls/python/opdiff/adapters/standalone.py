"""Writes a case as a test that needs the framework and not opdiff.

Names are checked to be plain identifiers, and all else from the case enters the source through `repr`.
"""

import keyword
import re
from collections.abc import Mapping
from typing import Any

from ..case import Case
from . import Adapter, Script

_IMPORTS = {
    r"\binf\b|\bnan\b": "from math import inf, nan  # noqa: F401",
    r"\bfaulthandler\.": "import faulthandler",
    r"\bcontextlib\.": "import contextlib",
    r"\bPath\(": "from pathlib import Path",
}


def write_test(adapter: Adapter, plan: Mapping[str, Any]) -> dict[str, str | bytes]:
    """`test_finding.py` and the files that it reads."""
    case = _case(plan["case"])
    script = adapter.script(case, plan["checks"], "model")
    files: dict[str, str | bytes] = dict(script.files)
    body: list[str] = []
    for number, message in enumerate(plan["case"].get("before", ()), 1):
        earlier = adapter.script(_case(message), [], f"earlier_{number}")
        body += ["with contextlib.suppress(Exception):", *_indented([*earlier.forward, *earlier.backward])]
        files.update(earlier.files)
    output, is_invalid = case.nodes[-1].name, plan["case"].get("expect") == "invalid"
    if is_invalid:
        body += ["try:", *_indented(script.forward), "except Exception:", "    pass", "else:"]
        body.append(f'    raise AssertionError(f"the operands are invalid, but there is a result: {{{output}}}")')
    else:
        body += _checked(plan, script, output)
    if (repeat := int(plan["case"].get("repeat", 1))) > 1:
        body = ["# The fault does not show in every run.", f"for _ in range({repeat}):", *_indented(body)]
    if plan.get("class") == "timeout":
        body = ["faulthandler.dump_traceback_later(60, exit=True)", *body, "faulthandler.cancel_dump_traceback_later()"]

    name = f"test_{case.nodes[-1].op}_is_{'rejected' if is_invalid else 'right'}"
    items = [[f"def {name}():", *_indented(body)], *([] if is_invalid else [_assert_close(plan)])]
    code = "\n\n\n".join("\n".join(item) for item in [*items, ['if __name__ == "__main__":', f"    {name}()"]])
    standard = sorted((line for pattern, line in _IMPORTS.items() if re.search(pattern, code)), reverse=True)
    imports = [line for line in ("import numpy as np", *script.imports) if re.search(rf"\b{line.split()[-1]}\b", code)]
    # In the first two lines, a comment could name the file's encoding.
    head = ['"""Run this test with pytest, or with python."""', ""]
    head += [f"# {line}" for text in plan["about"] for line in text.splitlines()]
    groups = ["\n".join(group) for group in (head, standard, imports) if group]
    return {"test_finding.py": "\n\n".join(groups) + f"\n\n\n{code}\n", **files}


def _case(message: Mapping[str, Any]) -> Case:
    case = Case.from_json(message)
    for name in case.dtypes():
        if not re.fullmatch("[a-z]+[0-9]*", name) or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot name a variable")
    return case


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}".rstrip() for line in lines]


def _floats(values: list[Any]) -> list[float]:
    return [float(value) for value in values]


def _checked(plan: Mapping[str, Any], script: Script, output: str) -> list[str]:
    lines = list(script.forward)
    for is_gradient in (False, True):
        lines += ["", *script.backward] if is_gradient and script.backward else []
        for check in (check for check in plan["checks"] if bool(check["gradient_of"]) == is_gradient):
            name = f"grad_{check['gradient_of']}" if is_gradient else check.get("output") or output
            bound = _floats(check["bound"])
            expected = f"{check['shape']!r}, {_floats(check['data'])!r}, {bound[0] if len(bound) == 1 else bound!r}"
            lines.append(f'assert_close("{name}", {name}, {expected})')
    if plan["totals"]:
        lines.append("# Equal extremes may divide a gradient in any way, but its sum is fixed.")
    for total in plan["totals"]:
        low, high = _floats([total["low"], total["high"]])
        lines.append("total = " + " + ".join(f"grad_{name}.ravel()[{at}].item()" for name, at in total["terms"]))
        lines.append(f'assert {low} <= total <= {high}, f"the sum is {{total}}, and should be {low} to {high}"')
    return lines


def _assert_close(plan: Mapping[str, Any]) -> list[str]:
    """The function that the assertions call, with no more in it than this plan needs."""
    fits = "abs(got - want) <= within"
    if plan["any_nonfinite"]:
        fits += " or not (np.isfinite(got) or np.isfinite(want))"
    elif any(isinstance(value, str) for check in plan["checks"] for value in check["data"]):
        fits += " or got == want or (np.isnan(got) and np.isnan(want))"
    if any("inf" in check["bound"] for check in plan["checks"]):
        fits += " or within == inf"
    return [
        "def assert_close(name, actual, shape, expected, tolerance):",
        '    assert list(actual.shape) == shape, f"the shape of {name} is {list(actual.shape)}, and should be {shape}"',
        "    tolerances = np.broadcast_to(tolerance, len(expected))",
        "    for at, (got, want, within) in enumerate(zip(actual.ravel().tolist(), expected, tolerances)):",
        f"        fits = {fits}",
        '        assert fits, f"{name}[{at}] is {got}, and should be {want} within {within}"',
    ]
