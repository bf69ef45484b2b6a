"""Puts packed weights into a model."""

import collections
import gc
import sys
import warnings
from collections.abc import Iterable
from typing import TypeVar

from torch import nn

from myops._memory import keep_freed_blocks
from myops.packing import gradients, report, saving, shards
from myops.packing.becoming import become
from myops.packing.formats import Format
from myops.packing.layout import check_quantizable
from myops.packing.modules import use_our_experts, weights_of
from myops.packing.plan import (
    Choice,
    Holders,
    Plan,
    excluded_modules,
    format_of,
    holders_among,
    plan,
)
from myops.packing.store import Store
from myops.packing.weight import PackedWeight

Model = TypeVar("Model", bound=nn.Module)


def _is_held_elsewhere(modules: list[nn.Module]) -> bool:
    """Whether a layer's weight has references besides those of these modules."""
    holders = holders_among(modules)
    weights = {
        id(weight): weight
        for module in modules
        for attribute in weights_of(module)
        if type(weight := module._parameters.get(attribute)) is nn.Parameter
    }
    weight = weights[0] = nn.Parameter()  # which shows how many references the counting makes
    del weight
    others = {key: sys.getrefcount(weights[key]) - len(holders[key]) for key in weights}
    return max(others.values()) > others[0]


def _lacks_an_encoder(modules: list[nn.Module]) -> bool:
    kinds = nn.modules.linear.NonDynamicallyQuantizableLinear, nn.TransformerEncoder
    has_attention, has_encoder = (any(isinstance(m, kind) for m in modules) for kind in kinds)
    return has_attention and not has_encoder


def _surroundings(model: nn.Module) -> list[nn.Module]:
    """The modules that packing may concern. A part of a model knows neither its parents nor what is
    tied to it, so if there may be any, these are all of the process's, which takes some 50 ms."""
    modules = list(model.modules())
    if not (_is_held_elsewhere(modules) or _lacks_an_encoder(modules)):
        return modules
    others = (module for module in gc.get_objects() if issubclass(type(module), nn.Module))
    return [*{*modules, *others}]


def _keep_inputs_padded(modules: list[nn.Module]) -> None:
    """An encoder asks only its first layer whether all can take nested tensors, and attention with
    a packed weight cannot."""
    for encoder in modules:
        if isinstance(encoder, nn.TransformerEncoder) and "_modules" in vars(encoder):
            attentions = [m for m in encoder.modules() if isinstance(m, nn.MultiheadAttention)]
            if any(isinstance(layer.out_proj.weight, PackedWeight) for layer in attentions):
                encoder.use_nested_tensor = False


def pack_layer(choice: Choice, keeps_floats: bool = False) -> None:
    parameter, weight = choice.slot.parameter, choice.slot.weight
    values = weight.unpack() if isinstance(weight, PackedWeight) else weight
    matrix = choice.matrix_for(values)
    store = Store.of(values, matrix._replace(bits=None) if keeps_floats else matrix, choice.origin)
    if weight.is_cpu and weight.is_shared():
        store.panels.share_memory_()
    if shards.is_sharded(parameter):
        parameter._local_tensor = PackedWeight.wrapped(store)
        gradients.refuse(parameter, store)
    else:
        become(weight, PackedWeight.wrapped(store))


def pack_layers(found: Plan) -> None:
    for slot, origin in found.chosen.values():
        if format := origin.format:
            check_quantizable(f"the weight of {origin.layer}", slot.weight, format)
    for choice in found.chosen.values():
        pack_layer(choice)


def finish(model: nn.Module, found: Plan, holders: Holders) -> None:
    packed = [held for held in model.parameters() if isinstance(shards.local(held), PackedWeight)]
    for module in (module for weight in packed for module in holders[id(weight)]):
        saving.watch(module)
        use_our_experts(module)
    if any(map(shards.is_quantized, packed)):
        saving.watch(model)
    for path, module in model.named_modules():
        report.note(module, found.left.get(module) or found.skipped.get(path))
    keep_freed_blocks()  # only now, so that the plain weights have gone back to the system


def warn_of_the_rest(model: nn.Module, found: Plan, quantizes: bool) -> None:
    skipped = collections.defaultdict(list)
    for path, reason in found.skipped.items():
        skipped[reason].append(path or type(model).__name__)
    messages = [f"skipped {', '.join(paths)}: {reason}" for reason, paths in skipped.items()]
    for message in filter(None, [*messages, report.what_remains(model, quantizes)]):
        warnings.warn(f"myops.pack: {message}", stacklevel=3)


def pack_in_place(model: nn.Module, format: Format | None, excluded: set[nn.Module]) -> Plan:
    modules = _surroundings(model)
    holders = holders_among(modules)
    found = plan(model, format, excluded, holders)
    pack_layers(found)
    finish(model, found, holders)
    _keep_inputs_padded(modules)
    return found


def pack(model: Model, weights: str | None = None, exclude: Iterable[str] | str = ()) -> Model:
    """Packs, in place, the weights of linear layers, experts and convolutions, for inference.

    A row's result then no longer depends on its batch. Each weight keeps its dtype and its values,
    unless `weights` is "int16", "int8" or "int4", which quantizes linear layers, experts and
    embeddings, and unless it is "int4" convolutions.
    `exclude` holds modules' names, the last parts of names, or patterns such as "*.attn.*". A
    warning names the layers that are skipped, and `myops.describe` all that is left. Returns the
    model.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"myops.pack: expected a torch.nn.Module, but got {type(model).__name__}")
    format, excluded = format_of(weights), excluded_modules(model, exclude)
    found = pack_in_place(model, format, excluded)
    warn_of_the_rest(model, found, format is not None)
    return model
