"""What a model keeps from one call to the next, which an exported graph would freeze."""

import collections
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from myops.inference.arguments import CannotCompile

State = dict[str, Any]  # tensors and plain values, by their paths

_NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
_OPAQUE = (nn.Module, type, types.FunctionType, types.MethodType, types.ModuleType)
# Besides what every module has, a recurrent layer has lists that follow its parameters.
_TORCHS_OWN = {*vars(nn.Module()), "_flat_weights", "_flat_weight_refs"}
_MOST_DEPTH = 4  # enough for the tensors in a KV cache's layers


def _leaves(path: str, value: Any, seen: set[int], depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (Tensor, type(None), str, *_NUMBERS)):
        yield path, value
    elif depth and id(value) not in seen and not isinstance(value, _OPAQUE):
        seen.add(id(value))
        parts: Any = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        if isinstance(value, list | tuple | collections.deque):
            yield path, len(value)
            parts = dict(enumerate(value))
        for key, part in list(parts.items()):
            yield from _leaves(f"{path}.{key}", part, seen, depth - 1)


def state_of(model: nn.Module) -> State:
    found, seen = State(), set[int]()
    for path, module in model.named_modules():
        for name, value in (vars(module) | module._parameters | module._buffers).items():
            # The hooks of weight_norm, spectral_norm and pruning make it anew before each use.
            is_derived = f"{name}_v" in module._parameters or f"{name}_orig" in module._parameters
            if name not in _TORCHS_OWN and not is_derived:
                found.update(_leaves(f"{path}.{name}".lstrip("."), value, seen, _MOST_DEPTH))
    return found


def changes(before: State, after: State) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each entry that has been assigned."""
    pairs = {path: (before.get(path), after.get(path)) for path in before | after}
    return {path: pair for path, pair in pairs.items() if not _is_same(*pair)}


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and not isinstance(old, Tensor) and old == new)


def stamp(model: nn.Module) -> State:
    """With a count of each tensor's writes."""
    state = state_of(model)
    with torch._C.DisableTorchFunctionSubclass():
        tensors = {path: t for path, t in state.items() if isinstance(t, Tensor)}
        return state | {
            f"{path}#": t._version for path, t in tensors.items() if not t.is_inference()
        }


class Assignments:
    """Those of a traced call, which export forgets. That does no harm to a table that the model
    keeps, but would to what it counts, or has learnt from an input's values."""

    def __init__(self, model: nn.Module, before: State, call_again: Callable[[], Any]) -> None:
        after = state_of(model)
        self._changed = changed = changes(before, after)
        self._counters = []
        # A length that the model notes stays the same in a second call, and an offset grows.
        if numbers := [path for path, (_, new) in changed.items() if type(new) in _NUMBERS]:
            call_again()
            later = state_of(model)
            self._counters = [path for path in numbers if str(later.get(path)) != str(after[path])]
        self._tensors = [
            (path, is_new, value)
            for path, pair in changed.items()
            for is_new, value in enumerate(pair)
            if isinstance(value, Tensor)
        ]

    def __bool__(self) -> bool:
        return bool(self._changed)

    def as_outputs(self) -> list[Tensor]:
        """For the traced function to return last, which shows their places in the graph."""
        return [tensor for _, _, tensor in self._tensors]

    def refuse_state(self, graph: torch.fx.Graph, inputs: list[torch.fx.Node]) -> None:
        """Also takes those outputs off."""
        end: Any = graph.output_node()
        count = len(end.args[0]) - len(self._tensors)
        returned, end.args = end.args[0][count:], (end.args[0][:count],)
        varying = set(inputs)
        for node in graph.nodes:
            is_size = node.target is torch.ops.aten.sym_size.int
            if not is_size and not varying.isdisjoint(node.all_input_nodes):
                varying.add(node)
        kept = [
            path
            for (path, is_new, _), node in zip(self._tensors, returned, strict=True)
            if (node in varying if is_new else node.users)
        ]
        kept += self._counters
        if kept:
            raise CannotCompile(f"the model keeps a state in {kept[0]}")
