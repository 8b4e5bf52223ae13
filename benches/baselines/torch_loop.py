"""The check that a kernel author writes with PyTorch alone: f32 against f64, forward and backward.

It runs one op on tensors with lengths from 1 to 8 on one thread, and prints the cases checked per CPU second.
Usage: torch_loop.py SECONDS OP
"""

import random
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, randn
from torch.nn.functional import interpolate, layer_norm, scaled_dot_product_attention

# The call, its operands and the upstream gradient.
Case = tuple[Callable[..., Tensor], list[Tensor], Tensor]
LENGTHS = range(1, 9)


def resize_case(rng: random.Random) -> Case:
    batch, channels, height, width, *size = rng.choices(LENGTHS, k=6)
    mode = rng.choice(("nearest", "bilinear", "bicubic"))
    options = (size, None, mode, None if mode == "nearest" else rng.random() < 0.5)
    return lambda x: interpolate(x, *options), [randn(batch, channels, height, width)], randn(batch, channels, *size)


def layer_norm_case(rng: random.Random) -> Case:
    shape = rng.choices(LENGTHS, k=3)
    operands = [randn(shape), randn(shape[2]), randn(shape[2])]
    return lambda x, scale, bias: layer_norm(x, shape[2:], scale, bias), operands, randn(shape)


def attention_case(rng: random.Random) -> Case:
    batch, heads, queries, keys, width, value_width = rng.choices(LENGTHS, k=6)
    is_causal = rng.random() < 0.5
    operands = [randn(batch, heads, *matrix) for matrix in ((queries, width), (keys, width), (keys, value_width))]
    upstream = randn(batch, heads, queries, value_width)
    # As in opdiff's cases, about half have a mask.
    mask = torch.rand(queries, keys) < 0.5 if rng.random() < 0.5 else None
    if is_causal and mask is not None:
        mask, is_causal = mask.tril(), False
    return lambda q, k, v: scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal), operands, upstream


def matmul_case(rng: random.Random) -> Case:
    batch, rows, inner, columns = rng.choices(LENGTHS, k=4)
    return torch.matmul, [randn(batch, rows, inner), randn(batch, inner, columns)], randn(batch, rows, columns)


DRAWS = {"resize": resize_case, "layer_norm": layer_norm_case, "attention": attention_case, "matmul": matmul_case}


def both_passes(call: Callable[..., Tensor], operands: list[Tensor], upstream: Tensor) -> tuple[Tensor, ...]:
    y = call(*[operand.requires_grad_() for operand in operands])
    return y.detach(), *torch.autograd.grad(y, operands, upstream)


def check(case: Case) -> bool:
    call, operands, upstream = case
    wide = both_passes(call, [operand.double() for operand in operands], upstream.double())
    narrow = both_passes(call, operands, upstream)
    return all(torch.allclose(got.double(), want, rtol=1e-4, atol=1e-5) for got, want in zip(narrow, wide, strict=True))


def main(seconds: float, draw: Callable[[random.Random], Case]) -> None:
    torch.set_num_threads(1)
    rng = random.Random(0)
    check(draw(rng))  # The first backward pass spends over a second on imports.
    cases, start = 0, time.process_time()
    while (spent := time.process_time() - start) < seconds:
        check(draw(rng))
        cases += 1
    print(round(cases / spent))


if __name__ == "__main__":
    main(float(sys.argv[1]), DRAWS[sys.argv[2]])
