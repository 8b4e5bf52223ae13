"""A case, and what a worker can say to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import attributes, tensors
from .tensors import Array


class Unsupported(Exception):
    """Raise this for a feature that is missing on purpose. It is counted, and is never a finding."""


@dataclass(slots=True)
class Input:
    """A named tensor that a case starts from. For `bf16`, `array` is float32."""

    name: str
    dtype: str
    array: Array
    grad: bool


@dataclass(slots=True)
class Node:
    """One use of an op. `args` are names of inputs or earlier nodes, and `attrs` has the defaults filled in."""

    name: str
    op: str
    args: list[str]
    attrs: dict[str, Any]


@dataclass(slots=True)
class Answer:
    """The value of the last node, and by name the gradient of each input that asks for one."""

    output: Array
    grads: Mapping[str, Array] = field(default_factory=dict)


@dataclass(slots=True)
class Case:
    """A graph whose last node is the output. Without `upstream` it is forward only."""

    inputs: list[Input]
    nodes: list[Node]
    upstream: Array | None

    @classmethod
    def from_json(
        cls,
        message: Mapping[str, Any],
        read: Callable[[Mapping[str, Any], str], Array] = tensors.from_json,
    ) -> "Case":
        """Reads a parsed case file. `read` gives the array of each tensor: the inputs in order, then upstream."""
        upstream = message.get("upstream")
        inputs = [
            Input(item["name"], item["dtype"], read(item, item["dtype"]), bool(upstream and item.get("grad")))
            for item in message["inputs"]
        ]
        nodes = [
            Node(item["name"], item["op"], item["args"], attributes.complete(item["op"], item.get("attrs") or {}))
            for item in message["nodes"]
        ]
        case = cls(inputs, nodes, None)
        if upstream:
            case.upstream = read(upstream, upstream.get("dtype") or case.dtypes()[nodes[-1].name])
        return case

    def dtypes(self) -> dict[str, str]:
        """The dtype of each input and node, by name."""
        dtypes = {item.name: item.dtype for item in self.inputs}
        for node in self.nodes:
            data = node.args[node.op in ("where", "dequantize")]
            dtypes[node.name] = node.attrs["to"] if node.op == "cast" else dtypes[data]
        return dtypes
