"""Embedding real sentences with myops.optimize, against the fastest of the other runtimes.

The sentences are from the Python language reference, which comes with Python.
"""

import functools
import random
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import torch
import transformers
from torch import Tensor

import myops
from benchmarks import runtimes, tf32
from benchmarks.cases import Case, Side, is_wanted, then_pause
from benchmarks.workloads import MINI, Encoder

JOBS = {"MiniLM, 256 sentences": False, "MiniLM, 256 sentences, sorted": True}
_COUNT, _BATCH = 256, 32
_TARGETS = {None: 1.3, "int16": 2, "int8": 1.4}
_MOST_ERRORS = {None: 1e-5, "int16": 1e-3, "int8": 0.1}

Batches = list[tuple[Tensor, Tensor]]


def _batches(is_sorted: bool) -> Batches:
    text = " ".join(" ".join(topics.values()).split())
    sentences = dict.fromkeys(re.split(r"(?<=[a-z]\.) (?=[A-Z])", text))
    prose = [words for words in sentences if re.fullmatch(r"[A-Za-z ,.'()-]{20,400}", words)]
    chosen = random.Random(0).sample(prose, _COUNT)
    chosen = sorted(chosen, key=len) if is_sorted else chosen
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINI)
    groups = (chosen[first : first + _BATCH] for first in range(0, _COUNT, _BATCH))
    encoded = (tokenizer(group, padding=True, return_tensors="pt") for group in groups)
    return [(batch.input_ids, batch.attention_mask) for batch in encoded]


def _embed(make: Callable[[int], runtimes.Model], batches: Batches) -> list[Tensor]:
    model = make(torch.get_num_threads())
    return [model(*batch) for batch in batches]


def _real_tokens(outputs: list[Tensor], batches: Batches) -> Tensor:
    pairs = zip(outputs, batches, strict=True)
    return torch.cat([output[mask.bool()] for output, (_, mask) in pairs]).double()


def _of_weights(weights: str | None, folder: Path) -> Iterator[Case]:
    names = {f"{job}, {weights or 'float32'}": is_sorted for job, is_sorted in JOBS.items()}
    if not any(map(is_wanted, names)):
        return
    encoder, precise = (Encoder(MINI, dtype) for dtype in (torch.float32, torch.float64))
    path = runtimes.export(encoder, _batches(False)[0], folder / "model.onnx", is_dynamic=True)
    of_peers = weights if weights == "int8" else None
    path = runtimes.with_int8(path) if of_peers else path
    fast = myops.optimize(encoder.model, weights, skip_padding=True)
    makers: dict[str, Callable[[int], runtimes.Model]] = {
        "ours": lambda _: lambda tokens, mask: fast(tokens, mask).last_hidden_state,
        **{peer: functools.partial(make, path) for peer, make in runtimes.OF_ONNX.items()},
        "CTranslate2": functools.partial(
            runtimes.ctranslate2, MINI, folder / "converted", of_peers
        ),
    }
    makers = {side: functools.cache(make) for side, make in makers.items()}
    for name in filter(is_wanted, names):
        batches = _batches(names[name])
        with torch.no_grad():
            exact = _real_tokens([precise(*batch) for batch in batches], batches)
        runs = {side: functools.partial(_embed, make, batches) for side, make in makers.items()}
        outputs = {side: run() for side, run in runs.items()}
        if weights == "int16":
            with torch.no_grad(), tf32.simulated():
                outputs["TF32"] = [encoder(*batch) for batch in batches]
        errors = {
            side: float((_real_tokens(output, batches) - exact).norm() / exact.norm())
            for side, output in outputs.items()
        }
        if not errors["ours"] <= _MOST_ERRORS[weights]:
            raise SystemExit(f"{name}: the outputs are off by {errors}")
        case = Case(name, runs.pop("ours"), None, _TARGETS[weights], None, {}, then_pause)
        case.others = {peer: Side(run, then_pause) for peer, run in runs.items()}
        case.errors = errors
        yield case


def cases() -> Iterator[Case]:
    for weights in _TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            yield from _of_weights(weights, Path(folder))
