"""Where a tensor has a batch's sequences and their positions, and how operators move them."""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy
import torch
from torch._ops import OpOverload
from torch.fx import Node

from myops._library import ops
from myops.compile import nodes, scores

aten = torch.ops.aten

ATTENTION = scores.ATTENTION
PRODUCTS = (ops.packed_linear.default, aten.addmm.default, aten.mm.default)
RESHAPES = (
    *nodes.RESHAPES,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
)
_LIKE_POINTWISE = (
    aten._to_copy.default,
    aten.alias.default,
    aten.copy.default,
    aten.detach.default,
    aten.expand.default,
    torch.ops.prims.convert_element_type.default,
)
# These work along the dimension in their argument `dim`, and keep the others.
_ALONG_ONE = (
    aten._log_softmax.default,
    aten._safe_softmax.default,
    aten._softmax.default,
    aten.cat.default,
    aten.cumsum.default,
    aten.glu.default,
    aten.index_select.default,
    aten.slice.Tensor,
    aten.slice_scatter.default,
    aten.split.Tensor,
    aten.split_with_sizes.default,
)
# These drop it, or several, unless `keepdim` is set.
_DROPPING = (
    aten.amax.default,
    aten.amin.default,
    aten.argmax.default,
    aten.linalg_vector_norm.default,
    aten.max.dim,
    aten.mean.dim,
    aten.select.int,
    aten.std.correction,
    aten.sum.dim_IntList,
    aten.unbind.int,
    aten.var.correction,
    aten.var_mean.correction,
)

Shape = list[sympy.Expr]
DimMap = dict[int, int]  # from a result's dimension to the operand's that runs beside it


class Place(NamedTuple):
    """An index i along `dim` stands for sequence or position i // inner % extent."""

    dim: int
    inner: sympy.Expr


class Axis(NamedTuple):
    sequence: Place
    position: Place


def shape_of(node: Node) -> Shape:
    """Of its first result. Empty if that is no tensor."""
    value = nodes.value_of(node)
    value = value[0] if isinstance(value, tuple | list) and value else value
    sizes = value.shape if isinstance(value, torch.Tensor) else ()
    return [s.node.expr if isinstance(s, torch.SymInt) else sympy.Integer(s) for s in sizes]


def is_whole(expression: sympy.Expr) -> bool:
    return expression.as_numer_denom()[1] == 1


def is_pointwise(node: Node) -> bool:
    op = node.target
    if not isinstance(op, OpOverload) or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    return op in _LIKE_POINTWISE or torch.Tag.pointwise in op.tags


def copied_whole(node: Node) -> Node | None:
    """The operand of a slice of everything, or of a `cat` with nothing, as an empty cache makes."""
    if node.target not in (aten.cat.default, aten.slice.Tensor):
        return None
    return next((part for part in node.all_input_nodes if shape_of(part) == shape_of(node)), None)


def after_reshaping(place: Place, extent: sympy.Expr, before: Shape, after: Shape) -> Place | None:
    stride = place.inner * math.prod(before[place.dim + 1 :])
    for dim in reversed(range(len(after))):
        inner = stride / math.prod(after[dim + 1 :])
        if is_whole(inner) and is_whole(after[dim] / (inner * extent)):
            return Place(dim, inner)
    return None


def _beside(result: Shape, operand: Shape) -> DimMap:
    lacking = len(result) - len(operand)
    return {dim + lacking: dim for dim, size in enumerate(operand) if size == result[dim + lacking]}


def _all_but(dims: int, *left_out: int) -> DimMap:
    return {dim: dim for dim in range(dims) if dim not in [other % dims for other in left_out]}


def _dim_maps(node: Node, result: Shape) -> Iterator[tuple[Any, DimMap]]:
    op, dims = node.target, len(result)
    if op is operator.getitem:
        source: Any = node.args[0]
        is_known = isinstance(source.target, OpOverload) and dim_maps(source)
        yield source, _all_but(dims) if is_known else {}
        return
    if not isinstance(op, OpOverload) or not dims:
        return
    given, first = nodes.arguments_of(node), node.args[0] if node.args else None
    if whole := copied_whole(node):
        yield whole, _all_but(dims)
    elif is_pointwise(node):
        for operand in node.all_input_nodes:
            yield operand, _beside(result, shape_of(operand))
    elif op is aten.permute.default:
        yield first, {dim: source % dims for dim, source in enumerate(given["dims"])}
    elif op in (aten.transpose.int, aten.t.default):
        one, other = given.get("dim0", 0) % dims, given.get("dim1", -1) % dims
        yield first, _all_but(dims) | {one: other, other: one}
    elif op in _ALONG_ONE:
        for operand in node.all_input_nodes:
            if len(shape_of(operand)) == dims:
                yield operand, _all_but(dims, given["dim"])
    elif op is aten.stack.default:
        for operand in node.all_input_nodes:
            yield operand, {dim: place for place, dim in enumerate(_all_but(dims, given["dim"]))}
    elif op in _DROPPING and given["dim"] not in (None, []):
        dropped = [given["dim"]] if isinstance(given["dim"], int) else given["dim"]
        kept = _all_but(len(shape_of(given["self"])), *dropped)
        yield first, kept if given.get("keepdim") else dict(enumerate(kept))
    elif op is aten.native_layer_norm.default:
        yield first, _all_but(dims - len(given["normalized_shape"]))
    elif op is aten.gather.default:
        yield (
            first,
            {d: d for d in _all_but(dims, given["dim"]) if shape_of(given["self"])[d] == result[d]},
        )
        yield given["index"], _all_but(dims)
    elif op is aten.constant_pad_nd.default:
        pads = given["pad"]
        padded = [
            -1 - i // 2 for i, pad in enumerate(pads) if not (isinstance(pad, int) and pad == 0)
        ]
        yield first, _all_but(dims, *padded)
    elif op is ops.packed_linear.default:
        yield first, _all_but(dims, -1)
        for addend in filter(None, (given["bias"], given["residual"])):
            yield addend, _beside(result, shape_of(addend))
    elif op in (aten.addmm.default, aten.mm.default):
        *added, left, right = node.args[: 3 if op is aten.addmm.default else 2]
        yield from ((left, {0: 0}), (right, {1: 1}))
        yield from ((bias, _beside(result, shape_of(bias))) for bias in added)  # type: ignore[arg-type]
    elif op is aten.bmm.default:
        yield from ((first, {0: 0, 1: 1}), (node.args[1], {0: 0, 2: 2}))
    elif op is ATTENTION:
        yield first, _all_but(3) if not given["is_causal"] else _all_but(2)
        yield from ((given[name], {0: 0}) for name in ("key", "value"))
        if (mask := given["attn_mask"]) and len(shape_of(mask)) == 4:
            yield mask, _beside(result[:3], shape_of(mask)[:3])


def dim_maps(node: Node) -> dict[Node, DimMap]:
    """Along these dimensions, an element of the result reads only the operand's with its index.
    Empty for an unknown operator, which may mix anything."""
    found: dict[Node, DimMap] = {}
    for operand, dims in _dim_maps(node, shape_of(node)):
        found[operand] = dict(found.get(operand, dims).items() & dims.items())
    return found
