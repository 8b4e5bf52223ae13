"""Frameworks that take a case as one function, to trace, differentiate or compile it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..case import Answer, Case, Unsupported
from ..tensors import Array
from . import Script, array_source
from .refusals import Refusals
from .rows import Call, Row, statement

_PROGRAMS_KEPT = 32


@dataclass
class Signature:
    """The variables of a case. Its function takes `fed` and the upstream gradients, and sees the constants."""

    case: Case
    names: Mapping[str, str]

    @property
    def fed(self) -> list[str]:
        return [self.names[item.name] for item in self.case.inputs if not item.constant]

    @property
    def wanted(self) -> list[str]:
        """The inputs that take a gradient."""
        return [self.names[item.name] for item in self.case.inputs if item.grad]

    @property
    def outputs(self) -> list[str]:
        return [self.names[name] for name in (self.case.nodes[-1].name, *self.case.outputs)]

    @property
    def upstreams(self) -> dict[int, str]:
        """The variable of each upstream gradient, by the position of its output."""
        return {self.outputs.index(self.names[name]): f"upstream_{self.names[name]}" for name in self.case.arriving()}

    @property
    def parameters(self) -> str:
        return ", ".join([*self.fed, *self.upstreams.values()])

    def differentiated(self) -> str:
        """A function from the inputs that take a gradient to the outputs at which one arrives."""
        outputs = f"[y for at, y in enumerate(compute({', '.join(self.fed)})) if at in {list(self.upstreams)}]"
        return f"lambda {', '.join(self.wanted)}: {outputs}"


class Programs(ABC):
    """An adapter that runs the same source code that a standalone test gets."""

    rows: Mapping[str, Row]
    refusals: Refusals

    def __init__(self, imports: list[str], setting_up: Sequence[str] = ()) -> None:
        self._imports, self._setting_up = imports, setting_up
        self.scope: dict[str, Any] = {}
        exec("\n".join(["from math import inf, nan", "import numpy as np", *imports, *setting_up]), self.scope)
        self._kept: dict[str, Callable[..., Any]] = {}

    @abstractmethod
    def upload(self, dtype: str, tracked: bool) -> str:
        """The expression that makes a tensor of the NumPy array `{}`."""

    @abstractmethod
    def download(self, dtype: str) -> str:
        """The expression that makes a NumPy array of the tensor `{}`. For bf16 that is float32."""

    @abstractmethod
    def driver(self, signature: Signature) -> list[str]:
        """Statements that make `run` of `compute`. It gives a list: the outputs, and then the gradients."""

    def preamble(self, case: Case) -> list[str]:
        """Statements that put the framework into the case's variant."""
        return []

    def trace(self, walk: Callable[..., None], tensors: Sequence[Any]) -> None:
        """Calls `walk` with the inputs, or with stand-ins that spare the work."""
        walk(*tensors)

    def forget(self) -> None:  # noqa: B027
        """Frees what the framework keeps of earlier functions."""

    def shape(self, tensor: Any) -> tuple[int, ...]:
        return tuple(tensor.shape)

    def run(self, case: Case) -> Answer:
        signature = Signature(case, {name: f"v{position}" for position, name in enumerate(case.dtypes())})
        try:
            exec("\n".join(self.preamble(case)), self.scope)
            tensors = {
                name: eval(code.format("array"), self.scope, {"array": array})
                for name, code, array in self._tensors(signature)
            }
            results = self._program(signature, tensors)(
                *(tensors[name] for name in [*signature.fed, *signature.upstreams.values()])
            )
            arrays = [
                eval(self.download(dtype).format("tensor"), self.scope, {"tensor": tensor})
                for tensor, dtype in zip(results, _result_dtypes(case), strict=True)
            ]
        except Exception as error:
            if refusal := self.refusals.find(error):
                raise Unsupported(refusal) from error
            raise
        outputs = [case.nodes[-1].name, *case.outputs]
        grads = zip((item.name for item in case.inputs if item.grad), arrays[len(outputs) :], strict=True)
        return case.answer(dict(zip(outputs, arrays, strict=False)), dict(grads))

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        signature = Signature(case, {name: name for name in case.dtypes()})
        made = [f"{name} = {code.format(array_source(array))}" for name, code, array in self._tensors(signature)]
        scope, body = dict(self.scope), list[str]()
        # The test will raise the same, at its last statement.
        with contextlib.suppress(Exception):
            exec("\n".join(made), scope)
            self._walk(signature, scope, body)
        results = [*signature.outputs, *(f"grad_{name}" for name in signature.wanted)]
        reads = zip(results, _result_dtypes(case), strict=True)
        forward = [*self._setting_up, *self.preamble(case), *made, "", *self._definitions(signature, body), ""]
        forward.append(f"[{', '.join(results)}] = run({signature.parameters})")
        return Script(
            self._imports, forward + [f"{name} = {self.download(dtype).format(name)}" for name, dtype in reads]
        )

    def _tensors(self, signature: Signature) -> Iterator[tuple[str, str, Array]]:
        """The variable of each input and upstream gradient, the expression that uploads it, and its values."""
        case = signature.case
        for item in case.inputs:
            yield signature.names[item.name], self.upload(item.dtype, item.grad), item.array
        for (name, array), variable in zip(case.arriving().items(), signature.upstreams.values(), strict=True):
            yield variable, self.upload(case.dtypes()[name], False), array

    def _program(self, signature: Signature, tensors: Mapping[str, Any]) -> Callable[..., Any]:
        case = signature.case
        inputs = [(x.dtype, x.array.shape, x.grad, x.constant and x.array.tobytes()) for x in case.inputs]
        key = repr((inputs, case.nodes, case.outputs, list(case.arriving()), case.variant))
        if key not in self._kept:
            if len(self._kept) == _PROGRAMS_KEPT:
                self._kept.clear()
                self.forget()
            scope, body = {**self.scope, **tensors}, list[str]()
            self._walk(signature, scope, body)
            exec("\n".join(self._definitions(signature, body)), scope)
            self._kept[key] = scope["run"]
        return self._kept[key]

    def _walk(self, signature: Signature, scope: Mapping[str, Any], body: list[str]) -> None:
        """Appends each node's statement. A row needs the shapes of its operands, so all but the last are run."""
        case, names = signature.case, signature.names
        inputs, dtypes = [names[item.name] for item in case.inputs], case.dtypes()

        def walk(*tensors: Any) -> None:
            values = {**scope, **dict(zip(inputs, tensors, strict=True))}
            for node in case.nodes:
                args = [names[arg] for arg in node.args]
                call = Call(node, args, [self.shape(values[arg]) for arg in args], [dtypes[arg] for arg in node.args])
                body.append(statement(self.rows, call, names))
                if node is not case.nodes[-1]:
                    exec(body[-1], values)

        self.trace(walk, [scope[name] for name in inputs])

    def _definitions(self, signature: Signature, body: list[str]) -> list[str]:
        lines = [*body, f"return [{', '.join(signature.outputs)}]"]
        return [
            f"def compute({', '.join(signature.fed)}):",
            *(f"    {line}" for line in lines),
            "",
            *self.driver(signature),
        ]


def _result_dtypes(case: Case) -> list[str]:
    dtypes = case.dtypes()
    return [dtypes[name] for name in (case.nodes[-1].name, *case.outputs, *(x.name for x in case.inputs if x.grad))]
