"""The test that kernel authors write today: normal data of one typical shape, and `assert_close`."""

import torch

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def _operands(family, dtype):
    names = family.formula.__code__.co_varnames
    for name, group in zip(names, family.shapes.split(","), strict=False):
        shape = [int(word[:-2] or 1) * family.typical[word[-1]] for word in group.split()]
        domain = family.options.get("domains", {}).get(name)
        if domain is None:
            operand = torch.randn(shape)
        elif domain.kind == "index":
            yield torch.randint(family.typical[domain.details["below"]["name"]], shape)
            continue
        else:
            operand = torch.randn(shape).softmax(-1) if domain.kind == "probabilities" else torch.rand(shape)
        grad = family.options.get("grad", True)
        yield operand.to(dtype).requires_grad_(grad is True or name in (grad or ()))


def _results(function, operands, dtype):
    """The outputs, or the operands of a function that works in place, and then the gradients."""
    torch.manual_seed(1)
    outputs = function(*operands)
    outputs = operands if outputs is None else outputs if isinstance(outputs, tuple) else [outputs]
    tracked = [x for x in operands if x.requires_grad]
    upstreams = [torch.randn(y.shape).to(dtype).to(y.dtype) for y in outputs]
    return [*outputs, *(torch.autograd.grad(outputs, tracked, upstreams) if tracked else ())]


def _differ(got, right, tolerance):
    try:
        torch.testing.assert_close(got, right, **tolerance)
    except AssertionError:
        return True
    return False


def alarms(family, kernel, dtypes, tolerances):
    """For each tolerance, whether the test fails in any dtype. The formula runs in f32, and its results are rounded."""
    failed = [False] * len(tolerances)
    for dtype in map(DTYPES.get, dtypes):
        torch.manual_seed(0)
        operands = list(_operands(family, dtype))
        wide = [
            x.detach().float().clone().requires_grad_(x.requires_grad) if x.is_floating_point() else x for x in operands
        ]
        right = [result.to(dtype) for result in _results(family.formula, wide, dtype)]
        got = _results(kernel, operands, dtype)
        failed = [
            before or _differ(got, right, tolerance) for before, tolerance in zip(failed, tolerances, strict=True)
        ]
    return failed
