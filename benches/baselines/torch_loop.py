"""The check that a kernel author writes with PyTorch alone: f32 against f64, forward and backward.

It resizes rank-4 tensors with lengths from 1 to 8 on one thread, and prints the cases checked per CPU second.
Usage: torch_loop.py [SECONDS]
"""

import random
import sys
import time

import torch
from torch import Tensor
from torch.nn.functional import interpolate

Options = tuple[list[int], None, str, bool | None]


def both_passes(x: Tensor, upstream: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    y = interpolate(x.requires_grad_(), *options)
    return y.detach(), torch.autograd.grad(y, x, upstream)[0]


def check_one(rng: random.Random) -> bool:
    batch, channels, height, width, *size = rng.choices(range(1, 9), k=6)
    mode = rng.choice(("nearest", "bilinear", "bicubic"))
    options = (size, None, mode, None if mode == "nearest" else rng.random() < 0.5)
    x, upstream = torch.randn(batch, channels, height, width), torch.randn(batch, channels, *size)
    wide = both_passes(x.double(), upstream.double(), options)
    narrow = both_passes(x, upstream, options)
    return all(torch.allclose(got.double(), want, rtol=1e-4, atol=1e-5) for got, want in zip(narrow, wide, strict=True))


def main(seconds: float) -> None:
    torch.set_num_threads(1)
    rng = random.Random(0)
    check_one(rng)  # The first backward pass spends over a second on imports.
    cases, start = 0, time.process_time()
    while (spent := time.process_time() - start) < seconds:
        check_one(rng)
        cases += 1
    print(round(cases / spent))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 3.0)
