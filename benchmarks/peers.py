"""Optimized encoders, against the fastest of the other ways to run them.

The peers are ONNX Runtime, OpenVINO and frozen Inductor: pip install -e ".[peers]".
"""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

import myops
from benchmarks import runtimes, tf32
from benchmarks.cases import Call, Case, Side, is_wanted, then_pause
from benchmarks.runtimes import Run
from benchmarks.workloads import WORKLOADS, Decoder, Judge, Prompt, Workload

# By the weights' bits. A side whose outputs are further off has been given another model.
_MOST_ERRORS = {32: 1e-3, 16: 2e-3, 8: 0.3}


def _frozen(workload: Workload) -> Run:
    compiled = torch.compile(workload.build(torch.float32), dynamic=False)
    run = workload.call(compiled, torch.float32)

    def make(_: int) -> Run:
        with torch._inductor.config.patch(freezing=True):  # Dynamo sees only the global setting
            run()
        return run

    return runtimes.for_each_thread_count(make)


def _optimized(workload: Workload, weights: str | None) -> Run:
    model = myops.optimize(workload.build(torch.float32).eval(), weights)
    return functools.partial(model, *workload.inputs(torch.float32))


def _case(
    name: str,
    judge: Judge,
    ours: Run,
    peers: dict[str, Run],
    bits: int,
    target: float,
    group: tuple[str, float] | None = None,
) -> Case:
    errors = {peer: judge.error(run()) for peer, run in {"ours": ours, **peers}.items()}
    if not max(errors.values()) < _MOST_ERRORS[bits]:
        raise SystemExit(f"{name}: the outputs are off by {errors}")
    others: dict[str, Call | Side] = {peer: Side(run, then_pause) for peer, run in peers.items()}
    return Case(name, ours, None, target, group, others, then_pause, errors=errors)


def _of_encoder(workload: Workload, directory: Path) -> Iterator[Case]:
    formats = None, "int16", "int8"
    names = {weights: f"{workload.name}, {weights or 'float32'}" for weights in formats}
    if not any(map(is_wanted, names.values())):
        return
    model, inputs = workload.build(torch.float32), workload.inputs(torch.float32)
    judge, aten = Judge(workload), workload.call(model, torch.float32)
    path = runtimes.export(model, inputs, directory / "model.onnx", is_dynamic=False)
    target = 1.5 if inputs[0].numel() <= 32 else 1
    if is_wanted(names[None]) or is_wanted(names["int16"]):
        peers = runtimes.of_onnx(path, inputs) | {"Inductor": _frozen(workload), "ATen": aten}
    if is_wanted(names[None]):
        ours = _optimized(workload, None)
        judge.check(ours(), aten())
        group = ("Transformer encoders, float32", 1.2)
        yield _case(names[None], judge, ours, peers, 32, target, group)
    if is_wanted(names["int16"]):
        group = ("Transformer encoders, int16", 1.6)
        case = _case(names["int16"], judge, _optimized(workload, "int16"), peers, 16, 1.3, group)
        with tf32.simulated():
            case.errors["TF32"] = judge.error(aten())
        yield case
    if is_wanted(names["int8"]):
        ours, peers = (
            _optimized(workload, "int8"),
            runtimes.of_onnx(runtimes.with_int8(path), inputs),
        )
        yield _case(
            names["int8"], judge, ours, peers, 8, target, ("Transformer encoders, int8", 1.3)
        )


def cases() -> Iterator[Case]:
    for workload in WORKLOADS:
        # For these see chat.py and vision.py.
        if workload.trains or workload.build in (Prompt, Decoder) or "ResNet" in workload.name:
            continue
        torch.compiler.reset()
        with tempfile.TemporaryDirectory() as directory:
            yield from _of_encoder(workload, Path(directory))
