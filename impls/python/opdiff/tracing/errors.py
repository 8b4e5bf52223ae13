"""Why a function gave no formula."""

import linecache
import os
import sys
import traceback

_LIBRARIES = ("numpy", "torch", "jax", "jaxlib", "scipy", "contextlib", "functools", __name__.split(".")[0])


class TraceError(Exception):
    """The formula does something that opdiff cannot follow."""


def is_library(filename: str) -> bool:
    """Whether this file belongs to opdiff or to an array library, and so not to the user."""
    files = (getattr(sys.modules.get(name), "__file__", None) for name in _LIBRARIES)
    return any(filename.startswith(file.removesuffix("__init__.py")) for file in files if file)


def place(frames: traceback.StackSummary) -> str:
    """The innermost of these lines that the user wrote, as a traceback shows it."""
    for frame in reversed(frames):
        if not is_library(frame.filename) and not frame.filename.startswith("<frozen"):
            line = linecache.getline(frame.filename, frame.lineno or 0).strip()
            return f"\n  {os.path.normpath(frame.filename)}:{frame.lineno}, in {frame.name}\n    {line}".rstrip()
    return ""


def untraceable(call: str, why: str = "opdiff has no rule for it") -> TraceError:
    """An error that names the call, and the user's line that is running now."""
    return TraceError(f"cannot trace {call}: {why}{place(traceback.extract_stack())}")


DEPENDS_ON_DATA = "the formula's steps and shapes must not depend on the values of its operands; use `where`"
