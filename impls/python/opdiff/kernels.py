"""A worker made of one forward and one backward function for each op."""

import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .attributes import OPS
from .case import Answer, Case, Node, Unsupported
from .tensors import Array, convert
from .worker import require_worker, serve


class Kernel:
    """The functions of one op, and the limits of what they take.

    `forward(*operands, **attrs)` returns the result, or a tuple of several.
    `backward(upstream, *operands, **attrs)` returns a tuple with a gradient or `None` for each operand, or just the
    gradient of the first. Each function is given the attributes that it names. `limits` narrows the cases, as in
    `mode=["linear"], ranks=[4]`.
    """

    def __init__(self, forward: Callable[..., Any], backward: Callable[..., Any] | None = None, **limits: Any) -> None:
        self._forward = _with_named_attrs(forward)
        self._backward = _with_named_attrs(backward) if backward else None
        self._limits = limits


def serve_ops(
    name: str,
    kernels: Mapping[str, Kernel | Callable[..., Any]],
    *,
    dtypes: Sequence[str] = ("f32",),
    **hello: Any,
) -> None:
    """Answers cases with these kernels, by op. A plain function is a kernel without a backward pass.

    This runs the graph and adds up the gradients of values that have several users. The keywords are `serve`'s.
    """
    require_worker("serve_ops")
    for op in kernels.keys() - OPS:
        nearest = difflib.get_close_matches(op, OPS, 1, 0.0)[0]
        raise ValueError(f"there is no op {op!r}; the nearest is {nearest!r}")
    table = {op: kernel if isinstance(kernel, Kernel) else Kernel(kernel) for op, kernel in kernels.items()}
    ops = {op: {"backward": kernel._backward is not None, **kernel._limits} for op, kernel in table.items()}
    backward = any(kernel._backward for kernel in table.values())
    serve(name, lambda case: _run(table, case), ops=ops, dtypes=dtypes, backward=backward, **hello)


def _with_named_attrs(function: Callable[..., Any]) -> Callable[[Sequence[Array], Node], Any]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # Some built-in functions have no signature.
        return lambda operands, _node: function(*operands)
    takes_all = not isinstance(function, np.ufunc) and any(p.kind is p.VAR_KEYWORD for p in parameters.values())

    def call(operands: Sequence[Array], node: Node) -> Any:
        return function(*operands, **{k: v for k, v in node.attrs.items() if takes_all or k in parameters})

    return call


def _run(kernels: Mapping[str, Kernel], case: Case) -> Answer:
    dtypes = case.dtypes()
    values = {item.name: item.array for item in case.inputs}
    for node in case.nodes:
        if node.op not in kernels:
            raise Unsupported(f"the op {node.op}")
        # Copies, so that a kernel that works in place corrupts neither other users nor the backward pass.
        result = kernels[node.op]._forward([values[arg].copy() for arg in node.args], node)
        if result is None:
            raise TypeError(f"the forward function of {node.op} returned None")
        for name, part in zip(node.results, result if isinstance(result, tuple) else [result], strict=False):
            if name:
                values[name] = convert(np.asarray(part), dtypes[name])
    return case.answer(values, None if case.upstream is None else _gradients(kernels, case, values))


def _gradients(kernels: Mapping[str, Kernel], case: Case, values: Mapping[str, Array]) -> dict[str, Array]:
    tracked = {item.name for item in case.inputs if item.grad}
    for node in case.nodes:
        if not tracked.isdisjoint(node.args):
            tracked.update(name for name in node.results if name and values[name].dtype.kind == "f")
    grads = case.arriving()
    for node in reversed(case.nodes):
        if any(name in tracked and name in grads for name in node.results[1:]):
            raise Unsupported(f"a gradient from a further result of {node.op}")
        if node.name not in tracked or node.name not in grads:
            continue
        backward = kernels[node.op]._backward
        if backward is None:
            raise Unsupported(f"the backward pass of {node.op}")
        results = backward([grads[node.name].copy(), *(values[arg].copy() for arg in node.args)], node)
        by_position = dict(enumerate(results if isinstance(results, (tuple, list)) else [results]))
        for position, arg in enumerate(node.args):
            if arg not in tracked:
                continue
            if by_position.get(position) is None:
                raise ValueError(f"the backward function of {node.op} gave no gradient for operand {position}")
            grad = np.asarray(by_position[position])
            # Broadcasting must not mend a misshapen gradient; passed on as it is, it gets reported.
            if arg not in grads or grad.shape != values[arg].shape:
                grads[arg] = grad
            elif grads[arg].shape == grad.shape:
                grads[arg] = np.asarray(grads[arg] + grad)
    return {item.name: grads.get(item.name, np.zeros_like(item.array)) for item in case.inputs if item.grad}
