"""A small transformer that learns to continue arithmetic sequences, under bfloat16 autocast."""

from collections.abc import Iterator

import torch
from torch import nn

import myops
from benchmarks.cases import Case

VOCABULARY, WIDTH, LENGTH, BATCH, STEPS = 256, 256, 32, 8, 50


class Trainer:
    def __init__(self) -> None:
        torch.manual_seed(0)
        layers = [
            nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
            for _ in range(2)
        ]
        self.embed, self.layers, self.predict = (
            nn.Embedding(VOCABULARY, WIDTH),
            layers,
            nn.Linear(WIDTH, VOCABULARY),
        )
        everything = nn.ModuleList([self.embed, *layers, self.predict])
        self.optimizer = torch.optim.AdamW(everything.parameters(), 3e-4)
        self.data = torch.Generator().manual_seed(0)

    def step(self) -> float:
        start, stride = (
            torch.randint(1, end, (BATCH, 1), generator=self.data) for end in (VOCABULARY, 4)
        )
        tokens = (start + stride * torch.arange(LENGTH + 1)) % VOCABULARY
        mask = nn.Transformer.generate_square_subsequent_mask(LENGTH)
        with torch.autocast("cpu", torch.bfloat16):
            x = self.embed(tokens[:, :-1])
            for layer in self.layers:
                x = layer(x, mask, is_causal=True)
            loss = nn.functional.cross_entropy(
                self.predict(x).flatten(0, 1), tokens[:, 1:].flatten()
            )
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()


def cases() -> Iterator[Case]:
    ours, atens = Trainer(), Trainer()
    with myops.use():
        losses = [ours.step() for _ in range(STEPS)]
    theirs = [atens.step() for _ in range(STEPS)]
    gap = max(abs(a / b - 1) for a, b in zip(losses, theirs, strict=True))
    if not gap < 0.01:
        raise SystemExit(f"the loss curves differ by {gap:.1%}:\n{losses}\n{theirs}")
    note = f"loss {losses[0]:.2f} to {losses[-1]:.2f} in {STEPS} steps, within {gap:.2%} of ATen's"
    yield Case(
        "training step, bfloat16 autocast", ours.step, atens.step, 3, context=myops.use, note=note
    )
