"""transformers' logits processors and stopping criteria, on tokens in an array.

Those that only ban or find fixed tokens would each cost a tenth of a small model's step, so their
settings are applied here. All others are called.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.generation import logits_process, stopping_criteria

# A processor's tokens, and whether it bans them after this many.
_BANS: dict[type, tuple[str, Callable[[Any, int], bool]]] = {
    logits_process.MinLengthLogitsProcessor: ("eos_token_id", lambda p, n: n < p.min_length),
    logits_process.MinNewTokensLengthLogitsProcessor: (
        "eos_token_id",
        lambda p, n: n - p.prompt_length_to_skip < p.min_new_tokens,
    ),
    logits_process.SuppressTokensLogitsProcessor: ("suppress_tokens", lambda p, n: True),
    logits_process.SuppressTokensAtBeginLogitsProcessor: (
        "begin_suppress_tokens",
        lambda p, n: n == p.begin_index,
    ),
}


def _among_the_rest(top_p: Any, scores: Tensor) -> Tensor:
    """It sorts all scores, of which top-k has usually left a few."""
    left = np.flatnonzero((scores.float().numpy() != -np.inf).any(0))
    if top_p.filter_value != -np.inf or not 0 < 4 * len(left) < scores.size(1):
        return top_p(None, scores)
    columns = torch.from_numpy(left)
    return scores.index_copy(1, columns, top_p(None, scores[:, columns]))


class Processors:
    def __init__(self, processors: Sequence[Any], vocabulary: int) -> None:
        def banned_by(processor: Any) -> Any:
            if type(processor) not in _BANS:
                return None
            tokens = getattr(processor, _BANS[type(processor)][0]).long().numpy().ravel()
            return tokens[(tokens >= 0) & (tokens < vocabulary)]

        self._steps = [(processor, banned_by(processor)) for processor in processors]

    def __call__(self, tokens: Any, scores: Tensor) -> Tensor:
        """May write to `scores`."""
        ours = scores
        for processor, banned in self._steps:
            if type(processor) is logits_process.TopPLogitsWarper:
                scores = _among_the_rest(processor, scores)
            elif banned is None:
                scores = processor(torch.from_numpy(tokens), scores)
            elif _BANS[type(processor)][1](processor, tokens.shape[1]):
                if scores is not ours:  # which a processor may have kept
                    scores = ours = scores.to(torch.float32, copy=True)
                scores.numpy()[:, banned] = -np.inf
        return scores


class Criteria:
    def __init__(self, criteria: Sequence[Any]) -> None:
        self._most, self._ends, self._others = np.inf, set[int](), []
        for criterion in criteria:
            if type(criterion) is stopping_criteria.MaxLengthCriteria:
                self._most = min(self._most, criterion.max_length)
            elif type(criterion) is stopping_criteria.EosTokenCriteria:
                self._ends.update(criterion.eos_token_id.flatten().tolist())
            else:
                self._others.append(criterion)
        self.pads = any(hasattr(criterion, "eos_token_id") for criterion in criteria)

    def __call__(self, tokens: Any, scores: Any) -> list[bool]:
        is_full = tokens.shape[1] >= self._most
        are_done = [is_full or token in self._ends for token in tokens[:, -1].tolist()]
        for criterion in self._others:
            found = criterion(torch.from_numpy(tokens), scores)
            are_done = (torch.tensor(are_done) | found).bool().tolist()
        return are_done
