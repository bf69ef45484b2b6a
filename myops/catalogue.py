"""The operators and overloads that the library defines."""

import functools

import torch
from torch._ops import OpOverload

from myops._library import ops


def operator_of(overload: OpOverload) -> str:
    """The name that users give an operator: "add" for add_.Tensor too."""
    name = overload._schema.name.partition("::")[2]
    return "normal" if name == "normal_functional" else name.removesuffix("_")


@functools.cache
def overloads() -> tuple[OpOverload, ...]:
    found = []
    for full_name in sorted(torch._C._dispatch_get_all_op_names()):
        namespace, _, rest = full_name.partition("::")
        if namespace == "myops":
            name, _, overload = rest.partition(".")
            found.append(getattr(getattr(ops, name), overload or "default"))
    return tuple(found)


def operators() -> list[str]:
    return sorted({operator_of(overload) for overload in overloads()})


def aten_twin(overload: OpOverload) -> OpOverload | None:
    packet = getattr(torch.ops.aten, overload._schema.name.partition("::")[2], None)
    if packet is None or overload._overloadname not in packet.overloads():
        return None
    return getattr(packet, overload._overloadname)


def is_out(overload: OpOverload) -> bool:
    return overload._schema.arguments[-1].is_out


def is_pointwise(overload: OpOverload) -> bool:
    return torch.Tag.pointwise in overload.tags
