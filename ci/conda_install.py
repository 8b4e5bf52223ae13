"""Installs conda-forge packages into a folder, with neither conda nor root.

Usage: conda_install.py PREFIX SPEC...
"""

import asyncio
import sys
from pathlib import Path

from rattler import MatchSpec, PrefixRecord, VirtualPackage, install, solve


def is_installed(prefix: Path, specs: list[MatchSpec]) -> bool:
    records = [PrefixRecord.from_path(path) for path in prefix.glob("conda-meta/*.json")]
    return all(any(spec.matches(record) for record in records) for spec in specs)


async def main(prefix: Path, specs: list[MatchSpec]) -> None:
    if not is_installed(prefix, specs):
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1]), [MatchSpec(spec) for spec in sys.argv[2:]]))
