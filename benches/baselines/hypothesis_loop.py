"""The check that a runtime author writes with Hypothesis: `onnx.reference` against ONNX Runtime.

It resizes the last two axes of rank-4 f32 tensors with lengths from 1 to 8 on one thread, and prints the cases
checked per CPU second. Each model is loaded once, and the data comes from a drawn seed, which is faster than
drawing each element. A mismatch is not raised, so that shrinking does not enter the figure.
Usage: hypothesis_loop.py [SECONDS]
"""

import functools
import sys
import time
from typing import Any

import numpy as np
import onnxruntime
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

LENGTH = st.integers(1, 8)
CASES = st.tuples(
    st.tuples(LENGTH, LENGTH, LENGTH, LENGTH),
    st.tuples(LENGTH, LENGTH),
    st.sampled_from(["nearest", "linear", "cubic"]),
    st.sampled_from(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]),
    st.integers(0, 2**32 - 1),
)


@functools.cache
def load(mode: str, transform: str) -> tuple[Any, Any]:
    node = helper.make_node(
        "Resize", ["x", "", "", "sizes"], ["y"], mode=mode, coordinate_transformation_mode=transform
    )
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in "xy")
    sizes = helper.make_tensor_value_info("sizes", TensorProto.INT64, [4])
    graph = helper.make_graph([node], "resize", [x, sizes], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return ReferenceEvaluator(model), session


def check_one(shape: tuple[int, ...], size: tuple[int, ...], mode: str, transform: str, data_seed: int) -> bool:
    x = np.random.default_rng(data_seed).standard_normal(shape, np.float32)
    feeds = {"x": x, "sizes": np.array([*shape[:2], *size], np.int64)}
    want, got = (runner.run(None, feeds)[0] for runner in load(mode, transform))
    return bool(np.allclose(got, want, rtol=1e-4, atol=1e-5))


def check_many(run_seed: int) -> int:
    """One property test of the usual size. Returns the number of cases."""
    verdicts = []

    @seed(run_seed)
    @settings(deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(CASES)
    def agrees(case: Any) -> None:
        verdicts.append(check_one(*case))

    agrees()
    return len(verdicts)


def main(seconds: float) -> None:
    check_many(0)  # Loads the models, and Hypothesis' own lazy imports.
    cases, start = 0, time.process_time()
    while (spent := time.process_time() - start) < seconds:
        cases += check_many(cases + 1)
    print(round(cases / spent))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 3.0)
