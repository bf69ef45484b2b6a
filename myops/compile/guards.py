"""What compiled code depends on, besides what Dynamo guards by itself."""

import functools
from typing import Any

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import AttrSource, CallFunctionNoArgsSource, ImportSource
from torch._guards import TracingContext
from torch._inductor import config
from torch.nn.modules import module

from myops._library import control

_HAS_CUDA = control.has_cuda()
# Every call of compiled code reads these, which takes several times as long through torch.backends.
_switches = control.switches.default
_has_onednn, _precision_of = torch._C._get_mkldnn_enabled, torch._C._get_fp32_precision_getter


def settings() -> tuple[Any, ...]:
    """All that the passes and the policy read, and that can change while a program runs."""
    blas = _HAS_CUDA and (
        torch.backends.cuda.matmul.allow_fp16_accumulation,
        torch.cuda.tunable.is_enabled(),
    )
    onednn = _has_onednn(), _precision_of("mkldnn", "matmul"), _precision_of("mkldnn", "conv")
    return *_switches(), onednn, blas, config.freezing, config.pattern_matcher


def global_hooks() -> tuple[int, int]:
    return len(module._global_forward_pre_hooks), len(module._global_forward_hooks)


def install() -> None:
    """Dynamo builds its guards after the back end has returned."""
    context = TracingContext.try_get()
    if context is None:  # the back end was called directly
        return
    package, *path = __name__.split(".")
    for name in (settings.__name__, global_hooks.__name__):
        function = functools.reduce(AttrSource, [*path, name], ImportSource(package))  # type: ignore[arg-type]
        install_guard(CallFunctionNoArgsSource(function).make_guard(GuardBuilder.EQUALS_MATCH))
    # By default it would miss a module's first hook.
    kinds: tuple[str, ...] = ("_forward_hooks", "_forward_pre_hooks")
    kinds += ("_backward_hooks", "_backward_pre_hooks") * torch.is_grad_enabled()
    for guard in list(context.guards_context.dynamo_guards):
        if guard.create_fn is GuardBuilder.EMPTY_NN_MODULE_HOOKS_DICT and guard.name.endswith(
            kinds
        ):
            install_guard(guard.originating_source.make_guard(GuardBuilder.SEQUENCE_LENGTH))
