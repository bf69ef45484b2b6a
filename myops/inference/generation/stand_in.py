"""A model as `generate` sees it: with its class and its parts, but our forward and loops."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers.generation.configuration_utils import ALL_STATIC_CACHE_IMPLEMENTATIONS
from transformers.modeling_outputs import CausalLMOutputWithPast, Seq2SeqLMOutput

from myops.inference.arguments import CannotCompile, naming_them
from myops.inference.generation import beams, caches, drafts, sampling
from myops.inference.generation.context import ALONG_TOKENS, Context
from myops.inference.generation.decoder import Decoder, context_limit, too_long
from myops.inference.generation.job import Job
from myops.inference.generation.session import Session
from myops.inference.runner import check_surroundings

_INPUTS = "input_ids", "inputs_embeds", "attention_mask"
_KNOWN = {*_INPUTS, *ALONG_TOKENS, "cache", "use_cache", "return_dict", "logits_to_keep"}
_KNOWN.add("tokenizer")  # for stop_strings, which transformers passes on to the model
_KNOWN_WITH_ENCODER = {*_KNOWN, *(f"decoder_{name}" for name in _INPUTS), "encoder_outputs"}
# Our loops stand for these too.
_PARTS_OF_LOOPS = (
    *("prepare_inputs_for_generation", "_update_model_kwargs_for_generation", "_reorder_cache"),
    *("_sample", "_beam_search", "_assisted_decoding"),
)
# Whisper's methods only count positions by the mask, which ours continue alike.
_PLAIN_CLASSES = "GenerationMixin", "WhisperForConditionalGeneration"


class StandIn:
    _decoder: Decoder
    _model_class: Any
    _change: Callable[[], str | None]
    _obstacle: str | None = "its forward is called from outside it"  # for a whole call
    _may_run_eagerly = True
    _copies = 1  # of each prompt
    _session: Session | None = None  # of the last forward
    config: Any

    @staticmethod
    def of(decoder: Decoder, change: Callable[[], str | None]) -> Any:
        """`change` tells what is no longer as it was when the user's call began."""
        made: Any = object.__new__(_class_for(type(decoder.model)))  # type: ignore[arg-type]
        vars(made).update(vars(decoder.model), _decoder=decoder, _change=change)
        # They run within each step.
        vars(made).update(_forward_hooks={}, _forward_pre_hooks={})
        vars(made).pop("forward", None)
        return made

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        path = self._change()
        self._obstacle = path and f"the model's wrapper changes {path}"
        attention = self.config._attn_implementation
        try:
            return self._model_class.generate(self, *args, **kwargs)
        finally:  # Whisper switches it for good when it times the tokens
            if self.config._attn_implementation != attention:
                self.config._attn_implementation = attention

    def get_encoder(self, *args: Any, **kwargs: Any) -> Any:
        if self._obstacle or args or kwargs or not self._decoder.has_encoder:
            return self._model_class.get_encoder(self, *args, **kwargs)
        return self._decoder.encoder

    def _prepare_model_inputs(self, *args: Any, **kwargs: Any) -> Any:
        tensor, name, _ = prepared = self._model_class._prepare_model_inputs(self, *args, **kwargs)
        if self._decoder.has_encoder and name in ("input_ids", "inputs_embeds"):
            config = getattr(self._decoder.encoder, "config", self.config)
            limit = context_limit(config, "max_encoder_position_embeddings")
            if limit and tensor.size(1) > limit:
                raise too_long(self._decoder.model, "the encoder's input", tensor.size(1), limit)
        return prepared

    def _expand_inputs_for_generation(self, expand_size: int = 1, **kwargs: Any) -> Any:
        self._copies = expand_size
        expand = super()._expand_inputs_for_generation  # type: ignore[misc]
        return expand(expand_size=expand_size, **kwargs)

    def _prepare_cache_for_generation(self, config: Any, given: Any, *others: Any) -> Any:
        if config.assistant_early_exit is not None:
            self._obstacle = "assistant_early_exit changes the model"
        if config.cache_implementation in ALL_STATIC_CACHE_IMPLEMENTATIONS:
            config.cache_implementation = None  # which only serves compilers
        self._model_class._prepare_cache_for_generation(self, config, given, *others)
        if given.get("cache") is not None:
            caches.claim(given["cache"], self._decoder.name)

    def _valid_auto_compile_criteria(self, *_: Any) -> bool:
        return False

    def _check(self, given: dict[str, Any]) -> None:
        """Raises if a call with these arguments cannot run natively."""
        decoder = self._decoder
        if self._obstacle:
            raise CannotCompile(self._obstacle)
        check_surroundings()
        known = (
            {*_KNOWN_WITH_ENCODER, decoder.model.main_input_name} if decoder.has_encoder else _KNOWN
        )
        for name, value in given.items():
            if name not in known and value is not None and value is not False:
                raise CannotCompile(f"it is given {name}")
            if isinstance(value, Tensor) and not (value.is_cpu and value.numel()):
                raise CannotCompile(f"its {name} are empty, or not on the CPU")
        if not isinstance(given.get("logits_to_keep", 0), int):
            raise CannotCompile("it is given logits_to_keep as a tensor")
        if given.get("cache") is not None:
            caches.check_kind(given["cache"])
        if decoder.has_encoder and given.get("encoder_outputs") is None:
            inputs = (*_INPUTS, decoder.model.main_input_name)
            source = {name: given[name] for name in inputs if given.get(name) is not None}
            flags = dict.fromkeys(("output_attentions", "output_hidden_states"), False)
            given["encoder_outputs"] = decoder.encoder(**source, **flags, return_dict=True)
        decoder.prepare(given["encoder_outputs"][0] if decoder.has_encoder else None)

    def _forward(self, *args: Any, **kwargs: Any) -> Any:
        decoder, prefix = self._decoder, "decoder_" * self._decoder.has_encoder
        given = dict(zip(decoder.parameters, args, strict=False)) | kwargs
        try:
            self._check(given)
            tokens = given.get(f"{prefix}input_ids")
            tokens = given.get(f"{prefix}inputs_embeds") if tokens is None else tokens
            if tokens is None or tokens.ndim != 2 + tokens.is_floating_point():
                raise CannotCompile("it is given no matrix of tokens")
            if tokens.ndim == 2 and not 0 <= tokens.min() <= tokens.max() < decoder.vocabulary:
                raise CannotCompile("it is given a token beyond its vocabulary")
            cache = decoder.new_cache() if given.get("cache") is None else given["cache"]
            batch, count = tokens.shape[:2]
            context = Context.of(given, batch, cache.get_seq_length(), count, decoder.has_encoder)
        except CannotCompile as refusal:
            if not self._may_run_eagerly:
                raise
            decoder.eager_calls += 1
            with naming_them(decoder.model, args, kwargs):
                result = decoder.model(*args, **kwargs)
            decoder.warn("generate", str(refusal))
            return result
        self._session = Session(decoder, cache, context)
        keep = min(given.get("logits_to_keep") or count, count)
        tokens = tokens if tokens.is_floating_point() else tokens.long()
        logits = self._session.start(tokens, keep, self._copies)
        output = Seq2SeqLMOutput if decoder.has_encoder else CausalLMOutputWithPast
        result = output(
            logits=logits.to(decoder.dtype),
            cache=None if given.get("use_cache") is False else cache,
        )
        return result.to_tuple() if given.get("return_dict") is False else result

    def _can_loop(self, config: Any, given: dict[str, Any]) -> bool:
        """Whether our loops do all that transformers' would."""
        if config.output_attentions or config.output_hidden_states or given.get("synced_gpus"):
            return False
        if not (given.get("use_cache") and given.get("cache") is not None):
            return False
        methods = (getattr(self, name, None) for name in _PARTS_OF_LOOPS)
        origins = (getattr(method, "__qualname__", "") for method in methods if method is not None)
        return all(origin.partition(".")[0] in _PLAIN_CLASSES for origin in origins)


