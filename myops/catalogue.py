"""The operators, as their C++ records describe them."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from myops._library import control, ops

if TYPE_CHECKING:
    from torch._ops import OpOverload


@dataclass(frozen=True)
class Record:
    """csrc/ops/record/record.h explains the fields."""

    name: str
    family: str
    dims: str
    packets: list[str]  # its names in torch.ops.myops
    is_public: bool  # or else routed
    has_cuda_kernel: bool
    ulps: float
    is_sum: bool
    low: float
    high: float
    can_be_taken: bool
    is_taken_by_default: bool
    is_compiled_as_ours: bool
    is_better_fused: bool
    needs_one_dtype_to_compile: bool
    is_differentiable: bool
    sharding: str

    @property
    def operand_dims(self) -> list[str]:
        return self.dims.partition("->")[0].split(",")

    @property
    def result_dims(self) -> str:
        return self.dims.partition("->")[2]

    @property
    def overloads(self) -> list[OpOverload]:
        packets = [getattr(ops, name) for name in self.packets]
        return [getattr(packet, name) for packet in packets for name in packet.overloads()]


@functools.cache
def every_record() -> tuple[Record, ...]:
    """Those of the operators on packed weights too, which have no counterpart in ATen."""
    return tuple(Record(**fields) for fields in control.records())


@functools.cache
def records() -> dict[str, Record]:
    """Of the public operators and the routed ones, by name."""
    return dict(sorted((row.name, row) for row in every_record() if row.family != "packed"))


def _packet_name(overload: OpOverload) -> str:
    return overload.name().partition("::")[2].partition(".")[0]


def record_of(overload: OpOverload) -> Record:
    return records()[operator_of(overload)]


def operator_of(overload: OpOverload) -> str:
    """The name that users give an operator: "add" for add_.Tensor too."""
    name = _packet_name(overload)
    names = (record.name for record in records().values() if name in record.packets)
    return next(names, name.removesuffix("_"))


@functools.cache
def overloads() -> tuple[OpOverload, ...]:
    """Those of the public operators."""
    found = [overload for name in operators() for overload in records()[name].overloads]
    return tuple(sorted(found, key=lambda overload: overload.name()))


def operators() -> list[str]:
    """The public ones."""
    return [name for name, record in records().items() if record.is_public]


def aten_twin(overload: OpOverload) -> OpOverload | None:
    packet = getattr(torch.ops.aten, _packet_name(overload), None)
    name = overload.name().partition(".")[2] or "default"
    return getattr(packet, name) if packet is not None and name in packet.overloads() else None


def is_out(overload: OpOverload) -> bool:
    return overload._schema.arguments[-1].is_out


def is_pointwise(overload: OpOverload) -> bool:
    return torch.Tag.pointwise in overload.tags
