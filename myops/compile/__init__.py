"""The "myops" back end of torch.compile: Inductor, with our kernels and our passes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, custom_graph_pass
from torch._inductor.compile_fx import compile_fx

from myops import __version__
from myops._library import control
from myops.compile import attention, convolutions, epilogues, frozen, merging, rotary
from myops.compile.kernels import Decompositions, UseOurKernels, replacements

Step = Callable[[torch.fx.Graph], None]

_FUSIONS: tuple[Step, ...] = (
    attention.share_heads,
    attention.share_masks,
    rotary.fuse_rotations,
    convolutions.fold_into_convolutions,
    epilogues.fold_into_linear_layers,
    merging.merge_gates,
    merging.merge_neighbours,
)

# Inductor's checks of Meta kernels, which the tests turn on. They take 5% of a decoding step.
UNCHECKED = {"size_asserts": False, "alignment_asserts": False}


class _Passes(custom_graph_pass.CustomGraphPass):
    def __init__(self, kernels: UseOurKernels, *steps: Step) -> None:
        self.kernels, self.steps = kernels, steps

    def __call__(self, graph: torch.fx.Graph) -> None:
        self.kernels(graph)
        for step in self.steps:
            step(graph)

    def uuid(self) -> bytes:
        """Of all that the passes and the policy look at, besides the graph."""
        mkldnn: Any = torch.backends.mkldnn
        processor = (control.cpu_capability(), sorted(torch.cpu.get_capabilities().items()))
        blas = control.has_cuda() and (
            torch.backends.cuda.matmul.allow_fp16_accumulation,
            torch.cuda.tunable.is_enabled(),
        )
        devices = (self.kernels, blas)
        settings = (mkldnn.enabled, mkldnn.matmul.fp32_precision, control.is_batch_invariant())
        taken = list(map(str, replacements()))
        state = str((__version__, taken, processor, devices, settings))
        files = tuple(sorted(map(str, Path(__file__).parent.glob("*.py"))))
        return custom_graph_pass.get_hash_for_files(files, state)


def _setting(settings: Mapping[str, Any], name: str) -> Any:
    return settings.get(name, getattr(config, name))


def _one_after_the_other(first: Any, second: _Passes) -> Any:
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
    kernels = UseOurKernels(*(bool(settings.pop(own, False)) for own in ("cuda", "fuse_pointwise")))
    settings = {**UNCHECKED, **settings}
    stages = {"post_grad_custom_post_pass": _Passes(kernels, *_FUSIONS)}
    if _setting(settings, "freezing") and not torch.is_grad_enabled():
        # Before freezing hands the products to MKL.
        stages["joint_custom_post_pass"] = _Passes(kernels, frozen.pack_constants)
    for stage, passes in stages.items():
        settings[stage] = _one_after_the_other(_setting(settings, stage), passes)
    return compile_fx(
        graph, example_inputs, config_patches=settings, decompositions=Decompositions(kernels)
    )
