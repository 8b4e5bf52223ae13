"""What a check leaves on disk, and how it behaves as part of a test suite."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import opdiff
import pytest
from conftest import finding, library, python


def double(x):
    return x * 2


def test_a_failure_is_tried_first_next_time_until_it_passes():
    lengths, state = [], {"limit": 100}

    def kernel(x):
        lengths.append(len(x))
        return x * 2 + (len(x) > state["limit"])

    found = finding(kernel, double, "n")
    assert json.loads((found.folder / "case.json").read_text())["nodes"][0]["op"] == "custom"
    for limit in (100, 10**6):
        lengths.clear()
        state["limit"] = limit
        finding(kernel, double, "n") if limit == 100 else opdiff.check(kernel, double, "n", cases=5)
        assert lengths[0] == 101
    assert not list(Path("opdiff-out/checks").iterdir())


CRASH = """
import os, sys, opdiff

def kernel(x):
    print(len(x), flush=True)
    if len(x) > 1000:
        os._exit(9)
    return x * 2

opdiff.check(kernel, lambda x: x * 2, "n")
"""


def test_a_crash_leaves_its_case_behind():
    first, second = python("-c", CRASH), python("-c", CRASH)
    assert (first.returncode, second.returncode) == (9, 9) and "the process ended during the case" in first.stderr
    assert second.stdout.split() == first.stdout.split()[-1:] != first.stdout.split()
    (case,) = Path("opdiff-out/findings").glob("*-crash/case.json")
    assert json.loads(case.read_text())["inputs"][0]["shape"] == [int(second.stdout)]


def test_an_accepted_finding_passes_and_hides_no_other():
    state = {"error": 1, "also": False}

    def kernel(x):
        return x * 2 + state["error"] * (len(x) > 100) + np.float32(state["also"] and len(x) == 1)

    command = [os.environ["OPDIFF_BINARY"], "accept", finding(kernel, double, "n").folder, "--reason", "long rows"]
    subprocess.run(command, check=True, capture_output=True)
    report = opdiff.check(kernel, double, "n", seed=5, cases=60)
    assert [found.known for found in report.findings] == ["long rows"]
    state["error"] = 2
    assert finding(kernel, double, "n").lengths == {"n": 101}
    state.update(error=1, also=True)
    assert finding(kernel, double, "n").lengths == {"n": 1}


def test_the_same_seed_gives_the_same_cases():
    def data(seed):
        seen = []
        opdiff.check(lambda x: seen.append(x.tobytes()) or x * 2, double, "n", seed=seed, cases=30, compiles=False)
        return seen

    assert data(1) == data(1) != data(2)


def test_a_time_limit_ends_the_search():
    assert opdiff.check(lambda x: time.sleep(0.05) or x * 2, double, "n", time=0.2, cases=1000).cases < 10


def test_a_folder_that_cannot_be_written_hides_no_finding():
    Path("opdiff-out").write_text("a file")
    assert finding(lambda x: x * 3, double, "n").folder is None


SUITE = """
import opdiff, pytest

@pytest.mark.parametrize("factor", [2, 3, 2, 4])
def test_scaling(factor):
    opdiff.check(lambda x: x * factor, lambda x: x + x, "n", cases=20)

def test_a_worker_is_no_test():
    opdiff.serve_ops("mine", {"add": lambda a, b: a + b})
"""


def test_a_suite_runs_under_xdist_and_serve_ops_in_it_points_to_check():
    library("xdist")
    Path("test_suite.py").write_text(SUITE)
    said = python("-m", "pytest", "-q", "-n", "2", "test_suite.py").stdout
    assert "3 failed, 2 passed" in said and "In a test, call opdiff.check" in said
    assert "should be 2 exactly, got 3" in said and "should be 2 exactly, got 4" in said


def test_a_missing_command_is_an_error(monkeypatch):
    monkeypatch.setenv("OPDIFF_BINARY", "no-such-command")
    with pytest.raises(opdiff.CheckError, match="does not start"):
        opdiff.check(double, double, "n")
