"""PyTorch's other ways to say a call: in place, and into a given tensor."""

import ast
import inspect
from typing import Any

import torch

FORMS = ["function", "in_place", "out", "out_strided", "out_operand"]


def rewritten(statement: str, form: str, operands: list[str], scope: dict[str, Any]) -> list[str]:
    """Statements that do the same in this form, or just `statement` if its call has no such form."""
    name, source = statement.split(" = ", 1)
    call = ast.parse(source, mode="eval").body if form != "function" and name.isidentifier() else None
    if not isinstance(call, ast.Call) or not call.args or not ast.unparse(call.func).startswith(("torch.", "F.")):
        return [statement]
    try:
        function, result = eval(ast.unparse(call.func), scope), eval(source, scope)
    except Exception:  # The statement will raise the same.
        return [statement]
    arguments = [ast.unparse(argument) for argument in (*call.args, *call.keywords)]
    alike = [x for x in operands if x in arguments and (scope[x].shape, scope[x].dtype) == (result.shape, result.dtype)]
    is_pointwise = _has_tag(function, torch.Tag.pointwise)

    def into(target: str) -> list[str]:
        """The arguments, with the result's variable wherever `target` is an operand."""
        return [name if argument == target else argument for argument in arguments]

    # Only a pointwise op may write over what it has yet to read.
    if form == "in_place" and arguments[0] in alike and (is_pointwise or operands.count(arguments[0]) == 1):
        copy, (_, *rest) = f"{name} = {arguments[0]}.clone()", into(arguments[0])
        if "inplace" in _parameters(function):
            return [copy, f"{ast.unparse(call.func)}({', '.join([name, *rest])}, inplace=True)"]
        if source.startswith(f"torch.{function.__name__}(") and hasattr(result, f"{function.__name__}_"):
            return [copy, f"{name}.{function.__name__}_({', '.join(rest)})"]
    takes_out = "out=None" in (function.__doc__ or "") and not any(scope[x].requires_grad for x in operands)
    if form == "out_operand" and takes_out and alike and is_pointwise:
        return [f"{name} = {alike[-1]}.clone()", f"{ast.unparse(call.func)}({', '.join(into(alike[-1]))}, out={name})"]
    if form in ("out", "out_strided") and takes_out:
        # Ones, so that an element which is left out or added to shows.
        shape = [*reversed(result.shape), 2] if form == "out_strided" else list(result.shape)
        view = f"[..., 1].permute({list(reversed(range(result.dim())))})" if form == "out_strided" else ""
        made = f"{name} = torch.ones({shape}, dtype={result.dtype}, device={operands[0]}.device){view}"
        return [made, f"{source[:-1]}, out={name})"]
    return [statement]


def _has_tag(function: Any, tag: Any) -> bool:
    packet = getattr(torch.ops.aten, getattr(function, "__name__", ""), None)
    return packet is not None and any(tag in getattr(packet, overload).tags for overload in packet.overloads())


def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters) if inspect.isfunction(function) else []
