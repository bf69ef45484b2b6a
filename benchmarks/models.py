"""Pretrained language models, unchanged, under enable()."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM
from transformers.utils import logging

import myops
from benchmarks.cases import Case, short

GPT2, SMOL = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


def load(name: str, dtype: torch.dtype) -> Any:
    logging.disable_progress_bar()
    return AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()


def logits(model: Callable[..., Any], tokens: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        return model(tokens, use_cache=False).logits


def agreement(name: str, tokens: torch.Tensor, ours: torch.Tensor, atens: torch.Tensor) -> str:
    """Raises unless our logits are about as near to float64's as ATen's are."""
    precise = logits(load(name, torch.float64), tokens)
    own, theirs = (float((result - precise).square().mean().sqrt()) for result in (ours, atens))
    if not own <= 3 * theirs:
        raise SystemExit(f"{name}: the logits are off by {own:.2g}, and ATen's by {theirs:.2g}")
    return f"RMS error of the logits {own:.2g}, ATen's {theirs:.2g}"


def cases() -> Iterator[Case]:
    for name, dtype, length, target in (
        (GPT2, torch.bfloat16, 64, 20),
        (GPT2, torch.float32, 64, 1),
        (SMOL, torch.bfloat16, 64, 3),
        (SMOL, torch.bfloat16, 1, 1),
    ):
        tokens = torch.randint(1000, 20_000, (1, length))
        run = partial(logits, load(name, dtype), tokens)
        with myops.use():
            ours = run()
        label = f"{name.partition('/')[2]} {short(dtype)}, {length} token{'s' * (length > 1)}"
        yield Case(
            label, run, run, target, context=myops.use, note=agreement(name, tokens, ours, run())
        )
