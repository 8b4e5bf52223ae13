"""A few lines that show a finding without opdiff."""

import functools
import keyword
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..tensors import Array
from .libraries import Function
from .subject import Subject
from .wire import Operand

_MOST_LISTED = 48
_TAKEN = ("np", "torch", "jax", "jnp", "view", "output", "before", "pull_back")


def callable_name(function: Function | None, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise


def _variable(name: str, call: str) -> str:
    name = re.sub(r"\W", "_", name)
    return name if name.isidentifier() and not keyword.iskeyword(name) and name not in (*_TAKEN, call) else f"x_{name}"


def _number(value: Any) -> str:
    return repr(value) if not isinstance(value, float) or math.isfinite(value) else f"float('{value}')"


def _literal(values: Array, dtype: str) -> str:
    """Nested lists, in the fewest digits that give the same values."""
    if values.ndim:
        return f"[{', '.join(_literal(np.asarray(row), dtype) for row in values)}]"
    return _number(float(str(values[()])) if values.dtype.kind == "f" and dtype != "bf16" else values.item())


class _Script:
    def __init__(self, subject: Subject, folder: Path | None) -> None:
        self.library, self.folder = subject.library, folder
        self.lines = list(self.library.imports)

    def values(self, name: str, values: Array, dtype: str) -> str:
        first = np.asarray(values.flat[0])
        if values.size > 4 and (values == first).all():
            numpy = f"np.full({values.shape}, {_literal(first, dtype)})"
        elif values.size <= _MOST_LISTED or self.folder is None:
            numpy = f"np.array({_literal(values, dtype)})"
        else:
            np.save(self.folder / f"{name}.npy", values)
            numpy = f"np.load({str(self.folder / f'{name}.npy')!r})"
        return self.library.source(numpy, dtype)

    def define(self, name: str, operand: Operand) -> None:
        is_reused = operand.earlier is not None
        values = operand.values if operand.earlier is None else operand.earlier
        self.lines.append(f"{name} = {self.values(name + '_earlier' * is_reused, values, operand.dtype)}")
        self.lines += [] if operand.is_dense else self.library.view_source(name, operand)


def script(
    subject: Subject, kernel: Function, backward: Function | None, finding: Mapping[str, Any], folder: Path | None
) -> str:
    """The code for a finding, as the engine reports it. It calls the kernel by its name, or else `kernel`."""
    out, case, library = _Script(subject, folder), finding["case"], subject.library
    call, parameters = callable_name(kernel, "kernel"), subject.signature.parameters
    operands, names = [Operand.read(item) for item in case["operands"]], [_variable(p.name, call) for p in parameters]
    upstreams = [f"upstream{at or ''}" if item else "" for at, item in enumerate(case["upstreams"])]
    for name, operand in zip(names, operands, strict=True):
        out.define(name, operand)
    for name, item in zip(upstreams, case["upstreams"], strict=True):
        out.define(name, Operand.read(item)) if item else None
    arguments, function = subject.signature.arguments(names, repr), call
    if hasattr(kernel, "named_parameters"):
        own = list(dict(kernel.named_parameters()))
        weights = [(p.name, name) for p, name in zip(parameters, names, strict=True) if p.is_weight]
        keys = [key for key, _ in weights] if {*own} == {key for key, _ in weights} else own
        state = ", ".join(f"{key!r}: {name}" for key, (_, name) in zip(keys, weights, strict=True))
        arguments = [call, f"{{{state}}}", f"({', '.join(arguments[: len(arguments) - len(weights)])},)"]
        function = "torch.func.functional_call"
    if any(operand.earlier is not None for operand in operands):
        out.lines.append(f"earlier = {function}({', '.join(arguments)})")
        for name, operand in zip(names, operands, strict=True):
            out.lines.append(library.refill_source(name, out.values(name, operand.values, operand.dtype), operand))
    tracked = [name for name, operand in zip(names, operands, strict=True) if operand.grad and upstreams]
    returned = len(case["results"]) - len(subject.written)
    watched = _watched(finding["detail"], {p.name: name for p, name in zip(parameters, names, strict=True)}, upstreams)
    out.lines += [f"before = {watched} + 0"] if finding["kind"] == "overwrite" and watched else []
    if tracked and backward is None:
        out.lines += library.gradient_source(function, arguments, tracked, upstreams, returned > 1)
    else:
        out.lines.append(f"output = {function}({', '.join(arguments)})")
    if tracked and backward is not None:
        seeds = f"({', '.join(name or 'None' for name in upstreams)})" if upstreams[1:] else upstreams[0]
        out.lines.append(f"grads = {callable_name(backward, 'backward')}({seeds}, {', '.join(arguments)})")
        out.lines.append("grads = grads if isinstance(grads, (tuple, list)) else [grads]")
        out.lines += [f"grad_{name} = grads[{arguments.index(name)}]" for name in tracked]
    outputs = [f"output[{at}]" for at in range(returned)] if returned > 1 else ["output"] * returned
    if subject.returns_nothing:
        outputs = [names[at] for at in sorted(subject.in_place - {*subject.written})]
    outputs += [names[at] for at in subject.written]
    return "\n".join(out.lines + _assertion(subject, finding, names, outputs, watched))


def _watched(detail: str, variables: Mapping[str, str], upstreams: Sequence[str]) -> str | None:
    """The variable that a fault of overwriting or of sharing is about."""
    hinted = re.search(r"in_place=\['(.+)'\]", detail)
    return hinted and {"upstream": "".join(upstreams[:1]), "output": "earlier", **variables}.get(hinted[1])


def _assertion(
    subject: Subject, finding: Mapping[str, Any], names: Sequence[str], outputs: Sequence[str], watched: str | None
) -> list[str]:
    kind, wrong, results = finding["kind"], finding["element"], finding["case"]["results"]
    if wrong:
        tensor = outputs[wrong["output"]] if wrong["operand"] is None else f"grad_{names[wrong['operand']]}"
        element, right = f"float({tensor}[{', '.join(map(str, wrong['index'])) or '()'}])", float(wrong["expected"])
        return [
            f"assert abs({element} - {right!r}) <= {wrong['bound']}"
            if math.isfinite(right)
            else f"assert {element} == {_number(right)}"
        ]
    if kind == "overwrite" and watched:
        return [f"assert ({watched} == before).all()"]
    if kind == "alias" and watched:
        return [f"assert not {subject.library.sharing_source(output, watched)}" for output in outputs]
    if kind in ("shape", "dtype"):
        like = functools.partial(subject.library.source, "np.array(0)")
        return [
            f"assert ({name}.shape, {name}.dtype) == ({tuple(spec['shape'])}, {like(spec['dtype'])}.dtype)"
            for name, spec in zip(outputs, results, strict=False)
        ]
    return []