def _with_loop(theirs: Any, ours: Any, suits: Callable[..., bool]) -> Any:
    """`ours` takes the session after the prompt, its logits, and the arguments of `theirs`."""
    parameters = set(inspect.signature(theirs).parameters)

    @functools.wraps(theirs)
    def loop(self: Any, input_ids: Tensor, **kwargs: Any) -> Any:
        config = kwargs["generation_config"]
        if not (self._can_loop(config, kwargs) and suits(config, kwargs)):
            return theirs(self, input_ids, **kwargs)
        given = {name: value for name, value in kwargs.items() if name not in parameters}
        self._may_run_eagerly, is_first = False, not config.is_assistant
        try:
            logits = self._prefill(input_ids, config, given, is_first_iteration=is_first).logits
        except CannotCompile:  # before any token is fed
            logits = None
        self._may_run_eagerly = True
        if logits is None:
            return theirs(self, input_ids, **kwargs)
        job = Job(self, input_ids, given, kwargs, logits.size(-1))
        return ours(job, self._session, logits[:, -1:].float())

    return loop


@functools.cache
def _class_for(base: Any) -> type:
    @functools.wraps(base.forward)  # generate goes by its signature
    def forward(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        return self._forward(*args, **kwargs)

    members = {
        "forward": torch.no_grad()(forward),
        "_model_class": base,
        "_sample": _with_loop(base._sample, sampling.sample, lambda *_: True),
        "_assisted_decoding": _with_loop(
            base._assisted_decoding, sampling.speculate, drafts.can_check
        ),
        "_beam_search": _with_loop(base._beam_search, beams.search, beams.can_search),
        "__module__": base.__module__,
    }
    return type(base)(base.__name__, (StandIn, base), members)
