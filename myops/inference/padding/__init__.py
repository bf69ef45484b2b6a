"""Computes a batch's real tokens alone.

`demand.py` finds the tensors whose hidden positions no result depends on, and `rewriting.py`
computes those with the tokens of all sequences in one row. What the graph cannot prove, such as
that an attention mask hides the padding, it checks as it runs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import is_concrete_int, statically_known_true


class Skipping(NamedTuple):
    graph: torch.fx.GraphModule  # also takes what `locate_tokens` gives, and says if it was right
    always: list[int]
    tokens: torch.SymInt  # their number


def skip(
    graph: torch.fx.GraphModule, mask_place: int, new_size: Callable[[str, int], Any]
) -> Skipping | None:
    """None if no work can be saved. The graph must be functional."""
    from myops.inference.padding import demand, rewriting  # which import the compiler

    mask = graph.graph.find_nodes(op="placeholder")[mask_place]
    sizes = mask.meta["val"].shape
    if any(map(is_concrete_int, sizes)) or statically_known_true(sizes[0] == sizes[1]):
        return None
    found = demand.Demand(graph.graph, mask)
    if not found.packed:
        return None
    count = new_size("tokens", sizes[0].node.hint * sizes[1].node.hint)
    return Skipping(rewriting.rewrite(graph, found, count), sorted(found.always), count)


def position_dims(output: Tensor, mask: Tensor) -> list[int]:
    """Those that are as long as the mask, by their symbols."""
    length = mask.size(1)
    dims = [d for d in range(1, output.ndim) if statically_known_true(output.size(d) == length)]
    # Another size may equal a fixed length by chance.
    return [] if is_concrete_int(length) and (dims, output.ndim) != ([1], 3) else dims


def with_zeros(output: Tensor, mask: Tensor, dims: list[int]) -> Tensor:
    """At the hidden positions along `dims`, if `output` has the mask's sequences."""
    sequences, length = mask.shape
    for dim in dims if dims and statically_known_true(output.size(0) == sequences) else ():
        sizes = [sequences, *(length if other == dim else 1 for other in range(1, output.ndim))]
        output = output.masked_fill((mask == 0).reshape(sizes), 0)
    return output
