"""Greedy generation through myops.optimize, against llama.cpp with and without flash attention."""

import copy
import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

import myops
from benchmarks import limits, llama
from benchmarks.cases import Call, Case, Side, is_wanted, then_pause
from benchmarks.workloads import SMOL, load

# llama.cpp's format, and the targets against it and against the read bandwidth.
_FORMATS = {"bfloat16": ("BF16", 1.3, 0.8), "int8": ("Q8_0", 1.5, 0.8), "int4": ("Q4_0", 1.5, 0.65)}
_BILLION = "Llama 1B"
_STEPS = {"SmolLM2": 64, _BILLION: 32}
_JOBS = (
    *("decoding", "steps, against read bandwidth", "8 sequences", "prompt of 256"),
    *("prompt of 2,048", "decoding after 2,048", "editing with prompt lookup"),
)
_JUDGED_TOKENS = 256  # the prompt whose logits are held against those in float32
_PASSAGE = (
    "The old lighthouse stood at the northern end of the island, where the cliffs fall steeply "
    "into the sea. For more than a century its keepers climbed the narow stairs every evening to "
    "light the lamp, and every morning they wrote the weather in a heavy book. When the light was "
    "made automatic, the last keeper moved to the vilage and opened a small shop. Visitors still "
    "ask him about the great storm, and he tells them how the waves broke over the garden wall "
    "and carried away the boat. Today the tower belongs to a museum, and the books can be read by "
    "anyone who is willing to make the long walk along the coast."
)


@functools.lru_cache(1)
def _model(name: str) -> Any:
    if name != _BILLION:
        return load(SMOL, torch.float32, "AutoModelForCausalLM")
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        max_position_embeddings=4096,
        tie_word_embeddings=True,
    )
    with myops.use():  # which draws them faster
        return transformers.LlamaForCausalLM(config).eval().requires_grad_(False)


def _generating(fast: Any, tokens: Tensor, count: int, **options: Any) -> Callable[[], Any]:
    options |= {"max_new_tokens": count, "min_new_tokens": count, "pad_token_id": 0}
    return lambda: fast.generate(tokens, attention_mask=torch.ones_like(tokens), **options)


class _Pair:
    """One model on both sides."""

    def __init__(self, name: str, weights: str, folder: Path) -> None:
        model, self.steps = _model(name), _STEPS[name]
        kind, self.target, self.share = _FORMATS[weights]
        llama.write(model, path := folder / kind, kind)
        self.model, self.path = model, path
        if weights == "bfloat16":
            self.fast = myops.optimize(copy.deepcopy(model).bfloat16())
        else:
            self.fast = myops.optimize(model, weights)

    def case(
        self, name: str, target: float, tokens: Tensor, count: int, kept: int = 0, **options: Any
    ) -> Case:
        """Both sides have the first `kept` tokens in their caches."""
        others: dict[str, Call | Side] = {}
        engines = {}
        for title, is_flash in (("llama.cpp", False), ("llama.cpp with flash attention", True)):
            engine = engines[title] = llama.Engine(
                self.path, torch.get_num_threads(), len(tokens), is_flash
            )
            if kept:
                engine.feed(tokens[:, :kept].tolist())
            run = functools.partial(engine.generate, tokens[:, kept:].tolist(), count, kept)
            others[title] = Side(run, then_pause)
        ours: Call = _generating(self.fast, tokens, count, **options)
        if kept:
            _generating(
                self.fast, tokens[:, :kept], 1, cache=(cache := transformers.DynamicCache())
            )()
            ours = lambda: _generating(self.fast, tokens, count, cache=copy.deepcopy(cache))()  # noqa: E731
        case = Case(name, ours, None, target, None, others, then_pause)
        if tokens.size(1) == _JUDGED_TOKENS:
            shown = {"return_dict_in_generate": True, "output_logits": True}
            sides = {
                "ours": _generating(self.fast, tokens, 1, **shown)().logits[0],
                **{title: engine.logits_after(tokens)[:, 0] for title, engine in engines.items()},
            }
            with torch.no_grad():
                right = self.model(tokens, logits_to_keep=1).logits[:, 0]
            case.errors = {
                key: float((side - right).norm() / right.norm()) for key, side in sides.items()
            }
        return case

    def editing(self, name: str) -> Case:
        request = f"Repeat this text, with its spelling corrected:\n\n{_PASSAGE}"
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(SMOL)
        tokens = tokenizer.apply_chat_template(
            [{"role": "user", "content": request}], add_generation_prompt=True, return_tensors="pt"
        ).input_ids
        plain = _generating(self.fast, tokens, 128)
        case = self.case(name, 2.5, tokens, 128, prompt_lookup_num_tokens=10)
        if not torch.equal(plain(), case.ours()):  # type: ignore[arg-type]
            raise SystemExit(f"{name}: the lookup changes the tokens")
        return case

    def job(self, name: str, job: str) -> Case:
        def prompt(length: int, sequences: int = 1) -> Tensor:
            return torch.randint(1000, 20_000, (sequences, length))

        if job == "decoding":
            return self.case(name, self.target, prompt(8), self.steps)
        if job == "8 sequences":
            return self.case(name, 2, prompt(8, 8), self.steps)
        if job == "decoding after 2,048":
            return self.case(name, 1.3, prompt(2049), self.steps, kept=2048)
        if job.startswith("prompt of"):
            return self.case(name, 3, prompt(int(job.split()[-1].replace(",", ""))), 1)
        if job.startswith("editing"):
            return self.editing(name)
        read = limits.read_bandwidth(myops.describe(self.fast).bytes * self.steps)
        return Case(name, _generating(self.fast, prompt(1), self.steps), read, self.share)


def cases() -> Iterator[Case]:
    for model in _STEPS:
        for weights in _FORMATS:
            jobs = [job for job in _JOBS if model != _BILLION or not job.startswith("editing")]
            names = {name: job for job in jobs if is_wanted(name := f"{model}, {weights}, {job}")}
            if names:
                with tempfile.TemporaryDirectory() as folder:
                    pair = _Pair(model, weights, Path(folder))
                    yield from (pair.job(name, job) for name, job in names.items())
