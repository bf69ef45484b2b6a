"""DTensor's sharding rules for our operators. Importing torch.distributed.tensor loads them.

A rule lists the placements on one mesh dimension under which the local results form the global one,
each as (the result's, the tensor arguments').
"""

from collections.abc import Iterator, Sequence
from typing import Any

from torch._ops import OpOverload
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._dtensor_spec import DTensorSpec
from torch.distributed.tensor._op_schema import (
    OpSchema,
    OpStrategy,
    RuntimeSchemaInfo,
    TupleStrategy,
)
from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy

from myops import catalogue

Shape = Sequence[int]
Choice = tuple[Placement, list[Placement]]

# The factors' and the result's dimensions, as for einsum.
_PRODUCTS = {
    "mm": "mk,kn,mn", "addmm": "mk,kn,mn", "mv": "mk,k,m", "addmv": "mk,k,m", "addr": "m,n,mn",
    "bmm": "bmk,bkn,bmn", "baddbmm": "bmk,bkn,bmn", "addbmm": "bmk,bkn,mn",
}  # fmt: skip


def _along(shape: Shape, dim_from_end: int) -> Placement:
    """For an operand that broadcasts to a result sharded along that dimension."""
    is_broadcast = len(shape) < -dim_from_end or shape[dim_from_end] == 1
    return Replicate() if is_broadcast else Shard(len(shape) + dim_from_end)


def _pointwise(name: str, shapes: list[Shape], arguments: Sequence[Any]) -> Iterator[Choice]:
    dims = max(map(len, shapes))
    for dim in range(dims):
        operands = [_along(shape, dim - dims) for shape in shapes]
        if any(placement.is_shard() for placement in operands):
            yield Shard(dim), operands
    if name == "neg" or (name in ("add", "sub") and len(shapes) == 2):
        yield Partial(), [Partial()] * len(shapes)


def _product(name: str, shapes: list[Shape], arguments: Sequence[Any]) -> Iterator[Choice]:
    *factors, result = _PRODUCTS[name].split(",")
    for letter in sorted(set("".join(factors))):
        operands: list[Placement] = [
            Shard(own.index(letter)) if letter in own else Replicate() for own in factors
        ]
        if letter in result:
            added = _along(shapes[0], result.index(letter) - len(result))
            yield Shard(result.index(letter)), [added, *operands][-len(shapes) :]
        else:
            yield Partial(), [Partial(), *operands][-len(shapes) :]


def _match(name: str, shapes: list[Shape], arguments: Sequence[Any]) -> Iterator[Choice]:
    yield Shard(0), [Shard(0), Replicate()]
    yield Shard(1), [Replicate(), Shard(0)]


def _cat(name: str, shapes: list[Shape], arguments: Sequence[Any]) -> Iterator[Choice]:
    dims = max(map(len, shapes))
    joined = (arguments[1] if len(arguments) > 1 else 0) % dims
    for dim in set(range(dims)) - {joined}:
        yield Shard(dim), [Shard(dim) if len(shape) == dims else Replicate() for shape in shapes]
    yield Partial(), [Partial()] * len(shapes)


def _specs(arguments: Sequence[Any]) -> Iterator[DTensorSpec]:
    for argument in arguments:
        if isinstance(argument, TupleStrategy):
            yield from _specs(argument.children)
        elif isinstance(argument, OpStrategy):
            yield argument.strategies[0].output_spec


def _register(overload: OpOverload) -> None:
    name = catalogue.operator_of(overload)
    rule = _product if name in _PRODUCTS else {"match": _match, "cat": _cat}.get(name, _pointwise)
    is_out = catalogue.is_out(overload)

    def strategy(call: OpSchema) -> OpStrategy:
        specs = list(_specs(call.args_schema))
        everywhere: Choice = (Replicate(), [Replicate()] * len(specs))
        choices = [everywhere, *rule(name, [spec.shape for spec in specs], call.args_schema)]
        rows: list[Any] = [[result, *operands, *[result] * is_out] for result, operands in choices]
        is_in_place = overload._schema.is_mutable and not is_out
        return expand_to_full_mesh_op_strategy(specs[0].mesh, call, rows, inplace_op=is_in_place)

    keywords = [argument.name for argument in overload._schema.arguments if argument.kwarg_only]
    info = RuntimeSchemaInfo(0, keywords, needs_pytree=name == "cat")
    DTensor._op_dispatcher.sharding_propagator.register_op_strategy(overload, strategy, info)


for _overload in catalogue.overloads():
    # Ranks that drew on their own would disagree about a replicated tensor.
    if catalogue.operator_of(_overload) not in ("empty", "sspaddmm", "normal"):
        _register(_overload)
