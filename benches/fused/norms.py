"""RMSNorm, LayerNorm, and a norm fused with a residual."""

import torch
import torch.nn.functional as F
from family import Family, blocked_sum, fused

EPSILON = 1e-6


def rms_norm(x, w):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPSILON) * w


def make_rms_norm(variant):
    def forward(x, w):
        n, dtype = x.shape[-1], x.dtype
        if variant == "ignores-strides" and x.stride(-1) > 1 and x.stride(0) > 0:
            x = x.as_strided(x.shape, (x.stride(0), 1))
        wide = x.float()
        squares = (x * x).float() if variant == "squares-in-16-bits" else wide * wide
        if variant == "one-block-of-4096":
            squares = squares[..., :4096]
        total = blocked_sum(squares, 32, dtype if variant == "sums-in-16-bits" else torch.float32).float()
        mean = total / (1 << (n - 1).bit_length() if variant == "divides-by-padded-length" else n)
        if variant == "epsilon-outside-root":
            scale = 1 / (mean.sqrt() + EPSILON)
        else:
            scale = 1 / torch.sqrt(mean + (1e-5 if variant == "epsilon-1e-5" else EPSILON))
        normal = (wide * scale).to(dtype) if variant == "rounds-before-weight" else wide * scale
        y = torch.empty_like(wide)
        written = n // 256 * 256 if variant == "tail-unwritten" and n > 256 else n
        y[..., :written] = (normal.float() * w.float())[..., :written]
        return y.to(dtype), scale

    def backward(upstream, x, w, scale):
        normal, g = x.float() * scale, upstream.float()
        weighted = g * w.float()
        along = (weighted * normal).mean(-1, keepdim=True) * (variant != "gradient-skips-norm")
        rows = (g * normal)[:1024] if variant == "weight-gradient-of-1024-rows" else g * normal
        return (scale * (weighted - normal * along)).to(x.dtype), blocked_sum(rows.T, 64)[:, 0].to(w.dtype)

    if variant == "torch":
        return lambda x, w: F.rms_norm(x, x.shape[-1:], w, EPSILON)
    if variant == "autograd-in-f32":
        return lambda x, w: rms_norm(x.float(), w.float()).to(x.dtype)
    if variant == "returns-f32":
        return lambda x, w: rms_norm(x.float(), w.float())
    return fused(forward, backward)


def layer_norm(x, w, b):
    return F.layer_norm(x.float(), x.shape[-1:], w.float(), b.float(), 1e-5).to(x.dtype)


def welford(x, block, between_blocks):
    count, mean, spread = 0, 0.0, 0.0
    for part in x.split(block, -1):
        size, own = part.shape[-1], part.mean(-1, keepdim=True)
        step = own - mean
        spread = spread + (part - own).square().sum(-1, keepdim=True)
        spread = spread + step * step * (count * size / (count + size) * between_blocks)
        mean, count = mean + step * (size / (count + size)), count + size
    return mean, spread / count


def make_layer_norm(variant):
    def forward(x, w, b):
        wide, n = x.float(), x.shape[-1]
        mean = blocked_sum(wide, 128) * (1 / n)
        centred = F.pad(wide, (0, -n % 8 * (variant == "padding-in-variance"))) - mean
        variance = blocked_sum(centred * centred, 128) / (max(n - 1, 1) if variant == "unbiased" else n)
        if variant == "mean-of-squares":
            variance = ((wide * wide).mean(-1, keepdim=True) - mean * mean).clamp(min=0)
        if variant.startswith("welford"):
            mean, variance = welford(wide, 512, variant == "welford")
        scale = torch.rsqrt(variance + 1e-5)
        return torch.addcmul(b.float(), (wide - mean) * scale, w.float()).to(x.dtype), mean, scale

    def backward(upstream, x, w, b, mean, scale):
        if variant == "saves-mean-in-16-bits":
            mean = mean.to(x.dtype).float()
        normal, g = (x.float() - mean) * scale, upstream.float()
        weighted = g * w.float()
        shift = weighted.mean(-1, keepdim=True) * (variant != "gradient-skips-mean")
        dx = scale * (weighted - shift - normal * (weighted * normal).mean(-1, keepdim=True))
        return dx.to(x.dtype), (g * normal).sum(0).to(x.dtype), g.sum(0).to(x.dtype)

    return fused(forward, backward)


def add_rms_norm(x, residual, w):
    total = x + residual
    return rms_norm(total.float(), w.float()).to(x.dtype), total


def make_add_rms_norm(variant):
    def kernel(x, residual, w):
        total = x.float() + residual.float()
        stored = total.to(x.dtype)
        y = rms_norm(stored.float() if variant == "normalizes-the-stored-sum" else total, w.float()).to(x.dtype)
        if variant == "overwrites-residual":
            residual.data[:1, :1] = stored.detach()[:1, :1]
        return y, stored.detach() + (x - x.detach()) if variant == "residual-gets-one-gradient" else stored

    return kernel


FAMILIES = [
    Family(
        "rms_norm",
        rms_norm,
        "b n, n",
        make_rms_norm,
        ["blocked", "rounds-before-weight", "torch", "autograd-in-f32"],
        [
            *("epsilon-outside-root", "epsilon-1e-5", "divides-by-padded-length", "one-block-of-4096"),
            *("sums-in-16-bits", "squares-in-16-bits", "tail-unwritten", "ignores-strides", "returns-f32"),
            *("gradient-skips-norm", "weight-gradient-of-1024-rows"),
        ],
        {"b": 32, "n": 1024},
    ),
    Family(
        "layer_norm",
        layer_norm,
        "b n, n, n",
        make_layer_norm,
        ["two-passes", "welford"],
        [
            *("mean-of-squares", "unbiased", "padding-in-variance", "welford-without-merge-term"),
            *("gradient-skips-mean", "saves-mean-in-16-bits"),
        ],
        {"b": 32, "n": 1024},
    ),
    Family(
        "add_rms_norm",
        add_rms_norm,
        "b n, b n, n",
        make_add_rms_norm,
        ["normalizes-the-exact-sum", "normalizes-the-stored-sum"],
        ["overwrites-residual", "residual-gets-one-gradient"],
        {"b": 32, "n": 1024},
    ),
]
