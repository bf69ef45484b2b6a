"""Quantizes a layer's input in the step that produces it, once and while it is in the cache.

Such a step returns one vector, which csrc/ops/packed/hand_over.h describes.
"""

import math
from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.lowering import lowerings
from torch._inductor.utils import convert_shape_to_inductor
from torch._inductor.virtualized import V
from torch.fx import Node

from myops.compile import epilogues, native, nodes, strides
from myops.compile.merging import MERGED

aten = torch.ops.aten


def _as_merged(node: Node) -> dict[str, Any] | None:
    """The arguments of `merged_linear` that would do the same."""
    if node.target is MERGED:
        return nodes.arguments_of(node)
    given = epilogues.arguments_of_layer(node)
    if not (given and isinstance(features := given["out_features"], int) and features > 0):
        return None
    if given["bias"] is not None and not nodes.has_shape(given["bias"], (features,)):
        return None
    lists = {"weights": [given["weight"]], "biases": [given["bias"]], "out_features": [features]}
    options = {name: given[name] for name in ("activation", "residual")}
    rest = {"quantized": None, "reader": None}
    return {"input": given["input"], **lists, "gate": None, **options, **rest}


def _keeps_rows(node: Node) -> bool:
    if node.target not in nodes.RESHAPES:
        return False
    after, before = nodes.value_of(node).shape, nodes.value_of(node.args[0]).shape
    return bool(after and before) and nodes.has_shape(node, (*after[:-1], before[-1]))


def readers_of(result: Node) -> list[Node]:
    """The quantized weights of one call that takes these rows, if they are there from the start."""
    if not isinstance(nodes.value_of(result).size(-1), int):
        return []
    for user in result.users:
        found = readers_of(user) if _keeps_rows(user) else []
        if (given := _as_merged(user)) and given["input"] is result:
            found = [
                weight
                for weight in given["weights"]
                if nodes.value_of(weight).itemsize == 1 and weight.op in ("placeholder", "get_attr")
            ]
        if found:
            return found
    return []


def _part(vector: Any, place: int) -> Any:
    sizes = convert_shape_to_inductor(V.graph.current_node.meta["val"].shape)
    start = vector.get_size()[0] - (place + 1) * math.prod(sizes)
    steps = ir.FlexibleLayout.contiguous_strides(sizes)
    return lowerings[aten.as_strided.default](vector, sizes, steps, start)


def can_be_a_part(result: Node) -> bool:
    return nodes.value_of(result).is_cpu and strides.can_change(result, shares_a_buffer=True)


def replace_by_part(result: Node, vector: Node, place: int = 0) -> None:
    """Places count from the end, where the result is that has been quantized if any has."""
    part = strides.replace_in_lowering(result, _part, vector, place)
    if place == 0 and nodes.arguments_of(vector)["reader"]:
        part.meta["quantized_in"] = vector


def _lower(*arguments: Any) -> Any:
    return native.lower(MERGED, *arguments)


def quantize_in_producers(graph: torch.fx.Graph) -> None:
    for layer in list(graph.nodes):
        if layer._erased or not (given := _as_merged(layer)):
            continue
        source = given["input"]
        while _keeps_rows(source):
            source = source.args[0]
        given["quantized"] = source.meta.get("quantized_in")
        if (len(given["weights"]) == 1 or given["gate"]) and can_be_a_part(layer):
            given["reader"] = next(iter(readers_of(layer)), None)
        if given["reader"]:
            replace_by_part(layer, nodes.call_before(layer, MERGED, *given.values()))
        elif given["quantized"]:
            strides.replace_in_lowering(layer, _lower, *given.values())
