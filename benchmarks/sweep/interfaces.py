"""One call through each interface, and what it is compared with there."""

import contextlib
import functools
import math
import timeit
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.exc import TorchDynamoException
from torch.utils._pytree import tree_leaves

import myops
from benchmarks.sweep.cells import Cell
from benchmarks.sweep.timing import Timed
from myops import catalogue
from myops.testing.speed import Call

# Each with the names of our side and of the other.
INTERFACES = {
    "torch.ops": ("ours", "aten"),
    "function": ("function", "torch"),
    "enable()": ("enabled", "torch"),
    "backend": ("backend", "inductor"),
}


def _in_torch(call: Call) -> Callable[..., Any]:
    """The function or method by which a program reaches ATen's overload."""
    if not isinstance(call.aten, torch._ops.OpOverload):
        return call.aten
    name = call.aten.overloadpacket.__name__
    homes = (torch._C._VariableFunctions, torch._C._nn, torch._C.TensorBase)
    return next((getattr(home, name) for home in homes if hasattr(home, name)), call.aten)


def _compiled(call: Call, backend: str) -> Callable[[], object]:
    function = torch.compile(
        lambda *given: call.aten(*given, **call.keywords), backend=backend, dynamic=False
    )
    function(*call.arguments)
    return functools.partial(function, *call.arguments)


def _copy_of_as_much(call: Call, result: object) -> Timed:
    """Moves the bytes that the call reads and writes, and allocates if it does."""
    tensors = [leaf for leaf in tree_leaves([call.arguments, result]) if isinstance(leaf, Tensor)]
    spans = [t._values().nbytes if t.is_sparse else t.untyped_storage().nbytes() for t in tensors]
    source = torch.ones(sum(spans) // 8 + 1)
    if call.ours._schema.is_mutable:
        return Timed(functools.partial(torch.ones_like(source).copy_, source))
    return Timed(source.clone)


def aten_seconds(call: Call) -> float:
    """Infinite if ATen lacks the call."""
    try:
        return min(
            timeit.repeat(lambda: call.aten(*call.arguments, **call.keywords), number=1, repeat=2)
        )
    except (RuntimeError, TypeError):
        return math.inf


def sides(cell: Cell, call: Call, compiles: bool) -> dict[str, Timed]:
    """Nothing if either side lacks the call."""
    record, first = cell.subject.record, call.arguments[0]
    restore = None
    if cell.layout == "in place":  # or its values would drift to zero or infinity
        restore = functools.partial(first.copy_, first.clone())

    def timed(function: Callable[..., Any], **options: Any) -> Timed:
        bound = functools.partial(function, *call.arguments, **call.keywords)
        return Timed(bound, restore, **options)

    found = {"ours": timed(call.ours), "aten": timed(call.aten), "torch": timed(_in_torch(call))}
    try:
        found["ours"].call()
        found["copy"] = _copy_of_as_much(call, found["aten"].call())
    except (RuntimeError, TypeError):
        return {}
    if record.is_public:
        found["function"] = timed(getattr(myops, call.ours.overloadpacket.__name__))
    if record.can_be_taken and catalogue.aten_twin(call.ours):
        names = None if record.is_taken_by_default else record.name
        found["enabled"] = timed(_in_torch(call), context=functools.partial(myops.use, names))
    if compiles and record.family != "sparse product":
        torch.compiler.reset()
        try:
            found["inductor"] = Timed(_compiled(call, "inductor"), restore)
        except TorchDynamoException:
            return found
        found["backend"] = Timed(_compiled(call, "myops"), restore)
    return found


def fallback_of(side: Timed) -> str:
    myops.stats(reset=True)
    with (side.context or contextlib.nullcontext)():
        side.call()
    return next((reason for _, _, reason in myops.explain()), "")
