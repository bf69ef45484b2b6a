"""The loop for beam search, by the rules of transformers' own."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers.generation import GenerateBeamDecoderOnlyOutput, GenerateBeamEncoderDecoderOutput

from myops.inference.generation.job import Job
from myops.inference.generation.largest import largest
from myops.inference.generation.session import Session

_OUT = np.float32(-1e9)  # the score of a beam that is not in the running


class _Hypothesis(NamedTuple):
    score: Any
    tokens: Any
    parents: Any  # the beam that each new token came from


class _Finished:
    """The best hypotheses for one prompt."""

    def __init__(self, config: Any, prompt: Any) -> None:
        self._config, self._prompt = config, prompt
        self.best = [_Hypothesis(_OUT, prompt, prompt[:0])] * config.num_beams
        self.may_improve = True

    def is_settled(self) -> bool:
        return self._config.early_stopping is True and self.best[-1].score > _OUT

    def _per_length(self, score: Any, length: int) -> Any:
        return score / np.float32((length - len(self._prompt)) ** self._config.length_penalty)

    def add(self, ended: list[_Hypothesis]) -> None:
        if self.may_improve and not self.is_settled():
            ended = [
                one._replace(score=self._per_length(one.score, len(one.tokens))) for one in ended
            ]
            self.best = sorted(self.best + ended, key=lambda one: -one.score)[: len(self.best)]

    def compare(self, running: Any, length: int) -> None:
        if self._config.early_stopping == "never" and self._config.length_penalty > 0:
            length = self._config.max_length
        self.may_improve &= bool(self._per_length(running, length) > self.best[-1].score)


def can_search(config: Any, _: dict[str, Any]) -> bool:
    return not (config.do_sample or config.low_memory)


def search(job: Job, session: Session, logits: Tensor) -> Any:
    config, tokens, beams, size = job.config, job.tokens, job.config.num_beams, logits.size(-1)
    ends = 0 if config._eos_token_tensor is None else len(config._eos_token_tensor)
    count = max(2, 1 + ends) * beams  # so that enough go on, whichever end
    finished = [_Finished(config, prompt) for prompt in tokens[::beams]]
    prompts, parents = np.arange(len(finished))[:, None], tokens[:, :0]
    running = np.full((len(finished), beams), _OUT)
    running[:, 0] = 0
    while True:
        job.note_logits(logits[:, 0])
        scores = job.processors(tokens, logits[:, 0].log_softmax(-1))
        job.note_scores(scores)
        totals, places = largest(scores.float().numpy().reshape(-1, beams, size), count, running)
        sources = (places // size + prompts * beams).ravel()
        tokens = np.concatenate([tokens[sources], places.reshape(-1, 1) % size], 1)
        parents = np.concatenate([parents[sources], sources[:, None]], 1)
        have_ended = np.array(job.criteria(tokens, job.scores)).reshape(totals.shape)
        for prompt in np.flatnonzero(have_ended[:, :beams].any(1)):
            rows = prompt * count + np.flatnonzero(have_ended[prompt, :beams])
            finished[prompt].add([_Hypothesis(totals.flat[r], tokens[r], parents[r]) for r in rows])
        best, ranks = torch.from_numpy(totals + have_ended * _OUT).topk(beams)
        running, rows = best.numpy(), (ranks.numpy() + prompts * count).ravel()
        tokens, parents = tokens[rows], parents[rows]
        session.reorder(sources[rows].tolist())
        for each, score in zip(finished, running[:, 0], strict=True):
            each.compare(score, tokens.shape[1])
        is_over = all(each.is_settled() for each in finished) or have_ended.all()
        if is_over or not any(each.may_improve for each in finished):
            return _result(job, session, finished)
        logits = session.feed(torch.from_numpy(tokens[:, -1:].copy()), 1)


def _padded(rows: list[Any], filler: int) -> Tensor:
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, rows)), True, filler)


def _result(job: Job, session: Session, finished: list[_Finished]) -> Any:
    config, ends = job.config, job.config._eos_token_tensor
    chosen = [one for each in finished for one in each.best[: config.num_return_sequences]]
    filler = -1 if ends is None else int(config._pad_token_tensor or ends[0])
    sequences = _padded([one.tokens for one in chosen], filler)
    if not config.return_dict_in_generate:
        return sequences
    output: Any = (
        GenerateBeamEncoderDecoderOutput if job.has_encoder else GenerateBeamDecoderOnlyOutput
    )
    scores = torch.from_numpy(np.array([one.score for one in chosen], np.float32))
    return output(
        sequences=sequences,
        sequences_scores=scores if config.output_scores else None,
        scores=job.scores,
        logits=job.logits,
        beam_indices=_padded([one.parents for one in chosen], -1).int(),
        cache=session.cache,
    )
