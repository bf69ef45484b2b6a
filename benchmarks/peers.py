"""Packed models under enable(), against the fastest of the other ways to run them.

The peers are ONNX Runtime, Inductor with freezing, and llama.cpp: pip install ".[peers]".
"""

import contextlib
import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

import myops
from benchmarks import llama
from benchmarks.cases import Call, Case, Side, is_wanted, short
from benchmarks.workloads import WORKLOADS, Decoder, Inputs, Judge, Prompt, Workload

Run = Callable[[], Tensor]

# A peer whose outputs are further off than this has been given another model.
MOST_ERROR = 0.05


@contextlib.contextmanager
def _then_pause() -> Iterator[None]:
    """Idle threads spin for a while, on the cores that the next side needs."""
    yield
    time.sleep(0.05)


@contextlib.contextmanager
def _enabled_then_pause() -> Iterator[None]:
    with _then_pause(), myops.use():
        yield


def _for_each_thread_count(make: Callable[[int], Run]) -> Run:
    made = functools.cache(make)
    return lambda: made(torch.get_num_threads())()


def _onnx_runtime(model: nn.Module, inputs: Inputs, directory: Path) -> Run:
    path = directory / "model.onnx"
    torch.onnx.export(model.eval(), inputs, path, dynamo=True, verbose=False)

    def make(threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options)
        feed = {own.name: t.numpy() for own, t in zip(session.get_inputs(), inputs, strict=True)}
        return lambda: torch.from_numpy(session.run(None, feed)[0])

    return _for_each_thread_count(make)


def _inductor(workload: Workload, model: nn.Module) -> Run:
    torch.compiler.reset()
    compiled = torch.compile(model, options={"freezing": True}, dynamic=False)
    return workload.call(compiled, torch.float32)


def _peers(workload: Workload, dtype: torch.dtype, directory: Path) -> dict[str, Run]:
    model, inputs = workload.build(dtype), workload.inputs(dtype)
    if not isinstance(model, Prompt):
        return {
            "ONNX Runtime": _onnx_runtime(model, inputs, directory),
            "Inductor": _inductor(workload, model),
        }
    path = directory / "model.gguf"
    llama.write(model.model, path)
    make = functools.partial(llama.runner, path, inputs[0][0].tolist(), isinstance(model, Decoder))
    return {"llama.cpp": _for_each_thread_count(make)}


def _case(name: str, workload: Workload, dtype: torch.dtype, directory: Path) -> Case:
    judge, peers = Judge(workload), _peers(workload, dtype, directory)
    ours = workload.call(myops.pack(workload.build(dtype)), dtype)
    aten = workload.call(workload.build(dtype), dtype)
    with myops.use():
        output = ours()
    notes = [judge.check(output, aten())]
    for peer, run in peers.items():
        if not (error := judge.error(run())) < MOST_ERROR:
            raise SystemExit(f"{name}: the outputs of {peer} are off by {error:.2g}")
        notes.append(f"{peer}'s {error:.1e}")
    others: dict[str, Call | Side] = {
        peer: Side(run, _then_pause) for peer, run in {**peers, "ATen": aten}.items()
    }
    group = (f"{short(dtype)}, against the fastest peer", 1)
    return Case(name, ours, None, 1, group, others, _enabled_then_pause, note=", ".join(notes))


def cases() -> Iterator[Case]:
    for workload in WORKLOADS:
        # Only llama.cpp computes in bfloat16 on any processor.
        is_language_model = workload.build in (Prompt, Decoder)
        for dtype in (torch.float32, torch.bfloat16)[: 1 + is_language_model]:
            if is_wanted(name := f"{workload.name}, {short(dtype)}") and not workload.trains:
                with tempfile.TemporaryDirectory() as directory:
                    yield _case(name, workload, dtype, Path(directory))
