"""What is known of a model that generates, and its compiled programs."""

import functools
import inspect
import math
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from myops.inference import arguments, compiling, tracing
from myops.inference.arguments import CannotCompile, first_line
from myops.inference.generation import caches, traced
from myops.inference.module import Optimized
from myops.inference.program import Program, Request
from myops.inference.runner import MOST_SHAPES, Runner, ignoring_padding, is_batch_invariant
from myops.packing.weight import PackedWeight

_STRETCHED_ROPES = ("dynamic", "linear", "yarn")


def context_limit(config: Any, *names: str) -> int | None:
    """The positions that a model takes, if its config says so."""
    limits = (getattr(config, name, None) for name in (*names, "max_position_embeddings"))
    limit = next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)
    rope = getattr(config, "rope_parameters", None) or {}
    for each in (rope, *rope.values()):  # there may be one for each type of layer
        if limit and isinstance(each, dict) and each.get("rope_type") in _STRETCHED_ROPES:
            trained = each.get("original_max_position_embeddings") or limit
            limit = max(limit, int(trained * (each.get("factor") or 1)))
    return limit


def too_long(model: nn.Module, what: str, length: int, limit: int) -> ValueError:
    return ValueError(
        f"myops.optimize: {what} has reached {length} tokens, but {type(model).__name__} takes at "
        f"most {limit}"
    )


class _Encoder(Runner):
    def __call__(self, **inputs: Any) -> Any:  # type: ignore[override]
        if inputs.get("output_hidden_states") or inputs.get("output_attentions"):
            return self._model(**inputs)  # as the steps will
        tokens, mask = inputs.get("input_ids"), inputs.get("attention_mask")
        if tokens is None:
            return super().__call__(**inputs)
        if mask is None:  # so that one graph serves
            mask = inputs["attention_mask"] = torch.ones_like(tokens, dtype=torch.int64)
        # The decoder hides it too, unless a sequence has nothing else.
        with ignoring_padding(bool(mask.any(-1).all())):
            return super().__call__(**inputs)


class Programs:
    """Those of one traced module."""

    def __init__(self, module: nn.Module, constants: dict[str, Tensor]) -> None:
        self._module, self._constants = module, constants
        self._known: dict[Any, list[Program]] = {}
        self._failures: dict[Any, str] = {}

    def find(self, inputs: tuple[Any, ...], examples: tuple[Any, ...]) -> Program:
        """`examples` are the same inputs with sizes that differ from each other, and from 1."""
        tensors: list[Tensor] = []
        structure = arguments.flatten((inputs, {}), tensors)
        kind, sizes = (structure, is_batch_invariant()), tracing.sizes_of(tensors)
        known = self._known.setdefault(kind, [])

        def lookup() -> Program | None:
            return next((program for program in known if program.serves(sizes)), None)

        if program := lookup():
            return program
        with compiling.lock:
            if program := lookup():
                return program
            if kind in self._failures:
                raise CannotCompile(self._failures[kind])
            general: list[Tensor] = []
            arguments.flatten(examples, general)
            request = Request(None, None, False, kind[1])
            try:
                compiling.check_count(sum(map(len, self._known.values())))
                known.append(
                    compiling.program_for(
                        self._module, structure, tensors, request, known, self._constants, general
                    )
                )
            except CannotCompile as refusal:
                self._failures[kind] = str(refusal)
                raise
            return known[-1]


