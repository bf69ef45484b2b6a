"""The model suite: pretrained models, unchanged, on seeded inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn

MINI, SMOL = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 32

Inputs = tuple[Tensor, ...]


def load(name: str, dtype: torch.dtype, kind: str = "AutoModel") -> Any:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    model = getattr(transformers, kind).from_pretrained(name, dtype=dtype)
    if kind == "AutoModelForSequenceClassification":  # whose new weights must not follow the dtype
        torch.manual_seed(0)
        model.classifier.weight.data.copy_(torch.randn(model.classifier.weight.shape) / 50)
    return model.eval()


def _tokens(rows: int, length: int, padded: int = 0) -> Inputs:
    tokens, mask = torch.randint(1000, 20_000, (rows, length)), torch.ones(rows, length).long()
    for row in range(padded):
        mask[row, int(torch.randint(length // 4, length, ())) :] = 0
    return tokens * mask, mask


class Encoder(nn.Module):
    """One pass, which gives the last hidden states."""

    def __init__(self, name: str, dtype: torch.dtype) -> None:
        super().__init__()
        model = load(name, dtype)
        self.model = model.encoder if model.config.is_encoder_decoder else model

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        options = {} if mask is None else {"attention_mask": mask}
        return self.model(values, **options).last_hidden_state


class Prompt(nn.Module):
    """Fills the cache, and gives the next token's logits."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = load(SMOL, dtype, "AutoModelForCausalLM")

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.logits(tokens, mask, 1)

    def logits(self, tokens: Tensor, mask: Tensor, steps: int, *processors: Any) -> Tensor:
        result = self.model.generate(
            tokens,
            attention_mask=mask,
            max_new_tokens=steps,
            logits_processor=list(processors),
            output_logits=True,
            return_dict_in_generate=True,
        )
        return torch.stack(result.logits, 1)


@dataclass
class _Dictation:
    """A class, as transformers' own processors are: it inspects a function far more slowly."""

    tokens: Tensor

    def __call__(self, so_far: Tensor, scores: Tensor) -> Tensor:
        return torch.zeros_like(scores).scatter_(1, self.tokens[:, so_far.shape[1], None], 1.0)


class Decoder(Prompt):
    """Gives the logits of each step of `generate`.

    The tokens are dictated, since two models that once choose differently cannot be compared.
    """

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        prompt = tokens[:, :-NEW_TOKENS], mask[:, :-NEW_TOKENS]
        return self.logits(*prompt, NEW_TOKENS, _Dictation(tokens))


class FineTuner(nn.Module):
    """Takes a step, and gives the gradients of the last layer of the encoder."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = load(MINI, dtype, "AutoModelForSequenceClassification").train()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 2e-5)

    @torch.enable_grad()
    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        torch.manual_seed(0)  # every side drops the same elements
        self.optimizer.zero_grad()
        self.model(tokens, attention_mask=mask, labels=tokens[:, 0] % 2).loss.backward()
        self.optimizer.step()
        return self.model.base_model.encoder.layer[-1].output.dense.weight.grad


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[torch.dtype], nn.Module]
    make_inputs: Callable[[], Inputs]

    @property
    def trains(self) -> bool:
        return self.build is FineTuner

    def call(self, model: Callable[..., Tensor], dtype: torch.dtype) -> Callable[[], Tensor]:
        return partial(torch.no_grad()(model.__call__), *self.inputs(dtype))  # type: ignore[operator]

    def inputs(self, dtype: torch.dtype) -> Inputs:
        torch.manual_seed(0)
        return tuple(
            tensor.to(dtype) if tensor.is_floating_point() else tensor
            for tensor in self.make_inputs()
        )


def _image() -> Inputs:
    return (torch.randn(1, 3, 224, 224),)


WORKLOADS = (
    Workload("MiniLM, 1 x 16", partial(Encoder, MINI), partial(_tokens, 1, 16)),
    Workload("MiniLM, 8 x 128", partial(Encoder, MINI), partial(_tokens, 8, 128, padded=4)),
    Workload(
        "BERT base, 1 x 32",
        partial(Encoder, "google-bert/bert-base-uncased"),
        partial(_tokens, 1, 32),
    ),
    Workload("DINOv2 small", partial(Encoder, "facebook/dinov2-small"), _image),
    Workload(
        "Whisper tiny's encoder",
        partial(Encoder, "openai/whisper-tiny"),
        lambda: (torch.randn(1, 80, 3000),),
    ),
    Workload("ResNet-50", partial(Encoder, "microsoft/resnet-50"), _image),
    Workload("SmolLM2, prompt of 256", Prompt, partial(_tokens, 1, 256)),
    Workload(f"SmolLM2, decoding {NEW_TOKENS}", Decoder, partial(_tokens, 1, 8 + NEW_TOKENS)),
    Workload("MiniLM, fine-tuning 8 x 64", FineTuner, partial(_tokens, 8, 64)),
)


class Judge:
    """Holds a workload's outputs to those of a run in float64."""

    def __init__(self, workload: Workload) -> None:
        self.name = workload.name
        self.precise = workload.call(workload.build(torch.float64), torch.float64)().double()

    def error(self, output: Tensor) -> float:
        return float((output.double() - self.precise).norm() / self.precise.norm())

    def check(self, ours: Tensor, atens: Tensor) -> str:
        """Ends the run unless our outputs are about as near as ATen's."""
        error, theirs = self.error(ours), self.error(atens)
        if not error <= 3 * theirs:
            raise SystemExit(
                f"{self.name}: the outputs are off by {error:.2g}, ATen's by {theirs:.2g}"
            )
        return f"error {error:.1e}, ATen's {theirs:.1e}"
