"""The work of a call, counted rather than timed, so that a seed always gives the same cases."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_ELEMENTS_PER_CALL = 100  # so that a loop in Python counts too


class _Meter(TorchDispatchMode):
    elements = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it, for seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        made = [leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        self.elements += _ELEMENTS_PER_CALL + (0 if func.is_view else sum(made))
        return result


def elements_made(call: Callable[[], object]) -> int:
    """By all the operators that `call` runs."""
    meter = _Meter()
    with meter:
        call()
    return meter.elements
