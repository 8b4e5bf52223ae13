"""ONNX's own node tests, generated from the `onnx` package and replayed on `scalar`."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import opdiff
from onnx.backend.test.case.node import collect_testcases

TENSOR_ONLY = 2199
REPRODUCED = 1833
# Those of them with no op left once constants are folded, such as the tests of Shape and Identity.
ONLY_COPIES = 32

# What opdiff lacks, as its messages name it.
UNKNOWN_OPS = """
    AffineGrid Bernoulli BitCast BlackmanWindow CausalConvWithState Compress ConvInteger DFT DeformConv
    DequantizePacked Det GRU GroupedMatMul HammingWindow HannWindow ImageDecoder LRN LSTM LinearAttention MaxUnpool
    MelWeightMatrix NonMaxSuppression NonZero OptionalGetElement OptionalHasElement Pack QLinearConv RNN
    RandomUniformLike ReverseSequence RoiAlign STFT TensorScatter TfIdfVectorizer Unique Unpack Upsample
    ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.Binarizer ai.onnx.ml.TreeEnsemble ai.onnx.preview.FlexAttention
    ai.onnx.preview.training.Adagrad ai.onnx.preview.training.Adam ai.onnx.preview.training.Momentum
"""
UNKNOWN_TYPES = "FLOAT4E2M1 FLOAT8E4M3FNUZ FLOAT8E5M2FNUZ FLOAT8E8M0 INT2 STRING UINT2"

# Every other test that fails, with words of its message.
DIFFERS = "does not reproduce the stored outputs"
EXPLAINED = {
    # The outputs are stored with four decimals.
    "averagepool_2d_ceil_last_window_starts_on_pad": DIFFERS,
    "gridsample_bicubic": DIFFERS,
    # The model computes in f64, but the outputs were computed in f32 and are further off than one rounding.
    "mish_expanded_ver29": DIFFERS,
    # The outputs count the taps that ceil_mode puts beyond the padding. PyTorch and opdiff do not.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": DIFFERS,
    # Both are invalid in opdiff: to crop more than an axis has, and the greatest of no integers or bools.
    "constant_pad_negative_pads": "the pads crop more",
    "reduce_max_empty_set_bool": "the extreme of an empty axis",
    # max_pool gives no indices, and the scatters have no mean.
    "maxpool_with_argmax_2d_precomputed_pads": "opdiff gives only 1",
    "maxpool_with_argmax_2d_precomputed_strides": "opdiff gives only 1",
    "scatter_elements_mean": 'unknown name "mean"',
    "scatter_elements_mean_integer": 'unknown name "mean"',
    "scatternd_mean": 'unknown name "mean"',
    "scatternd_mean_integer": 'unknown name "mean"',
    # Unrolled, their Scan is too long for a case.
    "logcumsumexp_bfloat16_expanded": "over the limit of 256",
    "logcumsumexp_float16_expanded": "over the limit of 256",
    "scan_sum": "it meant something else in opset 8",
    "training_dropout": "it is random",
    "training_dropout_default": "it is random",
    "training_dropout_default_mask": "it is random",
    "training_dropout_mask": "it is random",
}


def write(test, folder):
    folder.mkdir()
    (folder / "model.onnx").write_bytes(test.model.SerializeToString())
    graph = test.model.graph
    for number, (inputs, outputs) in enumerate(test.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for kind, values, infos in [("input", inputs, graph.input), ("output", outputs, graph.output)]:
            for at, (value, info) in enumerate(zip(values, infos, strict=False)):
                is_proto = isinstance(value, onnx.TensorProto)
                stored = value if is_proto else onnx.numpy_helper.from_array(np.asarray(value), info.name)
                (data_set / f"{kind}_{at}.pb").write_bytes(stored.SerializeToString())


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """The names of the tests, the report, and the warnings."""
    root = tmp_path_factory.mktemp("node")
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases()
    for test in tests:
        if all(info.type.HasField("tensor_type") for info in [*test.model.graph.input, *test.model.graph.output]):
            write(test, root / test.name.removeprefix("test_"))
    names = sorted(path.name for path in root.iterdir())
    done = opdiff("replay", *names, "--impl", "scalar", "--no-shrink", "--format", "json", cwd=root)
    return names, json.loads(done.stdout), done.stderr


def name_in(path):
    return Path(path).parts[0]


def refusals(report):
    return {name_in(path): cause for path, cause in (problem.split(": ", 1) for problem in report["problems"])}


def test_the_stored_outputs_are_reproduced(replayed):
    names, report, stderr = replayed
    assert [each for each in report["replayed"] if each["outcome"] != "passed"] == []
    passed = {name_in(each["file"]) for each in report["replayed"]} - refusals(report).keys()
    assert (len(names), len(passed)) == (TENSOR_ONLY, REPRODUCED)
    assert passed | refusals(report).keys() == set(names)
    assert stderr.count("only a copy is checked") == ONLY_COPIES
    # An element with no finite bound would match any stored value.
    (scalar,) = report["impls"]
    assert scalar["not_judged"] < scalar["elements"] / 1000


def test_each_failure_is_explained(replayed):
    ops, types, others = set(), set(), {}
    for name, cause in refusals(replayed[1]).items():
        if unknown := re.fullmatch("opdiff does not know the ops? (.*)", cause):
            ops.update(unknown[1].split(", "))
        elif unknown := re.search("no dtype for the element type (.*)", cause):
            types.add(unknown[1])
        else:
            words = EXPLAINED.get(name, cause)
            others[name] = words if words in cause else cause
    assert others == EXPLAINED
    assert ops == set(UNKNOWN_OPS.split())
    assert types == set(UNKNOWN_TYPES.split())
