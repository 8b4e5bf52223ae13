"""`opdiff.check`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import engine, libraries, reproduce, signature, wire
from .domains import as_domain, real
from .libraries import Function
from .results import Finding, Mismatch, Report
from .shapes import LEADING, Axis, allowed
from .signature import FLOATS, Parameter, Signature, require_known
from .subject import Subject

_DTYPES = {"float16": "f16", "half": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64", "double": "f64"}


def check(
    kernel: Function,
    formula: Function,
    shapes: str | Sequence[Any],
    *,
    arrays: str | None = None,
    dtypes: Sequence[Any] | None = None,
    dims: Mapping[str, Any] | None = None,
    domains: Mapping[str, Any] | None = None,
    grad: bool | Sequence[str] | None = None,
    backward: Function | None = None,
    contiguous: bool = False,
    in_place: bool | Sequence[str] = (),
    rounds_steps: bool = True,
    deterministic: bool = False,
    compiles: bool | None = None,
    device: str | None = None,
    arithmetic: Mapping[str, Any] | None = None,
    seed: int | None = None,
    cases: int | None = None,
    time: float | str | None = None,
    name: str | None = None,
) -> Report:
    """Checks that `kernel` computes `formula`, to within what rounding can explain.

    Both take the same positional operands, and return an array or a tuple of arrays.

    Args:
        shapes: A group of lengths for each operand, as in `"b n, n"`, or a tuple of example arrays.
        arrays: `"numpy"`, `"torch"` or `"jax"`. By default, what the examples or the type hints say.
        dtypes: Of `"f16"`, `"bf16"`, `"f32"` and `"f64"`. By default `"f32"`, or that of the examples.
        dims: The values that a named length may take, as in `{"d": [64, 128], "s": range(1, 4097)}`.
        domains: The values that an operand may hold, by its name, as in `{"target": opdiff.index("c")}`.
        grad: Whether to check gradients, or the operands that take one. By default, those that the kernel has.
        backward: `backward(upstream, *operands)` gives the gradients, in place of the library's autodiff.
        contiguous: Whether to leave out operands that are views.
        in_place: What the kernel may overwrite: operands by name, `"upstream"`, or its earlier `"output"`.
        rounds_steps: Whether the kernel may round each value that the formula, as written, holds in 16 bits.
        deterministic: Whether an answer that changes from call to call is a fault even inside its bounds.
        compiles: Whether each new shape is dear. By default this is measured.
        device: Where the operands are put, such as `"cuda"`.
        arithmetic: How the kernel rounds, as in `{"sums": "tensor"}`.
        seed, cases, time: The seed, and limits on the search. `time` is in seconds, or a text such as `"2m"`.
        name: What findings and `opdiff.toml` call the kernel.

    Raises:
        Mismatch: If the kernel is wrong.
        TraceError: If the formula cannot be traced.
        CheckError: If the check could not be made, or judged too little.
    """
    __tracebackhide__ = True
    for role, function in (("kernel", kernel), ("formula", formula)):
        if not callable(function):
            raise TypeError(f"the {role} must be a function or a module, not {type(function).__name__}")
    examples = [] if isinstance(shapes, str) else list(shapes) if isinstance(shapes, (tuple, list)) else [shapes]
    library = libraries.load(arrays or _library_of(examples, kernel, formula), device or _device_of(examples))
    given = {operand: as_domain(domain) for operand, domain in (domains or {}).items()}
    if isinstance(shapes, str):
        operands = signature.from_string(library, formula, shapes, given)
    else:
        operands = signature.from_examples(library, formula, examples, given)
    count = len(operands.parameters) + len(operands.constants)
    run_kernel, run_formula, weights = library.with_parameters(kernel, formula, count)
    for weight, shape in weights.items():
        axes = [Axis(None, length) for length in shape]
        operands.parameters.append(Parameter(weight, axes, given.get(weight, real()), is_weight=True))
    names = [parameter.name for parameter in operands.parameters]
    require_known("domains", given, [*signature.names(formula, count), *weights])
    if not names:
        raise ValueError("shapes: there is no operand that is an array")
    if examples:
        signature.vary_lengths(library, operands.of_arrays(run_formula), operands, given)

    overwritten = {*names} if in_place is True else {in_place} if isinstance(in_place, str) else {*(in_place or ())}
    subject = Subject(
        library,
        operands,
        operands.of_arrays(run_kernel),
        operands.of_arrays(run_formula),
        backward and (lambda upstream, *rest: backward(upstream, *operands.arguments(rest))),
        operands.positions("in_place", sorted(overwritten - ({"upstream", "output"} - {*names}))),
        overwrites_upstream=in_place is True or "upstream" in overwritten,
        reuses_output="output" in overwritten,
        rounds_steps=rounds_steps,
    )
    label = name or _label(kernel)
    plan = {
        "name": label,
        "key": " ".join([os.environ.get("PYTEST_CURRENT_TEST", ""), _origin(kernel), _origin(formula)]),
        "operands": _operands(operands, _tracked(operands, grad, bool(backward) or library.has_autodiff)),
        "dims": _dims(operands, dims or {}),
        "example": operands.lengths,
        "dtypes": _dtypes(dtypes, operands.dtype),
        "views": [view for view in library.views if view == "followed" or not contiguous],
        "requires_gradients": grad is not None,
        "deterministic": deterministic,
        "compiles": compiles,
        "arithmetic": dict(arithmetic or {}),
        "seed": seed,
        "cases": cases,
        "time": time if time is None or isinstance(time, str) else f"{round(time * 1000)}ms",
    }
    message = engine.run(plan, subject)
    if message.pop("lacks_gradients"):
        warnings.warn(f"{label} has no gradient, so only its values were checked; grad=False says so", stacklevel=2)
    findings = [_finding(subject, kernel, backward, found) for found in message.pop("findings")]
    report, new = Report(**message, findings=findings), [found for found in findings if found.known is None]
    if new:
        raise Mismatch("\n\n".join([f"{label} does not compute its formula", *map(str, new)]), new, report)
    return report


def _library_of(examples: Sequence[Any], *functions: Function) -> str:
    hints = [parameter.annotation for function in functions for parameter in signature.positional(function)]
    modules = [function for function in functions if hasattr(function, "named_parameters")]
    arrays = [example for example in examples if hasattr(example, "shape")]
    return next(filter(None, map(libraries.name_of, [*arrays, *modules, *hints])), "numpy")


def _device_of(examples: Sequence[Any]) -> str | None:
    return next((str(example.device) for example in examples if libraries.name_of(example) == "torch"), None)


def _label(function: Function) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def _origin(function: Function) -> str:
    """Tells one check from another, and stays the same while the code is edited."""
    return f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', _label(function))}"


def _tracked(operands: Signature, grad: bool | Sequence[str] | None, has_backward: bool) -> set[int]:
    if grad and not has_backward:
        raise ValueError("grad: NumPy has no autodiff, so pass the backward function as backward=")
    floats = {at for at, p in enumerate(operands.parameters) if (p.domain.dtype or "f32") in FLOATS}
    if grad is None or isinstance(grad, bool):
        free = {at for at in floats if operands.parameters[at].domain.kind != "fixed"}
        return free if has_backward and grad is not False else set()
    chosen = operands.positions("grad", grad)
    if chosen - floats:
        raise ValueError(f"grad: {operands.parameters[min(chosen - floats)].name} is no float, and has no gradient")
    return chosen


def _operands(operands: Signature, tracked: set[int]) -> list[dict[str, Any]]:
    return [
        {
            "name": parameter.name,
            "axes": [axis._asdict() for axis in parameter.axes],
            "dtype": parameter.domain.dtype,
            "domain": {"kind": parameter.domain.kind, **parameter.domain.details},
            "grad": at in tracked,
            "is_weight": parameter.is_weight,
        }
        for at, parameter in enumerate(operands.parameters)
    ]


def _dims(operands: Signature, dims: Mapping[str, Any]) -> dict[str, Any]:
    lengths = {axis.name for parameter in operands.parameters for axis in parameter.axes} - {None, *LEADING}
    known = sorted(map(str, lengths))
    require_known("dims", dims, known)
    for parameter in operands.parameters:
        below = parameter.domain.details.get("below", {})
        require_known(f"the index {parameter.name}", [below["name"]] if "name" in below else [], known)
    return {length: allowed(length, given) for length, given in dims.items()}


def _dtypes(given: Any, of_examples: str | None) -> list[str]:
    given = [of_examples or "f32"] if given is None else given if isinstance(given, (list, tuple, set)) else [given]
    names = [str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").lower() for dtype in given]
    dtypes = list(dict.fromkeys(_DTYPES.get(name, name) for name in names))
    require_known("dtypes", dtypes or ["empty list"], FLOATS)
    return dtypes


def _finding(subject: Subject, kernel: Function, backward: Function | None, found: Mapping[str, Any]) -> Finding:
    folder = found["folder"] and Path(found["folder"])
    pairs = zip(subject.signature.parameters, found["case"]["operands"], strict=True)
    return Finding(
        **{key: found[key] for key in ("kind", "severity", "signature", "detail", "when", "known")},
        dtype=found["case"]["dtype"],
        lengths=dict(found["lengths"]),
        operands={parameter.name: wire.decode(operand["tensor"]) for parameter, operand in pairs},
        code=reproduce.script(subject, kernel, backward, found, folder),
        folder=folder,
    )
