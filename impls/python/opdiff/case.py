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
    constant: bool = False


@dataclass(slots=True)
class Node:
    """One use of an op. `args` are names of inputs or earlier nodes, and `attrs` has the defaults filled in.

    `results` has the name of each result in the op's order, or `None` where nothing needs it. `name` is the first.
    """

    name: str
    op: str
    args: list[str]
    attrs: dict[str, Any]
    results: list[str | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.results = self.results or [self.name]


@dataclass(slots=True)
class Model:
    """A case as an ONNX model, with the arrays to feed it. Unless it is `fixed`, many cases have the same `bytes`."""

    bytes: bytes
    feeds: dict[str, Array]
    fixed: bool
    earlier: dict[str, Array] | None = None

    def calls(self) -> list[dict[str, Array]]:
        """The feeds of each call of the loaded model. The last one is the case."""
        return [self.feeds] if self.earlier is None else [self.earlier, self.feeds]


@dataclass(slots=True)
class Answer:
    """The value of the last node, and by name each further output and the gradient of each input that asks for one."""

    output: Array
    grads: Mapping[str, Array] = field(default_factory=dict)
    outputs: Mapping[str, Array] = field(default_factory=dict)


@dataclass(slots=True)
class Case:
    """A graph whose last node is the output. Without `upstream` it is forward only.

    `outputs` names the further outputs, and `upstreams` has the gradients that arrive at some of them. `variant`
    has a choice for each setting that the worker declares.
    """

    inputs: list[Input]
    nodes: list[Node]
    upstream: Array | None
    outputs: list[str] = field(default_factory=list)
    upstreams: dict[str, Array] = field(default_factory=dict)
    model: Model | None = None
    variant: Mapping[str, str | int] = field(default_factory=dict)
    _stated_dtypes: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def from_json(
        cls,
        message: Mapping[str, Any],
        read: Callable[[Mapping[str, Any], str], Array] = tensors.from_json,
    ) -> "Case":
        """Reads a request. `read` gives the array of each tensor: the inputs in order, then the upstream gradients."""
        upstream = message.get("upstream")
        inputs = [
            Input(
                item["name"],
                item["dtype"],
                read(item, item["dtype"]),
                bool(upstream and item.get("grad")),
                bool(item.get("constant")),
            )
            for item in message["inputs"]
        ]
        nodes = [_node(item) for item in message["nodes"]]
        outputs = [name for name in nodes[-1].results if name and name != nodes[-1].name] + message.get("outputs", [])
        case = cls(
            inputs, nodes, None, outputs, variant=message.get("variant", {}), _stated_dtypes=message.get("dtypes", {})
        )
        if upstream:
            case.upstream = read(upstream, upstream.get("dtype") or case.dtypes()[nodes[-1].name])
        for name, item in message.get("upstreams", {}).items():
            case.upstreams[name] = read(item, item.get("dtype") or case.dtypes()[name])
        if model := message.get("model"):
            feeds = {name: _feed(inputs, value) for name, value in model["feeds"]}
            case.model = Model(bytes.fromhex(model["hex"]), feeds, model["fixed"])
            if "earlier" in model:
                case.model.earlier = {
                    name: _feed(inputs, value) for name, value in zip(feeds, model["earlier"], strict=True)
                }
        return case

    def dtypes(self) -> dict[str, str]:
        """The dtype of each input and result, by name."""
        dtypes = {item.name: item.dtype for item in self.inputs}
        for node in self.nodes:
            for name in filter(None, node.results):
                stated = self._stated_dtypes.get(name) or (node.attrs["to"] if node.op == "cast" else None)
                dtypes[name] = stated or dtypes[node.args[node.op in ("where", "dequantize")]]
        return dtypes

    def answer(self, values: Mapping[str, Array], grads: Mapping[str, Array] | None = None) -> Answer:
        """The answer that has, of these values by name, the outputs."""
        return Answer(values[self.nodes[-1].name], grads or {}, {name: values[name] for name in self.outputs})

    def arriving(self) -> dict[str, Array]:
        """The gradient that arrives at each output that has one, by name."""
        return {} if self.upstream is None else {self.nodes[-1].name: self.upstream, **self.upstreams}


def _node(item: Mapping[str, Any]) -> Node:
    results = item["name"] if isinstance(item["name"], list) else [item["name"]]
    attrs = attributes.complete(item["op"], item.get("attrs") or {})
    return Node(next(filter(None, results)), item["op"], item.get("args", []), attrs, results)


def _feed(inputs: list[Input], value: int | Mapping[str, Any]) -> Array:
    if isinstance(value, int):
        return inputs[value].array
    return tensors.from_bytes(value, bytes.fromhex(value["hex"]), 0)[0]
