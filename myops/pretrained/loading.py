"""The quantizer that `from_pretrained` calls, for float checkpoints and for quantized ones."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers.core_model_loading import (
    ConversionOps,
    PrefixChange,
    WeightConverter,
    WeightRenaming,
)
from transformers.quantizers import HfQuantizer, register_quantizer

from myops._memory import discard, return_freed_blocks
from myops.packing import gradients, layers, modules, shards
from myops.packing.becoming import become
from myops.packing.layout import Matrix
from myops.packing.plan import (
    EXCLUDED,
    Choice,
    Holders,
    Plan,
    endings_of,
    excluded_modules,
    format_of,
    holders_among,
    plan,
    slots_of,
)
from myops.packing.quantized import is_bytes, read_entry
from myops.packing.store import Origin, Store
from myops.packing.weight import PackedWeight
from myops.pretrained import config as configs


def _may_be_packed(key: str) -> bool:
    return key.rpartition(".")[2] in ("weight", *modules.STACKS)


def _keys_of_bytes(path: str) -> list[str]:
    if not str(path).endswith(".safetensors"):
        return []
    with safe_open(path, "pt") as file:
        keys = filter(_may_be_packed, file.keys())
        return [key for key in keys if file.get_slice(key).get_dtype() == "U8"]


def _check_not_sharded(model: Any, quantized: list[str]) -> None:
    prefix = f"{model.base_model_prefix}."
    keys = {key.removeprefix(prefix) for key in quantized}
    for name, weight in model.named_parameters(remove_duplicate=False):
        if shards.is_sharded(weight) and name.removeprefix(prefix) in keys:
            raise ValueError(
                f"myops: cannot load {name}: quantized bytes cannot be split into shards. Load a "
                "folder of floats instead, with quantization_config=myops.QuantizationConfig(...)."
            )


def _read(model: nn.Module, key: str, saved: Tensor, dtype: torch.dtype) -> Tensor:
    """transformers checks the result's size."""
    path = key.rpartition(".")[0]
    role = modules.role_of(model.get_submodule(path))
    like = Matrix.of(model.get_parameter(key), role)._replace(dtype=dtype)
    store = read_entry(key, saved, like, has_any_size=not role.is_stack, may_borrow=True)
    matrix = store.matrix
    if matrix.format and dtype not in matrix.format.dtypes:
        return matrix._replace(dtype=torch.float32).unpack(store.panels).to(dtype)
    store.origin = Origin(key.removesuffix(".weight"), matrix.bits, exclude=(path,))
    return PackedWeight.wrapped(store, requires_grad=True)


def _new_layers(model: nn.Module) -> set[nn.Module]:
    """A head that the checkpoint lacks is there to be trained."""
    weights = ((slot.layer, getattr(slot.layer, slot.attribute)) for slot in slots_of(model))
    return {layer for layer, weight in weights if not getattr(weight, "_is_hf_initialized", False)}


def _only(tensors: Tensor | list[Tensor]) -> Tensor:
    return tensors[0] if isinstance(tensors, list) else tensors


class _Read(ConversionOps):
    """Turns saved bytes into a weight, and passes floats on."""

    def __init__(
        self, errors: list[RuntimeError] | None, dtype: torch.dtype = torch.float32
    ) -> None:
        self.errors, self.dtype = errors, dtype

    def convert(self, input_dict: dict[str, Any], **given: Any) -> dict[str, Tensor]:  # type: ignore[override]
        key, model, values = given["full_layer_name"], given["model"], _only(*input_dict.values())
        if _may_be_packed(key) and is_bytes(values):
            try:
                values = _read(model, key, values, self.dtype)
            except RuntimeError as error:  # which transformers would only log
                if self.errors is None:
                    raise
                self.errors.append(error)
                values = torch.empty(model.get_parameter(key).shape, dtype=self.dtype)
        return {key: values}


class _Reader(WeightConverter):
    """Takes every key as it is. transformers would compile a pattern for each that none takes."""

    def rename_source_key(self, source_key: str) -> tuple[str, str]:
        return source_key, self.source_patterns[0]

    def __deepcopy__(self, _: Any) -> _Reader:
        """Each key gets a copy, which must not copy the model."""
        other = copy.copy(self)
        other.collected_tensors, other.layer_targets = defaultdict(list), defaultdict(set)
        return other


