"""AOTInductor takes no `Decompositions`, so there the calls that it would take apart become ours
before it starts."""

import torch
from torch._guards import detect_fake_mode
from torch._inductor.virtualized import V
from torch.fx.experimental.proxy_tensor import make_fx

from myops.compile import nodes
from myops.compile.kernels import UseOurKernels, replacements, swap

aten = torch.ops.aten

_COMPOSITES = aten.group_norm, aten.layer_norm, aten.log_softmax, aten.softmax
_WHOLE = (
    aten._log_softmax.default,
    aten._softmax.default,
    aten.gelu.default,
    aten.native_group_norm.default,
    aten.native_layer_norm.default,
    aten.silu.default,
)


def keep_whole(kernels: UseOurKernels, graph: torch.fx.Graph) -> None:
    with V.set_fake_mode(detect_fake_mode(list(map(nodes.value_of, graph.nodes)))):
        for node in list(graph.nodes):
            if getattr(node.target, "overloadpacket", None) in _COMPOSITES:
                nodes.decompose(node, lambda function, values: make_fx(function)(*values))
    for theirs in _WHOLE:
        for node in nodes.calls_of(graph, theirs):
            values = torch.fx.map_arg((node.args, node.kwargs), nodes.value_of)
            if not kernels.fallback_reason(ours := replacements()[theirs], *values):
                swap(node, ours, node.args, node.kwargs)
