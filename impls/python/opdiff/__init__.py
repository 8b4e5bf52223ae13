"""Turns Python kernels into a worker that `opdiff run --worker` can test.

`serve_ops` takes a function for each op. `serve` takes one function for a whole case.
"""

from .case import Answer, Case, Input, Node, Unsupported
from .kernels import Kernel, serve_ops
from .tensors import Array
from .worker import serve

__all__ = ["Answer", "Array", "Case", "Input", "Kernel", "Node", "Unsupported", "serve", "serve_ops"]
