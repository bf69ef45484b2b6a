"""The "myops" back end of torch.compile: Inductor, with our kernels and our passes."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, custom_graph_pass
from torch._inductor.compile_fx import compile_fx

from myops import __version__, policy
from myops.compile import (
    assertions,
    attention,
    chains,
    convolutions,
    division,
    epilogues,
    frozen,
    guards,
    hand_over,
    merging,
    native,
    nodes,
    norms,
    pooling,
    precision,
    rotary,
    softmax,
    whole,
)
from myops.compile.kernels import Decompositions, UseOurKernels, replacements

Step = Callable[[torch.fx.Graph], None]

_FUSIONS: tuple[Step, ...] = (
    attention.read_queries_in_place,
    attention.share_heads,
    attention.share_masks,
    rotary.fuse_rotations,
    pooling.use_our_kernels,
    chains.chain_convolutions,
    epilogues.fold_into_linear_layers,
    merging.merge_gates,
    merging.merge_neighbours,
    norms.fuse_norms,
    hand_over.quantize_in_producers,
)


def _fuse(asked: str | None, graph: torch.fx.Graph) -> None:
    # Inductor runs a subgraph, such as a branch of `cond`, again: it can hold only real operators.
    if nodes.is_outermost(graph):
        convolutions.fold_into_convolutions(graph, may_lose_precision=asked is not None)
        for step in _FUSIONS:
            step(graph)
        native.call_directly(graph, precision.twins(asked))
    precision.call_twins(asked, graph)


def _name_of(step: Any) -> Any:
    """The same in every process."""
    if isinstance(step, functools.partial):
        return _name_of(step.func), step.args
    return getattr(step, "__name__", step)


class _Passes(custom_graph_pass.CustomGraphPass):
    def __init__(self, *steps: Step) -> None:
        self.steps = steps

    def __call__(self, graph: torch.fx.Graph) -> None:
        for step in self.steps:
            step(graph)

    def uuid(self) -> bytes:
        """Of all that the passes and the policy look at, besides the graph."""
        steps = list(map(_name_of, self.steps))
        taken = list(map(str, replacements()))
        state = str((__version__, taken, policy.processor(), steps, guards.settings()))
        files = tuple(sorted(map(str, Path(__file__).parent.glob("*.py"))))
        return custom_graph_pass.get_hash_for_files(files, state)


def _one_after_the_other(first: Any, second: _Passes) -> Any:
    if first is None:
        return second
    if torch.__version__ >= "2.13":  # which takes a list, and caches it if it can
        return [*custom_graph_pass.get_custom_graph_passes(first), second]

    def both(graph: torch.fx.Graph) -> None:
        first(graph)
        second(graph)

    return both


def _with_our_passes(
    options: dict[str, Any] | None, mode: str | None = None, is_ahead_of_time: bool = False
) -> tuple[dict[str, Any], UseOurKernels]:
    """Inductor's settings."""
    given = {name.replace("-", "_"): value for name, value in (options or {}).items()}
    if (asked := given.pop("precision", None)) != precision.ATTENTION:
        policy.is_int16(asked, 'backend="myops"')
    cuda, fuse_pointwise = (bool(given.pop(key, False)) for key in ("cuda", "fuse_pointwise"))
    kernels = UseOurKernels(cuda, fuse_pointwise, asked)
    settings = torch._TorchCompileInductorWrapper(mode, given, None).config  # which checks them
    with config.patch(settings):
        joint: tuple[Step, ...] = (softmax.fuse_attention,)
        if config.freezing and not (is_ahead_of_time or torch.is_grad_enabled()):
            # Before freezing hands the products to MKL.
            joint += (kernels, frozen.pack_constants, frozen.keep_transposed_unfolded)
        stages = {
            "joint_custom_post_pass": _Passes(*joint),
            "post_grad_custom_post_pass": _Passes(
                kernels,
                kernels.defer_products,
                division.check_divisors,
                functools.partial(_fuse, asked),
                native.spell_out_defaults,
                native.detach_parameters,
            ),
        }
        if is_ahead_of_time:
            stages["pre_grad_custom_pass"] = _Passes(functools.partial(whole.keep_whole, kernels))
        for stage, passes in stages.items():
            settings[stage] = _one_after_the_other(getattr(config, stage), passes)
        if not config.fx_wrapper:
            settings["_pre_fusion_custom_pass"] = assertions.Checks(
                not given.get("size_asserts"), config._pre_fusion_custom_pass
            )
    return settings, kernels


def inductor_configs(options: dict[str, Any] | None = None) -> dict[str, Any]:
    """For `torch._inductor.aoti_compile_and_package`: the package then has the kernels and fusions
    of the back end. `options` are those of `backend`."""
    settings, _ = _with_our_passes(options, is_ahead_of_time=True)
    name = "aot_inductor.custom_ops_to_c_shims"
    shims = settings.get(name, config.aot_inductor.custom_ops_to_c_shims)
    return settings | {name: shims | native.DECLARATIONS}


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """`mode` and `options` are Inductor's, with three more options. `fuse_pointwise` lets it
    replace our pointwise operators by its own fused code, with its numerics. `cuda` and `precision`
    are those of `enable`."""
    settings, kernels = _with_our_passes(options, mode)
    guards.install()
    with config.patch(settings):
        # Without the passes, nothing would take the calls that ours leave whole.
        has_passes = getattr(config, "use_post_grad_passes", True)
        decompositions = Decompositions(kernels) if has_passes else None
    return compile_fx(graph, example_inputs, config_patches=settings, decompositions=decompositions)
