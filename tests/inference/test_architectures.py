"""myops.optimize on transformers' architectures, with small random weights, against eager mode.
`make test` takes a few, and `make test-architectures` all."""

from typing import NamedTuple

import pytest
import support
import torch
import transformers
from architectures import BART, GROUPED, SIZES, T5, make
from optimized import assert_alike, masks, most_rows_in, natively

import myops

pytestmark = pytest.mark.slow

RELATIVE = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}
IMAGES = SIZES | {"image_size": 32, "patch_size": 8}
SPEECH = {"conv_dim": [16, 16], "conv_stride": [5, 2], "conv_kernel": [10, 3]}


class Text(NamedTuple):
    kind: str
    sizes: dict
    skips: bool = True  # whether every linear layer can leave out the padding


TEXT = {
    "albert": Text("AutoModel", SIZES | {"embedding_size": 32}),
    "bart": Text("AutoModel", BART, skips=False),
    "bert": Text("AutoModelForMaskedLM", SIZES),
    "convbert": Text("AutoModel", SIZES | {"embedding_size": 64}, skips=False),
    "deberta": Text("AutoModel", SIZES | RELATIVE),
    "deberta-v2": Text("AutoModelForTokenClassification", SIZES | RELATIVE),
    "distilbert": Text("AutoModelForQuestionAnswering", SIZES | {"hidden_dim": 96}),
    "electra": Text("AutoModelForTokenClassification", SIZES | {"embedding_size": 32}),
    "esm": Text("AutoModel", SIZES | {"position_embedding_type": "rotary"}),
    "gemma2": Text("AutoModel", GROUPED | {"sliding_window": 4, "attn_logit_softcapping": None}),
    "gpt2": Text("AutoModelForCausalLM", SIZES),
    "llama": Text("AutoModelForCausalLM", GROUPED | {"tie_word_embeddings": True}),
    "mobilebert": Text("AutoModel", SIZES | {"embedding_size": 32, "intra_bottleneck_size": 32}),
    "modernbert": Text("AutoModel", SIZES | {"local_attention": 6}),
    "mpnet": Text("AutoModel", SIZES),
    "nomic_bert": Text("AutoModel", SIZES),
    "qwen3": Text("AutoModelForSequenceClassification", GROUPED),
    "roberta": Text("AutoModel", SIZES),
    "roformer": Text("AutoModel", SIZES | {"embedding_size": 64}),
    "squeezebert": Text("AutoModel", SIZES | {"embedding_size": 64}, skips=False),
    "t5": Text("AutoModelForTextEncoding", T5),
    "xlm-roberta": Text("AutoModelForSequenceClassification", SIZES),
    "xlnet": Text("AutoModel", {"d_model": 64, "d_inner": 96, "n_layer": 2, "n_head": 4}, False),
}
# With the input's sizes after the batch, for each call.
OTHERS = {
    "clip_vision_model": (IMAGES, [(3, 32, 32)]),
    "convnext": (
        {"hidden_sizes": [16, 32], "depths": [1, 1], "num_stages": 2},
        [(3, 32, 32), (3, 40, 56)],
    ),
    "dinov2": (IMAGES, [(3, 32, 32), (3, 48, 64)]),
    "mobilenet_v2": ({"depth_multiplier": 0.25}, [(3, 64, 64)]),
    "resnet": ({"hidden_sizes": [64, 128], "depths": [1, 1]}, [(3, 32, 32), (3, 50, 70)]),
    "swin": (
        {"embed_dim": 16, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
        [(3, 32, 32)],
    ),
    "vit": (IMAGES, [(3, 32, 32)]),
    "wav2vec2": (SIZES | SPEECH, [(400,), (731,)]),
    "whisper": (BART | {"max_source_positions": 20, "pad_token_id": 1}, [(80, 40)]),
}
USUAL = ("convbert", "llama", "mpnet", "resnet")


def chosen(names):
    return [name for name in names if support.target.whole_suites or name in USUAL]


def without_padding(result, mask, name):
    """Zeros wherever a tensor has the mask's positions. A decoder's are not hidden."""
    rows = mask.bool()
    for key, value in result.items():
        if name == "bart" and not key.startswith("encoder"):
            continue
        if isinstance(value, transformers.Cache):
            for layer in value.layers:
                for held in (layer.keys, layer.values):
                    held *= rows[:, None, :, None] if held.size(2) == mask.size(1) else 1
        elif isinstance(value, torch.Tensor) and value.shape[:2] == mask.shape:
            value[~rows] = 0
    return result


@pytest.mark.parametrize("name", chosen(TEXT))
def test_text(name, capsys):
    model = make(name, *TEXT[name][:2])
    fast = myops.optimize(model, skip_padding=True)
    options = {"use_cache": False} if name in ("gemma2", "qwen3") else {}
    replayed = [masks(13).roll(rows, 0) for rows in range(4)]
    for mask in (*replayed, masks(7)[:3], torch.ones(1, 5).long(), masks(70), masks(9)[1:2]):
        tokens = torch.randint(3, 120, mask.shape)
        if name == "qwen3":  # which finds a sequence's end by its tokens
            tokens[mask == 0] = 1
        batch = {"input_ids": tokens, "attention_mask": mask, **options}
        with natively():
            assert_alike(fast(**batch), without_padding(model(**batch), mask, name))
    assert capsys.readouterr().err.count("compiling") == 1
    if TEXT[name].skips:
        # A pooler reads the first position, and relative positions have a table of their own.
        batch = {"input_ids": 1 + 6 * masks(70), "attention_mask": masks(70), **options}
        assert most_rows_in(fast, **batch) <= masks(70).sum() + 1


@pytest.mark.parametrize("name", chosen(OTHERS))
def test_images_and_speech(name):
    sizes, inputs = OTHERS[name]
    model = make(name, "AutoModel", sizes)
    model = model.encoder if name == "whisper" else model
    fast = myops.optimize(model)
    for batch in (1, 3, 1, 1):
        for shape in inputs:
            values = torch.randn(batch, *shape)
            with natively():
                assert_alike(fast(values), model(values))
