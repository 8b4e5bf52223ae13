import subprocess
import sys

import numpy as np
import pytest
from conftest import ENV, MODULES, Worker, case, node, python_for, stored, tensor

# Edge cases that all three frameworks get right.
EDGES = [
    "broadcast-both-sides",
    "broadcast-lower-rank",
    "gather-one-index",
    "gather-quantized-table",
    "gather-rank-3-indices",
    "index-select-rank-2-indices",
    "linear-corners-28-to-24",
    "linear-corners-one-output",
    "linear-fractional-scale",
    "nearest-exact-2-to-4",
    "resize-fan-out",
]

ROW = tensor("x", [1, 2, 4], shape=[1, 1, 3])
SQUARE = tensor("x", [1, 2, 3, 4], shape=[2, 2])
PAIR = tensor("w", [1, 10], shape=[1, 1, 2])
# Ops whose attributes take more than renaming, each with its inputs and its result.
TRANSLATED = [
    ("flip", [SQUARE], {"axes": [-1]}, [2, 1, 4, 3]),
    ("slice", [ROW], {"starts": [-9], "ends": [2**63 - 1], "axes": [-1], "steps": [2]}, [1, 4]),
    ("permute", [SQUARE], {}, [1, 3, 2, 4]),
    ("expand", [ROW], {"shape": [2, 1]}, [1, 2, 4, 1, 2, 4]),
    ("reshape", [tensor("x", [], shape=[3, 0])], {"shape": [0, 2]}, []),
    ("concat", [SQUARE, {**SQUARE, "name": "w"}], {}, [1, 2, 3, 4, 1, 2, 3, 4]),
    ("cast", [tensor("x", [2049])], {"to": "f16"}, [2048]),
    ("prod", [SQUARE], {"keepdims": 0}, [24]),
    ("cumsum", [SQUARE], {}, [1, 2, 4, 6]),
    ("pad", [ROW], {"pads": [1, 0], "axes": [2], "constant_value": 7}, [7, 1, 2, 4]),
    ("pad", [ROW], {"pads": [0, 0, 1, 0, 0, 2], "mode": "reflect"}, [2, 1, 2, 4, 2, 1]),
    ("max_pool", [ROW], {"kernel_shape": [2]}, [2, 4]),
    ("avg_pool", [ROW], {"kernel_shape": [2], "pads": [1, 1]}, [1, 1.5, 3, 4]),
    ("conv", [ROW, PAIR], {"auto_pad": "same_upper"}, [21, 42, 4]),
    ("conv_transpose", [ROW, PAIR], {"strides": [2]}, [1, 10, 2, 20, 4, 40]),
    ("remainder", [tensor("x", [-7]), tensor("w", [3])], {"fmod": 1}, [-1]),
]


@pytest.fixture(scope="module", params=MODULES)
def worker(request):
    with Worker(python_for(request.param), "-m", "opdiff.adapters", request.param) as running:
        yield running


def for_worker(hello, known):
    if not hello["backward"]:
        known.pop("upstream", None)
        known["expect"].pop("grads", None)
    return known


def assert_close(got, want):
    assert got["shape"] == want["shape"]
    np.testing.assert_allclose(got["data"], want["data"], rtol=1e-5, atol=1e-5)


def test_the_version_is_the_frameworks(worker):
    name = worker.hello["name"]
    distribution = MODULES[name][-1]
    code = f"import importlib.metadata; print(importlib.metadata.version({distribution!r}))"
    assert subprocess.check_output([python_for(name), "-c", code], text=True).strip() == worker.hello["version"]


@pytest.mark.parametrize("name", EDGES)
def test_edge_cases(worker, name):
    known = for_worker(worker.hello, stored(f"edges/{name}.json"))
    answer = worker.ask(known)
    assert_close(answer["output"], known["expect"]["output"])
    for input_name, grad in known["expect"].get("grads", {}).items():
        assert_close(answer["grads"][input_name], grad)


@pytest.mark.parametrize(("op", "inputs", "attrs", "result"), TRANSLATED, ids=[row[0] for row in TRANSLATED])
def test_translated_attributes(worker, op, inputs, attrs, result):
    answer = worker.ask(case(inputs, node("y", op, *(item["name"] for item in inputs), **attrs)))
    assert answer["output"]["data"] == result


def test_a_loaded_model_serves_other_shapes_and_attributes(worker):
    def total(x, **attrs):
        return worker.ask(case([x], node("y", "sum", "x", **attrs)))["output"]

    assert total(SQUARE, axes=[0]) == {"shape": [1, 2], "data": [4, 6]}
    assert total(ROW, axes=[2]) == {"shape": [1, 1, 1], "data": [7]}
    assert total({**ROW, "dtype": "f64"}, axes=[2]) == {"shape": [1, 1, 1], "data": [7]}
    assert total(SQUARE, axes=[0], keepdims=0) == {"shape": [2], "data": [4, 6]}


def test_a_refusal_is_not_an_error(worker):
    assert "unsupported" in worker.ask(case([ROW], node("y", "resize", "x", mode="lanczos3", sizes=[1, 1, 2])))
    assert "error" in worker.ask(stored("invalid/index-past-the-end.json"))


def test_pooling_without_channels_is_done_or_refused(worker):
    pooling = node("y", "avg_pool", "x", kernel_shape=[1, 1, 1])
    assert "error" not in worker.ask(case([tensor("x", [], shape=[1, 0, 1, 1, 1])], pooling))


def test_a_test_takes_no_name_that_is_code(worker):
    hostile = case([tensor("x = 1; import os #", [1])], node("y", "add", "x = 1; import os #", "x = 1; import os #"))
    plan = {"case": hostile, "about": [], "checks": [], "totals": [], "any_nonfinite": False}
    assert "cannot name a variable" in worker.ask({"opdiff": 1, "test": plan})["error"]


def test_a_bad_device_gets_a_message():
    command = [python_for("onnxruntime"), "-m", "opdiff.adapters", "onnxruntime", "--device", "abacus"]
    done = subprocess.run(command, env=ENV, capture_output=True, text=True, check=False)
    assert (done.returncode, "no device 'abacus'" in done.stderr, "Traceback" in done.stderr) == (3, True, False)


def test_a_missing_framework_says_how_to_get_it():
    code = "import runpy, sys; sys.modules['torch'] = None; runpy.run_module('opdiff.adapters', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", code, "torch"], env=ENV, capture_output=True, text=True, check=False)
    assert done.returncode == 3 and "opdiff setup torch" in done.stderr
