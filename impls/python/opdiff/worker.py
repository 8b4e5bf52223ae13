"""The worker's side of the protocol, in the line form and the binary framing."""

import json
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from . import tensors
from .case import Answer, Case, Unsupported
from .tensors import Array

TestWriter = Callable[[Mapping[str, Any]], Mapping[str, str | bytes]]

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def serve(
    name: str,
    run: Callable[[Case], Answer | Array],
    *,
    ops: Mapping[str, Mapping[str, Any]],
    dtypes: Sequence[str] = ("f32",),
    backward: bool = False,
    write_test: TestWriter | None = None,
    **hello: Any,
) -> None:
    """Answers cases on standard input with `run`, until the input ends.

    `run` returns the output, or an `Answer` if there is more. It raises `Unsupported` for a missing
    feature; any other exception is reported as an error. What it prints goes to standard error.

    `ops` maps each op to its limits, as in `{"resize": {"mode": ["linear"], "ranks": [4]}}`. Further keywords
    go into the worker's first line: `version`, `device`, `arithmetic`, `without`, `max_len` and so on.

    `write_test` takes the plan of a standalone test, and returns its files by name, the main one first.
    """
    require_worker("serve")
    hello = {"opdiff": 1, "name": name, "framings": ["binary"], "dtypes": list(dtypes), "backward": backward, **hello}
    if write_test:
        hello["writes_tests"] = True
    requests, answers = _claim_standard_streams()
    try:
        with requests, answers:
            # The first newline ends any line that was left open by a print before this call.
            answers.write(b"\n" + _line({**hello, "ops": ops}))
            answers.flush()
            for line in requests:
                if line.strip():
                    answers.write(_respond(line, requests, run, write_test))
                    answers.flush()
    except (BrokenPipeError, KeyboardInterrupt):
        pass  # The run is over, and nobody reads the answers any more.


def require_worker(function: str) -> None:
    """Raises inside a test, where no cases would come and the test would pass with nothing checked."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    if any(frame.f_globals.get("__name__", "").startswith(("_pytest.", "unittest.case")) for frame in frames):
        raise RuntimeError(
            f"opdiff.{function} makes this process a worker for `opdiff run --worker`, and checks nothing by itself. "
            "In a test, call opdiff.check(kernel, formula, shapes)"
        )


def _claim_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Moves the protocol to descriptors of its own, out of reach of prints from Python and from C."""
    requests, answers = os.fdopen(os.dup(0), "rb", 1 << 16), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, answers


def _respond(
    line: bytes, requests: BinaryIO, run: Callable[[Case], Answer | Array], write_test: TestWriter | None
) -> bytes:
    try:
        message = json.loads(line)
        if write_test and "test" in message:
            plan = message["test"]
            for case, model in zip(
                [*plan["case"].get("before", ()), plan["case"]], message.get("models", ()), strict=False
            ):
                case["model"] = model
            return _line({"files": [_file(*item) for item in write_test(plan).items()]})
        binary = "bytes" in message
        case = _binary_case(message, requests.read(message["bytes"])) if binary else Case.from_json(message)
        answer = run(case)
        return _answer(case, answer if isinstance(answer, Answer) else Answer(answer), binary)
    except Unsupported as refusal:
        return _line({"unsupported": str(refusal)})
    except Exception as error:  # Whatever the code under test raises is its answer
        return _line({"error": f"{type(error).__name__}: {error}"})


def _file(name: str, content: str | bytes) -> dict[str, str]:
    return {"name": name, "text": content} if isinstance(content, str) else {"name": name, "hex": content.hex()}


def _binary_case(message: Mapping[str, Any], payload: bytes) -> Case:
    offset = 0

    def read(tensor: Mapping[str, Any], _dtype: str) -> Array:
        nonlocal offset
        array, offset = tensors.from_bytes(tensor, payload, offset)
        return array

    return Case.from_json(message, read)


def _answer(case: Case, answer: Answer, binary: bool) -> bytes:
    dtypes = case.dtypes()
    parts: list[bytes] = []

    def describe(name: str, result: Array) -> dict[str, Any]:
        array, dtype = np.asarray(result), dtypes[name]
        if array.dtype.kind not in "fiub":
            raise TypeError(f"the result for {name!r} is {type(result).__name__}, not an array of numbers")
        array = tensors.convert(array, dtype)
        if not binary:
            return {"shape": array.shape, "data": tensors.to_json(array)}
        parts.append(tensors.to_bytes(array, dtype))
        return {"dtype": dtype, "shape": array.shape}

    message: dict[str, Any] = {"output": describe(case.nodes[-1].name, answer.output)}
    if answer.outputs:
        message["outputs"] = {name: describe(name, output) for name, output in answer.outputs.items()}
    if answer.grads:
        message["grads"] = {name: describe(name, grad) for name, grad in answer.grads.items()}
    if binary:
        message["bytes"] = sum(map(len, parts))
    return b"".join([_line(message), *parts])


def _line(message: Mapping[str, Any]) -> bytes:
    return _encode(message).encode() + b"\n"
