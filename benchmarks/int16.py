"""Products, attention and fine-tuning in 16-bit integers."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers
from torch import Tensor

import myops
from benchmarks import packed, quantized
from benchmarks.cases import Call, Case, Side, is_wanted, random
from benchmarks.limits import has_vnni
from benchmarks.workloads import MINI

_STEPS, _BATCH, _LENGTH = 200, 8, 64
_MOST_LOSS_GAP = 1e-3

_in_int16 = functools.partial(myops.use, precision="int16")


def _products() -> Iterator[Case]:
    target = 1.7 if has_vnni() else 1.45
    for k, n in packed.WIDTHS:
        for rows in (64, 256, 2048):
            group = f"int16 weights, {rows} rows, against packed float32"
            ours, wide = (
                quantized.layer(rows, k, n, 16),
                packed.layer(rows, k, n, torch.float32, True),
            )
            yield Case(f"{group}, {k}x{n}", ours, wide, target, (group, target))
            # Called directly, since enable() would give a large float32 product to MKL on Intel.
            group, x = f"int16 precision, {rows} rows, against our float32", random(rows, k)
            call = functools.partial(_plain_layer, x, n)
            yield Case(
                f"{group}, {k}x{n}",
                call,
                Side(call, myops.use),
                target,
                (group, target),
                context=_in_int16,
            )


def _plain_layer(x: Tensor, n: int) -> Tensor:
    return torch.ops.myops.mm.default(x, next(packed.weights(x.size(1), n, x.dtype, False)).T)


def _attention() -> Iterator[Case]:
    for heads, length, size in ((24, 512, 32), (12, 512, 64), (6, 1500, 64), (8, 2048, 128)):
        query, key, value = (random(1, length, heads, size).transpose(1, 2) for _ in range(3))
        for is_causal in (False, True):
            attend = torch.nn.functional.scaled_dot_product_attention
            call = functools.partial(attend, query, key, value, is_causal=is_causal)
            name = f"int16 attention, {heads} x {length} x {size}" + ", causal" * is_causal
            others: dict[str, Call | Side] = {"our float32": Side(call, myops.use)}
            yield Case(name, call, call, 1.7, ("int16 attention", 1.7), others, _in_int16)


class _FineTuning:
    """Learns from which topic of the Python language reference a passage comes."""

    def __init__(self) -> None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MINI)
        texts = [torch.tensor(tokenizer(text).input_ids) for text in topics.values()]
        passages = [text[: len(text) // _LENGTH * _LENGTH].view(-1, _LENGTH) for text in texts]
        self.tokens = torch.cat(passages)
        self.labels = torch.repeat_interleave(torch.tensor([len(part) for part in passages]))
        torch.manual_seed(0)
        kind: Any = transformers.AutoModelForSequenceClassification
        self.model = kind.from_pretrained(MINI, num_labels=len(texts)).train()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 2e-5)

    def step(self) -> float:
        chosen = torch.randint(len(self.tokens), (_BATCH,))
        self.optimizer.zero_grad()
        loss = self.model(self.tokens[chosen], labels=self.labels[chosen]).loss
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def losses(self, context: contextlib.AbstractContextManager[object]) -> list[float]:
        torch.manual_seed(1)  # each side gets the same batches, and drops the same elements
        with context:
            return [self.step() for _ in range(_STEPS)]


def _fine_tuning() -> Iterator[Case]:
    if not is_wanted(name := f"int16 fine-tuning, MiniLM, {_BATCH} x {_LENGTH}"):
        return
    ours = _FineTuning()
    atens = copy.deepcopy(ours)
    losses, theirs = ours.losses(_in_int16()), atens.losses(contextlib.nullcontext())
    gap = max(abs(a / b - 1) for a, b in zip(losses, theirs, strict=True))
    if not gap < _MOST_LOSS_GAP:
        raise SystemExit(f"the loss curves differ by {gap:.2%}:\n{losses}\n{theirs}")
    note = f"loss {losses[0]:.2f} to {losses[-1]:.2f} in {_STEPS} steps, within {gap:.0e} of ATen's"
    usual = [name for name, own in myops.catalogue.records().items() if own.is_taken_by_default]
    others: dict[str, Call | Side] = {
        "our float32": Side(ours.step, myops.use),
        "with our dropout": Side(ours.step, functools.partial(_in_int16, [*usual, "bernoulli"])),
    }
    yield Case(name, ours.step, atens.step, 1.5, None, others, _in_int16, note=note)


def cases() -> Iterator[Case]:
    yield from _products()
    yield from _attention()
    yield from _fine_tuning()
