"""What the table of PyTorch's ops is made of.

Variables are named by position and attributes are written with `repr`, so no text of a case becomes code.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..case import Node, Unsupported

DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}


@dataclass
class Call:
    """A node with the variables and shapes of its operands. Indexing it gives an attribute."""

    node: Node
    args: list[str]
    shapes: list[tuple[int, ...]]
    dtypes: list[str]
    is_float: bool

    @classmethod
    def of(cls, node: Node, names: Mapping[str, str], scope: Mapping[str, Any]) -> "Call":
        """Looks the operands up: `names` gives their variables, and `scope` the tensors in those."""
        args = [names[arg] for arg in node.args]
        shapes, dtypes = [tuple(scope[arg].shape) for arg in args], [str(scope[arg].dtype) for arg in args]
        return cls(node, args, shapes, dtypes, scope[args[0]].is_floating_point())

    def __getitem__(self, name: str) -> Any:
        return self.node.attrs[name]

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    def axes(self, stated: Sequence[int] | None) -> list[int]:
        """Counts axes from the front. None stated means all."""
        if stated is None:
            return list(range(self.rank))
        axes = [range(self.rank)[axis] for axis in stated]
        if len(set(axes)) < len(axes):
            raise ValueError(f"an axis is listed twice in {stated}")
        return axes

    def to(self, function: str, *positional: Any, **keywords: Any) -> str:
        """A call of `function` on the operands and these values. Keywords that are `None` are left out."""
        named = (f"{name}={value!r}" for name, value in keywords.items() if value is not None)
        return f"{function}({', '.join([*self.args, *map(repr, positional), *named])})"


@dataclass
class Row:
    """An op: the expression that runs it, which is also its text in a test, and the limits of what it takes."""

    expression: Callable[[Call], str]
    limits: dict[str, Any] = field(default_factory=dict)


def require(condition: object, feature: str) -> None:
    """Refuses what PyTorch has no call for."""
    if not condition:
        raise Unsupported(feature)


def function(name: str, *attrs: str, **renamed: str) -> Callable[[Call], str]:
    """The function of this name, on the operands, then these attributes, and then others under PyTorch's keywords."""

    def expression(call: Call) -> str:
        flags = ("keepdims", "descending", "stable", "largest")
        value = {attr: bool(call[attr]) if attr in flags else call[attr] for attr in (*attrs, *renamed.values())}
        return call.to(name, *(value[attr] for attr in attrs), **{key: value[attr] for key, attr in renamed.items()})

    return expression
