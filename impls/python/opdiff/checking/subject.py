"""Answers the engine's two questions: what is the formula at these shapes, and what does the kernel do on this case."""

import collections
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..case import Unsupported
from ..tensors import Array
from ..tracing.errors import TraceError, place
from ..tracing.graph import Graph
from . import wire
from .libraries import Function, Library, Placed, as_list
from .signature import FLOATS, Signature, stand_in
from .wire import Operand

# Recent operands stay alive, so that a new one never gets an address or an `id` that a kernel has seen.
_KEPT_CALLS = 256
_KEPT_ELEMENTS = 1 << 16


class _Misbehaviour(Exception):
    """A fault that no value shows: its class, and what happened."""


@dataclass
class Subject:
    """A kernel and its formula, as functions of the arrays in `signature`."""

    library: Library
    signature: Signature
    kernel: Function
    formula: Function
    backward: Function | None
    # The operands that the kernel may overwrite, and whether it may its upstream gradients and its earlier outputs.
    in_place: set[int]
    overwrites_upstream: bool
    reuses_output: bool
    # Whether it may round wherever the formula's library would.
    rounds_steps: bool
    # The operands whose last values are results after those that are returned, and those that a result may view.
    written: list[int] = field(default_factory=list)
    aliased: set[int] = field(default_factory=set)
    # Whether the kernel leaves its results in its operands.
    returns_nothing: bool = False
    _kept: collections.deque[Any] = field(default_factory=lambda: collections.deque(maxlen=_KEPT_CALLS))

    def trace(self, request: Mapping[str, Any]) -> dict[str, Any]:
        dtype, graph = request["dtype"], Graph(request["dtype"], request["sums"], self.rounds_steps)
        pairs = zip(self.signature.parameters, request["operands"], strict=True)
        operands = [stand_in(parameter, spec["dtype"], spec["shape"]) for parameter, spec in pairs]
        with self.library.running(dtype):
            arrays = [self.library.place(operand, operand.values).array for operand in operands]
            try:
                traced = self.library.trace(graph, self.formula, arrays)
            except TraceError:
                raise
            except Exception as error:
                return {"rejected": _described(error)}
        if not traced.results:
            self.in_place |= traced.written.keys()
        self.aliased |= traced.aliased
        self.written = sorted(traced.written.keys() & self.in_place - traced.returned)
        results = traced.results + [traced.written[at] for at in self.written]
        if not results:
            raise TraceError("the formula returns nothing, and changes no operand")
        # A formula may work in f64 for the sake of accuracy, which asks no f64 of the kernel.
        results = [(value, dtype if given == "f64" else given) for value, given in results]
        formula, work = graph.finish(results)
        specs = [{"dtype": given, "shape": value.shape} for value, given in results]
        wide = [at for at, (_, given) in enumerate(traced.results) if given == "f64"]
        return {"formula": formula, "results": specs, "work": work, "wide": wide, "written": sorted(self.in_place)}

    def run(self, request: Mapping[str, Any]) -> dict[str, Any]:
        operands = [Operand.read(item) for item in request["operands"]]
        upstreams = [item and Operand.read(item) for item in request["upstreams"]]
        try:
            with self.library.running(request["dtype"]):
                return (self._run_formula if request["formula"] else self._run_kernel)(operands, upstreams, request)
        except Unsupported as refusal:
            return {"unsupported": str(refusal)}
        except _Misbehaviour as fault:
            return {"fault": {"class": fault.args[0], "message": fault.args[1]}}
        except Exception as error:  # Whatever the code under test raises is its answer.
            return {"fault": {"class": "error", "message": _described(error)}}

    def _run_formula(self, operands: list[Operand], upstreams: list[Any], request: Mapping[str, Any]) -> dict[str, Any]:
        placed = [self.library.place(operand, operand.values) for operand in operands]
        call = _Call(self, self.formula, None, operands, placed, set(range(len(operands))), request)
        return call.answer(upstreams) if self.library.has_autodiff else {**call.answer([]), "detached": [0]}

    def _run_kernel(self, operands: list[Operand], upstreams: list[Any], request: Mapping[str, Any]) -> dict[str, Any]:
        library, is_reused = self.library, any(operand.earlier is not None for operand in operands)
        placed = [library.place(x, x.values if x.earlier is None else x.earlier) for x in operands]
        self._kept.append(placed if sum(x.size for x in operands) <= _KEPT_ELEMENTS else None)
        earlier = []
        if is_reused:
            outputs = _Call(self, self.kernel, self.backward, operands, placed, self.in_place, request).outputs
            own = [y for y in outputs if not any(library.share_memory(y, x.buffer) for x in placed)]
            earlier = [] if self.reuses_output else [(output, library.read(output)[0]) for output in own]
            for buffer, operand in zip(placed, operands, strict=True):
                library.refill(buffer, operand)
        before = [library.read(x.buffer)[0] for x in placed]
        call = _Call(self, self.kernel, self.backward, operands, placed, self.in_place, request)
        if any(not _same(library.read(output)[0], values) for output, values in earlier):
            raise _Misbehaviour("alias", "the output of an earlier call changed during this one" + _hint("output"))
        self.returns_nothing = call.returns_nothing
        self._require_untouched("the kernel", operands, placed, before)
        for at, parameter in enumerate(self.signature.parameters):
            is_shared = any(library.share_memory(y, placed[at].buffer) for y in call.outputs)
            if is_shared and at not in self.in_place | self.aliased:
                raise _Misbehaviour("alias", f"an output shares memory with {parameter.name}" + _hint(parameter.name))
        answer = call.answer(upstreams)
        self._require_untouched("the backward pass", operands, placed, before)
        if call.upstream_changed and not self.overwrites_upstream:
            raise _Misbehaviour("overwrite", "the backward pass overwrote its upstream gradient" + _hint("upstream"))
        return answer

    def _require_untouched(self, who: str, operands: list[Operand], placed: list[Placed], before: list[Array]) -> None:
        for at, (parameter, operand) in enumerate(zip(self.signature.parameters, operands, strict=True)):
            now = self.library.read(placed[at].buffer)[0]
            if _same(now, before[at]):
                continue
            if at not in self.in_place and not (
                now.shape == (operand.size,) and _same(operand.view(now), operand.values)
            ):
                raise _Misbehaviour("overwrite", f"{who} overwrote {parameter.name}" + _hint(parameter.name))
            if not operand.is_dense:
                operand.view(now)[...] = operand.values
                if not _same(now, before[at]):
                    raise _Misbehaviour("overwrite", f"{who} wrote outside the elements of {parameter.name}")


