"""Finds wrong values and wrong gradients in tensor kernels.

`check` holds a kernel against its formula, from a test. `serve_ops` and `serve` turn kernels into a worker for
`opdiff run --worker`: the first takes a function for each op, and the second one for a whole case.
"""

from .case import Answer, Case, Input, Node, Unsupported
from .checking.domains import Domain, fixed, index, integers, interval, mask, positive, probabilities, real
from .checking.entrance import check
from .checking.results import CheckError, Finding, Mismatch, Report
from .kernels import Kernel, serve_ops
from .tensors import Array
from .tracing.errors import TraceError
from .worker import serve

__all__ = [
    "Answer",
    "Array",
    "Case",
    "CheckError",
    "Domain",
    "Finding",
    "Input",
    "Kernel",
    "Mismatch",
    "Node",
    "Report",
    "TraceError",
    "Unsupported",
    "check",
    "fixed",
    "index",
    "integers",
    "interval",
    "mask",
    "positive",
    "probabilities",
    "real",
    "serve",
    "serve_ops",
]
