"""Writes model.onnx for docs/start-model.md: a dense layer, and attention pooling over a sequence of tokens.

ONNX Runtime 1.32 gets its last two nodes wrong. With --no-transpose, the model computes the same in one node.
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 32

nodes = [
    helper.make_node("MatMul", ["tokens", "weight"], ["projected"], name="dense"),
    helper.make_node("Tanh", ["projected"], ["hidden"], name="activation"),
    helper.make_node("MatMul", ["hidden", "query"], ["scores"], name="score"),
    helper.make_node("Softmax", ["scores"], ["attention"], name="normalize"),
]
if "--no-transpose" in sys.argv:
    nodes.append(helper.make_node("MatMul", ["attention", "hidden"], ["pooled"], name="pool"))
else:
    nodes.append(helper.make_node("Transpose", ["hidden"], ["columns"], name="transpose", perm=[1, 0]))
    nodes.append(helper.make_node("MatMul", ["columns", "attention"], ["pooled"], name="pool"))

random = np.random.default_rng(0)
weights = [
    numpy_helper.from_array(random.normal(0, WIDTH**-0.5, shape).astype(np.float32), name)
    for name, shape in [("weight", (WIDTH, WIDTH)), ("query", (WIDTH,))]
]
inputs = [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["sequence", WIDTH])]
outputs = [helper.make_tensor_value_info("pooled", TensorProto.FLOAT, [WIDTH])]
graph = helper.make_graph(nodes, "attention_pooling", inputs, outputs, weights)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
onnx.checker.check_model(model, full_check=True)
onnx.save(model, "model.onnx")
