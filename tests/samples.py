"""Arguments for every overload, derived from its schema, so that no operator can miss a test."""

import manual
import pytest
import torch
from torch.utils._pytree import tree_leaves

from myops import catalogue
from myops.testing.subjects import subjects

SIZES = {"a": 2, "b": 2, "i": 2, "j": 3, "k": 4, "m": 3, "n": 5}
NUMBERS = {
    "alpha": 2,
    "beta": 3,
    "value": 2,
    "min": 0.4,
    "max": 0.7,
    "gain": 2,
    "decimals": 1,
    "weight": 0.3,
}


def name_of(overload):
    return catalogue.operator_of(overload)


def cases(is_wanted=lambda overload: True):
    """The dense overloads. Those that take dimension names only forward to them."""
    return [
        pytest.param(overload, id=str(overload).removeprefix("myops."))
        for overload in catalogue.overloads()
        if "names" not in overload._overloadname
        and name_of(overload) != "sspaddmm"
        and is_wanted(overload)
    ]


def is_differentiable(overload):
    is_inexact = torch.float64 in manual.DTYPES[name_of(overload)]
    return is_inexact and not catalogue.is_out(overload) and name_of(overload) != "empty"


def arguments(overload, dtype=torch.float64, device="cpu", extra=0):
    """(positional, keywords). `extra` is added to every size."""
    name = name_of(overload)
    dtype = torch.int32 if "bitwise" in name else dtype
    signature = subjects()[name].signature
    terms = iter(
        ["mn"] * 3 if isinstance(signature, int) else signature.replace("?", "").split(",")
    )

    def tensor(term):
        shape = [SIZES[letter] + extra for letter in term]
        if dtype == torch.int32:
            return torch.randint(1, 9, shape, dtype=dtype, device=device)
        return torch.rand(shape, dtype=dtype, device=device) * 0.6 + 0.25

    def value(argument):
        kind = str(argument.type)
        if kind == "List[Tensor]":
            return [tensor(term) for term in terms]
        if "Tensor" in kind:
            return tensor("" if argument.name == "value" else next(terms))
        known = {"dim": 1, "size": [2, 3], "rounding_mode": "floor", "out_dtype": dtype, **NUMBERS}
        return known.get(
            argument.name, argument.default_value if argument.has_default_value() else 2
        )

    declared = [argument for argument in overload._schema.arguments if not argument.is_out]
    positional = [value(argument) for argument in declared if not argument.kwarg_only]
    keywords = {argument.name: value(argument) for argument in declared if argument.kwarg_only}
    if catalogue.is_out(overload):
        out = torch.empty(0, dtype=dtype, device=device)
        keywords["out"] = overload(*positional, **keywords, out=out).zero_()
    return positional, keywords


def as_function(overload, dtype=torch.float64, device="cpu", run=None, copy=torch.clone):
    """A function of the tensors alone that changes none of them, and those tensors."""
    positional, keywords = arguments(overload, dtype, device)

    def function(*tensors):
        rest = iter(tensors)

        def substitute(value):
            if isinstance(value, list):
                return [substitute(item) for item in value]
            return next(rest) if isinstance(value, torch.Tensor) else value

        given = substitute(positional)
        options = {key: substitute(value) for key, value in keywords.items()}
        if "out" in options:
            options["out"] = copy(options["out"])
        elif overload._schema.is_mutable:
            given[0] = copy(given[0])
        return (run or overload)(*given, **options)

    return function, tensors_of(positional, keywords)


def tensors_of(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]
