"""ggml's CPU backend, through the bindings of the package `ggml-python`."""

from collections.abc import Mapping, Sequence
from typing import Any

import ggml

from ..case import Answer, Case, Unsupported
from . import Script
from .ggml_rows import ROWS
from .programs import Programs, Signature
from .refusals import Refusals
from .rows import limits, require

_SETTING_UP = """\
context = ggml.ggml_init(ggml.ggml_init_params(mem_size=1 << 30, mem_buffer=None))

def upload(values):
    lengths = [*reversed(values.shape), 1, 1, 1, 1]
    made = ggml.ggml_new_tensor_4d(context, ggml.GGML_TYPE_F32, *lengths[:4])
    ctypes.memmove(ggml.ggml_get_data(made), values.tobytes(), values.nbytes)
    return made

def download(result):
    held = ctypes.string_at(ggml.ggml_get_data(result), ggml.ggml_nbytes(result))
    return np.frombuffer(held, np.float32).reshape(result.contents.ne[::-1])
"""


class Ggml(Programs):
    """Forward passes in f32, on data of rank 4."""

    rows = ROWS
    refusals = Refusals()

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise Unsupported("ggml runs only on the device cpu")
        super().__init__(["import ctypes", "import ggml"], _SETTING_UP.split("\n"))

    def hello(self) -> dict[str, Any]:
        return {
            "version": ggml.ggml_version().decode(),
            "device": f"cpu, ggml-python {ggml.__version__}",
            "dtypes": ["f32"],
            "integer_dtypes": [],
            "ranks": [0, 1, 2, 3, 4],
            "without": ["empty"],
            "ops": {op: {**own, "ranks": [4]} for op, own in limits(ROWS).items()},
            # Its threads spin while they wait, which is slow on a busy machine.
            "variants": {"threads": [1] * 7 + [3]},
            "valid_only": True,
        }

    def run(self, case: Case) -> Answer:
        require(all(item.dtype == "f32" for item in case.inputs), "other dtypes than f32")
        ggml.ggml_reset(self.scope["context"])
        return super().run(case)

    def script(self, case: Case, checks: Sequence[Mapping[str, Any]], stem: str) -> Script:
        script = super().script(case, checks, stem)
        ggml.ggml_reset(self.scope["context"])
        return script

    def shape(self, tensor: Any) -> tuple[int, ...]:
        return tuple(tensor.contents.ne[::-1])

    def upload(self, dtype: str, tracked: bool) -> str:
        return "upload({})"

    def download(self, dtype: str) -> str:
        return "download({})"

    def driver(self, signature: Signature) -> list[str]:
        threads = int(signature.case.variant.get("threads", 1))
        return [
            f"def run({signature.parameters}):",
            f"    [result] = compute({signature.parameters})",
            "    result, graph = ggml.ggml_cont(context, result), ggml.ggml_new_graph(context)",
            "    ggml.ggml_build_forward_expand(graph, result)",
            f"    assert ggml.ggml_graph_compute_with_ctx(context, graph, {threads}) == 0",
            "    return [result]",
        ]
