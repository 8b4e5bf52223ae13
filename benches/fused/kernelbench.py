"""Checks KernelBench's level-1 modules at smaller sizes: each against itself, and against a kernel that gives zeros.

Usage: kernelbench.py PATH/KernelBench/level1 [--cases N] [PREFIX...]
"""

import argparse
import ast
import contextlib
import copy
import os
import sys
import tempfile
import time
from pathlib import Path

import opdiff
import torch


class Smaller(ast.NodeTransformer):
    """Lowers each large number, and keeps it a multiple of the usual numbers of groups."""

    def __init__(self, longest):
        self.longest = longest

    def visit_Constant(self, node):
        return ast.Constant(self.longest) if type(node.value) is int and node.value > self.longest else node

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("min", ast.Load()), [self.generic_visit(node), ast.Constant(self.longest)], [])


def load(path, longest, batch):
    """The module and its example inputs. Only the sizes outside the module's class are changed."""
    tree = ast.parse(path.read_text())
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            Smaller(longest).visit(statement)
            if "batch" in ast.unparse(statement.targets[0]):
                statement.value = ast.Constant(batch)
    scope = {}
    exec(compile(ast.fix_missing_locations(tree), path, "exec"), scope)
    torch.manual_seed(0)
    return scope["Model"](*scope["get_init_inputs"]()), tuple(scope["get_inputs"]())


def smallest(path):
    """A dilated window may need longer axes, and a broadcast a batch as long as they are."""
    for sizes in [(16, 2), (32, 2)]:
        module, inputs = load(path, *sizes)
        with contextlib.suppress(RuntimeError):
            copy.deepcopy(module)(*inputs)
            return module, inputs
    return load(path, 16, 16)


def outcome(kernel, module, inputs, **options):
    with tempfile.TemporaryDirectory() as os.environ["OPDIFF_OUT"]:
        try:
            return "passes", opdiff.check(kernel, module, inputs, **options)
        except opdiff.Mismatch as mismatch:
            return "fails", mismatch
        except (opdiff.CheckError, opdiff.TraceError) as error:
            return "unchecked", error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prefixes", nargs="*", default=[""])
    parser.add_argument("--cases", type=int)
    args = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    paths = [path for path in args.folder.glob("*.py") if path.name.startswith(tuple(args.prefixes))]
    passed = caught = 0
    for path in sorted(paths, key=lambda path: int(path.name.partition("_")[0])):
        start, (module, inputs) = time.perf_counter(), smallest(path)
        zeros = copy.deepcopy(module)
        zeros.register_forward_hook(lambda _module, _inputs, output: torch.zeros_like(output))
        own, detail = outcome(copy.deepcopy(module), module, inputs, cases=args.cases)
        other, _ = outcome(zeros, module, inputs, cases=args.cases, grad=False)
        passed, caught = passed + (own == "passes"), caught + (other == "fails")
        said = f"{detail.judged} of {detail.cases} cases judged" if own == "passes" else f"\n{detail}"
        print(
            f"{path.stem[:48]:48} itself {own}, zeros {other}, {time.perf_counter() - start:.1f} s, {said}", flush=True
        )
    print(f"of {len(paths)} modules, {passed} pass against themselves, and zeros fail {caught}")
    return min(passed, caught) < len(paths)


if __name__ == "__main__":
    sys.exit(main())
