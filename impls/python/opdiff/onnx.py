"""What a worker for an ONNX runtime needs: opdiff writes the models, and the worker runs them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import worker
from .case import Answer, Case, Model, Unsupported
from .tensors import Array

__all__ = ["Model", "answer", "model_of", "serve"]


def model_of(case: Case) -> Model:
    """The model that came with a case."""
    if case.model is None:
        raise Unsupported("a case that ONNX cannot state")
    return case.model


def answer(case: Case, outputs: Sequence[Array]) -> Answer:
    """The answer that has the outputs of the case's model."""
    return Answer(outputs[0], outputs=dict(zip(case.outputs, outputs[1:], strict=True)))


def serve(
    name: str,
    run: Callable[[bytes, Mapping[str, Array]], Sequence[Array]],
    *,
    opset: int,
    limits: Mapping[str, Mapping[str, Any]] | None = None,
    **hello: Any,
) -> None:
    """Answers cases with `run(model, feeds)`, which returns the model's outputs in order.

    It gets every op that ONNX has up to `opset`. `limits` narrows some, as the `ops` of `opdiff.serve` do, and the
    other keywords are that function's.
    """

    def run_case(case: Case) -> Answer:
        model = model_of(case)
        return answer(case, run(model.bytes, model.feeds))

    worker.serve(name, run_case, ops=limits or {}, onnx={"opset": opset}, **hello)
