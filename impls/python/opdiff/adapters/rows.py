"""What a table of a framework's ops is made of. A row gives source code, which is both run and put into tests.

Variables are named by position and attributes are written with `repr`, so no text of a case becomes code.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..case import Node, Unsupported

FLOATS = ["f32", "f64", "f16", "bf16"]
# The names that NumPy, and those who follow it, give the dtypes.
DTYPES = {
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (8, 16, 32, 64)},
    "bool": "bool",
}
_FLAGS = ("keepdims", "descending", "stable", "largest", "reverse")


@dataclass
class Call:
    """A node with the variables, shapes and dtypes of its operands. Indexing it gives an attribute."""

    node: Node
    args: list[str]
    shapes: list[tuple[int, ...]]
    dtypes: list[str]

    def __getitem__(self, name: str) -> Any:
        return bool(self.node.attrs[name]) if name in _FLAGS else self.node.attrs[name]

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    @property
    def is_float(self) -> bool:
        return self.dtypes[0] in FLOATS

    @property
    def axis(self) -> int:
        """The attribute `axis`, counted from the front."""
        return self.axes([self["axis"]])[0]

    def axes(self, stated: Sequence[int] | None) -> list[int]:
        """Counts axes from the front. None stated means all."""
        if stated is None:
            return list(range(self.rank))
        axes = [range(self.rank)[axis] for axis in stated]
        if len(set(axes)) < len(axes):
            raise ValueError(f"an axis is listed twice in {stated}")
        return axes

    def by_axis(self, values: Sequence[Any], others: Sequence[Any]) -> list[Any]:
        """An entry for each axis: of `values` for those that the attribute `axes` lists, and else of `others`."""
        stated = dict(zip(self.axes(self["axes"]), values, strict=True))
        return [stated.get(axis, other) for axis, other in enumerate(others)]

    def margins(self) -> list[tuple[int, int]]:
        """What a pad adds before and after each axis."""
        count = len(self["pads"]) // 2
        return self.by_axis(list(zip(self["pads"][:count], self["pads"][count:], strict=True)), [(0, 0)] * self.rank)

    def window_pads(self) -> list[tuple[int, int]]:
        """The stated padding before and after each spatial axis."""
        count = self.rank - 2
        pads = self["pads"] or [0] * 2 * count
        return list(zip(pads[:count], pads[count:], strict=True))

    def steps(self, name: str) -> list[int]:
        """The strides or the dilations of the spatial axes."""
        return list(self[name] or [1] * (self.rank - 2))

    def subscripts(self) -> str:
        """A slice, as what stands between the brackets."""
        count = len(self["starts"])
        axes = self.axes(range(count) if self["axes"] is None else self["axes"])
        runs = [":"] * self.rank
        for axis, start, end, step in zip(
            axes, self["starts"], self["ends"], self["steps"] or [1] * count, strict=True
        ):
            # Going backward from before the axis, ONNX starts at its first element and Python takes nothing.
            runs[axis] = f"{max(start, -self.shapes[0][axis]) if step < 0 else start!r}:{end!r}:{step!r}"
        return ", ".join(runs) or "..."

    def to(self, function: str, *positional: Any, **keywords: Any) -> str:
        """A call of `function` on the operands and these values. Keywords that are `None` are left out."""
        return spelled(function, self.args, *positional, **keywords)


def spelled(function: str, operands: Sequence[str], *positional: Any, **keywords: Any) -> str:
    """A call of `function` on some expressions and these values."""
    named = (f"{name}={value!r}" for name, value in keywords.items() if value is not None)
    return f"{function}({', '.join([*operands, *map(repr, positional), *named])})"


@dataclass
class Row:
    """An op: the expression that runs it, and the limits of what it takes. With `is_tuple` it gives its results so."""

    expression: Callable[[Call], str]
    limits: dict[str, Any] = field(default_factory=dict)
    is_tuple: bool = False


def require(condition: object, feature: str) -> None:
    """Refuses what the framework has no call for."""
    if not condition:
        raise Unsupported(feature)


def function(name: str, *attrs: str, **renamed: str) -> Callable[[Call], str]:
    """The function of this name, on the operands, then these attributes, and then others under its own keywords."""
    return lambda call: call.to(
        name, *(call[attr] for attr in attrs), **{key: call[attr] for key, attr in renamed.items()}
    )


def limits(rows: Mapping[str, Row]) -> dict[str, dict[str, Any]]:
    """The field `ops` of a worker's first line."""
    return {op: dict(row.limits) for op, row in rows.items()}


def statement(rows: Mapping[str, Row], call: Call, names: Mapping[str, str]) -> str:
    """The source code that computes a node's results."""
    node = call.node
    require(node.op in rows, f"the op {node.op}")
    source = rows[node.op].expression(call)
    if rows[node.op].is_tuple:
        return f"{', '.join(names[name] if name else '_' for name in node.results)}, *_ = {source}"
    require(len(node.results) == 1, "further results")
    return f"{names[node.name]} = {source}"
