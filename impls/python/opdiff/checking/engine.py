"""Runs the `opdiff` command, which draws the cases, judges the answers and shrinks the failures."""

import importlib.metadata
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from .results import CheckError
from .subject import Subject

_MISSING = (
    "opdiff.check needs the opdiff command, and this package came without it. Install opdiff from the root of its "
    "repository, or name the command in OPDIFF_BINARY"
)


def _command() -> str:
    """The command that came with this package. Its environment need not be on the PATH."""
    try:
        files = importlib.metadata.files("opdiff") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    installed = (str(file.locate()) for file in files if file.name in ("opdiff", "opdiff.exe"))
    command = os.environ.get("OPDIFF_BINARY") or next(installed, None) or shutil.which("opdiff")
    if command is None:
        raise CheckError(_MISSING)
    return command


def run(plan: Mapping[str, Any], subject: Subject) -> dict[str, Any]:
    """Answers the engine's requests until it gives its report."""
    __tracebackhide__ = True
    command = _command()
    try:
        engine = subprocess.Popen([command, "check-formula"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise CheckError(f"{command} does not start: {error}") from error
    assert engine.stdin and engine.stdout
    try:
        reply = plan
        while True:
            engine.stdin.write(json.dumps(reply, default=int).encode() + b"\n")
            engine.stdin.flush()
            ((kind, body),) = json.loads(engine.stdout.readline() or '{"ended": null}').items()
            if kind == "report":
                return dict(body)
            if kind not in ("trace", "run"):
                break
            reply = subject.trace(body) if kind == "trace" else subject.run(body)
    except BrokenPipeError:
        kind = "ended"
    finally:
        # The end of its input would tell the engine that this process has crashed.
        engine.kill()
        engine.communicate()
    if kind == "ended":
        raise CheckError(f"{command} ended without a report; is it of the same version as this package?")
    raise (ValueError if kind == "usage" else CheckError)(body)
