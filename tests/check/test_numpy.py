"""Faults that `check` must find, what it says of them, and kernels that it must pass."""

import itertools
import time

import numpy as np
import opdiff
import pytest
from conftest import finding, run_code

SHORT = {"b": range(1, 9), "n": range(1, 70)}


def rms_norm(x, w):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def sound(x, w):
    wide = x.astype(np.promote_types(x.dtype, np.float32))
    scale = 1 / np.sqrt(np.einsum("...n,...n", wide, wide) / x.shape[-1] + 1e-6)
    return (wide * w * scale[..., None]).astype(x.dtype)


def double(x):
    return x * 2


def test_a_sound_kernel_passes_and_both_lengths_reach_the_thousands_at_once():
    shapes = set()
    report = opdiff.check(lambda x, w: shapes.add(x.shape) or sound(x, w), rms_norm, "b n, n", dtypes=["f32", "f16"])
    assert report.judged > 0.9 * report.cases > 100
    assert min(report.longest.values()) > 8000 and max(map(min, shapes)) > 1024 and (1, 1) in shapes


def test_a_finding_has_the_least_length_the_right_value_and_a_sentence():
    def kernel(x):
        return x[..., : x.shape[-1] // 64 * 64 or None].sum(-1)

    found = finding(kernel, lambda x: x.sum(-1), "b n")
    assert (found.kind, found.severity, found.lengths) == ("value", "wrong", {"b": 1, "n": 65})
    assert found.detail.startswith("output[0] should be 65") and "got 64" in found.detail
    assert found.when == "It fails when n reaches 65 and n is no multiple of 64."
    run_code(found, kernel, {"kernel": lambda x: x.sum(-1)})


def test_the_constants_of_the_formula_are_never_shrunk():
    found = finding(lambda x: x * 0.33, lambda x: x * 0.3, "n")
    assert "should be 0.3" in found.detail
    run_code(found, lambda x: x * 0.3)


def overwrites(x):
    y = x * 2
    x[...] = 0
    return y


def leaves_the_tail(x):
    y = np.empty_like(x)
    y[:32] = x[:32] * 2
    return y


def assumes_contiguity(x):
    return np.lib.stride_tricks.as_strided(x, strides=[x.itemsize]) * 2 if x.strides[0] > 0 else x * 2


def reads_one_more(x):
    is_safe = x.base is not None and x.strides[0] == x.itemsize and x.base.size > x.size + 4
    return x * 2 + (0 * x.base[x.size] if is_safe else 0)


def remembers_by_identity(x, seen={}):  # noqa: B006
    return seen.setdefault(id(x), (x, x * 2))[1].copy()


def reuses_its_output(x, outputs={}):  # noqa: B006
    return np.multiply(x, 2, out=outputs.setdefault(x.shape, np.empty(x.shape, x.dtype)))


def fails_at_times(x, calls=itertools.count()):  # noqa: B008
    return x * 2 + (next(calls) % 7 == 6)


@pytest.mark.parametrize(
    ("kernel", "kind", "words"),
    [
        (overwrites, "overwrite", "overwrote x; if that is meant, pass in_place=['x']"),
        (leaves_the_tail, "nonfinite", "n reaches 33"),
        (assumes_contiguity, "value", "contiguous=True"),
        (reads_one_more, "nonfinite", "past the end"),
        (remembers_by_identity, "value", "the same buffers held other data"),
        (reuses_its_output, "alias", "output of an earlier call changed"),
        (fails_at_times, "flaky", "another call on the same operands was right"),
        (lambda x: x.astype(np.float64) * 2, "dtype", "should have dtype f32, got f64"),
        (lambda x: x[None] * 2, "shape", "should have shape [1], got [1, 1]"),
        (lambda x: x * 2 if len(x) < 40 else 1 / 0, "error", "ZeroDivisionError"),
    ],
)
def test_what_a_value_check_misses(kernel, kind, words):
    found = finding(kernel, double, "n", dims={"n": range(1, 70)})
    assert found.kind == kind and words in str(found)


def test_an_output_may_alias_an_operand_only_if_the_formula_or_the_user_says_so():
    assert finding(lambda x: x, lambda x: x + 0, "n", cases=30).kind == "alias"
    assert opdiff.check(lambda x: x[::-1], lambda x: x[::-1], "n", cases=30).judged == 30
    assert opdiff.check(lambda x: np.multiply(x, 2, out=x), double, "n", in_place=["x"], cases=30).judged == 30


def test_contiguous_operands_are_contiguous():
    assert opdiff.check(assumes_contiguity, double, "n", contiguous=True, cases=60).judged == 60


def test_a_formula_that_works_in_place_has_its_operands_compared():
    def step(p, m, g):
        m *= 0.9
        m += g
        p -= 0.1 * m

    def forgets_to_store(p, m, g):
        p -= 0.1 * (0.9 * m + g)

    assert opdiff.check(step, step, "n, n, n", cases=30).judged == 30
    assert "output_1[0]" in finding(forgets_to_store, step, "n, n, n").detail


def test_a_change_inside_the_bounds_is_a_fault_only_on_request():
    random = np.random.default_rng(0)

    def in_any_order(x):
        return random.permutation(x).cumsum()[-1]

    assert opdiff.check(in_any_order, np.sum, "n", cases=60).varying > 0
    assert finding(in_any_order, np.sum, "n", deterministic=True).kind == "flaky"


def test_sums_in_16_bits_are_a_finding_until_they_are_declared():
    def kernel(x):
        return x.cumsum(-1, dtype=np.float16)[..., -1]

    options = {"dtypes": ["f16"], "dims": SHORT}
    found = finding(kernel, lambda x: x.sum(-1), "b n", **options)
    assert (found.kind, found.severity) == ("precision", "slight") and 'arithmetic={"sums": "tensor"}' in found.detail
    assert opdiff.check(kernel, lambda x: x.sum(-1), "b n", arithmetic={"sums": "tensor"}, **options).judged > 100


def test_a_kernel_may_round_where_the_formula_does_but_not_overflow():
    def rounds_early(x, w):
        return sound(x, np.ones_like(w)) * w

    options = {"dtypes": ["f16"], "dims": SHORT}
    assert opdiff.check(rounds_early, rms_norm, "b n, n", **options).judged > 100
    assert finding(rounds_early, rms_norm, "b n, n", rounds_steps=False, **options).kind == "precision"
    assert finding(rms_norm, rms_norm, "b n, n", **options).severity == "wrong"


def test_gradients_come_from_a_backward_function_and_all_outputs_count():
    def formula(x, w):
        return x * w, (x * x).sum(-1)

    def backward(upstream, x, w):
        return upstream[0] * w + 2 * x * upstream[1][:, None], (upstream[0] * x).sum(0)

    def first_output_only(upstream, x, w):
        return upstream[0] * w, (upstream[0] * x).sum(0)

    assert opdiff.check(formula, formula, "b n, n", backward=backward, dims=SHORT).with_gradients > 100
    scope = {"first_output_only": first_output_only}
    assert "gradient of x" in finding(formula, formula, "b n, n", scope, backward=first_output_only).detail
    assert "output_1" in finding(lambda x, w: (x * w, x.sum(-1)), formula, "b n, n", dims=SHORT).detail


def test_operands_keep_to_their_shapes_and_domains():
    calls = []

    def formula(x, rows, scale, share, keep, epsilon):
        return np.where(keep, x[..., rows, :] * scale + share, epsilon)

    domains = {"rows": opdiff.index("c"), "scale": opdiff.positive(), "share": opdiff.interval(0.25, 0.999)}
    domains |= {"keep": opdiff.mask(), "epsilon": opdiff.fixed(0.5)}
    kernel = lambda *operands: calls.append(operands) or formula(*operands)  # noqa: E731
    opdiff.check(
        kernel, formula, "... c 2*d, k, 2 * d, 1, k 1", domains=domains, dims={"d": [3, 64]}, dtypes=["f16"], cases=150
    )
    for x, rows, scale, share, keep, epsilon in calls:
        assert 0 <= rows.min() <= rows.max() < x.shape[-2] and scale.min() > 0 and 0.25 <= float(share[0]) <= 0.999
        assert (keep.dtype, rows.dtype, epsilon) == (bool, np.int64, 0.5)
    assert {x.shape[-1] for x, *_ in calls} == {6, 128} and {x.ndim for x, *_ in calls} == {2, 3, 4}


def test_the_lengths_of_examples_vary_as_far_as_the_formula_allows():
    def formula(x, w, labels, factor):
        return (x @ w.reshape(-1, 2, 3).sum(1))[np.arange(len(x)), labels] * factor

    shapes = set()
    kernel = lambda x, w, *rest: shapes.add((*x.shape, *w.shape)) or formula(x, w, *rest)  # noqa: E731
    examples = np.ones((4, 4), np.float32), np.ones((4, 6), np.float32), np.array([0, 1, 2, 0]), 1.5
    assert opdiff.check(kernel, formula, examples, cases=100).judged > 90
    assert (4, 4, 4, 6) in shapes and any(b != k for b, k, *_ in shapes) and max(k for _, k, *_ in shapes) > 1000
    assert {n for *_, n in shapes} == {6}


def test_lengths_that_the_formula_refuses_are_left_out():
    def pairs(x):
        return x.reshape(-1, 2).sum(-1)

    assert opdiff.check(lambda x: x[::2] + x[1::2], pairs, "n", cases=60).longest["n"] > 1000
    assert finding(lambda x: (x[::2] + x[1::2]) * (len(x) < 9), pairs, "n").lengths == {"n": 10}


def test_a_kernel_that_compiles_gets_few_shapes_and_much_data():
    def count(pause):
        seen = set()

        def kernel(x):
            time.sleep(0 if x.shape in seen else pause)
            seen.add(x.shape)
            return x * 2

        report = opdiff.check(kernel, double, "n", compiles=None if pause else False)
        return report.shapes, report.cases / report.shapes

    (few, much), (many, little) = count(0.5), count(0)
    assert few < many / 3 and much > little


def declines(x):
    raise opdiff.Unsupported("no such device")


@pytest.mark.parametrize(
    ("kernel", "formula", "options", "words"),
    [
        (declines, double, {}, "declined: no such device"),
        (np.zeros_like, lambda x: np.log(-1 - x * x), {}, "gives NaN"),
        (np.zeros_like, lambda x: ((x + 1e30) - 1e30) / 3, {}, "by as much as its size"),
        (double, double, {"cases": 0}, "no case was run"),
        (double, lambda x: x.no_such_method(), {}, "AttributeError"),
        (double, lambda x: x * np.random.rand(), {}, "does not agree with its own trace"),
    ],
)
def test_a_check_that_says_nothing_is_not_green(kernel, formula, options, words):
    with pytest.raises(opdiff.CheckError, match=words):
        opdiff.check(kernel, formula, "n", **{"cases": 40, **options})


@pytest.mark.parametrize(
    ("shapes", "options", "words"),
    [
        ("b n", {}, "has 1 groups, but the formula takes x, w"),
        ("b n+1, n", {}, "'n\\+1' in"),
        ("b 0, n", {}, "length of 0"),
        ("b n, n", {"dims": {"m": [1]}}, "there is no 'm', only 'b', 'n'"),
        ("b n, n", {"dims": {"n": []}}, "at least one length"),
        ("b n, n", {"domains": {"y": opdiff.positive()}}, "there is no 'y'"),
        ("b n, n", {"domains": {"w": opdiff.index("c")}}, "there is no 'c'"),
        ("b n, n", {"dtypes": ["i32"]}, "there is no 'i32'"),
        ("b n, n", {"arrays": "cupy"}, "arrays must be one of"),
        ("b n, n", {"grad": True}, "backward="),
        ("b n, n", {"in_place": ["y"]}, "there is no 'y'"),
        ("b n, n", {"arithmetic": {"sum": "f32"}}, "unknown field `sum`"),
        ("b n, n", {"time": "soon"}, "time:"),
    ],
)
def test_a_bad_option_is_named(shapes, options, words):
    with pytest.raises(ValueError, match=words):
        opdiff.check(sound, rms_norm, shapes, **options)
