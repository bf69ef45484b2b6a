"""generate on transformers' architectures, against eager mode. `make test` takes a few, and
`make test-architectures` all."""

import pytest
import support
import torch
from architectures import (
    BART,
    GROUPED,
    SHOWN,
    SIZES,
    T5,
    alone,
    assert_generates_alike,
    make,
    prompts,
)
from optimized import names_in, natively

import myops

pytestmark = pytest.mark.slow

WINDOW = GROUPED | {"sliding_window": 5}
EXPERTS = GROUPED | {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
LATENT = {"kv_lora_rank": 32, "q_lora_rank": 32, "qk_rope_head_dim": 8, "qk_nope_head_dim": 16}
DECODERS = {
    "bloom": SIZES,
    "cohere": GROUPED,
    "deepseek_v3": SIZES | LATENT | {"num_key_value_heads": 4, "v_head_dim": 16},
    "falcon": SIZES,
    "gemma2": WINDOW | {"attn_logit_softcapping": 0.5},
    "gemma3_text": WINDOW | {"layer_types": ["sliding_attention", "full_attention"]},
    "gpt2": SIZES,
    "gpt_bigcode": SIZES,
    "gpt_neo": SIZES
    | {
        "attention_types": [[["global", "local"], 1]],
        "window_size": 5,
        "max_position_embeddings": 100,
    },
    "gpt_neox": SIZES,
    "gpt_oss": WINDOW | EXPERTS | {"num_local_experts": 4},
    "gptj": SIZES | {"rotary_dim": 8},
    "granite": GROUPED,
    "llama": GROUPED,
    "mistral": WINDOW,
    "mixtral": EXPERTS | {"num_local_experts": 4},
    "olmo2": GROUPED,
    "opt": SIZES | {"ffn_dim": 96, "word_embed_proj_dim": 64},
    "phi": GROUPED,
    "phi3": GROUPED,
    "qwen2": GROUPED,
    "qwen3_moe": EXPERTS | {"num_experts": 4},
    "stablelm": GROUPED,
    "starcoder2": WINDOW,
}
STARTS = {"decoder_start_token_id": 0, "pad_token_id": 1}
WITH_ENCODERS = {
    "bart": BART | STARTS,
    "m2m_100": BART | STARTS,
    "marian": BART | STARTS,
    "mbart": BART | STARTS,
    "mt5": T5 | STARTS,
    "pegasus": BART | STARTS,
    "t5": T5 | STARTS,
}
# They write out their attention in ways of their own, and it gets a copy of the cache.
COPYING = ("bloom", "deepseek_v3", "gpt_neo")
USUAL = ("bloom", "gemma2", "mixtral", "opt", "t5")


@pytest.mark.parametrize(
    "name",
    [name for name in DECODERS | WITH_ENCODERS if support.target.whole_suites or name in USUAL],
)
def test_generate(name, capsys):
    has_encoder = name in WITH_ENCODERS
    kind = "AutoModelForSeq2SeqLM" if has_encoder else "AutoModelForCausalLM"
    model = make(name, kind, (DECODERS | WITH_ENCODERS)[name])
    fast = myops.optimize(model)
    batch = prompts(9, 1, 70, side="right" if has_encoder else "left")
    options = SHOWN | {"max_new_tokens": 8, "min_new_tokens": 8}
    with natively():
        for inputs in (batch, alone(batch, 0), alone(batch, 1)):
            for way in ({}, {"num_beams": 3}):
                expected = model.generate(**inputs, **options, **way)
                assert_generates_alike(fast.generate(**inputs, **options, **way), expected)
        together, single = (
            fast.generate(**inputs, **options) for inputs in (batch, alone(batch, 0))
        )
        drafted = fast.generate(**alone(batch, 0), **options, prompt_lookup_num_tokens=4)
        calls = names_in(fast.generate, **batch, max_new_tokens=2)
    assert capsys.readouterr().err.count("compiling") <= 1 + 2 * has_encoder
    assert ("read_cache" in calls) == (name in COPYING)
    tolerance = 1e-4 * (name in COPYING)
    for logits in (torch.cat(drafted.logits), torch.stack(together.logits)[:, 0]):
        torch.testing.assert_close(logits, torch.cat(single.logits), rtol=0, atol=tolerance)


def test_unusual_inputs_of_an_encoder():
    model = make("t5", "AutoModelForSeq2SeqLM", WITH_ENCODERS["t5"])
    fast, batch, options = (
        myops.optimize(model),
        prompts(9, 0, side="right"),
        SHOWN | {"max_new_tokens": 3},
    )
    with natively():
        result = fast.generate(**batch, **options)
    assert_generates_alike(result, model.generate(**batch, **options))
    with pytest.raises(ValueError, match="is for 9 positions of the encoder, but the input has 4"):
        fast.generate(**prompts(4, 4), **options, cache=result.cache)
    with pytest.raises(ValueError, match="takes EncoderDecoderCache"):
        fast.generate(**batch, **options, cache=result.cache.self_attention_cache)


def test_a_model_that_does_not_export_runs_eagerly():
    model = make("mpt", "AutoModelForCausalLM", SIZES)
    options = prompts(9, 4) | SHOWN | {"max_new_tokens": 4, "num_beams": 2, "use_cache": True}
    with pytest.warns(UserWarning, match="generate runs eagerly.*does not export"):
        got = myops.optimize(model).generate(**options)
    assert_generates_alike(got, model.generate(**options))
