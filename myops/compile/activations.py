"""Finds the activation that follows a layer, also where Inductor has taken it apart."""

import re
from typing import Any

import torch
from torch._prims_common import get_computation_dtype
from torch.fx import Node

from myops._library import ops
from myops.compile import nodes

aten = torch.ops.aten
_convert = torch.ops.prims.convert_element_type.default

_WHOLE = (
    aten.relu.default,
    aten.sigmoid.default,
    aten.tanh.default,
    ops.gelu.default,
    ops.silu.default,
)
_PIECES = (
    aten.add.Tensor,
    aten.clamp_max.default,
    aten.clamp_min.default,
    aten.div.Tensor,
    aten.gt.Scalar,
    aten.mul.Tensor,
    aten.where.self,
)
_MOST_PIECES = 12  # with the conversions of 16-bit floats

_GATE = "clamp_max(clamp_min(add(3.0,x),0.0),6.0)"
_FORMULAS = {
    "clamp_max(clamp_min(x,0.0),6.0)": "relu6",
    f"div({_GATE},6.0)": "hardsigmoid",
    f"div(mul({_GATE},x),6.0)": "hardswish",
    f"mul(div({_GATE},6.0),x)": "hardswish",
}
_LEAKY = re.compile(r"where\(gt\(x,0\.0\),x,mul\((-?[\d.e+-]+),x\)\)")


def _name_of(node: Node) -> str | None:
    """Of one operator, as the packed operators name it."""
    if node.target not in _WHOLE:
        return None
    is_approximate = nodes.arguments_of(node).get("approximate") == "tanh"
    return "gelu_tanh" if is_approximate else nodes.name_of(node)


def _formula(node: Node, known: dict[Node, str], dtype: torch.dtype) -> str | None:
    def term(operand: Any) -> str | None:
        is_number = type(operand) in (int, float)
        return repr(float(operand)) if is_number else known.get(operand)

    if node.target is _convert:
        return term(node.args[0]) if node.args[1] in (dtype, get_computation_dtype(dtype)) else None
    if node.target not in _PIECES or node.kwargs:
        return None
    terms: list[Any] = list(map(term, node.args))
    if None in terms:
        return None
    commutes = node.target in (aten.add.Tensor, aten.mul.Tensor)
    return f"{nodes.name_of(node)}({','.join(sorted(terms) if commutes else terms)})"


def activation_after(layer: Node) -> tuple[str, Node] | None:
    """Its name and its result, if nothing else needs the layer's."""
    if (user := nodes.only_user(layer)) and (name := _name_of(user)):
        return name, user
    dtype, known, found = nodes.value_of(layer).dtype, {layer: "x"}, None
    while len(known) <= _MOST_PIECES:
        users = {user for node in known for user in node.users} - known.keys()
        formulas = {user: formula for user in users if (formula := _formula(user, known, dtype))}
        if not formulas:
            break
        end = min(formulas)  # the first in the graph
        is_closed = users == {end} and nodes.value_of(end).dtype == dtype
        known[end] = formula = formulas[end]
        leaky = _LEAKY.fullmatch(formula)
        if is_closed and (name := f"leaky_relu:{leaky[1]}" if leaky else _FORMULAS.get(formula)):
            found = name, end
    return found
