"""DTensor's sharding rules for our operators. Importing torch.distributed.tensor loads them.

A rule lists the placements on one mesh dimension under which the local results form the global one,
each as (the result's, the tensor arguments'). An operator's record names its rule.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import OpOverload
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import RuntimeSchemaInfo
from torch.distributed.tensor.experimental import register_sharding

from myops import catalogue

Shape = Sequence[int]
Choice = tuple[Placement, list[Placement]]

_SUMS = (Partial("sum"), Partial("avg"))
_EXTREMES = (Partial("max"), Partial("min"))


@dataclass
class _Call:
    record: catalogue.Record
    arguments: Sequence[Any]  # in which anything with a shape stands for a tensor
    keywords: dict[str, Any]

    @property
    def tensors(self) -> list[Any]:
        lists = (value if isinstance(value, list | tuple) else [value] for value in self.arguments)
        return [item for items in lists for item in items if hasattr(item, "shape")]

    @property
    def shapes(self) -> list[Shape]:
        return [tensor.shape for tensor in self.tensors]

    def splits_integers(self, placements: Sequence[Placement]) -> bool:
        """A whole tensor becomes a partial sum by a division, which makes floats of integers."""
        return any(
            wanted in _SUMS
            and wanted not in spec.placements
            and not (spec.tensor_meta.dtype.is_floating_point or spec.tensor_meta.dtype.is_complex)
            for spec, wanted in zip(self.tensors, placements, strict=True)
        )


def _along(shape: Shape, dim_from_end: int) -> Placement:
    """For an operand that broadcasts to a result sharded along that dimension."""
    is_broadcast = len(shape) < -dim_from_end or shape[dim_from_end] == 1
    return Replicate() if is_broadcast else Shard(len(shape) + dim_from_end)


def _kept(call: _Call, partials: Sequence[Partial], *operands: int) -> Iterator[Choice]:
    for partial in partials:
        yield partial, [partial if i in operands else Replicate() for i in range(len(call.shapes))]


def _elementwise(call: _Call) -> Iterator[Choice]:
    dims = max(map(len, call.shapes))
    for dim in range(dims):
        operands = [_along(shape, dim - dims) for shape in call.shapes]
        if any(placement.is_shard() for placement in operands):
            yield Shard(dim), operands


def _additive(call: _Call) -> Iterator[Choice]:
    yield from _elementwise(call)
    count = len(call.shapes)
    if count == len(call.record.operand_dims):
        yield from _kept(call, _SUMS, *range(count))
    # What every rank adds to its term is added once to their mean.
    for i in range(count):
        yield from _kept(call, [Partial("avg")], i)
    if len(call.record.operand_dims) > 1:
        yield from _kept(call, _EXTREMES, 0)


def _increasing(call: _Call) -> Iterator[Choice]:
    yield from _elementwise(call)
    yield from _kept(call, _EXTREMES, 0)


def _overwriting(call: _Call) -> Iterator[Choice]:
    yield from _increasing(call)
    yield from _kept(call, [Partial("avg")], 0)


def _multilinear(call: _Call) -> Iterator[Choice]:
    yield from _elementwise(call)
    for i in range(len(call.shapes)):
        yield from _kept(call, _SUMS, i)


def _quotient(call: _Call) -> Iterator[Choice]:
    yield from _elementwise(call)
    if call.keywords.get("rounding_mode") is None:
        yield from _kept(call, _SUMS, 0)


def _along_letters(call: _Call, letters: set[str]) -> Iterator[Choice]:
    result = call.record.result_dims

    def placement(term: str, shape: Shape, letter: str) -> Placement:
        if not term.startswith("?"):
            return Shard(term.index(letter)) if letter in term else Replicate()
        return _along(shape, result.index(letter) - len(result)) if letter in result else Partial()

    for letter in sorted(letters):
        operands = zip(call.record.operand_dims, call.shapes, strict=True)
        yield (
            Shard(result.index(letter)) if letter in result else Partial(),
            [placement(term, shape, letter) for term, shape in operands],
        )


def _contraction(call: _Call) -> Iterator[Choice]:
    terms = call.record.operand_dims
    yield from _along_letters(call, set("".join(terms)) - {"?"})
    added = [i for i, term in enumerate(terms) if term.startswith("?")]
    for factor in range(len(added), len(terms)):
        yield from _kept(call, _SUMS, *added, factor)


def _joined(call: _Call) -> Iterator[Choice]:
    shapes = call.shapes
    dims = max(map(len, shapes))
    joined = (call.arguments[1] if len(call.arguments) > 1 else 0) % dims
    for dim in set(range(dims)) - {joined}:
        yield Shard(dim), [Shard(dim) if len(shape) == dims else Replicate() for shape in shapes]
    yield from _kept(call, _SUMS, *range(len(shapes)))


_RULES: dict[str, Callable[[_Call], Iterator[Choice]]] = {
    "elementwise": _elementwise,
    "additive": _additive,
    "multilinear": _multilinear,
    "quotient": _quotient,
    "increasing": _increasing,
    "overwriting": _overwriting,
    "contraction": _contraction,
    "rows": lambda call: _along_letters(call, set(call.record.result_dims)),
    "joined": _joined,
}


def _with_mesh_of_first_tensor(strategy: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def find(call: Any) -> Any:
        call = copy.copy(call)
        call.get_mesh_from_args = lambda: call.args_strategy[0].mesh
        return strategy(call)

    return find


def _register(record: catalogue.Record, overload: OpOverload) -> None:
    rule, outs = _RULES[record.sharding], int(catalogue.is_out(overload))
    propagator = DTensor._op_dispatcher.sharding_propagator

    @register_sharding(overload)
    def choices(*arguments: Any, **keywords: Any) -> list[tuple[list[Placement], list[Placement]]]:
        call = _Call(record, arguments, keywords)
        everywhere: Choice = (Replicate(), [Replicate()] * len(call.shapes))
        return [
            ([result], [*given, *[result] * outs])
            for result, given in (everywhere, *rule(call))
            if not call.splits_integers(given)
        ]

    # register_sharding caches by int arguments alone, but a number's type and the rounding mode
    # change the result's dtype and the choices.
    names = [argument.name for argument in overload._schema.arguments if argument.kwarg_only]
    cache_key = RuntimeSchemaInfo(0, names, needs_pytree=record.family == "joining")
    propagator.op_to_schema_info[overload] = cache_key
    if torch.__version__ < "2.13":  # which finds no mesh if a number comes first, as in pow(2, x)
        strategies = propagator.op_strategy_funcs
        strategies[overload] = _with_mesh_of_first_tensor(strategies[overload])


for _record in catalogue.records().values():
    for _overload in _record.overloads if _record.sharding != "none" else ():
        _register(_record, _overload)
