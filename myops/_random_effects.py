"""Keeps compilers from merging, dropping or reordering our random draws.

They recognise ATen's random operators by name, so ours are declared as ordered effects instead.
"""

from typing import Any

import torch
from torch._library.effects import EffectType
from torch._subclasses.functional_tensor import FunctionalTensorMode

from myops._library import ops


def _draw_then_copy(
    mode: FunctionalTensorMode, function: Any, types: Any, arguments: Any, keywords: Any
) -> torch.Tensor:
    # Our C++ rule runs below the mode that threads effects through a graph.
    with mode:
        return arguments[0].copy_(ops.normal_functional.default(*arguments, **keywords))


torch.library._register_effectful_op(ops.normal_functional.default, EffectType.ORDERED)
torch.library.register_torch_dispatch(ops.normal_.default, FunctionalTensorMode, _draw_then_copy)
