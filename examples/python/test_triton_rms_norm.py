"""A fused RMSNorm in Triton with its backward pass, checked against its formula.

With a GPU, run `pytest` on this file. Without one, set TRITON_INTERPRET=1 first.
"""

import opdiff
import torch
import triton
import triton.language as tl

EPSILON = tl.constexpr(1e-6)


@triton.jit
def forward_row(x_rows, weights, y_rows, scales, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    at, inside = row * n + columns, columns < n
    x = tl.load(x_rows + at, inside, other=0.0).to(tl.float32)
    w = tl.load(weights + columns, inside, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(x * x) / n + EPSILON)
    tl.store(scales + row, scale)
    tl.store(y_rows + at, x * scale * w, inside)


@triton.jit
def backward_row(upstream_rows, x_rows, weights, scales, dx_rows, dw_rows, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    at, inside, scale = row * n + columns, columns < n, tl.load(scales + row)
    upstream = tl.load(upstream_rows + at, inside, other=0.0).to(tl.float32)
    normal = tl.load(x_rows + at, inside, other=0.0).to(tl.float32) * scale
    weighted = upstream * tl.load(weights + columns, inside, other=0.0).to(tl.float32)
    tl.store(dx_rows + at, scale * (weighted - normal * (tl.sum(weighted * normal) / n)), inside)
    tl.store(dw_rows + at, upstream * normal, inside)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context, x, w):
        x, w, (rows, n) = x.contiguous(), w.contiguous(), x.shape
        y, scales = torch.empty_like(x), x.new_empty(rows, dtype=torch.float32)
        forward_row[(rows,)](x, w, y, scales, n, triton.next_power_of_2(n))
        context.save_for_backward(x, w, scales)
        return y

    @staticmethod
    def backward(context, upstream):
        x, w, scales = context.saved_tensors
        dx, dw_rows, (rows, n) = torch.empty_like(x), torch.empty_like(x, dtype=torch.float32), x.shape
        backward_row[(rows,)](upstream.contiguous(), x, w, scales, dx, dw_rows, n, triton.next_power_of_2(n))
        return dx, dw_rows.sum(0).to(w.dtype)


def rms_norm(x: torch.Tensor, w: torch.Tensor):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w


def test_rms_norm():
    # The interpreter takes milliseconds for each row.
    options = {"device": "cuda"} if torch.cuda.is_available() else {"dims": {"b": range(1, 5)}}
    opdiff.check(RmsNorm.apply, rms_norm, "b n, n", dtypes=["f32", "f16"], **options)
