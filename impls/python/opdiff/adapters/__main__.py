"""The command that starts an adapter as a worker."""

import argparse
import functools
import importlib
import os
import sys

from ..case import Unsupported
from ..worker import serve
from . import Adapter
from .standalone import write_test

_ADAPTERS = {
    "ggml": ("ggml_cpu", "Ggml"),
    "jax": ("jax_jit", "JaxJit"),
    "mlx": ("mlx_lazy", "Mlx"),
    "onnx-reference": ("onnx_reference", "OnnxReference"),
    "onnxruntime": ("onnx_runtime", "OnnxRuntime"),
    "openvino": ("open_vino", "OpenVino"),
    "torch": ("torch_eager", "TorchEager"),
    "torch-compile": ("torch_compile", "TorchCompile"),
}


def main() -> int:
    """Exits with 2 on a bad argument, and with 3 if the framework cannot run."""
    parser = argparse.ArgumentParser("python -m opdiff.adapters", description="Runs a framework as an opdiff worker.")
    parser.add_argument("name", choices=_ADAPTERS)
    parser.add_argument("--device", default="cpu", help="the framework's name for it")
    args = parser.parse_args()
    # One worker is one job. The frameworks read these when they load.
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
        os.environ.setdefault(variable, "1")
    # The threads of a case that has several must not spin afterwards.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    module, constructor = _ADAPTERS[args.name]
    try:
        adapter: Adapter = getattr(importlib.import_module(f"{__package__}.{module}"), constructor)(args.device)
    except ImportError as error:
        return _fail(f"{error}; `opdiff setup {args.name}` installs what is missing")
    except Unsupported as error:
        return _fail(str(error))
    serve(args.name, adapter.run, write_test=functools.partial(write_test, adapter), **adapter.hello())
    return 0


def _fail(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 3


if __name__ == "__main__":
    sys.exit(main())
