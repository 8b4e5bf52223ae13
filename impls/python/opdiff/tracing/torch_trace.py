"""Follows a PyTorch function as it runs on real tensors, one ATen op at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from . import indexing
from .errors import DEPENDS_ON_DATA, TraceError, untraceable
from .graph import Graph, Value
from .indexing import Memory, View
from .torch_rules import RULES, Call

DTYPES = {
    **{torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64"},
    **{torch.int8: "i8", torch.uint8: "u8", torch.int32: "i32", torch.int64: "i64", torch.bool: "bool"},
}
_TAKE_MASKS = ("index", "index_put", "_index_put_impl")


def _view(tensor: Any) -> View:
    storage = tensor.untyped_storage()
    size = storage.nbytes() // tensor.element_size()
    return View(storage._cdata, size, tuple(tensor.shape), tensor.stride(), tensor.storage_offset())


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class _ReadsOfValues(TorchFunctionMode):  # type: ignore[misc]
    """The calls that read a tensor's values in a way that no ATen op shows, or only to validate them."""

    def __init__(self, is_variable: Callable[[Any], bool]) -> None:
        super().__init__()
        self._is_variable = is_variable

    def __torch_function__(self, function: Any, _types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name in ("numpy", "tolist", "data_ptr", "__array__", "__dlpack__") and self._is_variable(args):
            raise untraceable(f"Tensor.{name}", "the values would leave PyTorch")
        if (
            function is torch.nn.functional.one_hot
            and (classes := kwargs.get("num_classes", args[-1] if args[1:] else -1)) > 0
        ):
            return (args[0].unsqueeze(-1) == torch.arange(classes, device=args[0].device)).long()
        return function(*args, **kwargs)


class TorchTracer(TorchDispatchMode):  # type: ignore[misc]
    """Gives each tensor that the function makes a value in the graph."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph, self._memory = graph, Memory(_view)
        # The storages of the operands, and all whose contents depend on those.
        self._operands: set[int] = set()
        self._variable: set[int] = set()
        # Why a result that no rule gives is missing, in case it is used.
        self._missing: dict[int, tuple[Any, str]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first op imports the compiler, which takes seconds."""
        return False

    def run(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        for operand in operands:
            self._memory.define(operand, self._graph.operand(DTYPES[operand.dtype], operand.shape))
            self._variable.add(_view(operand).storage)
        self._operands = set(self._variable)
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), _ReadsOfValues(self._is_variable), self:
            return function(*operands)

    def was_written(self, operand: Any) -> bool:
        return self._memory.was_written(operand)

    def value(self, tensor: Any) -> Value:
        if id(tensor) in self._missing:
            raise untraceable(self._missing[id(tensor)][1])
        if self._memory.holds(tensor):
            return self._memory.read(tensor)
        if self._is_variable(tensor):
            raise untraceable("Tensor.data, or a view that was made outside PyTorch's ops")
        numbers = tensor.detach().cpu()
        constant = self._graph.constant((numbers.double() if tensor.is_floating_point() else numbers).numpy())
        return self._memory.define(tensor, constant)

    def _is_variable(self, tree: Any) -> bool:
        return any(_view(tensor).storage in self._variable for tensor in _tensors(tree))

    def __torch_dispatch__(self, op: Any, _types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs, name = dict(kwargs or {}), op.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise untraceable(str(op), "it is random; pass the random numbers as an operand, or call `eval()`")
        if "out" in kwargs:
            return self._assign(kwargs.pop("out"), name, args, kwargs)
        if name.endswith("_") and not name.endswith("__") and isinstance(args[0], torch.Tensor):
            if torch.Tag.inplace_view not in op.tags:
                return self._assign(args[0], name[:-1], args, kwargs)
            name = name[:-1]
        if op.is_view and id(args[0]) in self._missing:
            # PyTorch may reshape a result that the formula never asked for.
            views, what = op(*args, **kwargs), self._missing[id(args[0])][1]
            self._missing |= {id(view): (view, what) for view in _tensors(views)}
            return views
        if name in _TAKE_MASKS and any(index.dtype == torch.bool for index in _tensors(args[1])):
            return self._with_masks(op, args, kwargs)
        if op.namespace == "aten" and name in RULES and op is not torch.ops.aten.view.dtype:
            return self._by_rule(op, name, args, kwargs)
        if not self._is_variable((args, kwargs)):
            return op(*args, **kwargs)
        return self._without_rule(op, args, kwargs)

    def _by_rule(self, op: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        arguments = {formal.name: formal.default_value for formal in op._schema.arguments}
        arguments |= dict(zip(arguments, args, strict=False)) | kwargs
        arguments = tree_map_only(torch.Tensor, self.value, arguments)
        real = op(*args, **kwargs)
        outputs = _tensors(real)
        for output in outputs:
            if output.dtype not in DTYPES:
                raise untraceable(str(op), f"opdiff has no {output.dtype}")
        try:
            shapes = [tuple(output.shape) for output in outputs]
            values = RULES[name](Call(self._graph, arguments, shapes, DTYPES[outputs[0].dtype]))
        except TraceError:
            raise
        except Exception as error:
            raise untraceable(str(op), f"its rule does not cover these arguments ({error!r})") from error
        store = self._graph.converted if name == "_to_copy" else self._graph.stored
        for output, value in zip(outputs, [values] if isinstance(values, Value) else values, strict=True):
            if value is None:
                self._missing[id(output)] = output, f"a further result of {op}"
                continue
            is_view = _view(output).storage in (_view(tensor).storage for tensor in _tensors(args))
            if not is_view:
                value = store(
                    value if torch.is_grad_enabled() else value.constant_for_gradients(), DTYPES[output.dtype]
                )
            self._define(output, value.reshape(output.shape), (args, kwargs))
        return real

    def _define(self, tensor: Any, value: Value, sources: Any) -> None:
        self._memory.define(tensor, value)
        if self._is_variable(sources):
            self._variable.add(_view(tensor).storage)

    def _assign(self, target: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """An op that works in place is the op that does not, and a copy."""
        if not hasattr(torch.ops.aten, name):
            raise untraceable(f"aten.{name}_")
        old = self.value(target)
        with self:
            result = getattr(torch.ops.aten, name)(*args, **kwargs)
        value = self._graph.stored(self.value(result), DTYPES[target.dtype])
        if not torch.is_grad_enabled() and value.is_float and _view(target).storage not in self._operands:
            # Autograd does not see this write, so the gradient goes on to the old value.
            value = value.constant_for_gradients() + (old - old.constant_for_gradients())
        self._memory.write(target.copy_(result), value)
        self._define(target, value, result)
        return target

    def _with_masks(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        x, indices, *rest = args
        if not self._is_variable([index for index in _tensors(indices) if index.dtype == torch.bool]):
            spread = [i.nonzero().unbind(1) if i is not None and i.dtype == torch.bool else [i] for i in indices]
            with self:
                return op(x, [index for group in spread for index in group], *rest, **kwargs)
        if not rest or rest[0].numel() != 1 or len(_tensors(indices)) != 1 or any(rest[1:]):
            raise untraceable("indexing with a mask", DEPENDS_ON_DATA)
        mask = indices[-1]
        with self:
            mask = mask.reshape(*mask.shape, *[1] * (x.dim() - mask.dim() - len(indices) + 1))
            return torch.where(mask, rest[0].reshape(()).to(x), x)

    def _without_rule(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags):
            is_item = op is torch.ops.aten._local_scalar_dense.default
            raise untraceable("a tensor as a Python number or condition" if is_item else str(op), DEPENDS_ON_DATA)
        if op.is_view and op is not torch.ops.aten.view.dtype:
            view = op(*args, **kwargs)
            for part in _tensors(view):
                flat = self._memory.contents(args[0])
                self._memory.define(part, indexing.take(flat, _view(part).positions(self._graph), 0))
            return view
        op(*args, **kwargs)  # What it raises means that the formula does not take these lengths.
        try:
            with self:
                result = decomposition_table.get(op, op.decompose)(*args, **kwargs)
        except TraceError as error:
            raise untraceable(str(op)) from error
        if result is NotImplemented:
            raise untraceable(str(op))
        return result
