"""Softmax and attention, computed block by block with a running maximum."""

import math

import torch
import torch.nn.functional as F
from family import Family, fused

BLOCK = 128
LOG2_E = math.log2(math.e)


def softmax(x):
    return x.softmax(-1)


def make_softmax(variant):
    def forward(x):
        wide = x.float()
        if variant == "pads-with-zeros":
            wide = F.pad(wide, (0, -x.shape[-1] % 4))
        top, total = torch.full_like(wide[..., :1], 0 if variant == "maximum-starts-at-0" else -math.inf), 0
        for part in wide.split(2048, -1):
            higher = torch.maximum(top, part.amax(-1, keepdim=True)) if variant != "no-maximum" else wide.new_zeros(1)
            total = total * (1 if variant == "total-not-rescaled" else (top - higher).exp())
            total, top = total + (part - higher).exp().sum(-1, keepdim=True), higher
        y = (torch.exp2((x.float() - top) * LOG2_E) * (1 / total)).to(x.dtype)
        return y, y

    def backward(upstream, x, y):
        g, y = upstream.float(), y.float()
        return (y * (g - (g * y).sum(-1, keepdim=True))).to(x.dtype)

    return (
        (lambda x: x.float().log_softmax(-1).exp().to(x.dtype))
        if variant == "by-logarithms"
        else fused(forward, backward)
    )


def attention(q, k, v):
    return (q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])).softmax(-1) @ v


def causal_attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def make_attention(variant, causal=False):
    def scores(q, k, start):
        d = 1 << (q.shape[-1] - 1).bit_length() if variant == "scale-of-padded-width" else q.shape[-1]
        keys = k[:, start : start + BLOCK].float().mT
        block = (q.float() * d**-0.5) @ keys if variant == "scales-queries" else q.float() @ keys * d**-0.5
        rows, columns = torch.arange(q.shape[1])[:, None], start + torch.arange(block.shape[-1])
        if variant == "mask-forgets-block-offset":
            columns = columns - start
        hidden = columns > rows + (variant == "mask-off-by-one")
        return block.masked_fill(hidden, -1e4 if variant == "mask-of-minus-1e4" else -math.inf) if causal else block

    def forward(q, k, v):
        dtype, keys = q.dtype, k.shape[1]
        top, total, out = torch.full_like(q[..., :1], -math.inf, dtype=torch.float32), 0, 0
        for start in range(0, keys - keys % BLOCK if variant == "drops-last-block" and keys > BLOCK else keys, BLOCK):
            block = scores(q, k, start)
            higher = torch.maximum(top, block.amax(-1, keepdim=True))
            shrink, weights = (top - higher).exp(), torch.exp2((block - higher) * LOG2_E)
            total, top = total * shrink + weights.sum(-1, keepdim=True), higher
            out = out * (1 if variant == "output-not-rescaled" else shrink)
            weights = weights if variant == "weights-in-f32" else weights.to(dtype).float()
            out = out + weights @ v[:, start : start + BLOCK].float()
        out = out / total
        if variant == "3-percent-off-in-bf16-from-1024-keys" and keys >= 1024 and dtype == torch.bfloat16:
            out = out * 1.03
        if variant == "wrong-tile-past-1024-by-1024" and keys > 1024:
            out[:, 1024:] = out[:, :1]
        return out.to(dtype), out.to(dtype), top + total.log()

    def backward(upstream, q, k, v, out, log_total):
        dtype, g = q.dtype, upstream.float()
        along = (g * out.float()).sum(-1, keepdim=True)
        dq, dk, dv = 0, [], []
        for start in range(0, k.shape[1], BLOCK):
            weights = (scores(q, k, start) - log_total).exp()
            dv.append(weights.to(dtype).float().mT @ g)
            ds = (weights * (g @ v[:, start : start + BLOCK].float().mT - along)).to(dtype).float()
            dq = dq * (variant != "query-gradient-of-last-block") + ds @ k[:, start : start + BLOCK].float()
            dk.append(ds.mT @ q.float())
        scale = q.shape[-1] ** -0.5
        dk = torch.cat(dk, 1) * (1 if variant == "key-gradient-unscaled" else scale)
        return (dq * scale).to(dtype), dk.to(dtype), torch.cat(dv, 1).to(dtype)

    if variant == "torch":
        return lambda q, k, v: F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]
    if variant == "autograd-in-f32":
        return lambda q, k, v: attention(q.float(), k.float(), v.float()).to(q.dtype)
    return fused(forward, backward)


FAMILIES = [
    Family(
        "softmax",
        softmax,
        "b n",
        make_softmax,
        ["online", "by-logarithms"],
        ["no-maximum", "maximum-starts-at-0", "total-not-rescaled", "pads-with-zeros"],
        {"b": 32, "n": 1024},
    ),
    Family(
        "attention",
        attention,
        "h s d, h t d, h t d",
        make_attention,
        ["flash", "weights-in-f32", "scales-queries", "torch", "autograd-in-f32"],
        [
            *("3-percent-off-in-bf16-from-1024-keys", "drops-last-block", "output-not-rescaled"),
            *("scale-of-padded-width", "wrong-tile-past-1024-by-1024"),
            *("key-gradient-unscaled", "query-gradient-of-last-block"),
        ],
        {"h": 2, "s": 1024, "t": 1024, "d": 64},
    ),
    Family(
        "causal_attention",
        causal_attention,
        "h s d, h s d, h s d",
        lambda variant: make_attention(variant, causal=True),
        ["flash", "torch"],
        ["mask-off-by-one", "mask-forgets-block-offset", "mask-of-minus-1e4"],
        {"h": 2, "s": 1024, "d": 64},
    ),
]
