"""`myops.optimize`: a snapshot of a model, packed and compiled to native code."""

import copy
import sys
from typing import Any

from torch import nn

from myops.inference import sentences
from myops.inference.module import Optimized
from myops.inference.runner import Runner
from myops.inference.snapshot import check_model, packed_snapshot


def _is_pipeline(model: Any) -> bool:
    pipelines = sys.modules.get("transformers.pipelines.base")
    return bool(pipelines) and isinstance(model, pipelines.Pipeline)  # type: ignore[union-attr]


def optimize(model: Any, weights: str | None = None, *, skip_padding: bool = False) -> Any:
    """Returns a module that computes what `model` does, for inference on the CPU.

    It takes the model's arguments and gives its outputs, for any batch and length. Its first call
    compiles, or finds the code that an earlier process has compiled. `model` stays as it was, and
    later changes to it do not reach the result.

    `weights` is that of `myops.pack`. With `skip_padding`, the positions that `attention_mask`
    hides are not computed, and hold zeros. `model` may also be a model of sentence-transformers,
    or a pipeline of transformers, for which a new pipeline is returned.
    """
    if _is_pipeline(model):
        pipeline = copy.copy(model)
        pipeline.model = optimize(model.model, weights, skip_padding=skip_padding)
        return pipeline
    if isinstance(model, Optimized):
        raise TypeError("myops.optimize: this model is already optimized")
    if isinstance(model, nn.Module):
        model = model._modules.get("_orig_mod", model)  # from torch.compile
    is_host = sentences.is_host(model)
    check_model(model, may_train=is_host)  # `encode` switches to evaluation by itself
    snapshot = packed_snapshot(model, weights)
    if is_host:
        return sentences.optimize_inside(snapshot.eval(), skip_padding)
    return Optimized.around(snapshot, Runner(snapshot, skip_padding))
