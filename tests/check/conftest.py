"""Tests of `opdiff.check`. They use the package in this checkout, and the command that cargo has built."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "impls/python"

sys.path.insert(0, str(PACKAGE))
os.environ["PYTHONPATH"] = str(PACKAGE)
os.environ.setdefault(
    "OPDIFF_BINARY", str(Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/opdiff")
)
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TRITON_INTERPRET", "1")


def library(name):
    """The module. Without it the tests are skipped, unless OPDIFF_REQUIRE names it."""
    if name in os.environ.get("OPDIFF_REQUIRE", "").replace(",", " ").split():
        return importlib.import_module(name)
    return pytest.importorskip(name)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("OPDIFF_OUT", "OPDIFF_CONFIG", "OPDIFF_SEED", "OPDIFF_CASES"):
        monkeypatch.delenv(variable, raising=False)


def finding(kernel, formula, shapes, scope=None, **options):
    """The worst finding. Its code must fail with the kernel, which shows that it reproduces the fault."""
    import opdiff

    with pytest.raises(opdiff.Mismatch) as caught:
        opdiff.check(kernel, formula, shapes, **options)
    found = caught.value.findings[0]
    assert "opdiff." not in found.code and str(found) in str(caught.value)
    if found.kind not in ("flaky", "error"):
        with pytest.raises(AssertionError):
            run_code(found, kernel, scope)
    return found


def run_code(found, kernel, scope=None):
    name = getattr(kernel, "__name__", "kernel")
    exec(found.code, {name if name.isidentifier() else "kernel": kernel, **(scope or {})})


def python(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, check=False)
