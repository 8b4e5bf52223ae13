"""Starts workers as the harness does: as processes, on pipes."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE.parents[1]
ENV = {**os.environ, "PYTHONPATH": str(PACKAGE)}
MODULES = {"onnxruntime": ["onnx", "onnxruntime"], "onnx-reference": ["onnx"], "torch": ["torch"]}


class Worker:
    """A running worker. Each request waits for its answer, so one that is not flushed would hang."""

    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENV)
        self.hello = next(json.loads(line) for line in self.process.stdout if line.startswith(b"{"))

    def send(self, request: bytes):
        self.process.stdin.write(request)
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        return answer, self.process.stdout.read(answer.get("bytes", 0))

    def ask(self, case):
        return self.send(json.dumps({k: v for k, v in case.items() if k != "expect"}).encode() + b"\n")[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        rest, _ = self.process.communicate()
        assert (rest, self.process.returncode) == (b"", 0)


@functools.cache
def python_for(adapter: str) -> str:
    """An interpreter that has the adapter's framework. Skips the test if there is none, unless it is required."""
    python = os.environ.get("OPDIFF_TORCH_PYTHON", sys.executable) if adapter == "torch" else sys.executable
    probe = f"import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, {MODULES[adapter]})))"
    if subprocess.run([python, "-c", probe], check=False).returncode:
        required = adapter in os.environ.get("OPDIFF_REQUIRE", "").replace(",", " ").split()
        (pytest.fail if required else pytest.skip)(f"{adapter} is not installed for {python}")
    return python


def opdiff(*args, cwd=None):
    """Runs the command that `cargo build --release` made."""
    command = [ROOT / "target/release/opdiff", *args]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def tensor(name, data, dtype="f32", shape=None, **more):
    return {"name": name, "dtype": dtype, "shape": [len(data)] if shape is None else shape, "data": data, **more}


def node(name, op, *args, **attrs):
    return {"name": name, "op": op, "args": list(args), "attrs": attrs}


def case(inputs, *nodes, **more):
    return {"opdiff": 1, "inputs": inputs, "nodes": list(nodes), **more}


def stored(path):
    return json.loads((ROOT / "corpus" / path).read_text())
