"""PyTorch's tensors and modules."""

import contextlib
import functools
import inspect
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ...tensors import Array
from ...tracing.graph import Graph
from ...tracing.torch_trace import DTYPES, TorchTracer
from ..wire import Operand
from . import Called, Function, Library, Placed, Traced, as_list

_TORCH_DTYPES = {ours: theirs for theirs, ours in DTYPES.items()}


class _Caller(torch.nn.Module):  # type: ignore[misc]
    """Lets `functional_call` replace a module's parameters while any function runs."""

    def __init__(self, module: Any, function: Function) -> None:
        super().__init__()
        # A function that is a module must not become a part of this one.
        self.module, self._function = module, functools.partial(function)

    def forward(self, *operands: Any) -> Any:
        return self._function(*operands)


def _takes(function: Function, count: int) -> bool:
    """Whether it names this many positional parameters."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) >= count


def _shapes(module: Any) -> dict[str, tuple[int, ...]]:
    return {name: tuple(parameter.shape) for name, parameter in module.named_parameters()}


def _once(operand: Operand) -> str:
    """An index that reaches each element of the buffer once."""
    return ", ".join(":" if step else ":1" for step in operand.strides) if 0 in operand.strides else "..."


class Torch(Library):
    views = ("permuted", "sliced", "expanded", "followed")
    has_autodiff = True
    imports = ("import numpy as np", "import torch")

    def __init__(self, device: str | None) -> None:
        try:
            torch.empty(0, device=device)
        except Exception as error:
            raise ValueError(f"torch cannot use the device {device!r}: {error}") from error
        super().__init__(device)

    def with_parameters(
        self, kernel: Function, formula: Function, count: int
    ) -> tuple[Function, Function, dict[str, tuple[int, ...]]]:
        modules = [function for function in (formula, kernel) if isinstance(function, torch.nn.Module)]
        if not modules:
            return kernel, formula, {}
        shapes = _shapes(modules[0])

        def bound(function: Function) -> Function:
            if not isinstance(function, torch.nn.Module):
                # A function that has no room for the parameters may still use the module.
                return (
                    function
                    if _takes(function, count + len(shapes))
                    else self._bind(modules[0], function, list(shapes))
                )
            own = _shapes(function)
            names = list(shapes if own.keys() == shapes.keys() else own)
            if [own[name] for name in names] != list(shapes.values()):
                raise ValueError(f"the kernel has the parameters {own}, and the formula has {shapes}")
            return self._bind(function, function, names)

        return bound(kernel), bound(formula), shapes

    def _bind(self, module: Any, function: Function, names: Sequence[str]) -> Function:
        caller = _Caller(module, function)

        def run(*operands: Any) -> Any:
            count = len(operands) - len(names)
            floats = (x.dtype for x in operands[::-1] if isinstance(x, torch.Tensor) and x.is_floating_point())
            dtype = next(floats, None)
            # Copies, so that running statistics stay as they are.
            state = {
                name: buffer.to(self.device, dtype if buffer.is_floating_point() else None, copy=True)
                for name, buffer in module.named_buffers()
            }
            state |= zip(names, operands[count:], strict=True)
            state = {f"module.{name}": tensor for name, tensor in state.items()}
            return torch.func.functional_call(caller, state, operands[:count])

        return run

    def is_array(self, given: Any) -> bool:
        return isinstance(given, torch.Tensor)

    def read(self, array: Any) -> tuple[Array, str]:
        array = array.detach().to_dense()
        values = array.float() if array.dtype == torch.bfloat16 or array.dtype not in DTYPES else array
        return values.numpy(force=True).copy(), DTYPES.get(array.dtype, str(array.dtype))

    def place(self, operand: Operand, values: Array) -> Placed:
        buffer = torch.from_numpy(operand.buffer(values)).to(self.device, _TORCH_DTYPES[operand.dtype], copy=True)
        view = buffer.as_strided(values.shape, operand.strides, operand.offset)
        return Placed(view.detach().requires_grad_(operand.grad), buffer)

    def refill(self, placed: Placed, operand: Operand) -> None:
        placed.buffer.copy_(torch.from_numpy(operand.buffer(operand.values)))

    def share_memory(self, one: Any, other: Any) -> bool:
        return bool(one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr() != 0)

    @contextlib.contextmanager
    def running(self, dtype: str) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.enable_grad())
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "(?s).*(determinis|degrees of freedom)")
            # In this mode `torch.empty` gives NaN, in C++ too. The public switch would import the compiler.
            was, warned = (
                torch.are_deterministic_algorithms_enabled(),
                torch.is_deterministic_algorithms_warn_only_enabled(),
            )
            torch._C._set_deterministic_algorithms(True, warn_only=True)
            stack.callback(torch._C._set_deterministic_algorithms, was, warn_only=warned)
            if compiler := sys.modules.get("torch._dynamo"):
                # Past its limit the compiler runs the Python code, which is not what is being checked.
                limit = "recompile_limit" if hasattr(compiler.config, "recompile_limit") else "cache_size_limit"
                stack.enter_context(compiler.config.patch({limit: 1 << 20, f"accumulated_{limit}": 1 << 20}))
            yield

    def call(self, function: Function, arrays: Sequence[Any], tracked: Sequence[int], in_place: set[int]) -> Called:
        # Autograd does not let a leaf be overwritten.
        operands = [x.clone() if at in in_place and at in tracked else x for at, x in enumerate(arrays)]

        def backward(outputs: Sequence[Any], upstreams: Sequence[Any]) -> list[Any]:
            pairs = [pair for pair in zip(outputs, upstreams, strict=True) if pair[1] is not None]
            outputs, upstreams = zip(*pairs, strict=True)
            grads = torch.autograd.grad(outputs, [arrays[at] for at in tracked], upstreams, allow_unused=True)
            return [dict(zip(tracked, grads, strict=True)).get(at) for at in range(len(arrays))]

        return Called(function(*operands), operands, backward)

    def has_gradient(self, output: Any) -> bool:
        return bool(output.requires_grad)

    def trace(self, graph: Graph, function: Function, arrays: Sequence[Any]) -> Traced:
        tracer = TorchTracer(graph)
        outputs = as_list(tracer.run(function, arrays))
        if not all(map(self.is_array, outputs)):
            raise TypeError("a formula must return a tensor or a tuple of tensors")
        return Traced(
            [(tracer.value(output), DTYPES[output.dtype]) for output in outputs],
            {at: (tracer.value(x), DTYPES[x.dtype]) for at, x in enumerate(arrays) if tracer.was_written(x)},
            {at for at, x in enumerate(arrays) if any(x is output for output in outputs)},
            {at for at, x in enumerate(arrays) if any(self.share_memory(x, output) for output in outputs)},
        )

    def source(self, numpy: str, dtype: str) -> str:
        device = "" if self.device in (None, "cpu") else f", device={str(self.device)!r}"
        plain = numpy.removeprefix("np.array(").removesuffix(")") if numpy.startswith("np.array(") else numpy
        return f"torch.tensor({plain}, dtype={_TORCH_DTYPES[dtype]}{device})"

    def view_source(self, name: str, operand: Operand) -> list[str]:
        fill = "np.nan" if operand.values.dtype.kind == "f" else 0
        once, place = _once(operand), f"{operand.strides}, {operand.offset}"
        return [
            f"view = {name}.new_full([{operand.size}], {fill}).as_strided({name}.shape, {place})",
            f"view[{once}], {name} = {name}[{once}], view",
        ]

    def refill_source(self, name: str, values: str, operand: Operand) -> str:
        return f"{name}[{_once(operand)}] = {values}[{_once(operand)}]"

    def sharing_source(self, one: str, other: str) -> str:
        return f"{one}.untyped_storage().data_ptr() == {other}.untyped_storage().data_ptr()"

    def gradient_source(
        self, call: str, names: Sequence[str], tracked: Sequence[str], upstreams: Sequence[str], several: bool
    ) -> list[str]:
        grads = "".join(f"grad_{name}, " for name in tracked).strip()
        given = [at for at, upstream in enumerate(upstreams) if upstream]
        outputs = f"[output[at] for at in {given}]" if several else "[output]"
        seeds = ", ".join(upstreams[at] for at in given)
        return [
            *(f"{name}.requires_grad_()" for name in tracked),
            f"output = {call}({', '.join(names)})",
            f"{grads} = torch.autograd.grad({outputs}, [{', '.join(tracked)}], [{seeds}])",
        ]
