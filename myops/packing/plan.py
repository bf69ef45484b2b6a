"""Decides which weights of a model are packed, and in which format."""

import collections
import fnmatch
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from myops.packing import allotment, convolutions, formats, modules, shards
from myops.packing.formats import Format
from myops.packing.layout import DTYPES, Matrix, reason_not_to_pack
from myops.packing.store import Origin
from myops.packing.weight import PackedWeight

EXCLUDED = "it is excluded"
TRAINED = "peft trains it"

# A smaller table saves little, and each of its rows reaches many tokens.
_LEAST_TABLE_ROWS, _LEAST_TABLE_LENGTH = 1000, 8
_POSITIONS = re.compile(r"(?i)(^|[._])(pos|wpe)($|[._]|ition|emb)")

Holders = dict[int, list[nn.Module]]  # by the id of their parameter


class Slot(NamedTuple):
    """Where a weight is."""

    path: str  # of the layer
    layer: Any
    attribute: str

    @property
    def name(self) -> str:
        """The layer's, unless that has several weights."""
        return (
            self.path if self.attribute == "weight" else f"{self.path}.{self.attribute}".lstrip(".")
        )

    @property
    def parameter(self) -> Any:
        return self.layer._parameters.get(self.attribute)

    @property
    def weight(self) -> Any:
        return shards.local(self.parameter)

    def by_output(self, shape: torch.Size) -> tuple[int, ...]:
        """With the output features before the input features."""
        return (*shape[:-2], *shape[:-3:-1]) if modules.role_of(self.layer).is_transposed else shape


class Choice(NamedTuple):
    slot: Slot
    origin: Origin

    def matrix_for(self, values: Tensor) -> Matrix:
        return Matrix.of(values, modules.role_of(self.slot.layer), self.origin.format)


class Plan(NamedTuple):
    chosen: dict[str, Choice]  # by the slot's name
    skipped: dict[str, str]  # by the layer's path, with the reason
    left: dict[nn.Module, str]  # likewise, but as intended


def slots_of(model: nn.Module) -> Iterator[Slot]:
    for path, layer in model.named_modules():
        yield from (Slot(path, layer, attribute) for attribute in modules.weights_of(layer))


def format_of(weights: Any, caller: str = "myops.pack") -> Format | None:
    if weights is None:
        return None
    if not formats.is_name(weights):
        raise ValueError(
            f"{caller}: weights must be None, {formats.listed_names()}, but got {weights!r}"
        )
    return formats.BY_NAME[weights]


def _matches(path: str, pattern: str) -> bool:
    return any(fnmatch.fnmatchcase(path, glob) for glob in (pattern, f"*.{pattern}"))


def endings_of(paths: Iterable[str]) -> set[str]:
    """Each path, with and without its parents."""
    split = (path.split(".") for path in paths)
    return {".".join(parts[first:]) for parts in split for first in range(len(parts))}


def excluded_modules(model: nn.Module, exclude: Iterable[str] | str) -> set[nn.Module]:
    named = dict(model.named_modules(remove_duplicate=False))
    found: set[nn.Module] = set()
    for pattern in [exclude] if isinstance(exclude, str) else exclude:
        if not isinstance(pattern, str):
            raise TypeError(f"myops.pack: exclude holds names of modules, but got {pattern!r}")
        paths = [path for path in named if _matches(path, pattern)]
        if not paths:
            raise ValueError(f"myops.pack: exclude={pattern!r} names no module of the model")
        found.update(module for path in paths for module in named[path].modules())
    return found


def holders_among(found: Iterable[nn.Module]) -> Holders:
    holders = collections.defaultdict(list)
    for module in found:
        for parameter in vars(module).get("_parameters", {}).values():
            holders[id(parameter)].append(module)
    return holders


