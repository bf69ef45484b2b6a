"""Calls of operators on our tensor subclasses, which have to pass writes on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only


def written(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Any]:
    """The arguments that its schema says it writes to."""
    for index, argument in enumerate(op._schema.arguments):
        if argument.alias_info and argument.alias_info.is_write:
            yield from tree_leaves(args[index] if index < len(args) else kwargs.get(argument.name))


def may_write_unannounced(op: OpOverload) -> bool:
    """The collectives of torch.distributed do, and so may any custom operator."""
    return op.namespace not in ("aten", "prim", "prims", "myops")


def run_to_its_end(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """A collective would go on writing after it has returned."""
    if op.namespace != "c10d":
        return op(*args, **kwargs)
    if op._opname.startswith("recv"):  # waiting for it could block the matching send
        raise RuntimeError(f"myops.pack: a packed weight cannot be the argument of {op}")
    result = op(*args, **kwargs)
    for work in tree_leaves(result):
        if isinstance(work, torch.ScriptObject) and op._opname != "send":
            torch.distributed.Work.unbox(work).wait()
    return result


def differ(first: Tensor, second: Tensor) -> bool:
    """In their bits, so that a NaN equals itself."""
    integers = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[first.itemsize]
    return not torch.equal(first.view(integers), second.view(integers))


def elementwise_in_python() -> dict[Callable[..., Any], Callable[..., Any]]:
    """The methods that write to memory without an operator, in forms that use one."""

    def through_a_copy(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def apply(*given: Any) -> Tensor:
            return given[0].copy_(method(*tree_map_only(Tensor, Tensor.clone, given)))

        return apply

    return {method: through_a_copy(method) for method in (Tensor.apply_, Tensor.map_, Tensor.map2_)}
