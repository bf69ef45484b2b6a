"""Convolutional networks on photographs: optimized, beside ONNX Runtime and OpenVINO, and under
enable(), beside ATen. It needs pip install -e ".[peers]".
"""

import copy
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

import myops
from benchmarks import runtimes
from benchmarks.cases import Call, Case, Side, is_wanted, then_pause
from benchmarks.vision_models import NETWORKS, OTHER_NETWORKS, photographs

_STATIC = "ONNX Runtime's static int8"
# What is timed, and its targets: for each case, and for their geometric mean.
_TARGETS = {
    "enable()": (1, 1.4),
    "float32": (1, 1.25),
    "int16": (1, 1.25),
    "int8": (1, 1.6),
    "int8, against static int8": (1, 1),
}


def _cases_of(network: str, model: nn.Module, images: Tensor, folder: Path) -> Iterator[Case]:
    @functools.cache
    def exported() -> Path:
        return runtimes.export(model, (images,), folder / "model.onnx", is_dynamic=False)

    @functools.cache
    def precise() -> Tensor:
        return copy.deepcopy(model).double()(images.double())

    @functools.cache
    def optimized(weights: str) -> runtimes.Model:
        return myops.optimize(model, None if weights == "float32" else weights)

    def error_of(result: Tensor) -> float:
        return float((result - precise()).norm() / precise().norm())

    for kind, (target, mean) in _TARGETS.items():
        name = f"{network}, batch {len(images)}, {kind}"
        if not is_wanted(name):
            continue
        group = (f"Convolutional networks, {kind}", mean) if network in NETWORKS else None
        if kind == "enable()":
            eager = functools.partial(model, images)
            yield Case(name, eager, eager, target, group, context=myops.use)
            continue
        if "static" in kind:
            path = runtimes.with_static_int8(exported(), photographs(8).split(len(images)))
            peers = {_STATIC: runtimes.of_onnx(path, (images,))["ONNX Runtime"]}
        else:
            peers = runtimes.of_onnx(exported(), (images,))
        ours: runtimes.Run = functools.partial(optimized(kind.partition(",")[0]), images)
        errors = {side: error_of(run()) for side, run in {"ours": ours, **peers}.items()}
        others: dict[str, Call | Side] = {k: Side(run, then_pause) for k, run in peers.items()}
        agrees = torch.equal(ours().argmax(1), precise().argmax(1))
        note = f"{'the same' if agrees else 'another'} top class" * (network == "ResNet-50")
        yield Case(name, ours, None, target, group, others, then_pause, note=note, errors=errors)


def cases() -> Iterator[Case]:
    for network, build in (NETWORKS | OTHER_NETWORKS).items():
        for batch in (1, 8):
            if any(is_wanted(f"{network}, batch {batch}, {kind}") for kind in _TARGETS):
                with tempfile.TemporaryDirectory() as folder:
                    model = build().requires_grad_(False)
                    yield from _cases_of(network, model, photographs(batch), Path(folder))
