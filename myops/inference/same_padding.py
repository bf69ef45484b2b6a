"""Notices TensorFlow's "same" padding, whose amounts follow the image's size. Each strided layer
would nest the expression for that size once more, and export would take hours."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_MOST_LAYERS = 1


class PadsBySize(Exception):
    """The images need a fixed size."""


class Watch(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.padded, self.layers = None, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and args[3:] and args[0] is self.padded:
            self.layers += args[3] not in (1, (1, 1), [1, 1])
            if self.layers > _MOST_LAYERS:
                raise PadsBySize
        result = func(*args, **(kwargs or {}))
        if func is torch.nn.functional.pad:
            amounts = args[1] if args[1:] else kwargs["pad"]
            if any(isinstance(amount, torch.SymInt) for amount in amounts):
                self.padded = result
        return result
