"""Wrappers that make a saved folder say whether it is quantized.

`pack` may have seen only a part of the model, so this cannot be left to a quantizer.
"""

import copy
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from myops.packing import shards
from myops.packing.formats import BY_BITS
from myops.packing.quantized import is_bytes
from myops.packing.saving import entry_for
from myops.packing.weight import PackedWeight
from myops.pretrained import config as configs


def _packed_weights(model: Any) -> dict[str, PackedWeight]:
    found = model.named_parameters(remove_duplicate=False)
    return {key: weight for key, weight in found if isinstance(weight, PackedWeight)}


def _warn_of_shards(model: Any) -> None:
    if any(map(shards.is_quantized, filter(shards.is_sharded, model.parameters()))):
        warnings.warn(
            "myops.pack: quantized shards cannot be joined, so their dequantized values are saved. "
            "torch.distributed.checkpoint saves them as they are.",
            stacklevel=3,
        )


def _checked(state: Mapping[str, Any], weights: dict[str, PackedWeight]) -> dict[str, Any]:
    """A state that the user has made."""
    for key, weight in weights.items():
        values = state.get(key)
        if isinstance(values, Tensor) and values.dim() == 1 and not is_bytes(values):
            raise ValueError(
                f"myops.pack: cannot save {key}: expected a vector of uint8 or values of "
                f"{weight.shape}, but got {values.dtype} of {values.shape}. Convert only the "
                "floating-point tensors of a quantized model's state."
            )
    return {
        key: entry_for(values) if isinstance(values, PackedWeight) else values
        for key, values in state.items()
    }


def saving_a_model(save: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(save)
    def save_pretrained(
        self: Any,
        save_directory: Any,
        is_main_process: bool = True,
        state_dict: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        _warn_of_shards(self)
        weights = _packed_weights(self)
        state = _checked(state_dict, weights) if weights and state_dict else state_dict
        bits = {weight.matrix.bits for weight in weights.values() if weight.matrix.bits}
        model = self
        if bits or configs.is_ours(self.config):
            model = copy.copy(self)
            model.config, model.hf_quantizer = copy.deepcopy(self.config), None
            configs.remove_from(model.config)
        has_bytes = bits and (state is None or any(map(is_bytes, state.values())))
        # With adapters, only those are saved.
        if has_bytes and not getattr(self, "_hf_peft_config_loaded", False):
            floats = [key for key, weight in weights.items() if not weight.matrix.bits]
            names = [key.removesuffix(".weight") for key in floats]
            for part in configs.with_its_parts(model.config):
                part.quantization_config = configs.QuantizationConfig(
                    BY_BITS[min(bits)].name, packed_floats=names
                )
            model._weight_conversions = []  # which would rename, split and join the keys
        return save(model, save_directory, is_main_process, state, *args, **kwargs)

    return save_pretrained


def writing_a_config(write: Callable[..., Any]) -> Callable[..., Any]:
    """transformers drops the name of the file of weights just before this."""

    @functools.wraps(write)
    def to_json_file(self: Any, *args: Any, **kwargs: Any) -> Any:
        config = copy.deepcopy(self) if configs.is_ours(self) else self
        for part in (
            filter(configs.is_ours, configs.with_its_parts(config)) if config is not self else ()
        ):
            part.transformers_weights = configs.NEEDS_MYOPS
        return write(config, *args, **kwargs)

    return to_json_file
