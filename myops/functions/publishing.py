"""What a caller, help() and torch.fx see of a function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from myops import _calls, catalogue
from myops._library import ops
from myops.functions.overloads import Number, Operand

Function = TypeVar("Function", bound=Callable[..., Any])


def _first_proxy(values: Any) -> torch.fx.Proxy | None:
    for value in values:
        if type(value) is Tensor:
            continue
        found = _first_proxy(value) if isinstance(value, list | tuple) else value
        if isinstance(found, torch.fx.Proxy):
            return found
    return None


def _call_or_record(
    function: Any, public: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """fx records the call itself, since a proxy does not say whether it is a tensor or a number."""
    proxy = _first_proxy((*arguments, *keywords.values()))
    if proxy is None:
        return function(*arguments, **keywords)
    return proxy.tracer.create_proxy("call_function", public, arguments, keywords)


def _with_own_code(wrapper: Any) -> Any:
    """torch.compile limits the recompilations of a code object, which closures share."""
    wrapper.__code__ = wrapper.__code__.replace()
    return wrapper


def traced_whole(function: Function) -> Function:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return _call_or_record(function, wrapper, arguments, keywords)

    return _with_own_code(wrapper)


def function_of(name: str) -> Callable[[Function], Function]:
    """Marks the function of torch.ops.myops.<name>. A call with plain tensors and numbers skips its
    body, for csrc/python picks the same overload in a fraction of the time."""

    def decorate(function: Function) -> Function:
        packet = getattr(ops, name)
        overloads = [getattr(packet, key)._schema.overload_name for key in packet.overloads()]
        short_way = _calls.short_way_to(f"myops::{name}", overloads, function.__kwdefaults__ or {})

        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if not is_dynamo_compiling():
                result = short_way(arguments, keywords)
                if result is not None:
                    return result
            return _call_or_record(function, wrapper, arguments, keywords)

        return _with_own_code(wrapper)

    return decorate


def _accuracy(record: catalogue.Record) -> str:
    if record.ulps == 0.5:
        return "Real results are correctly rounded."
    unit = "ULP of the sum of the terms' sizes" if record.is_sum else "ULP"
    return (
        f"On the CPU, float32 and float64 results are within {record.ulps:g} {unit}.\n"
        "16-bit floats are computed in float32 and rounded once."
    )


def document(name: str, summary: str, functional: Any, in_place: Any = None) -> None:
    """Names and documents an operator's functions."""
    record = catalogue.records()[name]
    twin = f" As `torch.{name}`." if name in vars(torch) else ""
    for function, public_name, text in (
        (functional, name, summary + twin),
        (in_place, name + "_", f"{summary} Writes the result to `input`, and returns that."),
    ):
        if function is not None:
            function.__name__ = function.__qualname__ = public_name
            function.__module__ = "myops"
            function.__doc__ = f"{text}\n\n{_accuracy(record)}"


def show_schema(function: Any, overload: str) -> None:
    """For a function that also takes older argument orders, which hide its signature."""
    packet, kinds = getattr(ops, function.__name__), inspect.Parameter
    positional, keywords = [], []
    for argument in getattr(packet, overload)._schema.arguments:
        name = "input" if argument.name == "self" else argument.name
        if argument.kwarg_only:
            keywords.append(kinds(name, kinds.KEYWORD_ONLY, default=1, annotation=Number))
        else:
            annotation = Operand if name == "other" else Tensor
            positional.append(kinds(name, kinds.POSITIONAL_OR_KEYWORD, annotation=annotation))
    if "dtype" in packet.overloads():
        optional = {"default": None, "annotation": torch.dtype | None}
        positional.append(kinds("out_dtype", kinds.POSITIONAL_OR_KEYWORD, **optional))
    if "out" in packet.overloads():
        keywords.append(kinds("out", kinds.KEYWORD_ONLY, default=None, annotation=Tensor | None))
    function.__signature__ = inspect.Signature([*positional, *keywords], return_annotation=Tensor)
