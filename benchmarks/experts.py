"""Mixtures of experts: models of a billion random weights, and grouped_mm under enable()."""

import copy
import functools
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

import myops
from benchmarks import limits
from benchmarks.cases import Call, Case, Side, is_wanted, random, short, then_pause

_WIDTH, _PROMPT = 1024, 256
# Experts, those that a token takes, and their hidden features.
_MIXTURES = (8, 2, 3584), (64, 8, 512)
_FORMATS = {"int8": ("Q8_0", 0.7), "int4": ("Q4_0", 0.55)}


@functools.lru_cache(1)
def _model(experts: int, chosen: int, hidden: int) -> Any:
    config = transformers.MixtralConfig(
        hidden_size=_WIDTH,
        intermediate_size=hidden,
        num_hidden_layers=12,
        num_attention_heads=16,
        num_key_value_heads=4,
        num_local_experts=experts,
        num_experts_per_tok=chosen,
        max_position_embeddings=2048,
        tie_word_embeddings=True,
    )
    with myops.use():  # which draws them faster
        model = transformers.MixtralForCausalLM(config).eval().requires_grad_(False)
    model.model.embed_tokens.weight *= 50  # so that tokens differ, and spread over the experts
    return model


def _choices(tokens: int, experts: int, chosen: int) -> torch.Tensor:
    return torch.rand(tokens, experts).argsort()[:, :chosen].contiguous()


def _one_token(name: str, packed: Any, target: float) -> Case:
    """Each call takes other experts, so that none is in a cache."""
    layers = [layer.mlp.experts for layer in packed.model.layers]
    experts, chosen = packed.config.num_local_experts, packed.config.num_experts_per_tok
    turns = itertools.cycle(torch.randperm(experts).view(-1, 1, chosen))
    x, scores = random(1, _WIDTH), torch.rand(1, chosen)

    @torch.no_grad()
    def call() -> None:
        choices = next(turns)
        for layer in layers:
            layer(x, choices, scores)

    size = sum(myops.describe(layer).bytes for layer in layers) * chosen // experts
    share = myops.describe(packed).bytes / 4 / packed.num_parameters()
    note = f"the model takes {share:.3f} of its bytes in float32"
    return Case(name, call, limits.read_bandwidth(size), target, note=note)


def _prompt(name: str, model: Any, packed: Any, kind: str) -> Iterator[Case]:
    from benchmarks import llama

    tokens = torch.randint(1000, 20_000, (1, _PROMPT))
    ours, eager, exact = (
        torch.no_grad()(lambda side=side: side(tokens, logits_to_keep=1).logits)
        for side in (myops.optimize(packed), packed, model)
    )
    with tempfile.TemporaryDirectory() as folder:
        llama.write(model, path := Path(folder, kind), kind)
        engine = llama.Engine(path, torch.get_num_threads(), 1, is_flash=False)
        theirs = functools.partial(engine.logits_after, tokens)
        right = exact()
        sides: dict[str, Any] = {"ours": ours, "llama.cpp": theirs}
        errors = {key: float((side() - right).norm() / right.norm()) for key, side in sides.items()}
        others: dict[str, Call | Side] = {"pack alone": Side(eager, then_pause)}
        yield Case(
            name, ours, Side(theirs, then_pause), 1.5, None, others, then_pause, errors=errors
        )


def _of_models() -> Iterator[Case]:
    for mixture, (weights, (kind, target)) in itertools.product(_MIXTURES, _FORMATS.items()):
        title = "{1} of {0} experts, {weights}".format(*mixture, weights=weights)
        token = f"{title}, their layers for one token, against read bandwidth"
        prompt = f"{title}, a prompt of {_PROMPT}, against llama.cpp"
        if is_wanted(token) or is_wanted(prompt):
            packed = myops.pack(copy.deepcopy(_model(*mixture)), weights)
            yield _one_token(token, packed, target)
        if is_wanted(prompt):
            yield from _prompt(prompt, _model(*mixture), packed, kind)


def _of_grouped_mm() -> Iterator[Case]:
    sizes = itertools.product(_MIXTURES, (1, 16, _PROMPT), (torch.float32, torch.bfloat16))
    for (experts, chosen, hidden), tokens, dtype in sizes:
        name = f"grouped_mm, {chosen} of {experts} experts, {tokens} tokens, {short(dtype)}"
        if not is_wanted(name):
            continue
        stacks = limits.rotating(random(experts, 2 * hidden, _WIDTH, dtype=dtype), lambda w: w.mT)
        counts = (
            _choices(tokens, experts, chosen).flatten().bincount(minlength=experts)
            for _ in range(31)
        )
        offsets = itertools.cycle([count.cumsum(0).int() for count in counts])
        x = random(tokens * chosen, _WIDTH, dtype=dtype)

        def call(x: Any = x, stacks: Any = stacks, offsets: Any = offsets) -> torch.Tensor:
            return torch.nn.functional.grouped_mm(x, next(stacks), offs=next(offsets))

        by_groups = Side(call, functools.partial(myops.use, exclude="grouped_mm"))
        yield Case(name, call, call, 1, ("grouped_mm", 1), {"our mm": by_groups}, myops.use)


def cases() -> Iterator[Case]:
    yield from _of_grouped_mm()
    yield from _of_models()
