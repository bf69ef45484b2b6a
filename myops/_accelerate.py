"""Makes accelerate's loaders keep a weight packed, and read quantized bytes."""

import functools
import sys
from typing import Any

from accelerate.utils import modeling
from torch import Tensor, nn

from myops.packing import saving
from myops.packing.layout import Matrix
from myops.packing.modules import role_of
from myops.packing.quantized import is_bytes, read_entry
from myops.packing.state import StateTensor
from myops.packing.weight import PackedWeight

_set = modeling.set_module_tensor_to_device


def _loaded(model: nn.Module, name: str, value: Tensor, dtype: Any) -> Tensor:
    path, _, attribute = name.rpartition(".")
    module = model.get_submodule(path)
    weight = module._parameters.get(attribute)
    if isinstance(weight, PackedWeight):
        value = value if is_bytes(value) else value.to(dtype or weight.dtype)
        found = saving.loaded(name, weight, value) if weight.is_whole else value
        if isinstance(found, PackedWeight):
            found.store.origin = weight.store.origin
        return found
    if weight is not None and saving.is_watched(module) and is_bytes(value):  # offloaded
        return PackedWeight.wrapped(read_entry(name, value, Matrix.of(weight, role_of(module))))
    return value.plain() if isinstance(value, StateTensor) else value


@functools.wraps(_set)
def _set_packed(
    module: nn.Module,
    tensor_name: str,
    device: Any,
    value: Any = None,
    dtype: Any = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    if isinstance(value, Tensor):
        value = _loaded(module, tensor_name, value, dtype)
    _set(module, tensor_name, device, value, dtype, *args, **kwargs)


for name in ("accelerate.utils.modeling", "accelerate.utils", "accelerate.hooks"):
    if name in sys.modules:
        vars(sys.modules[name])["set_module_tensor_to_device"] = _set_packed
