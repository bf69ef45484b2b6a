"""Under tensor parallelism a parameter stays a DTensor, and its local shard is packed."""

import sys
from typing import Any

from torch import Tensor, nn

from myops.packing.weight import PackedWeight


def is_sharded(weight: Any) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return isinstance(weight, getattr(module, "DTensor", ()))


def local(weight: Any) -> Any:
    """What this process holds of it."""
    return weight._local_tensor if is_sharded(weight) else weight


def is_quantized(weight: Any) -> bool:
    """Whether it is, or its local shard."""
    return isinstance(held := local(weight), PackedWeight) and bool(held.matrix.bits)


def is_gathered_for_each_call(layer: nn.Module) -> bool:
    """FSDP does that, from memory of its own."""
    return getattr(layer, "_is_fsdp_managed_module", False)


def with_local(sharded: Any, shard: Tensor) -> Tensor:
    other = sharded.detach()
    other._local_tensor = shard
    return other
