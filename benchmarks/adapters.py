"""A LoRA step on SmolLM2 with a quantized base, against the same step in float32."""

import copy
from collections.abc import Iterator
from typing import Any

import peft
import torch

import myops
from benchmarks.cases import Call, Case, Side, is_wanted
from benchmarks.workloads import SMOL, load

_TARGETS: dict[str, Any] = {"q and v": ["q_proj", "v_proj"], "all layers": "all-linear"}
_BATCHES = (1, 64), (2, 128), (4, 256)


def _step(model: Any, tokens: torch.Tensor) -> Call:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-4)

    def step() -> None:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def cases() -> Iterator[Case]:
    for name, targets in _TARGETS.items():
        names = [f"LoRA step, {name}, {rows}x{length}, int8" for rows, length in _BATCHES]
        if not any(map(is_wanted, names)):
            continue
        base = load(SMOL, torch.float32, "AutoModelForCausalLM")
        plain = peft.get_peft_model(base, peft.LoraConfig(r=8, target_modules=targets)).train()
        packed = myops.pack(copy.deepcopy(plain), "int8")
        for title, batch in zip(names, _BATCHES, strict=True):
            tokens = torch.randint(1000, 20_000, batch)
            ours = _step(packed, tokens)
            others: dict[str, Call | Side] = {"ours without enable()": ours}
            group = "LoRA step, int8", 1.4
            yield Case(title, ours, _step(plain, tokens), 1.4, group, others, myops.use)
