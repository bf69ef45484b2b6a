"""backend="myops" against plain Inductor."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.cases import Case, short
from benchmarks.models import GPT2, agreement, load, logits


def cases() -> Iterator[Case]:
    tokens = torch.randint(1000, 20_000, (1, 64))
    for dtype, target in ((torch.bfloat16, 10), (torch.float32, 0.97)):
        model = load(GPT2, dtype)
        ours, plain = (
            partial(logits, torch.compile(model, backend=backend), tokens)
            for backend in ("myops", "inductor")
        )
        name = f"distilgpt2 {short(dtype)}, backend myops against Inductor"
        yield Case(name, ours, plain, target, note=agreement(GPT2, tokens, ours(), plain()))
