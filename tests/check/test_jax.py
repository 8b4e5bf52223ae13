import opdiff
from conftest import finding, library

jax = library("jax")
OPTIONS = {"arrays": "jax", "dims": {"n": [1, 5]}, "cases": 24}


def scaled_silu(x):
    return x * jax.nn.sigmoid(x) * 0.3


def test_a_kernel_may_keep_a_constant_more_exact_than_jax_does():
    kernel = jax.jit(lambda x: scaled_silu(x.astype("float32")).astype(x.dtype))
    assert opdiff.check(kernel, scaled_silu, "n", dtypes=["f32", "bf16"], **OPTIONS).with_gradients > 10


def test_a_wrong_gradient_is_found():
    kernel = jax.jit(lambda x: x * jax.lax.stop_gradient(jax.nn.sigmoid(x)) * 0.3)
    assert finding(kernel, scaled_silu, "n", **OPTIONS).kind == "gradient"
