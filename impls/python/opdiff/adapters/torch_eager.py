"""PyTorch in eager mode, with autograd. It runs the same source code that a standalone test gets."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..case import Answer, Case, Node, Unsupported
from ..tensors import Array
from . import Script, torch_calls, torch_forms, torch_layers
from .refusals import Refusals
from .rows import DTYPES, Call, limits, statement

ROWS = {**torch_calls.ROWS, **torch_layers.ROWS}

# The messages with which it turns down something on purpose.
REFUSALS = Refusals(
    "\"*\" not implemented for '*'",
    "derivative for * is not implemented",
    "Expected * with optional 0 dim batch size for input, but got:*",
    "Expected * to have non-zero size for non-batch dimensions, but *",
    "Expected input's non-batch dimensions to have positive length, but *",
    "Input and output sizes should be greater than 0, but got *",
    "Non-empty * data tensor expected but got a tensor with sizes *",
    "Expected more than 1 value per channel when training, got input size *",
    "Expected number of channels to be greater than 0, got 0",
    "Expected HxW to be greater than 0, got 0",
    "In-place leakyReLu backward calculation is triggered with a negative slope which is not supported. *",
    # Not every op keeps what its backward pass needs when it works in place.
    "one of the variables needed for gradient computation has been modified by an inplace operation: *",
)


def support(lanczos: bool) -> dict[str, dict[str, Any]]:
    """The limits of each op. Only recent releases have `lanczos`, and only on the CPU."""
    ops = limits(ROWS)
    ops["resize"]["any_of"] = torch_calls.resize_limits(lanczos)
    return ops


def _statements(case: Case, node: Node, names: Mapping[str, str], scope: dict[str, Any]) -> list[str]:
    """The source code that computes a node's results, in the case's form."""
    args, dtypes = [names[arg] for arg in node.args], case.dtypes()
    call = Call(node, args, [tuple(scope[arg].shape) for arg in args], [dtypes[arg] for arg in node.args])
    plain = statement(ROWS, call, names)
    return torch_forms.rewritten(plain, str(case.variant.get("form", "function")), args, scope)


def _laid_out(case: Case, array: Array) -> str:
    """The name of an input's memory format, if the case asks for one that it can have."""
    formats = {4: "channels_last", 5: "channels_last_3d"}
    return formats.get(array.ndim, "") if case.variant.get("layout") == "channels_last" else ""


class TorchEager:
    """A torch device."""

    def __init__(self, device: str) -> None:
        try:
            self._device = torch.empty(0, device=device).device
        except Exception as error:
            raise Unsupported(f"torch cannot use the device {device!r}: {error}") from error
        torch.set_num_threads(1)
        # TF32 rounds to 10 bits, which the arithmetic that this adapter states does not allow.
        torch.backends.cudnn.allow_tf32 = False
        warnings.simplefilter("ignore", UserWarning)
        # The first backward pass imports for seconds, which must not count against a case.
        one = torch.ones(1, device=self._device, requires_grad=True)
        torch.autograd.grad(one * 2, one, one)

    def hello(self) -> dict[str, Any]:
        is_cuda = self._device.type == "cuda"
        return {
            "version": str(torch.__version__),
            "device": torch.cuda.get_device_name(self._device) if is_cuda else str(self._device),
            "dtypes": ["f32", "f64", "f16", "bf16"],
            "integer_dtypes": ["i64", "i32", "i16", "i8", "u8", "bool"],
            "also": ["integer_math"],
            "backward": True,
            "variants": {
                "form": ["function", *torch_forms.FORMS],
                "layout": ["contiguous", "channels_last"],
                "threads": [1, 1, 3],
            },
            "ops": support(lanczos=self._device.type == "cpu" and hasattr(torch.ops.aten, "_upsample_lanczos2d_aa")),
        }

    def run(self, case: Case) -> Answer:
        try:
            names = {name: f"v{position}" for position, name in enumerate(case.dtypes())}
            scope = self._start(case, names)
            torch.set_num_threads(int(case.variant.get("threads", 1)))
            for node in case.nodes:
                exec("\n".join(_statements(case, node, names, scope)), scope)
            values = {name: _array(scope[names[name]]) for name in (case.nodes[-1].name, *case.outputs)}
            wanted = {item.name: scope[names[item.name]] for item in case.inputs if item.grad}
            arriving = [(scope[names[name]], upstream) for name, upstream in case.arriving().items()]
            tracked = [(y, torch.from_numpy(upstream).to(y)) for y, upstream in arriving if y.requires_grad]
            if tracked:
                outputs, upstreams = zip(*tracked, strict=True)
                grads = torch.autograd.grad(outputs, list(wanted.values()), upstreams, materialize_grads=True)
            else:
                grads = tuple(map(torch.zeros_like, wanted.values()))
            return case.answer(values, dict(zip(wanted, map(_array, grads), strict=True)))
        except (RuntimeError, ValueError) as error:
            if refusal := REFUSALS.find(error):
                raise Unsupported(refusal) from error
            raise

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        names = {name: name for name in case.dtypes()}
        scope = self._start(case, names)
        forward = ["torch.backends.cudnn.allow_tf32 = False"] if self._device.type == "cuda" else []
        forward.append(f"torch.set_num_threads({int(case.variant.get('threads', 1))})")
        for item in case.inputs:
            layout = f".to(memory_format=torch.{name})" if (name := _laid_out(case, item.array)) else ""
            forward.append(
                f"{item.name} = {self._source(item.array, item.dtype)}{layout}{'.requires_grad_()' * item.grad}"
            )
        for node in case.nodes:
            statements = _statements(case, node, names, scope)
            forward += statements
            if node is case.nodes[-1]:
                break  # Only later nodes need its shape, and the fault may be a crash.
            try:
                exec("\n".join(statements), scope)
            except Exception:  # The test will raise the same, on its last call
                break
        backward = []
        for name, upstream in case.arriving().items():
            kept = ", retain_graph=True" if case.upstreams else ""
            call = f"{name}.backward({self._source(upstream, case.dtypes()[name])}{kept})"
            is_sure = not case.upstreams and not all(check["may_be_missing"] for check in checks[1:])
            backward += [call] if is_sure else [f"if {name}.requires_grad:", f"    {call}"]
        for check in (check for check in checks if check["gradient_of"]):
            leaf = check["gradient_of"]
            zeros = f"torch.zeros_like({leaf}) if {leaf}.grad is None else " if check["may_be_missing"] else ""
            backward.append(f"grad_{leaf} = {zeros}{leaf}.grad")
        return Script(["import torch", "import torch.nn.functional as F"], forward, backward)

    def _start(self, case: Case, names: Mapping[str, str]) -> dict[str, Any]:
        """A scope that holds the inputs, in the variables that `names` gives."""
        scope = {"torch": torch, "np": np, "F": torch.nn.functional, "inf": math.inf, "nan": math.nan}
        for item in case.inputs:
            tensor = torch.tensor(item.array, dtype=getattr(torch, DTYPES[item.dtype]), device=self._device)
            if layout := _laid_out(case, item.array):
                tensor = tensor.to(memory_format=getattr(torch, layout))
            scope[names[item.name]] = tensor.requires_grad_(item.grad)
        return scope

    def _source(self, array: Array, dtype: str) -> str:
        start = f"torch.tensor({array.tolist()!r}" if array.size else f"torch.empty({array.shape!r}"
        device = "" if self._device.type == "cpu" else f", device={str(self._device)!r}"
        return f"{start}, dtype=torch.{DTYPES[dtype]}{device})"


def _array(tensor: Any) -> Array:
    array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
    return array
