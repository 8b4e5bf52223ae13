"""Rotary embedding, gated units and optimizer steps."""

import math

import opdiff
import torch
import torch.nn.functional as F
from family import Family, fused


def rotary(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def make_rotary(variant):
    tables = {}

    def rotate(x, cos, sin):
        wide, cos, sin = x.float(), cos.float(), sin.float()
        if variant == "positions-wrap-at-2048":
            cos, sin = (table[torch.arange(len(table)) % 2048] for table in (cos, sin))
        if variant == "interleaved":
            pairs = torch.complex(wide[..., ::2], wide[..., 1::2]) * torch.complex(cos, sin)
            return torch.view_as_real(pairs).flatten(-2).to(x.dtype)
        if variant == "complex":
            pairs = torch.complex(*wide.chunk(2, -1)) * torch.complex(cos, sin)
            return torch.cat([pairs.real, pairs.imag], -1).to(x.dtype)
        first, second = wide.chunk(2, -1)
        return (wide * cos.repeat(1, 2) + torch.cat([-second, first], -1) * sin.repeat(1, 2)).to(x.dtype)

    def forward(x, cos, sin):
        if variant == "caches-tables-by-address":
            cos, sin = tables.setdefault((cos.data_ptr(), cos.shape, cos.dtype), (cos.clone(), sin.clone(), cos))[:2]
        return [rotate(x, cos, sin)]

    def backward(upstream, x, cos, sin):
        if variant == "assumes-dense-upstream" and 0 not in upstream.stride():
            upstream = upstream.as_strided(x.shape, torch.empty(x.shape).stride())
        return rotate(upstream, cos, sin if variant == "gradient-rotates-forward" else -sin), None, None

    return fused(forward, backward)


def swiglu(gate, up):
    return F.silu(gate) * up


def make_swiglu(variant):
    calls, outputs = [0], {}

    def sigmoid(x):
        if variant == "exp-overflows":
            return x.exp() / (1 + x.exp())
        return 1 / (1 + torch.exp(-(x.clamp(-10, 10) if variant == "clamps-gate" else x)))

    def forward(gate, up):
        active = gate.float() * sigmoid(gate.float())
        y = ((active.to(up.dtype).float() if variant == "rounds-activation" else active) * up.float()).to(up.dtype)
        calls[0] += 1
        if variant == "race-in-one-call-of-20" and calls[0] % 20 == 0:
            y[-1] = 0
        if variant == "reuses-output-buffer":
            y = outputs.setdefault((y.shape, y.dtype), torch.empty_like(y)).copy_(y).detach()
        return [y]

    def backward(upstream, gate, up):
        g, x = upstream.float(), gate.float()
        share = sigmoid(x)
        slope = share if variant == "gradient-skips-product-rule" else share * (1 + x * (1 - share))
        return (g * up.float() * slope).to(up.dtype), (g * x * share).to(up.dtype)

    return fused(forward, backward)


def geglu(gate, up):
    return F.gelu(gate, approximate="tanh") * up


def make_geglu(variant):
    def kernel(gate, up):
        x = gate.float()
        inner = math.sqrt(2 / math.pi) * (x + (0.0447 if variant == "short-constant" else 0.044715) * x**3)
        active = x * (2 * inner).sigmoid() if variant == "by-sigmoid" else 0.5 * x * (1 + inner.tanh())
        return ((F.gelu(x) if variant == "erf-in-place-of-tanh" else active) * up.float()).to(up.dtype)

    return kernel


RATE, DECAY, BETA1, BETA2, EPSILON, STEP = 0.01, 0.1, 0.9, 0.999, 1e-8, 7


def adamw(p, g, m, v):
    m1, v1 = BETA1 * m.float() + (1 - BETA1) * g.float(), BETA2 * v.float() + (1 - BETA2) * g.float() ** 2
    update = m1 / (1 - BETA1**STEP) / ((v1 / (1 - BETA2**STEP)).sqrt() + EPSILON)
    p.copy_(p.float() * (1 - RATE * DECAY) - RATE * update)
    m.copy_(m1)
    v.copy_(v1)


def make_adamw(variant):
    def kernel(p, g, m, v):
        weights, grad, step = p.float(), g.float(), STEP - (variant == "step-off-by-one")
        if variant == "decay-in-gradient":
            grad = grad + DECAY * weights
        else:
            weights = weights - RATE * DECAY * weights
        m1 = m.float().lerp(grad, 1 - BETA1) if variant == "lerp" else m.float() * BETA1 + grad * (1 - BETA1)
        v1 = torch.addcmul(v.float() * BETA2, grad, grad, value=1 - BETA2)
        root = (v1 + EPSILON**2 * (variant == "epsilon-inside-root")).sqrt() / math.sqrt(1 - BETA2**step)
        divisor = root + EPSILON * (variant != "epsilon-inside-root")
        end = len(p) - len(p) % 1024 if variant == "skips-last-block" and len(p) > 1024 else len(p)
        p[:end] = torch.addcdiv(weights, m1, divisor, value=-RATE / (1 - BETA1**step))[:end]
        m.copy_(m1)
        if variant != "second-moment-not-stored":
            v.copy_(v1)

    return kernel


def nesterov(p, g, velocity):
    velocity = 0.9 * velocity + g
    return p - RATE * (g + 0.9 * velocity), velocity


def make_nesterov(variant):
    def kernel(p, g, velocity):
        new = g.float().add(velocity.float(), alpha=0.9)
        ahead = velocity.float() if variant == "looks-ahead-by-old-velocity" else new
        return p.float().add(g.float().add(ahead, alpha=0.9), alpha=-RATE).to(p.dtype), new.to(p.dtype)

    return kernel


FAMILIES = [
    Family(
        "rotary",
        rotary,
        "h s 2*d, s d, s d",
        make_rotary,
        ["rotate-half", "complex"],
        [
            *("interleaved", "positions-wrap-at-2048", "caches-tables-by-address"),
            *("gradient-rotates-forward", "assumes-dense-upstream"),
        ],
        {"h": 4, "s": 256, "d": 32},
        {"domains": {"cos": opdiff.interval(-1, 1), "sin": opdiff.interval(-1, 1)}, "grad": ["x"]},
    ),
    Family(
        "swiglu",
        swiglu,
        "b n, b n",
        make_swiglu,
        ["in-f32", "rounds-activation"],
        [
            "exp-overflows",
            "clamps-gate",
            "gradient-skips-product-rule",
            "race-in-one-call-of-20",
            "reuses-output-buffer",
        ],
        {"b": 32, "n": 1024},
    ),
    Family(
        "geglu",
        geglu,
        "b n, b n",
        make_geglu,
        ["by-tanh", "by-sigmoid"],
        ["short-constant", "erf-in-place-of-tanh"],
        {"b": 32, "n": 1024},
    ),
    Family(
        "adamw",
        adamw,
        "n, n, n, n",
        make_adamw,
        ["fused", "lerp"],
        ["step-off-by-one", "decay-in-gradient", "epsilon-inside-root", "skips-last-block", "second-moment-not-stored"],
        {"n": 4096},
        {"domains": {"v": opdiff.interval(0)}, "grad": False},
    ),
    Family(
        "nesterov",
        nesterov,
        "n, n, n",
        make_nesterov,
        ["fused"],
        ["looks-ahead-by-old-velocity"],
        {"n": 4096},
        {"grad": False},
    ),
]
