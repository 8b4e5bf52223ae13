"""Running a case's model, as the source of a standalone test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from ..case import Case
from ..onnx import model_of
from ..tensors import convert
from . import Script, array_source


def script(
    case: Case, checks: Sequence[Mapping[str, Any]], stem: str, imports: list[str], load: list[str], run: str
) -> Script:
    """A script in which `load` reads the path `model`, and the expression `run` gives the outputs for `feeds`."""
    model, outputs, dtypes = model_of(case), [case.nodes[-1].name, *case.outputs], case.dtypes()
    forward = [
        *(f"# {line[:200]}" for line in onnx.printer.to_text(onnx.load_from_string(model.bytes).graph).splitlines()),
        f'model = str(Path(__file__).with_name("{stem}.onnx"))',
        *load,
    ]
    for feeds in model.calls():
        forward += ["feeds = {", *(f"    {name!r}: {array_source(array)}," for name, array in feeds.items()), "}"]
        forward.append(f"[{', '.join(outputs)}] = map(np.asarray, {run})")
    files = {f"{stem}.onnx": model.bytes}
    # The data again, in the form of ONNX's own test suite.
    for at, (name, check) in enumerate(zip(outputs, checks, strict=False)):
        right = convert(np.array(check["data"], np.float64), dtypes[name]).reshape(check["shape"])
        files[f"output_{at}.pb"] = numpy_helper.from_array(right, name).SerializeToString()
    for at, (name, array) in enumerate(model.feeds.items() if stem == "model" else ()):
        files[f"input_{at}.pb"] = numpy_helper.from_array(array, name).SerializeToString()
    return Script(imports, forward, files=files)
