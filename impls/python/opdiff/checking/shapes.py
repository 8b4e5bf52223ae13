"""The shapes of the operands, as named lengths: from a string, or from examples."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

# The lengths that `...` stands for. One of 0 is left out.
LEADING = ("...0", "...1")
_AXIS = re.compile(r"(?:(\d+)\*)?([^\W\d]\w*)(?:\*(\d+))?")
_MOST_TRIES = 2000


class Axis(NamedTuple):
    """`factor` times the named length, or just `factor`."""

    name: str | None
    factor: int = 1


def parse(shapes: str) -> list[list[Axis]]:
    """The axes of each operand in a string such as `"... n, 2*n 64"`."""
    groups = []
    for group in re.sub(r"\s*\*\s*", "*", shapes).split(","):
        axes: list[Axis] = []
        for word in group.replace("...", " ... ").split():
            named = _AXIS.fullmatch(word)
            if word == "..." and not axes:
                axes += map(Axis, LEADING)
            elif named or word.isdecimal():
                axes.append(Axis(named[2], int(named[1] or 1) * int(named[3] or 1)) if named else Axis(None, int(word)))
            else:
                raise ValueError(f"shapes: {word!r} in {shapes!r} is no name, number, number*name or leading ...")
        if any(axis.factor == 0 for axis in axes):
            raise ValueError(f"shapes: {shapes!r} has a length of 0, and lengths start at 1")
        groups.append(axes)
    return groups


def allowed(name: str, given: Any) -> dict[str, Any]:
    """An entry of `dims`, as the engine takes it."""
    if isinstance(given, range) and given and given.step > 0 and given.start > 0:
        return {"first": given.start, "last": given[-1], "step": given.step}
    lengths = sorted({int(length) for length in (given if hasattr(given, "__iter__") else [given])})
    if not lengths or lengths[0] < 1:
        raise ValueError(f"dims: {name!r} needs at least one length, and each must be 1 or more")
    return {"listed": lengths}


def from_examples(
    examples: Mapping[str, Sequence[int]], accepts: Callable[[Mapping[str, Sequence[int]]], bool]
) -> tuple[dict[str, list[Axis]], dict[str, int]]:
    """Names the lengths of these shapes that can change, and gives the value of each name in them.

    A name stands for a smallest set of axes that the formula lets grow together. A length of 1 stays, since a formula
    that broadcasts would take others that the kernel need not.
    """
    axes = {operand: [Axis(None, length) for length in shape] for operand, shape in examples.items()}
    free = [(operand, at) for operand, shape in examples.items() for at, length in enumerate(shape) if length > 1]
    lengths: dict[str, int] = {}

    def doubled(places: Sequence[tuple[str, int]]) -> dict[str, list[int]]:
        return {key: [n << ((key, at) in places) for at, n in enumerate(shape)] for key, shape in examples.items()}

    def name_sets_among(places: list[tuple[str, int]]) -> None:
        sets = (chosen for size in range(len(places)) for chosen in itertools.combinations(places, size + 1))
        for chosen in itertools.islice(sets, _MOST_TRIES):
            if all(place in free for place in chosen) and accepts(doubled(chosen)):
                name = f"{chosen[0][0]}.shape[{chosen[0][1]}]"
                lengths[name] = math.gcd(*(examples[operand][at] for operand, at in chosen))
                for operand, at in chosen:
                    axes[operand][at] = Axis(name, examples[operand][at] // lengths[name])
                    free.remove((operand, at))

    for length in sorted({examples[operand][at] for operand, at in free}):
        name_sets_among([(operand, at) for operand, at in free if examples[operand][at] == length])
    name_sets_among(list(free))
    return axes, lengths
