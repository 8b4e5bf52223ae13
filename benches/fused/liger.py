"""Checks Liger-Kernel's Triton kernels. Without a GPU, set TRITON_INTERPRET=1.

Usage: liger.py [NAME...]
"""

import os
import sys
import tempfile

import opdiff
import torch
import torch.nn.functional as F
from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
from liger_kernel.ops.jsd import LigerJSDFunction
from liger_kernel.ops.kl_div import LigerKLDivLossFunction
from liger_kernel.ops.qwen2vl_mrope import LigerQwen2VLMRopeFunction
from liger_kernel.ops.rope import LigerRopeFunction
from liger_kernel.ops.softmax import LigerSoftmaxFunction
from liger_kernel.ops.tvd import LigerTVDLossFunction

ROWS = {"b": range(1, 5)}
HEADS = {"b": [1, 2], "s": [1, 2, 3], "h": range(1, 10), "g": range(1, 10)}
ANGLES = {"cos": opdiff.interval(-1, 1), "sin": opdiff.interval(-1, 1)}
CLASSES = {"dims": ROWS, "domains": {"target": opdiff.index("c", ignore=-100)}}


def rotary(q, k, cos, sin):
    def rotated(x):
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    return rotated(q), rotated(k)


def liger_rotary(q, k, cos, sin):
    return LigerRopeFunction.apply(q, k, cos.repeat(1, 2)[None], sin.repeat(1, 2)[None])


def sectioned_rotary(q, k, cos, sin):
    """Each third of the angles comes from its own table."""
    cos, sin = (torch.cat([part[at] for at, part in enumerate(x.chunk(3, -1))], -1)[:, None] for x in (cos, sin))
    return rotary(q, k, cos, sin)


def liger_sectioned_rotary(q, k, cos, sin):
    sections = [cos.shape[-1] // 3] * 3
    return LigerQwen2VLMRopeFunction.apply(q, k, cos.repeat(1, 1, 1, 2), sin.repeat(1, 1, 1, 2), sections)


def jensen_shannon(log_q, log_p):
    p, q = log_p.exp(), log_q.exp()
    log_middle = (0.5 * (p + q)).log()
    return 0.5 * (p * (log_p - log_middle) + q * (log_q - log_middle)).sum() / len(p)


CHECKS = {
    "softmax": (LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), "b n", {"dims": ROWS}),
    "cross_entropy": (
        lambda x, target: LigerCrossEntropyFunction.apply(x, target, None)[0],
        lambda x, target: F.cross_entropy(x, target),
        "b c, b",
        CLASSES,
    ),
    "smoothed_cross_entropy": (
        lambda x, target: LigerCrossEntropyFunction.apply(x, target, None, -100, 0.0, 0.1, "none", 30.0)[0],
        lambda x, target: F.cross_entropy(30 * (x / 30).tanh(), target, label_smoothing=0.1, reduction="none"),
        "b c, b",
        CLASSES,
    ),
    "kl_divergence": (
        LigerKLDivLossFunction.apply,
        lambda log_q, p: F.kl_div(log_q, p, reduction="batchmean"),
        "b c, b c",
        {"dims": ROWS, "domains": {"p": opdiff.probabilities()}, "grad": ["log_q"]},
    ),
    "total_variation": (
        LigerTVDLossFunction.apply,
        lambda p, q: 0.5 * (p - q).abs().sum() / len(p),
        "b c, b c",
        {"dims": ROWS, "domains": {"p": opdiff.probabilities(), "q": opdiff.probabilities()}, "grad": ["p"]},
    ),
    "jensen_shannon": (
        LigerJSDFunction.apply,
        jensen_shannon,
        "b c, b c",
        {"dims": ROWS, "domains": dict.fromkeys(["log_q", "log_p"], opdiff.interval(-20, 0)), "grad": ["log_q"]},
    ),
    "rotary": (
        liger_rotary,
        rotary,
        "b h s 2*d, b g s 2*d, s d, s d",
        {"dims": HEADS, "domains": ANGLES, "grad": ["q", "k"]},
    ),
    "sectioned_rotary": (
        liger_sectioned_rotary,
        sectioned_rotary,
        "b h s 6*d, b g s 6*d, 3 b s 3*d, 3 b s 3*d",
        {"dims": HEADS, "domains": ANGLES, "grad": ["q", "k"]},
    ),
}


def main():
    torch.set_num_threads(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for name in sys.argv[1:] or CHECKS:
        kernel, formula, shapes, options = CHECKS[name]
        # The second check lets the kernel work in place, so that its values are seen too.
        for in_place in (False, True):
            with tempfile.TemporaryDirectory() as os.environ["OPDIFF_OUT"]:
                try:
                    report = opdiff.check(
                        kernel, formula, shapes, arrays="torch", device=device, name=name, in_place=in_place, **options
                    )
                except opdiff.Mismatch as mismatch:
                    print(mismatch, end="\n\n", flush=True)
                    if all(found.kind not in ("overwrite", "alias") for found in mismatch.findings):
                        break
                else:
                    print(
                        f"{name} passes{', in place' * in_place}: {report.judged} of {report.cases} cases judged\n",
                        flush=True,
                    )
                    break


if __name__ == "__main__":
    main()
