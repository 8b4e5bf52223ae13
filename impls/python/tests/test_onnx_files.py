"""Models and arrays as ONNX and NumPy save them, given to the command."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from conftest import case, node, opdiff
from onnx import TensorProto, helper, numpy_helper

X = np.array([[1, -2, 3], [4, 5, -6]], dtype=np.float32)
W = np.array([10, 20, 30], dtype=np.float32)
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]


def op(kind, inputs, outputs, **attrs):
    return helper.make_node(kind, inputs.split(), outputs.split(), **attrs)


def model(*nodes, inputs="x", outputs="y", opset=21, functions=(), **constants):
    def infos(names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names.split()]

    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", infos(inputs), infos(outputs), initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset), OPSETS[1]], functions=functions)


SUB = model(op("Sub", "x w", "y"), inputs="x w")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def value(*paths):
    done = opdiff("eval", *paths)
    assert done.returncode == 0, done.stderr
    output = json.loads(done.stdout)["output"]
    return np.reshape(output["data"], output["shape"]).tolist()


def on_x(proto, x=X):
    onnx.save(proto, "model.onnx")
    np.save("x.npy", x)
    return "model.onnx", "x.npy"


def refusal(*args):
    done = opdiff("replay", *args)
    assert done.returncode == 2, done.stderr
    return done.stderr


def write_test(folder, proto, inputs, outputs):
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(proto, folder / "model.onnx")
    for kind, arrays in [("input", inputs), ("output", outputs)]:
        for at, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"test_data_set_0/{kind}_{at}.pb")


def test_arrays_go_by_name_and_else_by_place():
    onnx.save(SUB, "model.onnx")
    np.savez("named.npz", w=W, x=X)
    np.savez_compressed("unnamed.npz", X.astype(np.float64), W)
    for name, array in [("x", X), ("w", W), ("first", np.asfortranarray(X)), ("second", W.astype(">f4"))]:
        np.save(name, array)
    for files in ["named.npz", "unnamed.npz", "w.npy x.npy", "first.npy second.npy", "second.npy x.npy"]:
        assert value("model.onnx", *files.split()) == (X - W).tolist(), files
    assert 'input "w": no data is given' in refusal("model.onnx", "x.npy")
    np.savez("misnamed.npz", a=X, b=W)
    assert 'misnamed.npz: the array "a" is left over; the model takes ["x", "w"]' in refusal(
        "model.onnx", "misnamed.npz"
    )


def test_an_array_named_as_an_output_is_held_against_the_reference():
    onnx.save(SUB, "sub.onnx")
    np.savez("sub.npz", x=X, w=W, y=X - W)
    assert [opdiff("replay", path).returncode for path in ["sub.onnx", "."]] == [0, 0]
    np.savez("sub.npz", x=X, w=W, y=X - W + 0.001)
    assert "does not reproduce the stored outputs" in refusal(".")


@pytest.mark.parametrize("wrong", range(3))
def test_each_stored_output_is_held_against_the_reference(tmp_path, wrong):
    proto = model(op("Relu", "x", "a"), op("Split", "a", "b c", num_outputs=2), outputs="b a c")
    outputs = [np.maximum(X[:1], 0), np.maximum(X, 0), np.maximum(X[1:], 0)]
    write_test(tmp_path / "right", proto, [X], outputs)
    assert opdiff("replay", "right", "--impl", "scalar").returncode == 0
    outputs[wrong][0, 0] += 0.001
    write_test(tmp_path / "wrong", proto, [X], outputs)
    assert "does not reproduce the stored outputs" in refusal("wrong")


def test_a_test_folder_joins_a_corpus_and_can_be_explained(tmp_path):
    write_test(tmp_path / "test_sub", SUB, [X, W], [X - W])
    assert opdiff("corpus", "add", "test_sub").returncode == 0
    assert json.loads((tmp_path / "corpus/test_sub.json").read_text())["expect"]["output"]["data"][1] == -22
    assert value("corpus") == value("test_sub") == value("test_sub/model.onnx") == value("test_sub/test_data_set_0")
    assert "-22" in opdiff("explain", "test_sub", "--index", "0,1").stdout


def test_a_fault_is_found_through_a_model():
    proto = model(
        helper.make_node(
            "Resize", ["x", "", "", "n"], ["y"], mode="linear", coordinate_transformation_mode="align_corners"
        ),
        n=[2, 1],
    )
    assert opdiff("replay", *on_x(proto), "--impl", "scalar").returncode == 0
    assert opdiff("replay", *on_x(proto), "--impl", "planted:resize-one-output").returncode == 1


def test_shape_arithmetic_is_folded_and_functions_are_inlined(tmp_path):
    leaky = op("LeakyRelu", "a", "b")
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT, ref_attr_name="slope"))
    default = [helper.make_attribute("slope", 0.5)]
    function = helper.make_function("local", "Leak", ["a"], ["b"], [leaky], OPSETS, attribute_protos=default)
    proto = model(
        op("Shape", "x", "lengths"),
        op("Gather", "lengths order", "swapped"),
        op("Reshape", "x swapped", "turned"),
        op("Leak", "turned", "once", domain="local"),
        op("Leak", "once", "twice", domain="local", slope=0.25),
        op("Sqrt", "four", "two"),
        op("Mul", "twice two", "y"),
        functions=[function],
        order=[1, 0],
        four=np.float32(4),
    )
    assert value(*on_x(proto)) == [[2, -0.5], [6, 8], [10, -1.5]]
    opdiff("corpus", "add", *on_x(proto), "--name", "folded")
    nodes = json.loads((tmp_path / "corpus/folded.json").read_text())["nodes"]
    assert [each["op"] for each in nodes] == ["reshape", "leaky_relu", "leaky_relu", "mul"]


@pytest.mark.parametrize(
    ("proto", "x", "expected"),
    [
        (model(op("Softmax", "x", "y"), opset=11), np.zeros((1, 2, 2)), [[[0.25] * 2] * 2]),
        (model(op("Softmax", "x", "y"), opset=13), np.zeros((1, 2, 2)), [[[0.5] * 2] * 2]),
        (model(op("ReduceSum", "x", "y", axes=[1], keepdims=0), opset=11), X, [2, 3]),
        (model(op("Unsqueeze", "x", "y", axes=[0]), opset=11), W, [W.tolist()]),
        (model(op("Split", "x", "y z"), opset=11), X, X[:1].tolist()),
        (model(op("Resize", "x e s", "y"), opset=11, e=W[:0], s=np.float32([2])), W[:2], [10, 10, 20, 20]),
        (model(op("ReduceMin", "x", "low"), op("Clip", "w low", "y"), w=-W), W[:1] - 25, [-10, -15, -15]),
    ],
)
def test_the_forms_of_each_opset(proto, x, expected):
    assert value(*on_x(proto, x)) == expected


def test_external_data(tmp_path):
    proto = model(op("Mul", "x v", "t"), op("Sub", "t w", "y"), v=W * 0 + 2, w=W)
    onnx.save(proto, "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    np.save("x.npy", X)
    assert value("model.onnx", "x.npy") == (2 * X - W).tolist()
    (tmp_path / "weights.bin").write_bytes(bytes(20))
    assert 'initializer "w": f32[3] needs 12 bytes, but it has 8' in refusal("model.onnx", "x.npy")
    (tmp_path / "weights.bin").unlink()
    assert "weights.bin is missing" in refusal("model.onnx", "x.npy")
    proto.graph.initializer[0].external_data[0].value = "../weights.bin"
    (tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
    assert "outside the model's folder" in refusal("model.onnx", "x.npy")


CALL = op("Again", "x", "y", domain="local")
FOREVER = helper.make_graph(
    [], "body", *[[helper.make_empty_tensor_value_info(n) for n in names] for names in ("icv", "cv")]
)


@pytest.mark.parametrize(
    ("proto", "cause"),
    [
        (model(op("Det", "x", "t"), op("Fused", "t", "y", domain="com.example")), "the ops Det, com.example.Fused"),
        (model(op("Relu", "x", "y", slope=1.0)), 'node "y" (Relu): opdiff does not know its attribute slope'),
        (model(op("Relu", "z", "y")), '"z" is no input'),
        (model(op("Relu", "x", "z")), '"y" is no input'),
        (model(op("Add", "x w", "y"), w=W[:2]), "broadcast"),
        (model(op("Add", "x x", "y"), opset=6), "opset 6 is too old"),
        (model(op("Reshape", "x s", "y"), s=[-1, -1]), "cannot become [-1, -1]"),
        (model(op("ConstantOfShape", "s", "y"), s=[1 << 20, 1 << 20]), "2^26"),
        (model(*[op("Neg", "x" + "'" * n, "x" + "'" * (n + 1)) for n in range(300)], outputs="x" + "'" * 300), "256"),
        (model(CALL, functions=[helper.make_function("local", "Again", ["x"], ["y"], [CALL], OPSETS)]), "nested"),
        (model(helper.make_node("Loop", ["", "", "x"], ["y"], body=FOREVER)), "limit of 100000 nodes"),
    ],
)
def test_a_model_that_cannot_be_read_says_why(proto, cause):
    said = refusal(*on_x(proto))
    assert "model.onnx" in said and cause in said and len(said) < 400


def test_a_damaged_file_is_named(tmp_path):
    onnx.save(SUB, "model.onnx")
    np.savez("data.npz", x=X, w=W)
    for name in ["model.onnx", "data.npz"]:
        whole = (tmp_path / name).read_bytes()
        for damaged, cause in [(whole[: len(whole) // 2], "cut short"), (b"version https://git-lfs", "Git LFS")]:
            (tmp_path / name).write_bytes(damaged)
            said = refusal("model.onnx", "data.npz")
            assert name in said and cause in said
        (tmp_path / name).write_bytes(whole)
    assert "data.npz: it is an archive of NumPy arrays, not a case file" in refusal("data.npz")


def write_case(tmp_path, array, **fields):
    (tmp_path / "cases").mkdir(exist_ok=True)
    np.save(tmp_path / "cases/x.npy", array)
    flip = case([{"name": "x", "data": "x.npy", **fields}], node("y", "flip", "x", axes=[0]))
    (tmp_path / "cases/flip.json").write_text(json.dumps(flip))
    return "cases/flip.json"


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8", "i1", "u1", ">i4", "<i8", "?"])
@pytest.mark.parametrize("order", "CF")
def test_a_case_file_may_point_to_an_array(tmp_path, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    assert value(write_case(tmp_path, array)) == array[::-1].tolist()


def test_an_array_must_suit_its_tensor(tmp_path):
    assert value(write_case(tmp_path, W.astype(ml_dtypes.bfloat16), dtype="bf16")) == [30, 20, 10]
    assert value(write_case(tmp_path, np.array([0.1]), dtype="f32")) == [float(np.float32(0.1))]
    for array, fields, cause in [
        (X, {"shape": [3, 2]}, "shape is [3, 2], but data has shape [2, 3]"),
        (X / 2, {"dtype": "i32"}, "0.5, which is no exact i32"),
        (X * 1j, {}, "complex numbers"),
        (np.array([{}]), {}, "pickled objects"),
        (W.astype(ml_dtypes.bfloat16), {}, "raw elements"),
        (X, {"data": "gone.npy"}, "gone.npy"),
        (X, {"data": "flip.json"}, "no .npy file"),
    ]:
        assert cause in refusal(write_case(tmp_path, array, **fields))


def test_an_ignored_field_gets_a_warning(tmp_path):
    done = opdiff("replay", write_case(tmp_path, X, device="cpu"))
    assert done.returncode == 0 and 'warning: cases/flip.json: the unknown field "device"' in done.stderr
