"""Whole jobs of T5 and Whisper in int8, through myops.optimize and against CTranslate2."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ctranslate2
import torch
import transformers

import myops
from benchmarks.cases import Call, Case, Side, is_wanted, then_pause
from benchmarks.workloads import load

_T5, _WHISPER = "google-t5/t5-small", "openai/whisper-tiny"
_TEXTS = (
    "When the light was made automatic, the last keeper moved to the village and opened a small "
    "shop, where visitors still ask him about the great storm.",
    "The museum is closed on Mondays.",
    "Today the tower belongs to the town, and anyone may climb it.",
    "Every morning they wrote the weather in a heavy book.",
)
_SPOKEN_TOKENS = (
    64  # as half a minute of speech has. The sound is noise, so both sides are held to it
)

Sides = Callable[[int], tuple[Call, Call, str]]  # by the beams: ours, theirs and a note


def _engine(kind: Any, name: str, folder: Path) -> Any:
    ctranslate2.converters.TransformersConverter(name).convert(
        str(folder), quantization="int8", force=True
    )
    return kind(str(folder), compute_type="int8", intra_threads=torch.get_num_threads())


def _t5(count: int, folder: Path) -> Sides:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(_T5)
    texts = [f"translate English to German: {text}" for text in _TEXTS[:count]]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    words = [tokenizer.convert_ids_to_tokens(tokens) for tokens in tokenizer(texts).input_ids]
    fast = myops.optimize(load(_T5, torch.float32, "AutoModelForSeq2SeqLM"), "int8")
    engine = _engine(ctranslate2.Translator, _T5, folder)

    def sides(beams: int) -> tuple[Call, Call, str]:
        ours = functools.partial(fast.generate, **inputs, num_beams=beams, max_new_tokens=128)
        theirs = functools.partial(engine.translate_batch, words, beam_size=beams)
        longest = max(len(result.hypotheses[0]) for result in theirs())
        return ours, theirs, f"{ours().size(1) - 2} tokens, theirs {longest}"

    return sides


def _whisper(folder: Path) -> Sides:
    features = torch.randn(1, 80, 3000) / 4
    fast = myops.optimize(load(_WHISPER, torch.float32, "AutoModelForSpeechSeq2Seq"), "int8")
    engine = _engine(ctranslate2.models.Whisper, _WHISPER, folder)
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    end, view = (
        fast.generation_config.eos_token_id,
        ctranslate2.StorageView.from_array(features.numpy()),
    )

    def sides(beams: int) -> tuple[Call, Call, str]:
        lengths = {"min_new_tokens": _SPOKEN_TOKENS, "max_new_tokens": _SPOKEN_TOKENS}
        ours = functools.partial(fast.generate, features, language="en", num_beams=beams, **lengths)
        options = {"max_length": 2 * _SPOKEN_TOKENS, "suppress_tokens": [-1, end]}
        theirs = functools.partial(engine.generate, view, [prompt], beam_size=beams, **options)
        return ours, theirs, f"{ours().size(1)} tokens, theirs {len(theirs()[0].sequences_ids[0])}"

    return sides


def cases() -> Iterator[Case]:
    jobs: dict[str, Callable[[Path], Sides]] = {
        "T5 small, a sentence": functools.partial(_t5, 1),
        "T5 small, 4 sentences": functools.partial(_t5, 4),
        "Whisper tiny": _whisper,
    }
    for job, make in jobs.items():
        names = {beams: f"{job}, {beams} beam{'s' * (beams > 1)}" for beams in (1, 4)}
        if any(map(is_wanted, names.values())):
            with tempfile.TemporaryDirectory() as folder:
                sides = make(Path(folder))
                for beams, name in names.items():
                    ours, theirs, note = sides(beams)
                    yield Case(
                        name, ours, Side(theirs, then_pause), 1.3, context=then_pause, note=note
                    )
