"""The models that opdiff writes are valid in the opset that they state, by ONNX's own checker."""

import json
import shlex

from conftest import PACKAGE, opdiff, python_for

CHECKER = """
import onnx, opdiff, opdiff.onnx

def check(data, feeds):
    model = onnx.load_from_string(data)
    opset = model.opset_import[0]
    assert model.ir_version >= onnx.helper.find_min_ir_version_for([opset]), "the IR is too old"
    # The checker wants a shape for each output, which is left to the runtime.
    del model.graph.output[:]
    onnx.checker.check_model(model)
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    raise opdiff.Unsupported(f"valid in opset {opset.version}")

integers = ["i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8", "bool"]
opdiff.onnx.serve("checker", check, opset=29, dtypes=["f32", "f64", "f16"], integer_dtypes=integers, without=["empty"])
"""


def test_each_opset_gets_valid_models(tmp_path):
    line = shlex.join(["env", f"PYTHONPATH={PACKAGE}", python_for("onnx-reference"), "-c", CHECKER])
    flags = ["--seed", "1", "--cases", "12000", "--max-work", "0", "--jobs", "1", "--no-shrink", "--format", "json"]
    report = json.loads(opdiff("run", "--worker", line, *flags, cwd=tmp_path).stdout)
    assert [finding["fault"]["message"] for finding in report["findings"]] == []
    assert {f"valid in opset {opset}" for opset in range(11, 30)} <= set(report["impls"][0]["reasons"])
