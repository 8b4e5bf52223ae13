"""The command that starts an adapter as a worker, or has it write a standalone test."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from ..case import Unsupported
from ..worker import serve
from . import Adapter
from .reproduce import write_test

_ADAPTERS = {
    "onnxruntime": ("onnx_runtime", "OnnxRuntime"),
    "onnx-reference": ("onnx_reference", "OnnxReference"),
    "torch": ("torch_eager", "TorchEager"),
}


def main() -> int:
    """Exits with 2 on a bad argument or file, and with 3 if the framework cannot run."""
    parser = argparse.ArgumentParser("python -m opdiff.adapters", description="Runs a framework as an opdiff worker.")
    parser.add_argument("name", choices=_ADAPTERS)
    parser.add_argument("--device", default="cpu", help="a torch device or an ONNX Runtime execution provider")
    parser.add_argument(
        "--reproduce",
        nargs=2,
        type=Path,
        metavar=("CASE", "OUTDIR"),
        help="write a test of CASE that needs only the framework, and exit",
    )
    args = parser.parse_args()
    # One worker is one job. The frameworks read these when they load.
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    module, constructor = _ADAPTERS[args.name]
    try:
        adapter: Adapter = getattr(importlib.import_module(f"{__package__}.{module}"), constructor)(args.device)
    except ImportError as error:
        return _fail(3, f"{error}; `opdiff setup {args.name}` installs what is missing")
    except Unsupported as error:
        return _fail(3, str(error))
    if not args.reproduce:
        serve(args.name, adapter.run, **adapter.hello())
        return 0
    case_file, folder = args.reproduce
    try:
        print(write_test(args.name, adapter, case_file, folder))
    except Unsupported as error:
        return _fail(2, f"{args.name} does not support {case_file}: {error}")
    except KeyError as error:
        return _fail(2, f"{case_file}: {error} is missing or unknown")
    except (OSError, ValueError, TypeError, IndexError, AttributeError) as error:
        return _fail(2, f"{case_file}: {error}")
    return 0


def _fail(status: int, message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
