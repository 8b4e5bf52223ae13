"""Autograd, modules and Triton, and the benchmark's kernels that matter most."""

import copy
import re
import runpy
import sys

import opdiff
import pytest
from conftest import ROOT, finding, library

torch = library("torch")
sys.path.insert(0, str(ROOT / "benches/fused"))


def silu(x: torch.Tensor):
    return x * x.sigmoid()


def test_a_wrong_gradient_is_found_and_the_type_hint_names_the_library():
    found = finding(lambda x: x * x.sigmoid().detach(), silu, "n", dims={"n": range(1, 9)})
    assert (found.kind, found.lengths) == (
        "gradient",
        {"n": 1},
    ) and "gradient of x[0] should be 0.92767" in found.detail


def test_a_kernel_without_gradients_is_said_to_have_none():
    with pytest.warns(UserWarning, match="only its values were checked"):
        assert opdiff.check(lambda x: silu(x.detach()), silu, "n", cases=20).with_gradients == 0
    with pytest.raises(opdiff.Mismatch, match="gradient of x is missing"):
        opdiff.check(lambda x: silu(x.detach()), silu, "n", grad=True, cases=20)


def test_memory_that_was_never_written_shows():
    def kernel(x):
        y = torch.empty_like(x)
        y[:4] = x[:4] * 0
        return y

    with pytest.raises(opdiff.Mismatch, match="(?s)n = 5.*never have been written"):
        opdiff.check(kernel, lambda x: x * 0, "n", arrays="torch", dims={"n": range(1, 9)})
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_parameters_of_a_module_are_operands():
    norm, options = torch.nn.LayerNorm(8), {"cases": 30}

    def by_hand(x, weight, bias):
        return (x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt() * weight + bias

    class WithoutBias(torch.nn.LayerNorm):
        def forward(self, x):
            return by_hand(x, self.weight, 0 * self.bias)

    for kernel in (by_hand, copy.deepcopy(norm), lambda x: norm(x)):
        assert opdiff.check(kernel, norm, "b n", **options).with_gradients > 15
    # A new module's bias is zero, so only drawn parameters show this.
    assert finding(WithoutBias(8), norm, (torch.ones(2, 8),), **options).kind == "value"
    assert torch.equal(norm.weight, torch.ones(8))


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_flash_attention_and_its_backward_pass_are_no_alarm(dtype):
    from attention import attention, make_attention

    dims = {"h": [1, 2], "s": range(1, 20), "t": range(1, 200), "d": range(1, 20)}
    report = opdiff.check(
        make_attention("flash"), attention, "h s d, h t d, h t d", arrays="torch", dtypes=[dtype], dims=dims, cases=150
    )
    assert report.with_gradients > 40


def test_bf16_attention_that_is_3_percent_off_over_1024_keys_is_found():
    from attention import attention, make_attention

    def kernel(q, k, v):
        return (make_attention("flash")(q, k, v).float() * 1.03).bfloat16()

    options = {"arrays": "torch", "dtypes": ["bf16"], "dims": {"t": [1024], "d": [64]}, "cases": 8}
    assert finding(kernel, attention, "h s d, h t d, h t d", **options).severity == "wrong"


def test_the_triton_example_passes_and_fails_without_its_mask(tmp_path):
    library("triton")
    source = (ROOT / "examples/python/test_triton_rms_norm.py").read_text()
    example = runpy.run_path(ROOT / "examples/python/test_triton_rms_norm.py")
    options = {"arrays": "torch", "dims": {"b": [1, 3]}, "cases": 40}
    assert opdiff.check(example["RmsNorm"].apply, example["rms_norm"], "b n, n", **options).with_gradients > 20
    (tmp_path / "faulty.py").write_text(source.replace("other=0.0", "other=1.0", 1))
    faulty = runpy.run_path(tmp_path / "faulty.py")["RmsNorm"].apply
    assert finding(faulty, example["rms_norm"], "b n, n", **options).lengths == {"b": 1, "n": 3}


def test_the_example_in_the_readme_runs(monkeypatch):
    monkeypatch.setenv("OPDIFF_CASES", "30")
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], scope)
    scope["test_rms_norm"]()
    scope["my_rms_norm"] = lambda x, w: x * w
    with pytest.raises(opdiff.Mismatch):
        scope["test_rms_norm"]()


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (lambda x: (x.float() * 26 + x).to(x.dtype), lambda x: x * 27),
        (torch.nn.functional.silu, lambda x: x / (1 + (-x).exp())),
        (lambda x: x.softmax(-1), lambda x: (e := (x - x.amax(-1, True)).exp()) / e.sum(-1, True)),
        (None, lambda x: torch.nn.functional.layer_norm(x, x.shape[-1:])),
        (None, lambda x: x.log_softmax(-1)),
        (None, lambda x: x.logsumexp(-1)),
        (None, lambda x: x.var(-1)),
    ],
)
def test_other_steps_to_the_same_value_and_torchs_own_roundings_are_no_alarm(kernel, formula):
    options = {"arrays": "torch", "dtypes": ["f32", "bf16"], "dims": {"b": [1, 3], "n": range(2, 100)}, "cases": 160}
    assert opdiff.check(kernel or formula, formula, "b n", **options).with_gradients > 40
