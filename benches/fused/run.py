"""Checks each sound and each faulty fused kernel at default settings, beside `assert_close`.

Usage: run.py [--seed N] [--verbose] [NAME...], where a name is any part of FAMILY:VARIANT.
Exits with 1 if a fault is missed or a sound kernel raises an alarm.
"""

import argparse
import collections
import os
import statistics
import sys
import tempfile
import time

import attention
import baseline
import losses
import norms
import opdiff
import pointwise
import torch

FAMILIES = [*norms.FAMILIES, *attention.FAMILIES, *losses.FAMILIES, *pointwise.FAMILIES]
DTYPES = ["f32", "f16", "bf16"]
METHODS = ["opdiff", "assert_close", "assert_close 1e-2"]


def findings(family, variant, seed):
    # A folder of its own, so that no stored failure helps.
    with tempfile.TemporaryDirectory() as os.environ["OPDIFF_OUT"]:
        try:
            kernel = family.make(variant)
            opdiff.check(
                kernel, family.formula, family.shapes, arrays="torch", dtypes=DTYPES, seed=seed, **family.options
            )
        except opdiff.Mismatch as mismatch:
            return mismatch.findings
    return []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--seed", type=int)
    parser.add_argument("--verbose", action="store_true", help="print each finding")
    args = parser.parse_args()
    torch.set_num_threads(1)
    alarms, seconds = collections.Counter(), {"sound": [], "faulty": []}
    for family in FAMILIES:
        for kind, variant in [(group, variant) for group in seconds for variant in getattr(family, group)]:
            name = f"{family.name}:{variant}"
            if not any(part in f"{kind} {name}" for part in args.names):
                continue
            start = time.perf_counter()
            found = findings(family, variant, args.seed)
            seconds[kind].append(time.perf_counter() - start)
            others = baseline.alarms(family, family.make(variant), DTYPES, [{}, {"atol": 1e-2, "rtol": 1e-2}])
            alarms.update((kind, method) for method, alarm in zip(METHODS, [found, *others], strict=True) if alarm)
            marks = " ".join("alarm" if alarm else "pass " for alarm in [found, *others])
            print(
                f"{kind:6} {name:52} {marks} {seconds[kind][-1]:5.1f}s",
                *(f"{it.kind}: {it.when}" for it in found[:1]),
                flush=True,
            )
            if args.verbose or kind == "sound":
                print(*found, sep="\n", end="\n" * bool(found))
    faulty, sound = len(seconds["faulty"]), len(seconds["sound"])
    for method in METHODS:
        print(
            f"{method}: finds {alarms['faulty', method]} of {faulty},",
            f"false alarms {alarms['sound', method]} of {sound}",
        )
    print(
        *(f"median time, {kind}: {statistics.median(times):.1f} s" for kind, times in seconds.items() if times),
        sep="\n",
    )
    return alarms["faulty", "opdiff"] < faulty or alarms["sound", "opdiff"] > 0


if __name__ == "__main__":
    sys.exit(main())
