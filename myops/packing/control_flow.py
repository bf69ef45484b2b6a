"""Packed weights in a branch of `torch.cond`, or in the body of a loop.

These operators take no tensor subclass. They get the panels, which their subgraphs wrap again.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._ops import HigherOrderOperator
from torch.utils._pytree import tree_leaves, tree_map_only

from myops.packing import graphs
from myops.packing.store import Store
from myops.packing.tensor import PackedTensor

# The last arguments of their subgraphs are their own last arguments, flattened.
_NAMES = ("cond", "while_loop", "scan", "associative_scan", "map_impl", "invoke_subgraph")


class _Depending(torch.autograd.Function):
    """Shows autograd that a result depends on weights, which then refuse their gradients."""

    @staticmethod
    def forward(context: Any, result: Tensor, *weights: Tensor) -> Tensor:
        context.kinds = [(weight.shape, weight.dtype) for weight in weights]
        return result.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        zeros = (gradient.new_zeros(shape, dtype=dtype) for shape, dtype in context.kinds)
        return gradient, *zeros


def call(op: HigherOrderOperator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if op.name() not in _NAMES:
        return op(*args, **kwargs)
    leaves = tree_leaves(args)
    weights = {
        i - len(leaves): leaf for i, leaf in enumerate(leaves) if isinstance(leaf, PackedTensor)
    }

    for weight in weights.values():
        graphs.note_use(weight.store)

    def on_panels(subgraph: Callable[..., Any]) -> Callable[..., Any]:
        def run(*given: Any) -> Any:
            operands = list(given)
            for i, weight in weights.items():
                store = Store.around(given[i], weight.matrix)
                store.input = weight.store.input
                operands[i] = weight.on(store, weight.place)
            with torch._C._EnableTorchFunction():
                return subgraph(*operands)

        return run

    plain = tree_map_only(PackedTensor, lambda weight: weight.panels, args)
    results = op(*(on_panels(arg) if callable(arg) else arg for arg in plain), **kwargs)
    trained = [weight for weight in weights.values() if weight.requires_grad]
    if not (trained and torch.is_grad_enabled()):
        return results
    return tree_map_only(
        lambda result: isinstance(result, Tensor) and result.is_floating_point(),
        lambda result: _Depending.apply(result, *trained),
        results,
    )
