"""Registers our rules with parts of torch that are slow to import, once a program imports them."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Their module: ours, which registers on import.
_FOLLOWERS = {"torch.distributed.tensor": "myops.distributed"}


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
            importlib.import_module(_FOLLOWERS[name])

        spec.loader.exec_module = execute_then_follow  # type: ignore[method-assign]
        return spec


def install() -> None:
    for theirs, ours in _FOLLOWERS.items():
        if theirs in sys.modules:
            importlib.import_module(ours)
    sys.meta_path.insert(0, _Watcher())