class Decoder:
    def __init__(self, model: Any, name: str, warn: Callable[[str, str], None]) -> None:
        self.model, self.name, self.warn = model, name, warn
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.parameters = arguments.parameter_names(model, inspect.Parameter.KEYWORD_ONLY)
        self.keeps_logits = "logits_to_keep" in self.parameters
        self.config = model.config.get_text_config(decoder=True)
        self.limit = context_limit(self.config, "max_target_positions")
        self.vocabulary = getattr(self.config, "vocab_size", None) or math.inf
        self.is_causal = getattr(self.config, "is_causal", True)
        self.takes_static_cache = bool(model._can_compile_fullgraph)
        # Only where the user has traded more accuracy for speed than float16 would lose.
        self.narrows = any(
            isinstance(weight, PackedWeight) and weight.matrix.bits in (8, 4)
            for weight in model.parameters()
        )
        self.eager_calls = 0
        self.layout: caches.Layout = []
        self.failure: str | None = None
        self._by_sizes: dict[Any, Program] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def encoder(self) -> Any:
        return Optimized.around(encoder := self.model.get_encoder(), _Encoder(encoder, False))

    def new_cache(self) -> Any:
        return caches.new_cache(self.config, self.has_encoder)

    def prepare(self, states: Tensor | None) -> None:
        """Raises if the steps cannot be compiled. `states` are some of the encoder's."""
        with self._lock:
            if not (self.layout or self.failure):
                try:
                    self._rehearse(states)
                except CannotCompile as refusal:
                    self.failure = str(refusal)
        if self.failure:
            raise CannotCompile(self.failure)

    def _rehearse(self, states: Tensor | None) -> None:
        """An eager call shows what the model caches, and builds its tables from real tensors."""
        if "cache" not in self.parameters or not self.model._supports_default_dynamic_cache():
            raise CannotCompile("the model has a cache of its own kind")
        caches.check_kind(self.new_cache())
        self._reads_source_mask = False
        try:
            # Some decoders never look at it, and then need no graph for it.
            cache = self._cache_after_two_tokens(states, object())
        except Exception:
            self._reads_source_mask = True
            try:
                cache = self._cache_after_two_tokens(states, None)
            except Exception as error:
                raise CannotCompile(f"it needs more than tokens ({first_line(error)})") from error
        layout = caches.layout_of(cache)
        if cache.get_seq_length() != 2 or not all(map(any, layout)):
            raise CannotCompile("the model does not cache a key for each token")
        if any(shape and shape.dtype == torch.float64 for shape in layout[0]):
            raise CannotCompile("the model is in float64")
        sides = len(layout[0]), layout[1] if self.has_encoder else []
        constants: dict[str, Tensor] = {}
        self.step = traced.Step(self.model, *sides)
        if states is not None:
            self.step.states = states.size(2), states.dtype
        self._steps = Programs(self.step, constants)
        self._fills = Programs(traced.Fill(self.model, *sides), constants)
        self.layout = layout

    @torch.no_grad()
    def _cache_after_two_tokens(self, states: Tensor | None, source_mask: Any) -> Any:
        cache, tokens = self.new_cache(), torch.zeros(1, 2, dtype=torch.int64)
        given: dict[str, Any] = {"input_ids": tokens}
        if states is not None:
            given = {"decoder_input_ids": tokens, "encoder_outputs": BaseModelOutput(states[:1])}
            given |= {} if source_mask is None else {"attention_mask": source_mask}
        self.eager_calls += 1
        self.dtype = self.model(**given, cache=cache, use_cache=True, return_dict=True).logits.dtype
        return cache

    def source_inputs(self, states: Tensor, mask: Tensor | None) -> tuple[Tensor, ...]:
        """The encoder's states are in the cache, so a step needs only their sizes."""
        rows = torch.ones(states.shape[:2], dtype=torch.bool)
        if mask is None and self.model.main_input_name == "input_ids":  # so that one graph serves
            mask = rows
        return (rows, mask.long()) if mask is not None and self._reads_source_mask else (rows,)

    def filling_program(self, states: Tensor) -> Program:
        return self._fills.find((states,), (states.new_empty(2, 5, states.size(2)),))

    def program_for(self, inputs: traced.StepInputs) -> tuple[Program, list[Tensor]]:
        tensors = inputs.tensors()
        key = inputs.tokens.dtype, is_batch_invariant(), *inputs.along, *[t.shape for t in tensors]
        if not (program := self._by_sizes.get(key)):
            if len(self._by_sizes) >= MOST_SHAPES:
                self._by_sizes = {}
            program = self._by_sizes[key] = self._steps.find(tuple(inputs), tuple(inputs.general()))
        return program, tensors
