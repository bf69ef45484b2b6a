"""Hands each call with a packed weight to its rule."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch._ops import HigherOrderOperator
from torch.utils._pytree import tree_leaves

from myops._library import ops
from myops.packing import control_flow, convolutions, graphs, lookups, operators, products
from myops.packing.tensor import PackedTensor

if TYPE_CHECKING:
    from torch._ops import OpOverload

_linear, _plain_linear = ops.packed_linear.default, nn.functional.linear

# Functions above autograd, and operators below it. An operator's rule returns None for a call that
# `any_operator` has to serve. No MappingProxyType, at which Dynamo can break a graph.
_FUNCTIONS: Mapping[Callable[..., Any], Callable[..., Any]] = {
    **products.FUNCTIONS,
    **lookups.FUNCTIONS,
    **convolutions.FUNCTIONS,
    **operators.FUNCTIONS,
}
OPERATORS: dict[OpOverload, Callable[..., Any]] = {
    **products.OPERATORS,
    **lookups.OPERATORS,
    **convolutions.OPERATORS,
    **operators.OPERATORS,
}


class DispatchingTensor(PackedTensor):
    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        # nn.Linear in inference, where each step of Python counts: the weights empty the caches.
        if function is _plain_linear and len(args) == 3 and not torch.is_grad_enabled():
            input, weight, bias = args
            if (
                type(input) is Tensor
                and type(weight) is cls
                and type(bias) is not cls
                and weight.is_linear
                and input.layout is torch.strided
                and not (input.is_nested or torch._C._is_any_autocast_enabled())
                and not torch._C._is_tracing()
            ):
                store = weight.store
                return _linear(input, store.panels, bias, store.matrix.out_features)
        with torch._C.DisableTorchFunctionSubclass():
            if isinstance(function, HigherOrderOperator):
                return control_flow.call(function, args, kwargs or {})
            return _FUNCTIONS.get(function, function)(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        op: OpOverload,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        for weight in () if op.is_view else tree_leaves(args):
            if isinstance(weight, PackedTensor):
                graphs.note_use(weight.store)
        result = OPERATORS[op](*args, **kwargs) if op in OPERATORS else None
        return operators.any_operator(op, args, kwargs) if result is None else result


graphs.hide_from_dynamo(DispatchingTensor)
