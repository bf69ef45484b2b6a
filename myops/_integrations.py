"""Registers our rules with other parts of torch, each once a program has imported it.

Some of these hooks are private. If one has moved, only its feature is lost.
"""

import importlib
import importlib.abc
import importlib.util
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Their module: ours, which registers on import, and what is lost without it.
_FOLLOWERS = {
    "torch": ("myops._random_effects", "compilers may merge or reorder calls of myops.normal_"),
    "torch.distributed.tensor": ("myops.distributed", "our operators take no DTensors"),
    "torch.utils.flop_counter": ("myops._flops", "FlopCounterMode misses our products"),
}


def _follow(theirs: str) -> None:
    ours, loss = _FOLLOWERS[theirs]
    try:
        importlib.import_module(ours)
    except (ImportError, AttributeError, TypeError) as error:
        warnings.warn(f"myops: with this torch, {loss} ({error})", stacklevel=2)


class _Watcher(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _FOLLOWERS or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching.remove(name)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_follow(module: ModuleType) -> None:
            execute(module)
            _follow(name)

        spec.loader.exec_module = execute_then_follow  # type: ignore[method-assign]
        return spec


def install() -> None:
    for theirs in _FOLLOWERS:
        if theirs in sys.modules:
            _follow(theirs)
    sys.meta_path.insert(0, _Watcher())
