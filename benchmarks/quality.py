"""What quantized weights cost on real text: python -m benchmarks.quality

The text is from the Python language reference, which comes with Python.
"""

import copy
from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers
from torch import Tensor, nn

import myops
from benchmarks.workloads import MINI, SMOL, load

_TOPICS = ("execmodel", "objects", "types", "naming", "import", "exceptions", "compound")
_SEQUENCES = 16


def _tokens(name: str, length: int) -> Tensor:
    words = " ".join(topics[topic] for topic in _TOPICS).split()
    passages = [" ".join(words[i * length : (i + 1) * length]) for i in range(_SEQUENCES)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return tokenizer(passages, max_length=length, truncation=True, return_tensors="pt").input_ids


def _plainly_rounded(model: Any) -> Any:
    """To 16 even levels in groups of 32, as Q4_0 has them. Inputs and the embedding stay exact."""
    for layer in model.base_model.modules():
        if isinstance(layer, nn.Linear):
            groups = layer.weight.unflatten(1, (-1, 32))
            step = groups.gather(2, groups.abs().argmax(2, keepdim=True)) / -8
            groups.copy_((groups / step).nan_to_num().round().clamp(-8, 7) * step)
    return model


_WAYS: dict[str, Callable[[Any], Any]] = {
    "int8": lambda model: myops.pack(model, "int8"),
    "int4": lambda model: myops.pack(model, "int4"),
    "4 bits, plainly rounded": _plainly_rounded,
}


@torch.no_grad()
def main() -> None:
    writer, long = load(SMOL, torch.float32, "AutoModelForCausalLM"), _tokens(SMOL, 384)
    encoder, short = load(MINI, torch.float32), _tokens(MINI, 128)

    def perplexity(model: Any) -> float:
        return float(
            torch.stack([model(batch, labels=batch).loss for batch in long.split(2)]).mean().exp()
        )

    exact, states = perplexity(writer), encoder(short).last_hidden_state
    print(f"| weights | SmolLM2's perplexity, from {exact:.2f} | MiniLM's hidden states |")
    print("|---|---|---|")
    for name, quantize in _WAYS.items():
        rise = perplexity(quantize(copy.deepcopy(writer))) / exact - 1
        difference = quantize(copy.deepcopy(encoder))(short).last_hidden_state - states
        print(f"| {name} | {rise:+.2%} | {difference.norm() / states.norm():.1%} |", flush=True)


if __name__ == "__main__":
    main()
