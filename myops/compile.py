"""The "myops" back end of torch.compile: Inductor, with our kernels where they are faster."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._inductor import config, custom_graph_pass
from torch._inductor.compile_fx import compile_fx
from torch._inductor.decomposition import select_decomp_table
from torch._ops import OpOverload

from myops import __version__, catalogue, policy
from myops._library import control


def _twins(is_wanted: Callable[[catalogue.Record], bool]) -> dict[OpOverload, OpOverload]:
    """{ours: ATen's}, for functional overloads."""
    return {
        ours: theirs
        for record in filter(is_wanted, catalogue.records().values())
        for ours in record.overloads
        if not ours._schema.is_mutable and (theirs := catalogue.aten_twin(ours))
    }


def _is_better_fused(ours: OpOverload, node: torch.fx.Node) -> bool:
    """Whether Inductor would sum elementwise results as it computes them."""
    if not catalogue.record_of(ours).is_better_fused or control.is_batch_invariant():
        return False
    source = node.all_input_nodes[0].target
    return isinstance(source, OpOverload) and catalogue.is_pointwise(source)


def _name_of(node: torch.fx.Node) -> str | None:
    return node.target._opname if isinstance(node.target, OpOverload) else None


def _size_of(node: torch.fx.Node) -> str | None:
    value = node.meta.get("val")
    return str(value.numel()) if isinstance(value, torch.Tensor) else None


def _is_from_gelu(node: torch.fx.Node, gelu_sizes: set[str | None], steps: int = 8) -> bool:
    """Whether it is a view of gelu's result, whose tail is subnormal, or what dropout leaves."""
    op = node.target
    if node.op == "placeholder":  # a backward graph has only its size to go by
        return _size_of(node) in gelu_sizes
    if not isinstance(op, OpOverload) or steps == 0:
        return False
    if op.is_view or op.overloadpacket in (torch.ops.aten.mul, torch.ops.aten.clone):
        return any(_is_from_gelu(own, gelu_sizes, steps - 1) for own in node.all_input_nodes)
    return _name_of(node) in ("gelu", "gelu_backward")


class _UseOurKernels(custom_graph_pass.CustomGraphPass):
    def __init__(self, cuda: bool) -> None:
        self.cuda = cuda

    @property
    def replacements(self) -> dict[OpOverload, OpOverload]:
        twins = _twins(lambda record: record.is_compiled_as_ours)
        return {theirs: ours for ours, theirs in twins.items()}

    def takes(
        self, ours: OpOverload, arguments: Any, keywords: Any, subnormals: bool = False
    ) -> bool:
        # Float32 parameters give a 16-bit norm float32 statistics, but torch traces 16-bit ones.
        dtypes = {own.dtype for own in arguments if isinstance(own, torch.Tensor)}
        if catalogue.operator_of(ours).endswith("_norm") and len(dtypes) > 1:
            return False
        return not policy.reason_to_leave(
            ours, arguments, keywords, cuda=self.cuda, subnormals=subnormals
        )

    def __call__(self, graph: torch.fx.Graph) -> None:
        gelu_sizes = {_size_of(own) for own in graph.nodes if _name_of(own) == "gelu_backward"}
        for theirs, ours in self.replacements.items():
            for node in graph.find_nodes(op="call_function", target=theirs):
                values = torch.fx.map_arg((node.args, node.kwargs), lambda own: own.meta["val"])
                is_product = catalogue.record_of(ours).family == "product"
                subnormals = is_product and any(
                    _is_from_gelu(own, gelu_sizes) for own in node.all_input_nodes
                )
                if self.takes(ours, *values, subnormals) and not _is_better_fused(ours, node):
                    with graph.inserting_after(node):
                        own = graph.call_function(ours, node.args, node.kwargs)
                    node.replace_all_uses_with(own, propagate_meta=True)
                    graph.erase_node(node)

    def uuid(self) -> bytes:
        """Of all that the policy looks at, besides the graph."""
        mkldnn: Any = torch.backends.mkldnn
        processor = (control.cpu_capability(), dict(torch.cpu.get_capabilities()))
        settings = (self.cuda, control.has_cuda(), mkldnn.enabled, mkldnn.matmul.fp32_precision)
        order = control.is_batch_invariant()
        state = str((__version__, list(self.replacements), processor, settings, order))
        return custom_graph_pass.get_hash_for_files((__file__,), state)

    def decompositions(self) -> dict[Any, Callable[..., Any]]:
        """Inductor's, except that they leave whole the calls that we take."""

        def unless_taken(ours: OpOverload, rule: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *arguments, **keywords: (
                NotImplemented
                if self.takes(ours, arguments, keywords)
                else rule(*arguments, **keywords)
            )

        ours = self.replacements
        return {
            op: unless_taken(ours[op], rule) if op in ours else rule
            for op, rule in select_decomp_table().items()
        }


def _setting(settings: Mapping[str, Any], name: str) -> Any:
    return settings.get(name, getattr(config, name))


def _one_after_the_other(first: Any, second: _UseOurKernels) -> Any:
    if first is None:
        return second
    if torch.__version__ >= "2.13":  # which takes a list, and caches it if it can
        return [*custom_graph_pass.get_custom_graph_passes(first), second]

    def both(graph: torch.fx.Graph) -> None:
        first(graph)
        second(graph)

    return both


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """`mode` and `options` are Inductor's, with two more options. `fuse_pointwise` lets it replace
    our pointwise operators by its own fused code, with its numerics. `cuda` is that of `enable`."""
    settings = {**(torch._inductor.list_mode_options(mode) if mode else {}), **(options or {})}
    use_ours = _UseOurKernels(bool(settings.pop("cuda", False)))
    decompositions = use_ours.decompositions()
    if settings.pop("fuse_pointwise", False):
        decompositions |= _twins(lambda record: record.is_public and record.family == "elementwise")
        settings["fx_graph_cache"] = False  # the caches' keys leave out the decompositions
    stages = ["post_grad_custom_post_pass"]
    if _setting(settings, "freezing") and not torch.is_grad_enabled():
        stages.append("joint_custom_post_pass")  # before freezing hands the products to MKL
    for stage in stages:
        settings[stage] = _one_after_the_other(_setting(settings, stage), use_ours)
    return compile_fx(graph, example_inputs, config_patches=settings, decompositions=decompositions)
