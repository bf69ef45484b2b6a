"""Calls a function once a module has been imported.

The workers of `python -m myops run` load this file alone, before torch: it imports nothing of ours.
"""

import importlib.abc
import importlib.util
import sys
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher(importlib.abc.MetaPathFinder):
    def __init__(self, names: Collection[str], follow: Callable[[str], None]) -> None:
        self.names, self.follow = names, follow
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.names or name in self.searching:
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
            self.follow(name)

        spec.loader.exec_module = execute_then_follow  # type: ignore[method-assign]
        return spec


def after_import(names: Collection[str], follow: Callable[[str], None]) -> None:
    """`follow` gets each name: at once if that module is there already."""
    for name in names:
        if name in sys.modules:
            follow(name)
    sys.meta_path.insert(0, _Watcher(names, follow))
