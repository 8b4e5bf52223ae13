"""Each formula is held against its own library: `check` runs it in f64 against its trace, and in f32 as the kernel."""

import inspect
import math

import numpy as np
import opdiff
import pytest
from conftest import library

DOMAINS = {"i": opdiff.index("n"), "keep": opdiff.mask(), "p": opdiff.interval(0.1, 0.9)}
SHAPES = {"x": "b n", "y": "b n", "p": "b n", "keep": "b n", "w": "n", "i": "b", "m": "n k", "image": "b 4 n k"}
SHAPES |= {"q": "b 2 n k", "v": "b 2 n k", "f": "4 2 3 2"}


def holds(source, scope, arrays):
    formula = eval(source, {"math": math, "np": np, "written": written, **scope})
    names = inspect.signature(formula).parameters
    shapes, domains = ", ".join(map(SHAPES.get, names)), {name: DOMAINS[name] for name in names if name in DOMAINS}
    lengths = {name: [len] for name, len in {"b": 3, "n": 6, "k": 5}.items() if name in shapes.replace(",", "").split()}
    report = opdiff.check(
        formula, formula, shapes, arrays=arrays, domains=domains, dims=lengths, cases=6, compiles=False
    )
    assert report.judged >= 3


def written(copy, y):
    """Writes through views, and reads through others that were made before."""
    column, row = copy[:, 1], copy[0]
    copy[:, ::2] = y[:, 1::2] * 2
    column *= 3
    copy[copy > 0.5] = -1
    return copy + row


