"""generate within peft, a pipeline and Whisper's own."""

import copy

import peft
import pytest
import tokenizers
import torch
import transformers
from architectures import BART, SHOWN, assert_generates_alike, make, prompts
from optimized import natively

import myops

pytestmark = pytest.mark.slow


def test_adapters(model):
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, lora_alpha=32)
    adapted = peft.get_peft_model(copy.deepcopy(model), config).eval()
    fast, options = myops.optimize(adapted), prompts(6, 4) | SHOWN | {"max_new_tokens": 5}
    with natively():
        assert_generates_alike(fast.generate(**options), adapted.generate(**options))
    options["adapter_names"] = ["__base__", "default"]  # which peft applies by hooks
    with pytest.warns(UserWarning, match="the model's wrapper changes hooks"):
        assert_generates_alike(fast.generate(**options), adapted.generate(**options))


def test_a_pipeline(model, fast):
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({f"w{i}": i for i in range(119)} | {"abcdef": 119}, "w0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="w1", padding_side="left"
    )
    options = {"max_new_tokens": 6, "do_sample": False, "batch_size": 2}
    with natively():
        stops = {
            "stop_strings": [f"{n}" for n in range(5)],
            "tokenizer": tokenizer,
            "max_new_tokens": 20,
        }
        stops |= prompts(4, 6) | SHOWN | {"output_scores": True}
        results = [side.generate(**stops) for side in (fast, model)]
        assert_generates_alike(*results)
        assert fast.compute_transition_scores(results[0].sequences, results[0].scores).ndim == 2
        got, expected = (
            transformers.pipeline("text-generation", side, tokenizer=tokenizer, device="cpu")(
                ["w5 w9 w11", "w7"], **options
            )
            for side in (fast, copy.deepcopy(model))
        )
    assert got == expected


def test_whisper(capsys):
    sizes = {"max_source_positions": 300, "max_target_positions": 30, "pad_token_id": 1}
    tokens = {"decoder_start_token_id": 3, "bos_token_id": 3, "eos_token_id": 2}
    model = make("whisper", "AutoModelForSpeechSeq2Seq", BART | sizes | tokens)
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        pad_token_id=1,
        suppress_tokens=[9, 10],
        begin_suppress_tokens=[2],
        no_timestamps_token_id=119,
        is_multilingual=True,
        alignment_heads=[[0, 1]],
        lang_to_id={"<|en|>": 4, "<|de|>": 5},
        task_to_id={"transcribe": 6},
    )
    fast, features = myops.optimize(model), torch.randn(2, 80, 600)
    for options in ({"language": "en"}, {"num_beams": 3}):  # the second detects the language
        options |= SHOWN | {"max_new_tokens": 8}
        with natively():
            got = fast.generate(features, **options)
        expected = model.generate(features, **options)
        assert_generates_alike(got, expected)
        for ours, theirs in zip(got.cache, expected.cache, strict=True):
            torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    capsys.readouterr()
    with pytest.warns(UserWarning, match="given output_attentions"):
        fast.generate(features, **options, return_token_timestamps=True)
    assert_generates_alike(fast.generate(features, **options), got, tolerance=0)
    assert "compiling" not in capsys.readouterr().err
