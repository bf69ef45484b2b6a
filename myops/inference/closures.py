"""`copy.deepcopy` shares functions, so a copy's hook or lambda would work on the original."""

import copy
import functools
import gc
from collections.abc import Iterable, Iterator
from types import CellType, FunctionType, MethodType
from typing import Any

Copies = dict[int, Any]  # by the originals' ids, as deepcopy's memo has them

_HOLDERS = (CellType, MethodType, functools.partial, list, tuple)
_MOST_DEPTH = 4  # a partial's arguments, in a cell, in a list


def _globals_read(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in function.__code__.co_names if name in known}


def _captured(function: FunctionType) -> list[Any]:
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    return [*(function.__closure__ or ()), *defaults]


def _functions(values: Iterable[Any], seen: set[int]) -> Iterator[FunctionType]:
    """Each after those that it wraps."""
    for value in values:
        if type(value) in (FunctionType, CellType, tuple) and id(value) not in seen:
            seen.add(id(value))
            is_function = type(value) is FunctionType
            yield from _functions(
                _captured(value) if is_function else gc.get_referents(value), seen
            )
            yield from [value] * is_function


def _is_copied(value: Any, copies: Copies, depth: int = _MOST_DEPTH) -> bool:
    """Or something that it holds."""
    held = gc.get_referents(value) if depth and type(value) in _HOLDERS else ()
    return id(value) in copies or any(_is_copied(part, copies, depth - 1) for part in held)


def _blank(function: FunctionType, copies: Copies) -> FunctionType:
    """With a new cell, or new globals, wherever the function's hold something that is copied."""
    cells = [CellType() if _is_copied(c, copies) else c for c in function.__closure__ or ()]
    names = function.__globals__
    if _is_copied([*_globals_read(function).values()], copies):
        names = names.copy()
    blank = FunctionType(function.__code__, names, function.__name__, None, tuple(cells))
    vars(blank).update(vars(function))
    return blank


def _fill(blank: FunctionType, function: FunctionType, copies: Copies) -> None:
    def copied(value: Any) -> Any:
        return copy.deepcopy(value, copies) if _is_copied(value, copies) else value

    for new, old in zip(blank.__closure__ or (), function.__closure__ or (), strict=True):
        if new is not old:
            new.cell_contents = copied(old.cell_contents)
    if blank.__globals__ is not function.__globals__:
        blank.__globals__.update({name: copied(v) for name, v in _globals_read(function).items()})
    blank.__defaults__ = tuple(map(copied, function.__defaults__ or ())) or None
    blank.__kwdefaults__ = {k: copied(v) for k, v in (function.__kwdefaults__ or {}).items()}


def deepcopy(original: Any, given: Copies) -> Any:
    """A function in the copy that refers to a part of the original gets that part's copy."""
    result, blanks = copy.deepcopy(original, copies := dict(given)), {}
    for function in _functions(gc.get_referents(*copies.values()), set()):
        if _is_copied([*_captured(function), *_globals_read(function).values()], copies):
            copies[id(function)] = blanks[function] = _blank(function, copies)
    if blanks:
        copies = given | {id(function): blank for function, blank in blanks.items()}
        result = copy.deepcopy(original, copies)
    for function, blank in blanks.items():
        _fill(blank, function, copies)
    return result