NUMPY = [
    "lambda x, w: (np.exp(x - x.max(-1, keepdims=True)) / np.sqrt(x.shape[-1]), np.tanh(x) ** 3 * w)",
    "lambda x: ((x - x.mean(0)) / np.sqrt(x.var(1, ddof=1, keepdims=True) + 1), np.linalg.norm(x, axis=0), x.std())",
    "lambda x, m: (x @ m, np.dot(m.T, x[0]), np.tensordot(x, m, 1), np.outer(x[0], m[:, 0]))",
    "lambda q, v: (np.einsum('...sd,...td->...st', q, v), np.einsum('bhsd,bhtd,bhse', q, v, q), q.sum())",
    "lambda q: np.einsum('bhsd->dh', q)",
    "lambda x, i: (x[np.arange(len(x)), i], x[:, i], np.take_along_axis(x, i[:, None], 1), x[::-1, None, -2])",
    "lambda image, i: (image[0, :, i], image[:, [1, 0], [2, -1]], image[..., np.arange(5) % 2 == 0])",
    "lambda x, keep: (np.where(keep & (x > 0), x, -np.inf), np.clip(x, -0.5, None), np.maximum(x, 0).any(0))",
    "lambda x: (np.concatenate(np.split(x, 2, -1)[::-1], 0), np.stack([x, -x], 1), np.roll(x, 2, 1), np.tril(x, 1))",
    "lambda x: (np.pad(x, ((1, 0), (0, 2)), constant_values=0.1), np.repeat(x, 2, 0), np.tile(x, 2), np.diff(x))",
    "lambda x, y: (np.cumsum(x, 1), np.logaddexp(x, y), np.sort(x), x.argmax(1), np.add.reduce(x), x.T.reshape(-1))",
    "lambda x, y: written(x.copy(), y)",
    "lambda p: np.log1p(np.asarray(p, dtype=np.float64)) * 2**p + np.log2(p) * np.float64(0.3)",
]
TORCH = [
    "lambda x, w: (F.layer_norm(x, w.shape, w, w), F.rms_norm(x, w.shape, w), F.normalize(x), x.logsumexp(1))",
    "lambda x: (F.silu(x), F.gelu(x), F.softplus(x, 2), F.elu(x), F.hardswish(x), F.logsigmoid(x), F.glu(x))",
    "lambda x: (F.mish(x), x.var(0), x.roll(1, 1), x.diagonal() * 2)",
    "lambda x, i, w: (F.cross_entropy(x, i, label_smoothing=0.1), F.nll_loss(x, i, w.detach().exp(), ignore_index=1))",
    "lambda x, p: (F.kl_div(x, p, reduction='sum'), F.binary_cross_entropy_with_logits(x, p), F.smooth_l1_loss(x, p))",
    "lambda q, v: F.scaled_dot_product_attention(q, v, v, is_causal=True)",
    "lambda x, m, w: (F.linear(x, m.T, m[0]), torch.einsum('bn,nk->kb', x, m), x @ w, F.cosine_similarity(x, w[None]))",
    "lambda x, i: (x[torch.arange(3), i], x.gather(1, i[:, None]), F.embedding(i, x.T), x * F.one_hot(i, 6))",
    "lambda x, i, y: (x.scatter_add(1, i[:, None], y[:, :1]), x.index_add(1, i, y[:, :3]), x[:, torch.arange(6) > 2])",
    "lambda x, keep: (x.masked_fill(keep, -1e9).softmax(-1), x * torch.ones(3, 6).tril(), x.clamp(0).detach() * x)",
    "lambda x: (x.topk(2).values, x.sort(0).values, x.max(1).values, x.cumsum(1).flip(0))",
    "lambda image, f: (F.conv2d(image, f, None, 2, 1, groups=2), F.conv_transpose2d(image, f, None, 2))",
    "lambda image: (F.max_pool2d(image, 2), F.avg_pool2d(image, 3, 1, 1), F.group_norm(image, 2))",
    "lambda image: F.max_pool1d(image[0], 2, 1, 1, 2)",
    "lambda image: F.instance_norm(image)",
    "lambda image: (F.pad(image, (1, 2, 0, 1), 'reflect'), F.adaptive_avg_pool2d(image, 2), F.pixel_shuffle(image, 2))",
    "lambda x: x * (torch.arange(3)[:, None] * 1e4 ** (-torch.arange(6) / 6)).cos().to(x.dtype) / x.shape[-1] ** 0.5",
    "lambda x, y: written(x.clone(), y)",
]
JAX = [
    "lambda x, w: (jax.nn.standardize(x, variance=x.var(-1, keepdims=True)) * w, jax.nn.silu(x), jax.nn.gelu(x))",
    "lambda x, i: (jnp.take_along_axis(jax.nn.log_softmax(x), i[:, None], 1), x[:, i], x.at[0, i].add(x[1, :3]))",
    "lambda q, v: jax.nn.softmax(jnp.where(jnp.tri(6) > 0, jnp.einsum('bhsd,bhtd->bhst', q, v), -jnp.inf)) @ v",
    "lambda x: (jnp.concatenate(jnp.split(x, 2, -1)[::-1]), jnp.pad(jax.nn.relu(x), 1), x[::-1, 1::2].cumsum(0))",
]


@pytest.mark.parametrize("source", NUMPY)
def test_numpy(source):
    holds(source, {}, "numpy")


@pytest.mark.parametrize("source", TORCH)
def test_torch(source):
    torch = library("torch")
    holds(source, {"torch": torch, "F": torch.nn.functional}, "torch")


@pytest.mark.parametrize("source", JAX)
def test_jax(source):
    jax = library("jax")
    holds(source.replace("lambda", "jax.jit(lambda", 1) + ")", {"jax": jax, "jnp": jax.numpy}, "jax")


def transform(x):
    module = library(type(x).__module__.partition(".")[0].replace("opdiff", "numpy"))
    return getattr(module, "numpy", module).fft.fft(x)


def branch(x):
    return x if x.sum() > 0 else -x


def compress(x):
    return x[x > 0]


@pytest.mark.parametrize("arrays", ["numpy", "torch", "jax"])
@pytest.mark.parametrize(
    ("formula", "call"), [(transform, "fft"), (branch, "Python"), (compress, "depend on the values")]
)
def test_what_cannot_be_traced_is_named_with_the_users_line(arrays, formula, call):
    library(arrays)
    with pytest.raises(opdiff.TraceError, match=call) as caught:
        opdiff.check(formula, formula, "n", arrays=arrays)
    lines, first = inspect.getsourcelines(formula)
    assert f"test_tracing.py:{first + len(lines) - 1}" in str(caught.value) and lines[-1].strip() in str(caught.value)