class _Quantize(ConversionOps):
    def __init__(self, pending: dict[str, Choice | None]) -> None:
        self.pending = pending

    def convert(self, input_dict: dict[str, Any], **given: Any) -> dict[str, Tensor]:  # type: ignore[override]
        return_freed_blocks()  # of the layers before, if transformers has converted their dtype
        model = given["model"]
        return {
            key: self._weight(model, key, _only(tensors)) for key, tensors in input_dict.items()
        }

    def _weight(self, model: nn.Module, key: str, values: Tensor) -> Tensor:
        # Once it is no longer pending, transformers checks its size.
        choice = self.pending.pop(key, None)
        if values.dim() == 1 and _may_be_packed(key) and model.get_parameter(key).dim() > 1:
            # The folder does not say that it holds bytes, so transformers has made them floats.
            return _read(model, key, values.to(torch.uint8), values.dtype)
        if choice is None or values.shape != model.get_parameter(key).shape:
            return values
        try:
            return PackedWeight.wrapped(
                Store.of(values, choice.matrix_for(values), choice.origin), True
            )
        except ValueError:  # which transformers would only log. It comes again at the end.
            return values


@register_quantizer(configs.METHOD)
class _Quantizer(HfQuantizer):
    quantization_config: configs.QuantizationConfig

    def __init__(self, quantization_config: configs.QuantizationConfig, **options: Any) -> None:
        super().__init__(quantization_config, **options)
        self.pending: dict[str, Choice | None] = {}
        self.errors: list[RuntimeError] = []
        self.is_idle = False
        self.first_checks: list[Callable[[], None]] = []

    def validate_environment(self, device_map: Any = None, **_: Any) -> None:
        places = device_map.values() if isinstance(device_map, dict) else ()
        if others := {str(place) for place in places} - {"cpu"}:
            raise ValueError(
                f"myops: quantized weights are for the CPU, but device_map has {sorted(others)}"
            )

    def update_device_map(self, device_map: Any) -> Any:
        return {"": "cpu"} if isinstance(device_map, str) else device_map  # such as "auto"

    def update_attn_implementation(self, config: Any) -> Any:
        """The first hook that gets the config."""
        configs.unmark(config)
        return config

    def _process_model_before_weight_loading(
        self, model: Any, checkpoint_files: Any = None, **_: Any
    ) -> None:
        self.dtype = model.config.dtype
        self.reads_files = bool(checkpoint_files)  # and not the user's own tensors
        config = self.quantization_config
        files = checkpoint_files if self.pre_quantized else None
        quantized = [key for file in files or () for key in _keys_of_bytes(file)]
        # transformers shards the model later, just before it reads the first tensor.
        self.first_checks = [functools.partial(_check_not_sharded, model, quantized)] * bool(files)
        if files and not quantized:
            self.pre_quantized = False  # the config is that of another file
            self.is_idle = config.packed_floats is not None  # and nobody has asked to quantize
        if self.pre_quantized or self.is_idle:
            return
        excluded = excluded_modules(model, config.exclude)
        found = plan(model, format_of(config.weights), excluded, holders_among(model.modules()))
        # Only the checkpoint shows whether these are tied, so they are quantized at the end.
        tied = {*model.all_tied_weights_keys, *model.all_tied_weights_keys.values()}
        for key, weight in model.named_parameters():
            # transformers would round one that the model declares in another dtype.
            is_matrix = weight.dim() == (2 if key.endswith(".weight") else 3)
            if _may_be_packed(key) and is_matrix and weight.dtype == model.config.dtype:
                choice = found.chosen.get(key.removesuffix(".weight"))
                is_now = choice and choice.origin.format and key not in tied
                self.pending[key] = choice if is_now else None

    def param_needs_quantization(self, model: Any, param_name: str, **_: Any) -> bool:
        return param_name in self.pending

    def get_quantize_ops(self) -> ConversionOps:
        return _Quantize(self.pending)

    def update_weight_conversions(self, weight_conversions: list[Any], model: Any) -> list[Any]:
        """A quantized folder has the model's own keys, since bytes cannot be split or joined."""
        if not self.pre_quantized:
            return weight_conversions
        prefix = f"{model.base_model_prefix}."
        keys = {
            f"{path}.{name}".lstrip(".").removeprefix(prefix)
            for path, module in model.named_modules(remove_duplicate=False)
            for name in (*module._parameters, *module._buffers)
        }
        keys |= {prefix + key for key in keys}
        # The others may be the user's, or follow a renaming in a later transformers.
        harmless = [
            conversion
            for conversion in weight_conversions
            if isinstance(conversion, WeightRenaming)
            and (conversion.scope_prefix is None)
            and (
                isinstance(conversion, PrefixChange)
                or not any(map(conversion.compiled_sources.search, keys))
            )
        ]
        return [*harmless, _Reader("weight", "weight", [_Read(self.errors)])]

    def get_new_dtype(self, converter: Any, param: Any, dtype: Any) -> Any:
        while self.first_checks:
            self.first_checks.pop()()
        # That is the dtype of an already quantized weight's state, but also of some buffers.
        if dtype == torch.uint8 and all(map(_may_be_packed, converter.target_patterns)):
            dtype = self.dtype
        if isinstance(converter, _Reader):
            converter.operations = [_Read(self.errors, dtype)]
        elif isinstance(converter, WeightRenaming):  # an adapter's file may hold a base layer too
            converter.quantization_operation = _Read(None, dtype)
        return super().get_new_dtype(converter, param, dtype)

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> Any:
        config = self.quantization_config
        self.pending.clear()
        self.first_checks.clear()
        if self.errors:
            raise self.errors[0]
        if self.is_idle:
            self.remove_quantization_config(model)
            return model
        holders = holders_among(model.modules())
        if self.pre_quantized:
            model._weight_conversions = None  # so that floats are saved as transformers likes
            self._pack_as_saved(model, holders)
            return model
        excluded = excluded_modules(model, config.exclude) | _new_layers(model)
        found = plan(model, format_of(config.weights), excluded, holders)
        layers.pack_layers(found)
        layers.finish(model, found, holders)
        layers.warn_of_the_rest(model, found, quantizes=True)
        return model

    def _pack_as_saved(self, model: nn.Module, holders: Holders) -> None:
        plain = self._plain_layers(model)
        found = Plan({}, {}, dict.fromkeys(plain, EXCLUDED))
        if self.quantization_config.packed_floats:
            format = format_of(self.quantization_config.weights)
            found = plan(model, format, plain | _new_layers(model), holders)
        for choice in found.chosen.values():
            floats = choice.slot.weight.detach()
            layers.pack_layer(choice, keeps_floats=True)
            if self.reads_files:
                discard(floats)
        layers.finish(model, found, holders)

    def _plain_layers(self, model: nn.Module) -> set[nn.Module]:
        """The layers that were plain when the model was saved."""
        # Under another class, a layer has its name with more or fewer parents.
        endings = endings_of(self.quantization_config.packed_floats or ())
        prefix, slots = f"{model.base_model_prefix}.", list(slots_of(model))
        return {slot.layer for slot in slots} - {
            slot.layer
            for slot in slots
            if isinstance(slot.weight, PackedWeight)
            or not endings.isdisjoint((slot.name, slot.name.removeprefix(prefix)))
        }

    def remove_quantization_config(self, model: Any) -> None:
        conversions = getattr(model, "_weight_conversions", None)
        super().remove_quantization_config(model)
        configs.remove_from(model.config)
        model._weight_conversions = conversions

    def _dequantize(self, model: nn.Module, dtype: Any = None) -> nn.Module:
        for weight in model.parameters():
            if isinstance(weight, PackedWeight):
                become(weight, weight.unpack().to(dtype or weight.dtype))
            elif isinstance(shard := shards.local(weight), PackedWeight):
                weight._local_tensor = shard.unpack()  # type: ignore[attr-defined]
                gradients.stop_refusing(weight)
        for experts in filter(modules.is_experts, model.modules()):
            experts.config._experts_implementation = "grouped_mm"  # type: ignore[union-attr]
        return model

    def is_serializable(self) -> bool:
        return True

    @property
    def is_trainable(self) -> bool:
        return True  # with adapters

    @property
    def is_compileable(self) -> bool:
        return True