def _sharing_memory(model: nn.Module) -> set[int]:
    """The ids of the tensors that overlap another without being the same parameter."""
    spans = []
    for tensor in (*model.parameters(), *model.buffers()):
        is_plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout is torch.strided
        if is_plain and tensor.is_cpu and not tensor.is_nested and tensor.numel():
            last = sum(
                (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
            )
            start = tensor.data_ptr()
            spans.append((start, start + (last + 1) * tensor.itemsize, id(tensor)))
    found, reach, furthest = set(), 0, 0
    for start, end, key in sorted(spans):
        if start < reach:
            found |= {key, furthest}
        if end > reach:
            reach, furthest = end, key
    return found


def reason_to_skip(slot: Slot, format: Format | None) -> str | None:
    layer, weight = slot.layer, slot.weight
    if weight is None:
        return "the weight is parametrized"
    if format and weight.dtype in DTYPES and weight.dtype not in format.dtypes:
        return f"{str(weight.dtype).removeprefix('torch.')} is not quantized"
    if isinstance(weight, PackedWeight):
        held = weight.matrix.format
        return f"the weight is already {held.name}" if held else None
    is_sharded = shards.is_sharded(slot.parameter)
    if is_sharded and shards.is_gathered_for_each_call(layer):
        return "FSDP manages the weight"
    if type(weight) is not nn.Parameter and not (is_sharded and type(weight) is Tensor):
        return f"the weight is a {type(weight).__name__}"
    if isinstance(layer, convolutions.LAYERS):
        if is_sharded or weight.dim() <= 2:
            return (
                "the weight is sharded"
                if is_sharded
                else f"the weight has {weight.dim()} dimensions"
            )
        return reason_not_to_pack(weight) or (
            None if format else convolutions.reason_for_fallback(layer)
        )
    is_stack = modules.is_experts(layer)
    if weight.dim() > 2 + is_stack or (is_stack and not (weight.dim() == 3 and len(weight))):
        return f"the weight has {weight.dim()} dimensions"
    return reason_not_to_pack(weight.detach()[0] if is_stack else weight, asks_policy=not format)


def _reason_to_keep_exact(table: Slot) -> str | None:
    if table.parameter is None or table.parameter.dim() != 2:
        return None
    rows, length = table.parameter.shape
    if rows < _LEAST_TABLE_ROWS or length < _LEAST_TABLE_LENGTH:
        return "the table is small"
    return "it holds positions" if _POSITIONS.search(table.path.rpartition(".")[2]) else None


def _reason_to_leave(slot: Slot, format: Format | None, holders: Holders) -> str | None:
    """Tables alone have one, and it is not worth a warning."""
    if not isinstance(slot.layer, modules.TABLES):
        return None
    tied: list[Any] = [] if slot.parameter is None else holders[id(slot.parameter)]
    if not all(isinstance(module, modules.TABLES) for module in tied):
        return "it is tied to a layer that is not packed"  # or else that layer's choice holds
    if not format:
        return "a table is packed only to quantize it"
    if any(module.max_norm is not None for module in tied):
        return "max_norm writes to it"
    return _reason_to_keep_exact(slot)


def _reasons_for_floats(model: nn.Module, slots: list[Slot], format: Format) -> dict[str, str]:
    adapters, routers, found = modules.adapters(model), modules.routers(model), {}
    for slot in slots:
        if isinstance(slot.layer, convolutions.LAYERS) and slot.layer not in adapters:
            if reason := convolutions.reason_for_floats(slot.layer, format):
                found[slot.name] = reason
        elif slot.layer in adapters or slot.layer in routers:
            kind = "adapters" if slot.layer in adapters else "routers"
            found[slot.name] = f"{kind} are not quantized"
        elif not isinstance(slot.layer, modules.TABLES) and slot.weight.dim() >= 2:
            *_, n, k = slot.by_output(slot.weight.shape)
            if n < format.least_out_features or k < format.least_in_features:
                found[slot.name] = "it is too narrow to gain from quantizing"
    return found


def _finer_layers(slots: list[Slot], for_floats: dict[str, str]) -> set[str]:
    """A model's head is left out, since it may be tied to its embedding only later."""
    tables = [slot for slot in slots if isinstance(slot.layer, modules.TABLES)]
    of_tables = {slot.parameter.shape for slot in tables if not _reason_to_keep_exact(slot)}
    shapes = {
        slot.name: slot.by_output(slot.parameter.shape)
        for slot in slots
        if slot.name not in for_floats
        and slot not in tables
        and slot.parameter.shape not in of_tables
    }
    return allotment.finer_layers(shapes)


def _exclude_for_training(slots: list[Slot]) -> tuple[str, ...]:
    """Short patterns for the layers that are trained, if others are frozen."""
    trained = {slot.path for slot in slots if slot.parameter.requires_grad}
    frozen = {slot.path for slot in slots} - trained
    endings = endings_of(frozen)
    patterns = set()
    for path in trained if frozen else ():
        parts = path.split(".")
        # peft ends each path with the adapter's name.
        tried = (".".join(parts[first:]) for first in reversed(range(max(len(parts) - 1, 1))))
        patterns.add(next((ending for ending in tried if ending not in endings), path))
    return tuple(sorted(patterns))


def plan(
    model: nn.Module, format: Format | None, excluded: set[nn.Module], holders: Holders
) -> Plan:
    """Changes nothing, and reads no values."""
    sharing, seen = _sharing_memory(model), set()
    left = dict.fromkeys(modules.trained_by_peft(model), TRAINED) | dict.fromkeys(
        excluded, EXCLUDED
    )
    found, kept = Plan({}, {}, left.copy()), left.keys()
    slots = [slot for slot in slots_of(model) if slot.layer not in kept]
    sized = [s for s in slots if s.parameter is not None and not nn.parameter.is_lazy(s.parameter)]
    for_floats = _reasons_for_floats(model, sized, format) if format else {}
    finer = _finer_layers(sized, for_floats) if format else set()
    shallow = {slot.name for slot in sized if convolutions.is_shallow(slot.layer)}
    for slot in slots:
        layer, weight, tied = slot.layer, slot.weight, holders[id(slot.parameter)]
        if reason := _reason_to_leave(slot, format, holders):
            found.left[layer] = reason
            continue
        is_exact = isinstance(layer, convolutions.LAYERS) and slot.name in for_floats
        wanted = None if is_exact else format
        if wanted and (slot.name in finer or any(isinstance(m, modules.TABLES) for m in tied)):
            wanted = formats.BY_BITS[wanted.finer_bits]
        if wanted and slot.name in shallow:
            wanted = formats.BY_NAME["int16"]
        held = weight.matrix.format if isinstance(weight, PackedWeight) else None
        if isinstance(weight, PackedWeight) and (not wanted or held in (wanted, format)):
            continue
        reason = reason_to_skip(slot, wanted)
        if reason is None and id(weight) in sharing:
            reason = "the weight shares memory with another tensor"
        if reason is None and not kept.isdisjoint(tied):
            reason = "the weight is tied to that of an excluded module"
        if reason:
            found.skipped[slot.path] = reason
        elif id(weight) not in seen:
            seen.add(id(weight))
            name, bits = slot.name or type(layer).__name__, wanted.bits if wanted else None
            found.chosen[slot.name] = Choice(slot, Origin(name, bits, for_floats.get(slot.name)))
    trained = _exclude_for_training([choice.slot for choice in found.chosen.values()])
    for name, (slot, origin) in found.chosen.items():
        own = (slot.path,) * bool(slot.path)
        exclude = trained if trained and slot.parameter.requires_grad else own
        found.chosen[name] = Choice(slot, origin._replace(exclude=exclude))
    return found
