"""generate's arguments give transformers' results."""

import concurrent.futures

import pytest
import support
import torch
import transformers
from architectures import SHOWN, alone, assert_generates_alike, prompts
from optimized import calls_in, natively

from myops.inference.generation.largest import largest

pytestmark = pytest.mark.slow

ENDS = list(range(2, 120, 9))  # so many that sequences end at different steps
BEAMS = {"num_beams": 4, "eos_token_id": ENDS[:4]}


class Halving(transformers.LogitsProcessor):
    def __call__(self, tokens, scores):
        return scores.scatter(1, tokens[:, -1:], -1.0) / 2


class AfterAnOddPair(transformers.StoppingCriteria):
    def __call__(self, tokens, scores, **_):
        return (tokens[:, -2:] % 2).sum(1) == 2


class Streamer(list):
    put = list.append

    def end(self):
        self.append(None)


@pytest.mark.parametrize(
    "options",
    [
        {"eos_token_id": ENDS},
        {"eos_token_id": ENDS, "min_new_tokens": 5, "suppress_tokens": [5, 9, 500]},
        {"begin_suppress_tokens": list(range(60)), "min_length": 14, "eos_token_id": ENDS},
        {"repetition_penalty": 1.5, "no_repeat_ngram_size": 2, "suppress_tokens": [7]},
        {"logits_processor": [Halving()], "stopping_criteria": [AfterAnOddPair()]},
        {"prefix_allowed_tokens_fn": lambda row, tokens: [3 + row, 10 + len(tokens)]},
        {"do_sample": True},
        {
            "do_sample": True,
            "temperature": 0.7,
            "top_k": 9,
            "top_p": 0.8,
            "num_return_sequences": 3,
        },
        {"do_sample": True, "top_k": 0, "top_p": 0.6, "min_p": 0.1, "eos_token_id": ENDS},
        BEAMS,
        BEAMS | {"early_stopping": True, "num_return_sequences": 3},
        BEAMS | {"early_stopping": "never", "length_penalty": 2.0, "num_return_sequences": 4},
        BEAMS | {"length_penalty": -1.0, "no_repeat_ngram_size": 2, "min_new_tokens": 3},
        BEAMS | {"stopping_criteria": [AfterAnOddPair()], "forced_eos_token_id": 2},
        BEAMS | {"do_sample": True, "num_beams": 2},
        {"use_cache": False},
        {"prefill_chunk_size": 4},
        {"cache_implementation": "static"},
    ],
    ids=lambda options: ",".join(options),
)
def test_options(model, fast, options):
    batch, results = prompts(11, 4, 8), []
    for side in (fast, model):
        torch.manual_seed(1)
        with natively():
            results.append(
                side.generate(**batch, **SHOWN, **options, output_scores=True, max_new_tokens=14)
            )
    assert_generates_alike(*results)


def test_embeddings_guidance_and_a_streamer(model, fast):
    tokens, streamers = prompts(6)["input_ids"], (Streamer(), Streamer())
    for inputs in (
        {"inputs_embeds": model.get_input_embeddings()(tokens)},
        {"input_ids": tokens.int(), "guidance_scale": 1.5},
    ):
        with natively():
            results = [
                side.generate(**inputs, **SHOWN, max_new_tokens=5, streamer=streamer)
                for side, streamer in zip((fast, model), streamers, strict=True)
            ]
        assert_generates_alike(*results)
    torch.testing.assert_close(*streamers)


def test_a_long_prompt_goes_in_pieces_and_beams_compute_it_once(model, fast):
    batch, options = prompts(1200, 700), SHOWN | {"max_new_tokens": 3, "num_beams": 3}
    with natively():
        assert_generates_alike(
            fast.generate(**batch, **options), model.generate(**batch, **options)
        )
        calls = calls_in(fast.generate, **batch, num_beams=3, max_new_tokens=1)
    written = [size[0] * size[2] for name, size in calls if name == "append_to_cache"]
    assert max(written) <= 1024 and sum(written) == 2 * 1200 * model.config.num_hidden_layers


