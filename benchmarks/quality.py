"""What quantized weights cost on real text: python -m benchmarks.quality

The text is from the Python language reference, which comes with Python. llama.cpp's formats are
measured too if the `peers` extra is installed.
"""

import copy
import importlib.util
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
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


Scorer = Callable[[Tensor], Tensor]

# All that have at most about 5 bits a weight here, and need no calibration data. Rows of 576 do not
# hold the blocks of the K formats, so those become mixtures of the others.
_OF_LLAMA = ("Q8_0", "Q4_0", "Q4_1", "IQ4_NL", "IQ4_XS", "IQ3_M", "Q3_K_M", "Q3_K_L")


def _scorer(model: Any) -> Scorer:
    return lambda tokens: model(tokens[None]).logits[0]


def _ours(model: Any) -> Iterator[tuple[str, float, Scorer]]:
    for weights in ("int8", "int4"):
        packed = myops.pack(copy.deepcopy(model), weights)
        matrices = [weight for weight in packed.model.layers.parameters() if weight.dim() > 1]
        bits = 8 * sum(m.panels.nbytes for m in matrices) / sum(m.numel() for m in matrices)
        yield weights, bits, _scorer(packed)


def _of_llama(model: Any) -> Iterator[tuple[str, float, Scorer]]:
    if not importlib.util.find_spec("llama_cpp"):
        return
    from benchmarks import llama

    with tempfile.TemporaryDirectory() as folder:
        llama.write(model, floats := Path(folder, "F32"), "F32")
        for kind in _OF_LLAMA:
            bits = llama.quantize(floats, path := Path(folder, kind), kind)
            yield f"llama.cpp {kind}", bits, llama.scorer(path)


def _language_model() -> None:
    model, passages = load(SMOL, torch.float32, "AutoModelForCausalLM"), _tokens(SMOL, 384)
    exact = [_scorer(model)(tokens).log_softmax(1) for tokens in passages]

    def loss(scores: Tensor, tokens: Tensor) -> Tensor:
        return nn.functional.cross_entropy(scores[:-1], tokens[1:])

    least = torch.stack(list(map(loss, exact, passages))).mean()
    print(
        f"| SmolLM2 | Bits | Perplexity, from {least.exp():.2f} | KL divergence |\n"
        + "|---" * 4
        + "|"
    )
    for name, bits, scorer in itertools.chain(_ours(model), _of_llama(model)):
        figures = []
        for tokens, right in zip(passages, exact, strict=True):
            scores = scorer(tokens).log_softmax(1)
            figures.append([loss(scores, tokens), (right.exp() * (right - scores)).sum(1).mean()])
        mean, divergence = torch.tensor(figures).mean(0)
        rise = (mean - least).exp() - 1
        print(f"| {name} | {bits:.2f} | {rise:+.2%} | {divergence:.4f} |", flush=True)


def _encoder() -> None:
    model, tokens = load(MINI, torch.float32), _tokens(MINI, 128)
    states, size = model(tokens).last_hidden_state, myops.describe(model).bytes
    print("\n| MiniLM | Size beside float32 | Difference in the hidden states |\n|---|---|---|")
    for weights in ("int8", "int4"):
        packed = myops.pack(copy.deepcopy(model), weights)
        difference = (packed(tokens).last_hidden_state - states).norm() / states.norm()
        print(f"| {weights} | {myops.describe(packed).bytes / size:.3f} | {difference:.2%} |")


if __name__ == "__main__":
    with torch.no_grad():
        _language_model()
        _encoder()
