"""A simulation of TF32, whose errors stand beside those of int16."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten

# The place of the first of the two factors.
_PRODUCTS = {aten.mm: 0, aten.bmm: 0, aten.convolution: 0, aten.addmm: 1, aten.baddbmm: 1}


def rounded(values: Tensor) -> Tensor:
    """To the nearest number with 10 bits of mantissa."""
    return ((values.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


class _Rounding(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (first := _PRODUCTS.get(op.overloadpacket)) is not None:
            args = *args[:first], *map(rounded, args[first : first + 2]), *args[first + 2 :]
        return op(*args, **kwargs or {})


@contextlib.contextmanager
def simulated() -> Iterator[None]:
    """Rounds both factors of every float32 product, those of attention included."""
    with sdpa_kernel(SDPBackend.MATH), _Rounding():
        yield
