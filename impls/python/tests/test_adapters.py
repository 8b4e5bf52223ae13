import json
import shlex
import subprocess
import sys

import pytest
from conftest import ENV, MODULES, PACKAGE, Worker, case, node, opdiff, python_for, stored, tensor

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
# Ops whose attributes take more than renaming, each with its inputs.
TRANSLATED = [
    ("flip", [SQUARE], {"axes": [-1]}),
    ("slice", [ROW], {"starts": [-9], "ends": [2**63 - 1], "axes": [-1], "steps": [2]}),
    ("permute", [SQUARE], {}),
    ("expand", [ROW], {"shape": [2, 1]}),
    ("reshape", [tensor("x", [], shape=[3, 0])], {"shape": [0, 2]}),
    ("concat", [SQUARE, {**SQUARE, "name": "w"}], {"axis": 0}),
    ("cast", [tensor("x", [2049])], {"to": "f16"}),
    ("prod", [SQUARE], {"keepdims": 0}),
    ("cumsum", [SQUARE], {}),
    ("pad", [ROW], {"pads": [1, 0], "axes": [2], "constant_value": 7}),
    ("pad", [ROW], {"pads": [0, 0, 1, 0, 0, 2], "mode": "reflect"}),
    ("max_pool", [ROW], {"kernel_shape": [2]}),
    ("avg_pool", [ROW], {"kernel_shape": [2], "pads": [1, 1]}),
    ("conv", [ROW, PAIR], {"auto_pad": "same_upper"}),
    ("conv_transpose", [ROW, PAIR], {"strides": [2]}),
    ("remainder", [tensor("x", [-7]), tensor("w", [3])], {"fmod": 1}),
]


@pytest.fixture(scope="module", params=MODULES)
def worker(request):
    with Worker(python_for(request.param), "-m", "opdiff.adapters", request.param) as running:
        yield running


@pytest.fixture
def replay(worker, tmp_path):
    """Gives the outcome of each case. The command writes the models that ONNX runtimes are sent."""

    def outcomes(*cases):
        for number, each in enumerate(cases):
            (tmp_path / f"{number:03}.json").write_text(json.dumps(each))
        line = shlex.join(["env", f"PYTHONPATH={PACKAGE}", *worker.process.args])
        report = json.loads(opdiff("replay", tmp_path, "--worker", line, "--no-shrink", "--format", "json").stdout)
        return [each["outcome"] for each in report["replayed"]]

    return outcomes


def test_the_version_is_the_frameworks(worker):
    name = worker.hello["name"]
    distribution = MODULES[name][-1]
    code = f"import importlib.metadata; print(importlib.metadata.version({distribution!r}))"
    assert subprocess.check_output([python_for(name), "-c", code], text=True).strip() == worker.hello["version"]


def test_edge_cases(worker, replay):
    cases = [stored(f"edges/{name}.json") for name in EDGES]
    for known in [] if worker.hello["backward"] else cases:
        del known["expect"]
        known.pop("upstream", None)
        known["inputs"] = [{**item, "grad": False} for item in known["inputs"]]
        # With any shapes, ONNX Runtime has the fault of corpus/onnxruntime/resize-constant-open-sizes.json.
        known["variant"] = {"shapes": "symbolic"}
    assert dict(zip(EDGES, replay(*cases), strict=True)) == dict.fromkeys(EDGES, "passed")


def test_translated_attributes(replay):
    cases = [
        case(inputs, node("y", op, *(item["name"] for item in inputs), **attrs)) for op, inputs, attrs in TRANSLATED
    ]
    assert [
        (row[0], outcome) for row, outcome in zip(TRANSLATED, replay(*cases), strict=True) if outcome != "passed"
    ] == []


def test_a_loaded_model_serves_other_shapes_and_attributes(replay):
    def total(x, **attrs):
        return case([x], node("y", "sum", "x", **attrs))

    wide = {**ROW, "dtype": "f64"}
    cases = [total(SQUARE, axes=[0]), total(ROW, axes=[2]), total(wide, axes=[2]), total(SQUARE, axes=[0], keepdims=0)]
    assert replay(*cases) == ["passed"] * 4


def test_a_refusal_is_not_an_error(replay):
    lanczos = case([ROW], node("y", "resize", "x", mode="lanczos3", sizes=[1, 1, 2]))
    assert replay(lanczos, stored("invalid/index-past-the-end.json")) == ["unsupported", "rejected"]


def test_pooling_without_channels_is_done_or_refused(replay):
    pooling = node("y", "avg_pool", "x", kernel_shape=[1, 1, 1])
    assert replay(case([tensor("x", [], shape=[1, 0, 1, 1, 1])], pooling)) in (["passed"], ["unsupported"])


@pytest.mark.parametrize("worker", ["onnxruntime"], indirect=True)
def test_a_refusal_that_the_optimizer_causes_is_a_fault(replay):
    pooling = node("y", "max_pool", "t", kernel_shape=[1])
    # The optimizer moves the pool before the dequantize, which takes a QuantizeLinear that has no i32 kernel.
    levels, scale = tensor("x", [1, 2], "i32", [1, 1, 2]), tensor("s", [0.5], shape=[], constant=True)
    moved = case([levels, scale], node("t", "dequantize", "x", "s"), pooling)
    no_channels = case([tensor("x", [], shape=[1, 0, 1])], node("t", "neg", "x"), pooling)
    assert replay(moved, no_channels) == ["failed", "unsupported"]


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
