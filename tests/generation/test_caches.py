"""A cache that is kept across turns."""

import copy
import pickle

import pytest
import torch
import transformers
from architectures import GROUPED, SHOWN, assert_generates_alike, make, prompts
from optimized import natively

import myops

pytestmark = pytest.mark.slow

OPTIONS = SHOWN | {"max_new_tokens": 6, "min_new_tokens": 6}


def followed(result, batch):
    tokens = torch.cat([result.sequences, torch.full((len(result.sequences), 4), 9)], 1)
    mask = batch["attention_mask"]
    further = tokens.size(1) - mask.size(1)
    return {
        "input_ids": tokens,
        "attention_mask": torch.nn.functional.pad(mask, (0, further), value=1),
    }


def pickled(cache):
    saved = pickle.dumps(cache)
    assert b"myops." not in saved
    return pickle.loads(saved)


def written(cache):
    cache.layers[1].values.mul_(-1)
    return cache


def cropped(cache):
    cache.crop(-3)
    return cache


def swapped(cache):
    cache.batch_repeat_interleave(2)
    cache.batch_select_indices(torch.tensor([-2, 1]))
    return cache


@pytest.mark.parametrize(
    "change", [lambda cache: cache, copy.deepcopy, pickled, written, cropped, swapped]
)
def test_turns_pass_between_both_models(model, fast, change):
    batch = prompts(70, 66)

    def last_turn(*sides):
        inputs, cache = batch, transformers.DynamicCache()
        for side in sides:
            result = side.generate(**inputs, **OPTIONS, cache=cache)
            assert result.cache is cache and cache.get_seq_length() == result.sequences.size(1) - 1
            inputs, cache = followed(result, inputs), change(cache)
        return result

    with natively():
        assert_generates_alike(last_turn(fast, fast, model, fast), last_turn(*[model] * 4))


def test_copies_of_a_cache_do_not_disturb_each_other(quantized):
    batch = prompts(100)
    first = quantized.generate(**batch, **OPTIONS)
    inputs = followed(first, batch)
    caches = [copy.deepcopy(first.cache), first.cache]
    results = []
    for cache, token in zip(caches, (5, 6), strict=True):
        inputs["input_ids"][0, -3] = token
        results.append(
            (
                quantized.generate(**inputs, **OPTIONS, cache=cache),
                quantized.generate(**inputs, **OPTIONS),
            )
        )
    for continued, anew in results:
        assert_generates_alike(continued, anew, tolerance=0)
        assert torch.equal(continued.cache.layers[0].values, anew.cache.layers[0].values)


def test_a_cache_of_another_model_is_refused(model, fast, quantized):
    batch = prompts(5)
    others = [
        make("llama", "AutoModelForCausalLM", GROUPED | sizes)
        for sizes in ({"num_hidden_layers": 3}, {"num_key_value_heads": 4})
    ]
    causes = "another result of optimize", "it has 3 layers", "its layer 0 holds"
    for other, cause in zip((quantized, *others), causes, strict=True):
        result = other.generate(**batch, **OPTIONS)
        with pytest.raises(ValueError, match=f"cache is from another model: {cause}"):
            fast.generate(**followed(result, batch), **OPTIONS, cache=result.cache)
        other.generate(**followed(result, batch), **OPTIONS, cache=result.cache)
    result = fast.generate(**batch, **OPTIONS)
    with pytest.raises(ValueError, match="the cache has 1 sequences, but the input 2"):
        fast.generate(**prompts(20, 20), **OPTIONS, cache=result.cache)


def test_a_failed_prompt_leaves_the_cache_as_it_was(fast):
    result = fast.generate(**prompts(5), **OPTIONS)
    held, longer = copy.deepcopy(result.cache).layers[0].keys, prompts(1300)
    longer["input_ids"][0, -1] = 120
    with pytest.raises(IndexError):
        fast.generate(**longer, **OPTIONS, cache=result.cache)
    assert torch.equal(result.cache.layers[0].keys, held)


def test_a_sliding_window_is_all_that_is_kept():
    model = make("mistral", "AutoModelForCausalLM", GROUPED | {"sliding_window": 70})
    fast, batch = myops.optimize(model), prompts(300, 280)
    with natively():
        first, expected = (side.generate(**batch, **OPTIONS) for side in (fast, model))
        assert first.cache.layers[0]._pages.native.tensors(0)[0].size(2) == 70
        torch.testing.assert_close(
            copy.deepcopy(first.cache).layers[1].keys, expected.cache.layers[1].keys
        )
        inputs = followed(first, batch)
        wanted = model.generate(**inputs, **OPTIONS, cache=copy.deepcopy(expected.cache))
        for side, cache in (
            (fast, copy.deepcopy(first.cache)),
            (model, first.cache),
            (fast, expected.cache),
        ):
            assert_generates_alike(side.generate(**inputs, **OPTIONS, cache=cache), wanted)
        tokens, options = (
            prompts(90)["input_ids"] % 4 + 3,
            SHOWN | {"max_new_tokens": 80, "repetition_penalty": 0.2},
        )
        plain = fast.generate(tokens, **options)
        for draft in ({"prompt_lookup_num_tokens": 5}, {"assistant_model": fast}):
            drafted = fast.generate(tokens, **options, **draft)
            assert_generates_alike(drafted, plain, tolerance=0)
            assert torch.equal(drafted.cache.layers[0].keys, plain.cache.layers[0].keys)
