"""Optimized models, against the fastest of the other ways to run them.

The peers are ONNX Runtime, OpenVINO, frozen Inductor and llama.cpp: pip install ".[peers]".
"""

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import myops
from benchmarks import llama, runtimes
from benchmarks.cases import Call, Case, Side, is_wanted, then_pause
from benchmarks.workloads import WORKLOADS, Decoder, Inputs, Judge, Prompt, Workload

Run = Callable[[], Tensor]

# By the weights' bits. A side whose outputs are further off has been given another model.
_MOST_ERRORS = {32: 1e-3, 16: 0.05, 8: 0.3, 4: 0.3}


def _for_each_thread_count(make: Callable[[int], Run]) -> Run:
    made = functools.cache(make)
    return lambda: made(torch.get_num_threads())()


def _of_onnx(path: Path, inputs: Inputs) -> dict[str, Run]:
    def bound(make: Callable[[Path, int], runtimes.Model]) -> Run:
        return _for_each_thread_count(
            lambda threads: functools.partial(make(path, threads), *inputs)
        )

    return {peer: bound(make) for peer, make in runtimes.OF_ONNX.items()}


def _frozen(workload: Workload) -> Run:
    compiled = torch.compile(workload.build(torch.float32), dynamic=False)
    run = workload.call(compiled, torch.float32)

    def make(_: int) -> Run:
        with torch._inductor.config.patch(freezing=True):  # Dynamo sees only the global setting
            run()
        return run

    return _for_each_thread_count(make)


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
    names = {weights: f"{workload.name}, {weights or 'float32'}" for weights in (None, "int8")}
    if not any(map(is_wanted, names.values())):
        return
    model, inputs = workload.build(torch.float32), workload.inputs(torch.float32)
    judge, aten = Judge(workload), workload.call(model, torch.float32)
    path = runtimes.export(model, inputs, directory / "model.onnx", is_dynamic=False)
    is_query, is_transformer = inputs[0].numel() <= 32, "ResNet" not in workload.name
    target = 1.5 if is_query else 1
    if is_wanted(names[None]):
        ours = _optimized(workload, None)
        judge.check(ours(), aten())
        peers = _of_onnx(path, inputs) | {"Inductor": _frozen(workload), "ATen": aten}
        group = ("Transformer encoders, float32", 1.2) if is_transformer else None
        yield _case(names[None], judge, ours, peers, 32, target, group)
    if is_wanted(names["int8"]) and is_transformer:
        ours, peers = _optimized(workload, "int8"), _of_onnx(runtimes.with_int8(path), inputs)
        yield _case(
            names["int8"], judge, ours, peers, 8, target, ("Transformer encoders, int8", 1.3)
        )


def _generating(workload: Workload, weights: str | None) -> Run:
    dtype = torch.float32 if weights else torch.bfloat16
    wrapper: Any = workload.build(dtype)
    wrapper.model = myops.optimize(wrapper.model, weights)
    return workload.call(wrapper, dtype)


def _of_language_model(workload: Workload, directory: Path) -> Iterator[Case]:
    decodes, judge = workload.build is Decoder, functools.cache(lambda: Judge(workload))
    kinds = ((16, None, "BF16", 1.3), (8, "int8", "Q8_0", 1.5), (4, "int4", "Q4_0", 1.5))
    for bits, weights, kind, target in kinds:
        if not is_wanted(name := f"{workload.name}, {weights or 'bfloat16'}"):
            continue
        llama.write(Prompt(torch.float32).model, path := directory / f"{kind}.gguf", kind)
        tokens = workload.inputs(torch.float32)[0][0].tolist()
        peers = {
            "llama.cpp": _for_each_thread_count(
                functools.partial(llama.runner, path, tokens, decodes)
            )
        }
        ours = _generating(workload, weights)
        case = _case(name, judge(), ours, peers, bits, target if decodes else 3)
        if not weights:
            judge().check(ours(), workload.call(workload.build(torch.bfloat16), torch.bfloat16)())
        yield case
        torch.compiler.reset()


def cases() -> Iterator[Case]:
    for workload in WORKLOADS:
        if workload.trains:
            continue
        torch.compiler.reset()
        suite = _of_language_model if workload.build in (Prompt, Decoder) else _of_encoder
        with tempfile.TemporaryDirectory() as directory:
            yield from suite(workload, Path(directory))
