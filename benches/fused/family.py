"""A formula, and the kernels that claim to compute it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass
class Family:
    """`make(variant)` gives a kernel. `typical` has the lengths that a hand-written test would use."""

    name: str
    formula: Callable[..., Any]
    shapes: str
    make: Callable[[str], Callable[..., Any]]
    sound: list[str]
    faulty: list[str]
    typical: Mapping[str, int]
    options: Mapping[str, Any] = field(default_factory=dict)


def fused(forward, backward):
    """A kernel with a backward pass of its own.

    `forward` gives the output and what it saves. `backward` takes the upstream gradient, the operands and those.
    """

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context, *operands):
            output, *saved = forward(*operands)
            context.save_for_backward(*operands, *saved)
            return output

        @staticmethod
        def backward(context, upstream):
            return backward(upstream, *context.saved_tensors)

    return Function.apply


def blocked_sum(x, block, dtype=torch.float32):
    """Sums the last axis block by block, with a running total in `dtype`."""
    total = x.new_zeros(*x.shape[:-1], 1, dtype=dtype)
    for part in x.split(block, -1):
        total = (total + part.sum(-1, keepdim=True)).to(dtype)
    return total
