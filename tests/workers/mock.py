"""A worker for `flip` and `add` of vectors, which misbehaves in the way that its first argument names.

The ways in `on_cue` happen only on a case whose first value is CUE. The second argument is a scratch file.
"""

import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

CUE = 12345.5
way, scratch = sys.argv[1], Path(sys.argv[2])
out = sys.stdout.buffer


def say(text):
    out.write((text if isinstance(text, bytes) else text.encode()) + (b"\r\n" if way == "windows" else b"\n"))
    if way != "never-flush":
        out.flush()


def forever(stream, piece):
    while True:
        stream.write(piece)
        stream.flush()


def start_child(code="import time; time.sleep(600)", **options):
    child = subprocess.Popen([sys.executable, "-c", code], **options)
    with open(scratch, "a") as file:
        print(child.pid, file=file)


def on_cue():
    """Misbehaves, or else returns the scratch file, to be given in place of the answer."""
    if way == "segfault":
        print("noise\n" * 100_000 + "last words", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)
    elif way == "exit-and-stay-down":
        scratch.write_text("down")
        sys.exit(3)
    elif way == "exit-leaving-child":
        start_child()
        os._exit(3)
    elif way == "exit-inside-answer":
        out.write(b'{"output": {"shape": [')
        sys.exit(0)
    elif way == "close-output":
        os.close(1)
        time.sleep(600)
    elif way == "hang":
        start_child()
        print("stuck here", file=sys.stderr, flush=True)
        time.sleep(600)
    elif way == "flood-logging":
        forever(out, b"chatter\n" * 1000)
    elif way == "flood-one-line":
        forever(out, b"x" * 65536)
    elif way == "flood-errors":
        forever(sys.stderr, "x" * 65536)
    elif way == "flood-answer":
        out.write(b'{"output": "')
        forever(out, b"x" * 65536)
    elif way == "hog":
        start_child("import time; held = b'x' * (200 << 20); time.sleep(600)")
        time.sleep(600)
    return scratch.read_bytes()


def add(left, right):
    length = len(right) if len(left) == 1 else len(left)
    if len(right) not in (1, length):
        raise SystemExit(1) if way == "die-on-invalid" else ValueError("the lengths do not broadcast")
    return [left[at % len(left)] + right[at % len(right)] for at in range(length)]


def vector(values):
    return {"shape": [len(values)], "data": values}


def answer(case):
    inputs = {tensor["name"]: [float(value) for value in tensor["data"]] for tensor in case["inputs"]}
    (node,) = case["nodes"]
    args = [inputs[name] for name in node["args"]]
    if way == "finite-only" and not all(math.isfinite(value) for arg in args for value in arg):
        raise ValueError("no number")
    if way == "no-empty" and not all(args):
        raise ValueError("no elements")
    result = {"output": vector(add(*args) if node["op"] == "add" else args[0][::-1])}
    if "upstream" in case and way != "no-gradients":
        result["grads"] = {node["args"][0]: vector(case["upstream"]["data"][::-1])}
    return result


def requests():
    if way != "reorder":
        yield from sys.stdin.buffer
    while way == "reorder" and (piece := os.read(0, 1 << 20)):
        yield from reversed(piece.splitlines())


if way == "exit-and-stay-down" and os.path.getsize(scratch):
    sys.exit("the device is gone")
if way == "family":
    start_child()
    with open(scratch, "a") as file:
        print(os.getpid(), file=file)
if way == "runaway-child":
    start_child(start_new_session=True)
hello = {
    "opdiff": 1,
    "name": "mock",
    "version": str(os.getpid()),
    "dtypes": ["f32"],
    "backward": True,
    "max_nodes": 1,
    "ranks": [1],
    "ops": {"flip": {}, "add": {"backward": False}},
}
if way == "misspelt":
    hello |= {"max_lenght": 5, "ops": hello["ops"] | {"gahter": {}}}
if way == "false-binary":
    hello["framings"] = ["binary"]
say(("\ufeff" if way == "windows" else "") + json.dumps(hello))
out.flush()

for line in requests():
    try:
        case = json.loads(line)
        reply = on_cue() if case["inputs"][0]["data"][:1] == [CUE] else json.dumps(answer(case))
    except (ValueError, KeyError) as error:
        reply = json.dumps({"error": str(error)})
    if way == "windows":
        say(b"caf\xe9 {not a message}\r\n")
        print("warning " * 20_000, file=sys.stderr)
    say(f"{reply}\n{reply}" if way == "twice" else reply)
    if way == "one-shot":
        break

if way in ("linger", "family", "runaway-child"):
    time.sleep(600)
