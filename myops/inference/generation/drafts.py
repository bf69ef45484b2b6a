"""Guesses at a sequence's next tokens. They decide only how long generation takes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from myops.inference.generation.job import Job

_LONGEST_MATCH = 16  # beyond which two places in a text are hardly ever told apart


class Lookup:
    """What followed the longest earlier occurrence of the sequence's end."""

    def __init__(self, job: Job) -> None:
        self._most, self._vocabulary = job.config.prompt_lookup_num_tokens, job.vocabulary
        self._longest = job.config.max_matching_ngram_size or _LONGEST_MATCH
        if self._most <= 0 or self._longest <= 0:
            raise ValueError(
                "prompt_lookup_num_tokens and max_matching_ngram_size must be positive"
            )

    def draft(self, tokens: Any) -> Any:
        text = tokens[0]
        ends, matched = np.flatnonzero(text[:-1] == text[-1]), 1
        while len(ends) and matched < min(self._longest, len(text) - 1):
            longer = ends[(ends >= matched) & (text[ends - matched] == text[-1 - matched])]
            if not len(longer):
                break
            ends, matched = longer, matched + 1
        if not len(ends):
            return text[:0]
        # A short match is seldom right for long, and each further row takes time.
        count = self._most if matched == self._longest else min(self._most, 3**matched - 1)
        draft = text[ends[0] + 1 :][:count]
        return draft if draft.max() < self._vocabulary else text[:0]

    def learn(self, tokens: Any, logits: Tensor, accepted: int) -> None:
        """It keeps nothing."""


class Assistant:
    """One of transformers' generators of candidates."""

    def __init__(self, job: Job) -> None:
        options = job.options
        self._model = options["assistant_model"]
        self._generator = job.model._get_candidate_generator(
            generation_config=job.config,
            input_ids=torch.from_numpy(job.tokens),
            inputs_tensor=options.get("inputs_tensor"),
            logits_processor=options["logits_processor"],
            model_kwargs=job.inputs,
            assistant_model=self._model,
            target_tokenizer=options.get("tokenizer"),
            assistant_tokenizer=options.get("assistant_tokenizer"),
        )

    def draft(self, tokens: Any) -> Any:
        longer, _ = self._generator.get_candidates(torch.from_numpy(tokens))
        return longer[0, tokens.shape[1] :].long().numpy()

    def learn(self, tokens: Any, logits: Tensor, accepted: int) -> None:
        self._generator.update_candidate_strategy(torch.from_numpy(tokens), logits, accepted)
        if self._model.generation_config.num_assistant_tokens_schedule == "heuristic":
            self._model.generation_config.num_assistant_tokens = (
                self._generator.num_assistant_tokens
            )


def can_check(config: Any, options: dict[str, Any]) -> bool:
    """Whether the drafts are for greedy search, and need nothing from the model but its tokens."""
    assistant = options.get("assistant_model")
    is_special = (
        config.use_mtp or config.speculation_type or "Assistant" in type(assistant).__name__
    )
    has_tokens = options.get("inputs_embeds") is None
    return has_tokens and not (is_special or config.do_sample or config.assistant_ensemble_weight)