class _Call:
    """One forward pass, whose outputs have the right number, dtypes and shapes."""

    def __init__(
        self,
        subject: Subject,
        function: Function,
        backward: Function | None,
        operands: Sequence[Operand],
        placed: Sequence[Placed],
        in_place: set[int],
        request: Mapping[str, Any],
    ) -> None:
        self._subject, self._backward, self._operands = subject, backward, operands
        self._tracked = [at for at, operand in enumerate(operands) if operand.grad]
        library, arrays = subject.library, [x.array for x in placed]
        self._called = library.call(function, arrays, [] if backward else self._tracked, in_place)
        returned = as_list(self._called.returned)
        implied = [] if returned else sorted(subject.in_place - {*subject.written})
        self.outputs = returned + [self._called.operands[at] for at in implied + subject.written]
        self.returns_nothing, self.upstream_changed = not returned, False
        specs = request["results"]
        if len(self.outputs) != len(specs):
            raise _Misbehaviour("shape", f"it should give {len(specs)} outputs, got {len(self.outputs)}")
        names = [f"output {at}" if specs[1:] else "the output" for at in range(len(specs))]
        self._values = [
            self._checked(name, output, spec["dtype"], spec["shape"], at in request["wide"])
            for at, (name, output, spec) in enumerate(zip(names, self.outputs, specs, strict=True))
        ]

    def _checked(self, name: str, array: Any, dtype: str, shape: Sequence[int], may_be_f64: bool) -> dict[str, Any]:
        library = self._subject.library
        if not library.is_array(array):
            raise _Misbehaviour("dtype", f"{name} should be an array, got {type(array).__name__}")
        values, got = library.read(array)
        if values.shape != tuple(shape):
            raise _Misbehaviour("shape", f"{name} should have shape {list(shape)}, got {list(values.shape)}")
        if got != dtype and not (may_be_f64 and got == "f64"):
            raise _Misbehaviour("dtype", f"{name} should have dtype {dtype}, got {got}")
        return wire.encode(values, dtype)

    def answer(self, upstreams: Sequence[Operand | None]) -> dict[str, Any]:
        """The outputs, and the gradients under these upstream gradients."""
        library, answer = self._subject.library, dict[str, Any](outputs=self._values, grads=[], detached=[])
        if not upstreams:
            return answer
        answer["detached"] = [
            at for at, y in enumerate(self.outputs) if not (self._backward or library.has_gradient(y))
        ]
        if 0 in answer["detached"]:
            return answer
        placed = [
            None if not x or at in answer["detached"] else library.place(x, x.values) for at, x in enumerate(upstreams)
        ]
        before, seeds = [(x, library.read(x.buffer)[0]) for x in placed if x], [x and x.array for x in placed]
        if self._backward:
            given = self._backward(tuple(seeds) if seeds[1:] else seeds[0], *self._called.operands)
            grads = self._of_arrays(as_list(given))
        else:
            assert self._called.backward is not None
            grads = list(self._called.backward(self.outputs, seeds))
        self.upstream_changed = any(not _same(library.read(x.buffer)[0], values) for x, values in before)
        for at, (parameter, x) in enumerate(zip(self._subject.signature.parameters, self._operands, strict=True)):
            is_given, name = x.grad and grads[at] is not None, f"the gradient of {parameter.name}"
            answer["grads"].append(
                self._checked(name, grads[at], x.dtype, x.values.shape, x.dtype in FLOATS) if is_given else None
            )
        return answer

    def _of_arrays(self, grads: list[Any]) -> list[Any]:
        """A backward function gives one gradient for each argument, or only the first ones."""
        count, constants = len(self._operands), self._subject.signature.constants
        if len(grads) > count:
            grads = [grad for at, grad in enumerate(grads) if at not in constants]
        return grads + [None] * count


def _same(one: Array, other: Array) -> bool:
    return bool(np.array_equal(one, other, equal_nan=one.dtype.kind == "f"))


def _hint(name: str) -> str:
    return f"; if that is meant, pass in_place=[{name!r}]"


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip()[:2000] + place(traceback.extract_tb(error.__traceback__))