def test_what_a_step_lacks_runs_eagerly(model, fast):
    batch, options = prompts(5, 3), SHOWN | {"max_new_tokens": 3}
    for given, cause in (
        (lambda: {"output_hidden_states": True}, "given output_hidden_states"),
        (lambda: {"cache": transformers.StaticCache(model.config, 16)}, "is a StaticCache"),
    ):
        with pytest.warns(UserWarning, match=f"generate runs eagerly.*{cause}"):
            got = fast.generate(**batch, **options, **given())
        assert_generates_alike(got, model.generate(**batch, **options, **given()))
    options |= alone(batch, 0) | {"prompt_lookup_num_tokens": 2}
    with torch.autocast("cpu"), pytest.warns(UserWarning, match="autocast is on"):
        assert fast.generate(**options).cache.get_seq_length() == 7


def test_errors(fast):
    with pytest.raises(ValueError, match=r"has reached 1401 tokens.*at most 1400"):
        fast.generate(**prompts(1401), max_new_tokens=1)
    with pytest.raises(ValueError, match="has reached 1401 tokens"):
        fast.generate(
            **prompts(1398), min_new_tokens=9, max_new_tokens=9, prompt_lookup_num_tokens=5
        )
    with pytest.raises(IndexError, match=r"LlamaForCausalLM does not take.*out of range"):
        fast.generate(torch.tensor([[4, 120]]), max_new_tokens=1)
    padded = prompts(1398, 1410)
    with natively():  # padding takes no position, and the last token is never fed
        inputs = {name: value[:1] for name, value in padded.items()}
        assert fast.generate(**inputs, min_new_tokens=3, max_new_tokens=3).shape == (1, 1413)


def test_a_sequence_has_the_same_bits_in_any_batch_and_on_any_threads(quantized):
    batch, options = (
        prompts(250, 3, 300, 17, 64, 1, 9, 130),
        SHOWN | {"max_new_tokens": 12, "min_new_tokens": 12},
    )

    def logits(inputs):
        return torch.stack(quantized.generate(**inputs, **options).logits, 1)

    with natively():
        with support.threads(3):
            together = logits(batch)
            assert torch.equal(logits(alone(batch, 2)), together[2:3])
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            singles = list(pool.map(logits, [alone(batch, row) for row in range(8)]))
    assert torch.equal(torch.cat(singles), together)


def test_speculation_changes_no_bit(model, fast, quantized):
    tokens = prompts(245)["input_ids"] % 7 + 3
    drafts = (
        {"prompt_lookup_num_tokens": 10},
        *({"assistant_model": m} for m in (quantized, fast, model)),
    )
    for options in (
        {"repetition_penalty": 0.2},
        {"stopping_criteria": [AfterAnOddPair()]},
        {"eos_token_id": ENDS},
    ):
        options |= SHOWN | {"max_new_tokens": 30}
        plain = quantized.generate(tokens, **options)
        for draft in drafts:
            streamer = Streamer()
            with natively():
                drafted = quantized.generate(tokens, **options, **draft, streamer=streamer)
            assert_generates_alike(drafted, plain, tolerance=0)
            assert torch.equal(torch.cat(streamer[:-1], 1), plain.sequences)
            assert torch.equal(drafted.cache.layers[1].keys, plain.cache.layers[1].keys)
            if "repetition_penalty" in options and "prompt_lookup_num_tokens" in draft:
                assert len(streamer) < 25  # some drafts were right


def test_sampled_speculation_is_transformers_own(model, fast):
    tokens, results = prompts(30)["input_ids"] % 5 + 3, []
    for side in (fast, model):
        torch.manual_seed(0)
        with natively():
            results.append(
                side.generate(tokens, do_sample=True, prompt_lookup_num_tokens=3, max_new_tokens=12)
            )
    assert torch.equal(*results)


@pytest.mark.parametrize("size", [100, 5000, 5003])
def test_the_largest_scores_are_those_of_topk(size):
    offsets, spread = torch.randn(3, 4), torch.randn(3, 4, size)
    forced, spoilt, last = torch.full_like(spread, -torch.inf), spread.clone(), spread.clone()
    forced[:, :, 7], spoilt[0, 1, 50] = 0, torch.nan
    last[:, :, -3:] += 9
    for scores in (spread, spread.round(), forced, spoilt, last):
        values, places = largest(scores.numpy(), 8, offsets.numpy())
        expected = (scores + offsets[..., None]).flatten(1).topk(8)
        torch.testing.assert_close(
            torch.tensor(values), expected.values, rtol=0, atol=0, equal_nan=True
        )
        assert places.tolist() == expected.indices.tolist()
