"""What each of PyTorch's ATen ops means. An op that is not here goes through PyTorch's own decomposition."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import composite as c
from . import indexing
from .errors import untraceable
from .graph import Graph, Value


class Call:
    """One call of an op. Its arguments are attributes, by their names in the schema; one that it lacks is `None`."""

    def __init__(self, graph: Graph, arguments: dict[str, Any], shapes: Sequence[tuple[int, ...]], dtype: str) -> None:
        self.graph, self.arguments, self.shapes = graph, arguments, shapes
        self.shape, self.stored = shapes[0], c.store_in(graph, dtype)

    def __getattr__(self, name: str) -> Any:
        return self.arguments.get(name)

    @property
    def x(self) -> Value:
        """The first argument."""
        return self.graph.constant(next(iter(self.arguments.values())))

    @property
    def dims(self) -> Any:
        """To a reduction, an empty list means all axes."""
        return None if self.dim in (None, [], ()) else self.dim


Rule = Callable[[Call], Value | Sequence[Value | None]]


def _elementwise(name: str) -> Rule:
    return lambda a: c.ELEMENTWISE[name](a.x, *list(a.arguments.values())[1:])


def _times(x: Any, factor: Any) -> Any:
    return x if factor in (None, 1) else x * factor


def _affine(x: Value, a: Call, shape: Sequence[int] | None = None) -> Value:
    x = x if a.weight is None else x * a.weight.reshape(shape or a.weight.shape)
    return x if a.bias is None else x + a.bias.reshape(shape or a.bias.shape)


def _add_product(a: Call, product: Value) -> Value:
    product = _times(product, a.alpha)
    result: Value = product if a.beta == 0 else _times(a.x, a.beta) + product
    return result


def _divide(a: Call) -> Value:
    return {None: Value.__truediv__, "floor": c.floor_divide, "trunc": c.trunc_divide}[a.rounding_mode](a.x, a.other)


def _round(a: Call) -> Value:
    scale = 10.0 ** (a.decimals or 0)
    return c.ELEMENTWISE["round"](a.x) if scale == 1 else (a.x * scale).apply("round") / scale


def _reduce(op: str) -> Rule:
    return lambda a: a.x.reduce(op, a.dims, bool(a.keepdim))


def _extreme(op: str) -> Rule:
    def rule(a: Call) -> Value | list[Value]:
        if a.other is not None:
            return a.graph.map(f"{op}imum", a.x, a.other)
        values = a.x.reduce(op, a.dim, bool(a.keepdim))
        return values if a.dim is None else [values, c.position_of(f"arg{op}", a.x, a.dim, a.keepdim)]

    return rule


def _variance(a: Call) -> Value:
    return c.variance(a.x, a.dims, bool(a.keepdim), 1 if a.correction is None else a.correction, a.stored)


def _softplus(a: Call) -> Value:
    scaled = _times(a.x, a.beta)
    smooth = scaled.apply("softplus")
    result: Value = (scaled > a.threshold).where(a.x, smooth if a.beta == 1 else smooth / a.beta)
    return result


def _elu(a: Call) -> Value:
    # Kernels compute exp(x) - 1 as often as expm1(x).
    negative = (_times(c.clip(a.x, None, 0), a.input_scale).apply("exp") - 1) * (a.alpha * a.scale)
    return (a.x > 0).where(_times(a.x, a.scale), negative)


def _hardsigmoid(x: Value) -> Value:
    return c.clip(x + 3, 0, 6) / 6


def _glu(a: Call) -> Value:
    value, gate = c.split(a.x, a.dim, [a.shape[a.dim]] * 2)
    return value * gate.apply("sigmoid")


def _safe_softmax(a: Call) -> Value:
    """A row that is all masked gives zeros."""
    masked = a.x.reduce("max", a.dim, True).equals(-math.inf)
    return masked.where(0.0, masked.where(0.0, a.x).along("softmax", a.dim))


def _layer_norm(a: Call) -> list[Value]:
    normal, mean, scale = c.standardize(a.x, range(-len(a.normalized_shape), 0), a.eps, a.stored)
    return [_affine(normal, a), mean, scale]


def _channels(x: Value) -> list[int]:
    return [x.shape[1], *[1] * (x.rank - 2)]


def _group_norm(a: Call) -> list[Value | None]:
    normal, _, _ = c.standardize(a.x.reshape([a.N, a.group, a.C // a.group * a.HxW]), -1, a.eps, a.stored)
    return [_affine(normal.reshape(a.shape), a, _channels(a.x)), None, None]


def _batch_norm(a: Call) -> list[Value | None]:
    shape = _channels(a.x)
    if a.training:
        normal, _, _ = c.standardize(a.x, [0, *range(2, a.x.rank)], a.eps, a.stored)
    else:
        normal = (a.x - a.running_mean.reshape(shape)) * (a.running_var.reshape(shape) + a.eps).apply("rsqrt")
    return [_affine(normal, a, shape), *[None] * (len(a.shapes) - 1)]


def _reduced(a: Call, losses: Value) -> Value:
    return losses if a.reduction == 0 else losses.reduce("mean" if a.reduction == 1 else "sum")


def _nll_loss(a: Call) -> list[Value | None]:
    axis, ignored = min(1, a.x.rank - 1), a.target.equals(a.ignore_index)
    target = ignored.where(0, a.target)
    losses = -indexing.take_along(a.x, target.unsqueeze(axis), axis).reshape(target.shape)
    weights = 1.0 if a.weight is None else indexing.take(a.weight, target, 0)
    losses = ignored.where(0.0, losses if a.weight is None else losses * weights)
    total = ignored.where(0.0, weights).reduce("sum")
    return [losses.reduce("sum") / total if a.reduction == 1 else _reduced(a, losses), total]


def _huber(a: Call, delta: float) -> Value:
    distance: Value = abs(a.x - a.target)
    return (distance < delta).where(0.5 * distance * distance, delta * (distance - 0.5 * delta))


def _binary_cross_entropy_with_logits(a: Call) -> Value:
    # This form cancels more than others, so its bound holds for them too.
    weight = 1 if a.pos_weight is None else (a.pos_weight - 1) * a.target + 1
    losses = a.x - a.x * a.target + weight * (-a.x).apply("softplus")
    return _reduced(a, losses if a.weight is None else losses * a.weight)


def _xlogy(a: Call) -> Value:
    return a.x * a.x.equals(0).where(1.0, a.other).apply("log")


def _each_axis(given: Sequence[int] | int | None, rank: int) -> list[int]:
    listed = [given] if isinstance(given, int) else list(given or [1])
    return listed * rank if len(listed) == 1 else listed


def _convolution(a: Call) -> Value:
    rank = a.x.rank - 2
    attrs = {"strides": _each_axis(a.stride, rank), "dilations": _each_axis(a.dilation, rank)}
    if a.transposed:
        attrs["output_padding"] = _each_axis(a.output_padding, rank)
    operands = [a.x, a.weight] if a.bias is None else [a.x, a.weight, a.bias]
    op = "conv_transpose" if a.transposed else "conv"
    return c.convolve(op, operands, a.shape, group=a.groups, pads=_each_axis(a.padding, rank) * 2, **attrs)


def _image(a: Call, op: str, rank: int, **attrs: Any) -> Value:
    """An op on `rank` spatial axes, with or without a batch."""
    front = (1,) * (rank + 2 - a.x.rank)
    return a.graph.node(op, [a.x.reshape(front + a.x.shape)], front + a.shape, **attrs).reshape(a.shape)


def _pool(op: str, rank: int) -> Rule:
    def rule(a: Call) -> list[Value | None]:
        if a.divisor_override is not None:
            raise untraceable("avg_pool with divisor_override")
        attrs: dict[str, Any] = {
            "kernel_shape": _each_axis(a.kernel_size, rank),
            "strides": _each_axis(a.stride or a.kernel_size, rank),
            "pads": _each_axis(a.padding, rank) * 2,
            "dilations": _each_axis(a.dilation, rank),
            "ceil_mode": int(a.ceil_mode),
        }
        if op == "avg_pool":
            attrs["count_include_pad"] = int(a.count_include_pad)
        return [_image(a, op, rank, **attrs), *[None] * (len(a.shapes) - 1)]

    return rule


def _adaptive_pool(rank: int) -> Rule:
    return lambda a: _image(a, "adaptive_avg_pool", rank, output_size=a.shape[-rank:])


def _pad(mode: str) -> Rule:
    def rule(a: Call) -> Value:
        flat = a.pad or a.padding
        widths = [flat[at : at + 2] or (0, 0) for at in range(0, 2 * a.x.rank, 2)]
        return c.pad(a.x, widths[::-1], mode, a.value or 0)

    return rule


def _scatter(a: Call, reduction: str) -> Value:
    if a.include_self is False or reduction not in ("none", "add", "mul", "max", "min"):
        raise untraceable("scatter_reduce with a mean or without include_self")
    updates = a.graph.constant(a.value).expand(a.index.shape) if a.src is None else a.src
    for axis, length in enumerate(a.index.shape):
        updates = updates.slice(axis, 0, length)
    operands = [a.x, a.index, updates.cast(a.x.dtype)]
    return a.graph.node("scatter_elements", operands, a.shape, axis=a.dim, reduction=reduction)


def _scatter_reduce(a: Call) -> Value:
    names = {None: "none", "sum": "add", "multiply": "mul", "prod": "mul", "amax": "max", "amin": "min"}
    return _scatter(a, names.get(a.reduce, a.reduce))


def _index_put(a: Call) -> Value:
    where = indexing.index(indexing.positions(a.graph, a.shape), a.indices)
    return indexing.put(a.x, where, a.values, "add" if a.accumulate else "none")


def _index_update(reduction: str) -> Rule:
    def rule(a: Call) -> Value:
        where = indexing.take(indexing.positions(a.graph, a.shape), a.index, a.dim)
        return indexing.put(a.x, where, _times(a.source, a.alpha), reduction)

    return rule


def _arange(a: Call) -> Value:
    start, step, steps = a.start or 0, a.step or 1, np.arange(a.shape[0])
    return a.graph.constant(start + step * steps)


def _filled(value: Callable[[Call], Any]) -> Rule:
    return lambda a: a.graph.constant(value(a)).expand(a.shape)


def _split(a: Call) -> list[Value]:
    return c.split(a.x, a.dim, [shape[a.dim] for shape in a.shapes])


def _roll(a: Call) -> Value:
    axes = a.arguments["dims"]
    return c.roll(a.x, a.shifts, axes) if axes else c.roll(a.x.reshape([a.x.size]), a.shifts, [0]).reshape(a.shape)


_RENAMED = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_RENAMED |= {"ge": "greater_equal", "sgn": "sign"}

_GROUPS: dict[str, Rule] = {
    # Moves
    "view _unsafe_view reshape _reshape_alias squeeze unsqueeze": lambda a: a.x.reshape(a.shape),
    "clone alias contiguous lift_fresh lift_fresh_copy _to_copy": lambda a: a.x,
    "detach": lambda a: a.x.constant_for_gradients(),
    "copy": lambda a: a.src.expand(a.shape),
    "expand": lambda a: a.x.expand(a.shape),
    "permute": lambda a: a.x.permute(a.arguments["dims"]),
    "transpose": lambda a: a.x.swap(a.dim0, a.dim1),
    "t": lambda a: a.x.swap(0, -1),
    "slice": lambda a: a.x.slice(a.dim, a.start, a.end, a.step),
    "select": lambda a: a.x.slice(a.dim, a.index, a.index + 1 or None).reshape(a.shape),
    "unbind": lambda a: [part.reshape(a.shape) for part in c.split(a.x, a.dim, [1] * len(a.shapes))],
    "split split_with_sizes unsafe_split": _split,
    "cat": lambda a: c.concat(a.tensors, a.dim),
    "stack": lambda a: c.stack(a.tensors, a.dim),
    "flip": lambda a: c.flip(a.x, a.arguments["dims"]),
    "roll": _roll,
    "repeat": lambda a: c.tile(a.x, a.shape),
    "tril": lambda a: c.triangle(a.x, a.diagonal, True),
    "triu": lambda a: c.triangle(a.x, a.diagonal, False),
    "constant_pad_nd": _pad("constant"),
    "reflection_pad1d reflection_pad2d reflection_pad3d": _pad("reflect"),
    "replication_pad1d replication_pad2d replication_pad3d": _pad("edge"),
    # Indices
    "index _unsafe_index": lambda a: indexing.index(a.x, a.indices),
    "index_select": lambda a: indexing.take(a.x, a.index, a.dim).reshape(a.shape),
    "gather": lambda a: indexing.take_along(a.x, a.index, a.dim),
    "embedding": lambda a: (
        a.indices.equals(a.padding_idx)
        .unsqueeze(-1)
        .where(indexing.take(a.x.constant_for_gradients(), a.indices, 0), indexing.take(a.x, a.indices, 0))
    ),
    "index_put _index_put_impl": _index_put,
    "index_add": _index_update("add"),
    "index_copy": _index_update("none"),
    "scatter scatter_reduce": _scatter_reduce,
    "scatter_add": lambda a: _scatter(a, "add"),
    # Constants
    "zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided": _filled(
        lambda _: 0.0
    ),
    "ones ones_like new_ones": _filled(lambda _: 1.0),
    "full full_like new_full": _filled(lambda a: a.fill_value),
    "fill": _filled(lambda a: a.value),
    "scalar_tensor": _filled(lambda a: a.s),
    "arange": _arange,
    # Arithmetic
    "add": lambda a: a.x + _times(a.other, a.alpha),
    "sub": lambda a: a.x - _times(a.other, a.alpha),
    "rsub": lambda a: a.other - _times(a.x, a.alpha),
    "div": _divide,
    "round": _round,
    "addcmul": lambda a: a.x + _times(a.tensor1 * a.tensor2, a.value),
    "addcdiv": lambda a: a.x + _times(a.tensor1 / a.tensor2, a.value),
    "lerp": lambda a: a.x + a.weight * (a.end - a.x),
    "xlogy": _xlogy,
    "where": lambda a: a.condition.where(a.self, a.other),
    "masked_fill": lambda a: a.mask.where(a.value, a.x),
    "clamp clamp_min clamp_max": lambda a: c.clip(a.x, a.min, a.max),
    # Activations
    "relu": lambda a: a.x.apply("relu"),
    "gelu": lambda a: a.x.apply("gelu", approximate=a.approximate),
    "silu": lambda a: a.x * a.x.apply("sigmoid"),
    "mish": lambda a: a.x * a.x.apply("softplus").apply("tanh"),
    "softplus": _softplus,
    "log_sigmoid_forward": lambda a: [-(-a.x).apply("softplus"), None],
    "leaky_relu": lambda a: (a.x > 0).where(a.x, a.x * a.negative_slope),
    "elu": _elu,
    "hardtanh": lambda a: c.clip(a.x, a.min_val, a.max_val),
    "hardsigmoid": lambda a: _hardsigmoid(a.x),
    "hardswish": lambda a: a.x * _hardsigmoid(a.x),
    "glu": _glu,
    # Reductions
    **{op: _reduce(op) for op in ("sum", "mean", "prod")},
    **{f"a{op}": _reduce(op) for op in ("max", "min")},
    **{op: _extreme(op) for op in ("max", "min")},
    "argmax": lambda a: c.position_of("argmax", a.x, a.dim, a.keepdim),
    "argmin": lambda a: c.position_of("argmin", a.x, a.dim, a.keepdim),
    "any": lambda a: c.any_or_all("any", a.x, a.dim, bool(a.keepdim)),
    "all": lambda a: c.any_or_all("all", a.x, a.dim, bool(a.keepdim)),
    "var": _variance,
    "std": lambda a: _variance(a).apply("sqrt"),
    "var_mean": lambda a: [_variance(a), a.x.reduce("mean", a.dims, a.keepdim)],
    "std_mean": lambda a: [_variance(a).apply("sqrt"), a.x.reduce("mean", a.dims, a.keepdim)],
    "linalg_vector_norm": lambda a: c.norm(a.x, a.ord, a.dims, a.keepdim),
    "norm": lambda a: c.norm(a.x, 2 if a.p is None else a.p, a.dims, bool(a.keepdim)),
    "logsumexp": lambda a: c.logsumexp(a.x, a.dims, a.keepdim, a.stored),
    "cumsum": lambda a: a.x.along("cumsum", a.dim),
    "cumprod": lambda a: a.x.real().along("cumprod", a.dim),
    "_softmax": lambda a: a.x.along("softmax", a.dim),
    "_log_softmax": lambda a: c.log_softmax(a.x, a.dim, a.stored),
    "_safe_softmax": _safe_softmax,
    "sort": lambda a: c.sort(a.x, a.dim, a.descending),
    "topk": lambda a: c.top_k(a.x, a.k, a.dim, a.largest),
    # Layers
    "mm bmm mv dot _int_mm": lambda a: c.matmul(*list(a.arguments.values())[:2]),
    "addmm baddbmm addmv": lambda a: _add_product(a, c.matmul(*list(a.arguments.values())[1:3])),
    "convolution": _convolution,
    **{f"max_pool{rank}d_with_indices": _pool("max_pool", rank) for rank in (2, 3)},
    **{f"avg_pool{rank}d": _pool("avg_pool", rank) for rank in (2, 3)},
    **{f"_adaptive_avg_pool{rank}d": _adaptive_pool(rank) for rank in (2, 3)},
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "native_batch_norm cudnn_batch_norm": _batch_norm,
    # Losses
    "nll_loss_forward nll_loss2d_forward": _nll_loss,
    "mse_loss": lambda a: _reduced(a, c.power(a.x - a.target, 2)),
    "huber_loss": lambda a: _reduced(a, _huber(a, a.delta)),
    "smooth_l1_loss": lambda a: _reduced(a, _huber(a, a.beta) / a.beta if a.beta else abs(a.x - a.target)),
    "binary_cross_entropy_with_logits": _binary_cross_entropy_with_logits,
}

RULES: dict[str, Rule] = {
    **{name: _elementwise(name) for name in c.ELEMENTWISE if name != "equal"},
    **{name: _elementwise(ours) for name, ours in _RENAMED.items()},
    **{name: rule for names, rule in _GROUPS.items() for name in names.split()},
}
