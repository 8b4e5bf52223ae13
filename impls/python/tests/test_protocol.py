import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from conftest import ENV, ROOT, Worker, case, node, stored, tensor
from opdiff import tensors

KERNELS = """
import ctypes, os, numpy as np, opdiff
print("left open", end="", flush=True)

def noisy_flip(x, axes):
    print('{"output": 1}', flush=True)
    os.write(1, b'{"output": 2}')
    return np.flip(x, axes)

def refuse(x):
    raise opdiff.Unsupported("no tiles")

def mul_in_place(a, b):
    a *= b
    return a

opdiff.serve_ops("test", {
    "flip": noisy_flip,
    "tile": refuse,
    "cast": lambda x: x,
    "reshape": lambda x: None,
    "softmax": lambda x, **attrs: np.array([attrs["axis"], len(attrs)]),
    "resize": opdiff.Kernel(lambda x, scales, cubic_coeff_a: np.array([*scales, cubic_coeff_a]), mode=["cubic"]),
    "add": opdiff.Kernel(np.add, lambda g, a, b: (g, g)),
    "sub": opdiff.Kernel(np.subtract, lambda g, a, b: g),
    "mul": opdiff.Kernel(mul_in_place, lambda g, a, b: (g * b, g * a)),
}, dtypes=["f32", "bf16"], version="1.2", without=["empty"])
"""

X = tensor("x", [1, 2], grad=True)
UPSTREAM = {"dtype": "f32", "shape": [2], "data": [1, 10]}


@pytest.fixture(scope="module")
def worker():
    with Worker(sys.executable, "-c", KERNELS) as running:
        yield running


def binary(message, payload):
    def bare(item):
        return {key: value for key, value in item.items() if key != "data"}

    message = {**message, "inputs": [bare(item) for item in message["inputs"]], "bytes": len(payload)}
    if "upstream" in message:
        message["upstream"] = bare(message["upstream"])
    return json.dumps(message).encode() + b"\n" + payload


def test_the_first_line_says_what_the_kernels_can_do(worker):
    hello = dict(worker.hello)
    ops = hello.pop("ops")
    assert hello == {
        "opdiff": 1,
        "name": "test",
        "version": "1.2",
        "framings": ["binary"],
        "dtypes": ["f32", "bf16"],
        "backward": True,
        "without": ["empty"],
    }
    assert (ops["add"], ops["resize"]) == ({"backward": True}, {"backward": False, "mode": ["cubic"]})


@pytest.mark.parametrize(
    ("dtype", "data"),
    [("f32", ["nan", "inf", "-inf", 0.5]), ("i64", [2**63 - 1, -(2**53) - 1]), ("bool", [1, 0]), ("f16", [])],
)
def test_values_survive_the_line_form_and_prints(worker, dtype, data):
    answer = worker.ask(case([tensor("x", data, dtype)], node("y", "flip", "x", axes=[0])))
    assert answer == {"output": {"shape": [len(data)], "data": data[::-1]}}


@pytest.mark.parametrize(
    ("dtype", "size"), [("bool", 1), ("i8", 1), ("bf16", 2), ("f16", 2), ("f32", 4), ("i64", 8), ("f64", 8)]
)
def test_bits_survive_the_binary_framing(worker, dtype, size):
    first, second = (b"\0", b"\1") if dtype == "bool" else (b"\n" * size, b"{" * size)
    request = binary(case([tensor("x", [0, 0], dtype)], node("y", "flip", "x", axes=[0])), first + second)
    assert worker.send(request) == ({"output": {"dtype": dtype, "shape": [2]}, "bytes": 2 * size}, second + first)


def test_gradients_of_several_users_add_in_both_framings(worker):
    inputs = [X, tensor("c", [3, 4]), tensor("unused", [5], shape=[], grad=True)]
    graph = case(inputs, node("p", "mul", "x", "c"), node("q", "mul", "p", "x"), node("y", "add", "q", "x"))
    graph["upstream"] = UPSTREAM
    assert worker.ask(graph) == {
        "output": {"shape": [2], "data": [4, 18]},
        "grads": {"x": {"shape": [2], "data": [7, 170]}, "unused": {"shape": [], "data": [0]}},
    }
    answer, payload = worker.send(binary(graph, struct.pack("<7f", 1, 2, 3, 4, 5, 1, 10)))
    assert (list(answer["grads"]), struct.unpack("<5f", payload)) == (["x", "unused"], (4, 18, 7, 170, 0))


def test_a_misshapen_gradient_is_not_mended(worker):
    inputs = [tensor("x", [1], grad=True), tensor("c", [1, 2])]
    graph = case(inputs, node("p", "add", "x", "x"), node("y", "add", "p", "c"), upstream=UPSTREAM)
    assert worker.ask(graph)["grads"]["x"]["shape"] == [2]


def test_defaults_are_filled_in_and_floats_are_f32(worker):
    x = tensor("x", [1], "f64")
    assert worker.ask(case([x], node("y", "softmax", "x")))["output"]["data"] == [-1, 1]
    assert worker.ask(case([x], node("y", "resize", "x", scales=[0.6])))["output"]["data"] == [
        float(np.float32(0.6)),
        -0.75,
    ]


def test_refusals_and_errors_are_plain_lines_and_the_worker_goes_on(worker):
    assert worker.send(binary(case([X], node("y", "tile", "x")), bytes(8))) == ({"unsupported": "no tiles"}, b"")
    assert worker.ask(case([X], node("y", "pad", "x"))) == {"unsupported": "the op pad"}
    assert "unsupported" in worker.ask(case([X], node("y", "flip", "x", axes=[0]), upstream=UPSTREAM))
    assert "AxisError" in worker.ask(case([X], node("y", "flip", "x", axes=[3])))["error"]
    assert "returned None" in worker.ask(case([X], node("y", "reshape", "x")))["error"]
    assert "for operand 1" in worker.ask(case([X], node("y", "sub", "x", "x"), upstream=UPSTREAM))["error"]
    assert "JSONDecodeError" in worker.send(b"{nonsense\n")[0]["error"]
    assert worker.ask(case([X], node("y", "add", "x", "x")))["output"]["data"] == [2, 4]


def test_bf16_rounds_once_and_to_even():
    values = np.array([1 + 2**-8, 1 + 2**-8 + 1e-12, 1 + 3 * 2**-8, 1e39, 3 * 2.0**-135, -np.inf])
    assert tensors.convert(values, "bf16").tolist() == [1, 1 + 2**-7, 1 + 2**-6, np.inf, 2.0**-133, -np.inf]


def test_a_whole_case_function():
    code = "import opdiff; opdiff.serve('n', lambda case: case.inputs[0].array * len(case.nodes), ops={'add': {}})"
    with Worker(sys.executable, "-c", code) as worker:
        answer = worker.ask(case([X], node("p", "add", "x", "x"), node("y", "add", "p", "x")))
    assert answer == {"output": {"shape": [2], "data": [2, 4]}}


def test_a_misspelt_op_names_the_nearest():
    code = "import opdiff; opdiff.serve_ops('n', {'gathr': abs})"
    done = subprocess.run([sys.executable, "-c", code], env=ENV, capture_output=True, text=True, input="", check=False)
    assert done.returncode == 1 and "the nearest is 'gather'" in done.stderr


@pytest.mark.parametrize("name", ["gather-one-index", "gather-rank-2-indices", "gather-rank-3-indices"])
def test_the_example(name):
    known = stored(f"edges/{name}.json")
    with Worker(sys.executable, ROOT / "examples/python/gather_worker.py") as worker:
        assert worker.ask(known) == known["expect"]
