"""The loop for greedy search and sampling, which also checks drafts of further tokens."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.generation import GenerateDecoderOnlyOutput, GenerateEncoderDecoderOutput

from myops.inference.generation import caches, drafts
from myops.inference.generation.job import Job
from myops.inference.generation.session import Session


class _Sequences:
    """Each token is chosen here, with or without a draft, so a draft cannot change any."""

    def __init__(self, job: Job) -> None:
        self.job, self.tokens = job, job.tokens
        self.are_done = [False] * len(self.tokens)

    def extend(self, logits: Tensor) -> Any:
        """Gives the new tokens."""
        job = self.job
        job.note_logits(logits)
        scores = job.processors(self.tokens, logits)
        job.note_scores(scores)
        if job.config.do_sample:
            chosen = torch.multinomial(scores.softmax(-1), 1).numpy()
        else:
            chosen = (scores if scores is logits else scores.double()).numpy().argmax(1)[:, None]
        if job.criteria.pads and any(self.are_done):
            chosen[self.are_done] = int(job.config._pad_token_tensor)
        self.tokens = np.concatenate([self.tokens, chosen], 1)
        found = job.criteria(self.tokens, job.scores)
        self.are_done = [earlier or now for earlier, now in zip(self.are_done, found, strict=True)]
        return chosen

    def result(self, session: Session) -> Any:
        job, tokens = self.job, torch.from_numpy(self.tokens)
        if job.streamer is not None:
            job.streamer.end()
        if not job.config.return_dict_in_generate:
            return tokens
        output: Any = GenerateEncoderDecoderOutput if job.has_encoder else GenerateDecoderOnlyOutput
        return output(sequences=tokens, scores=job.scores, logits=job.logits, cache=session.cache)


def sample(job: Job, session: Session, logits: Tensor) -> Any:
    sequences = _Sequences(job)
    while True:
        chosen = sequences.extend(logits[:, 0])
        if job.streamer is not None:
            job.streamer.put(torch.from_numpy(chosen[:, 0].copy()))
        if all(sequences.are_done):
            return sequences.result(session)
        logits = session.feed(torch.from_numpy(chosen), 1)


def speculate(job: Job, session: Session, logits: Tensor) -> Any:
    """For one sequence. `logits` are those of the prompt's last token."""
    if len(job.tokens) > 1:
        raise ValueError("myops.optimize: speculation takes one sequence at a time")
    kind = drafts.Lookup if job.config.prompt_lookup_num_tokens is not None else drafts.Assistant
    sequences, drafter = _Sequences(job), kind(job)
    windows = [
        layer
        for layer in caches.parts_of(session.cache)[0].layers
        if layer.is_sliding and not layer.record_past
    ]
    session.cache.activate_past_recording()
    known: Tensor | None = logits  # unless the last token has yet to be fed
    while not sequences.are_done[0]:
        began = sequences.tokens.shape[1]
        room = min(job.config.max_length - began - 1, session.limit - session.length - 1)
        draft = drafter.draft(sequences.tokens)[: max(int(room), 0)]
        fed = torch.from_numpy(np.concatenate([sequences.tokens[0, -1:], draft])[None])
        if known is None:
            logits = session.feed(fed, 1 + len(draft))
        elif len(draft):
            logits = torch.cat([known, session.feed(fed[:, 1:], len(draft))], 1)
        known, accepted = None, 0
        for guess in (*draft.tolist(), None):
            if sequences.extend(logits[:, accepted]).item() != guess or sequences.are_done[0]:
                break
            accepted += 1
        session.crop(len(draft) - accepted)
        drafter.learn(sequences.tokens, logits, accepted)
        if job.streamer is not None:
            job.streamer.put(torch.from_numpy(sequences.tokens[:, began:].copy()))
    for layer in windows:
        layer.record_past = False
    return sequences.result(session)
