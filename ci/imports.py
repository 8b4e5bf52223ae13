"""Checks that imports in the oracle run one way: from room to room, and from file to file."""

import graphlib
import re
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "oracle" / "src"
# Each room uses only those before it.
ROOMS = [
    "tensor",
    "bound",
    "feature",
    "primitive",
    "reference",
    "ops",
    "case",
    "verdict",
    "formats",
    "backend",
    "protocol",
]
DEFINITION = re.compile(
    r"^(?: {4})?pub(?:\(\w+\))? (?:struct|enum|trait|type) (\w+)|^pub(?:\(\w+\))? (?:fn|const) (\w+)", re.M
)
OWN_PATH = re.compile(r"\b(?:crate|super)::((?:\w+::)*(?:\{[^;]*\}|\w+))")


def room(path: Path) -> str:
    return path.relative_to(SOURCES).parts[0].removesuffix(".rs")


def nearest(user: Path, candidates: list[Path]) -> Path:
    """Of several files that define a name, the one that shares most folders with its user."""
    return max(candidates, key=lambda path: sum(a == b for a, b in zip(path.parts, user.parts, strict=False)))


def imports() -> dict[Path, set[Path]]:
    """For each file, those that define what it names. Files that only list modules are looked through."""
    texts = {path: re.sub(r"//.*", "", path.read_text()) for path in SOURCES.rglob("*.rs")}
    texts = {path: text for path, text in texts.items() if path.name not in ("mod.rs", "lib.rs")}
    homes: dict[str, list[Path]] = {}
    for path, text in texts.items():
        for name in {path.stem, *("".join(found) for found in DEFINITION.findall(text))} - set(ROOMS):
            homes.setdefault(name, []).append(path)
    used: dict[Path, set[Path]] = {}
    for path, text in texts.items():
        used[path] = set()
        for stated in OWN_PATH.findall(text):
            words = re.findall(r"\w+", stated)
            for word in words:
                found = [home for home in homes.get(word, []) if words[0] not in ROOMS or room(home) == words[0]]
                used[path] |= {nearest(path, found)} - {path} if found else set()
    return used


def main() -> int:
    used = imports()
    problems = [
        f"{path.relative_to(SOURCES)} uses {other.relative_to(SOURCES)}, which is in a later room"
        for path, others in used.items()
        for other in others
        if ROOMS.index(room(other)) > ROOMS.index(room(path))
    ]
    try:
        graphlib.TopologicalSorter(used).prepare()
    except graphlib.CycleError as cycle:
        problems.append("a circle of imports: " + ", ".join(str(path.relative_to(SOURCES)) for path in cycle.args[1]))
    print("\n".join(problems) or f"no circle among {len(used)} files")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
