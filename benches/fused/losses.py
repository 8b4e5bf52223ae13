"""Cross entropy, the Kullback-Leibler divergence, and binary cross entropy."""

import opdiff
import torch
import torch.nn.functional as F
from family import Family, blocked_sum, fused

IGNORED = -100


def cross_entropy(logits, target):
    return F.cross_entropy(logits, target, ignore_index=IGNORED, label_smoothing=0.1)


def make_cross_entropy(variant):
    def forward(logits, target):
        x, classes, counted = logits.float(), logits.shape[-1], (target != IGNORED)[:, None]
        seen = x[:, :2048] if variant == "one-block-of-2048" else x
        top = seen.amax(-1, keepdim=True)
        log_total = top + blocked_sum((seen - top).exp(), 256).log()
        chosen = target.clamp(min=0)[:, None]
        share = 0.1 / (max(classes - 1, 1) if variant == "smooths-over-other-classes" else classes)
        losses = 0.9 * (log_total - x.gather(1, chosen)) + share * (log_total - x).sum(-1, keepdim=True)
        count = torch.tensor(len(target)) if variant == "counts-ignored-rows" else counted.sum()
        grad = ((x - log_total).exp() - share).scatter_add(1, chosen, torch.full_like(top, -0.9)) / count
        grad = grad if variant == "ignored-rows-get-gradient" else grad * counted
        if variant == "gradient-stored-in-logits":
            logits.data[:1, :1] = grad[:1, :1]
        return ((losses * counted).sum() / count).to(logits.dtype), grad

    def backward(upstream, logits, target, grad):
        return (grad if variant == "ignores-upstream" else grad * upstream.float()).to(logits.dtype), None

    if variant == "torch-in-f32":
        return lambda logits, target: cross_entropy(logits.float(), target).to(logits.dtype)
    return fused(forward, backward)


def kl_divergence(log_q, p):
    return F.kl_div(log_q, p, reduction="batchmean")


def make_kl_divergence(variant):
    def kernel(log_q, p):
        wide = p.float()
        logarithm = (wide + 1e-4 if variant == "epsilon-in-logarithm" else wide).log()
        return (blocked_sum(wide * (logarithm - log_q.float()), 512).sum() / len(p)).to(p.dtype)

    return kernel


def binary_cross_entropy(x, y):
    return F.binary_cross_entropy_with_logits(x, y, reduction="none")


def make_binary_cross_entropy(variant):
    def forward(x, y):
        wide, p = x.float(), x.float().sigmoid()
        if variant == "logarithm-of-sigmoid":
            return [-(y * p.log() + (1 - y.float()) * (1 - p).log()).to(x.dtype)]
        return [(wide.clamp(min=0) - wide * y + (-wide.abs()).exp().log1p()).to(x.dtype)]

    return fused(forward, lambda g, x, y: ((g * (x.float().sigmoid() - y)).to(x.dtype), -g * x))


FAMILIES = [
    Family(
        "cross_entropy",
        cross_entropy,
        "b c, b",
        make_cross_entropy,
        ["gradient-in-forward", "torch-in-f32"],
        [
            *("one-block-of-2048", "smooths-over-other-classes", "counts-ignored-rows"),
            *("ignored-rows-get-gradient", "ignores-upstream", "gradient-stored-in-logits"),
        ],
        {"b": 32, "c": 1024},
        {"domains": {"target": opdiff.index("c", ignore=IGNORED)}},
    ),
    Family(
        "kl_divergence",
        kl_divergence,
        "b c, b c",
        make_kl_divergence,
        ["blocked"],
        ["epsilon-in-logarithm"],
        {"b": 32, "c": 1024},
        {"domains": {"p": opdiff.probabilities()}, "grad": ["log_q"]},
    ),
    Family(
        "binary_cross_entropy",
        binary_cross_entropy,
        "b n, b n",
        make_binary_cross_entropy,
        ["by-absolute-value"],
        ["logarithm-of-sigmoid"],
        {"b": 32, "n": 1024},
        {"domains": {"y": opdiff.interval(0, 1)}},
    ),
]
