"""myops.optimize inside sentence-transformers and transformers' pipelines."""

import itertools

import pytest
import sentence_transformers
import torch
import transformers
from optimized import most_rows_in, natively

import myops

pytestmark = pytest.mark.slow

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"]
TEXTS = ["a b", "c d e f g h a b c d e f g h", "", "h"]
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "num_labels": 1}


@pytest.fixture
def folder(tmp_path):
    config = transformers.BertConfig(
        vocab_size=len(WORDS), num_attention_heads=2, initializer_range=0.2, **SIZES
    )
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path)
    transformers.BertTokenizer({word: i for i, word in enumerate(WORDS)}).save_pretrained(tmp_path)
    return str(tmp_path)


def test_a_sentence_transformer(folder):
    model = sentence_transformers.SentenceTransformer(folder, device="cpu")
    fast = myops.optimize(model)
    with natively():
        for texts in (TEXTS, "a"):
            torch.testing.assert_close(fast.encode(texts), model.encode(texts))
        assert most_rows_in(fast.encode, TEXTS) == 4 + 16 + 2 + 3
        fast.max_seq_length = 4
        torch.testing.assert_close(fast.encode(TEXTS[1]), model.encode("c d"))
        assert model.max_seq_length > 4
    with pytest.raises(AttributeError, match="cannot run fit"):
        fast.fit  # noqa: B018


def test_a_cross_encoder_and_a_pipeline(folder):
    model = sentence_transformers.CrossEncoder(folder, device="cpu")
    pairs = list(itertools.pairwise(TEXTS))
    pipeline = transformers.pipeline("text-classification", folder, device="cpu")
    around = transformers.pipeline(
        "text-classification",
        myops.optimize(pipeline.model),
        tokenizer=pipeline.tokenizer,
        device="cpu",
    )
    with natively():
        torch.testing.assert_close(myops.optimize(model).predict(pairs), model.predict(pairs))
        expected = [answer["score"] for answer in pipeline(TEXTS)]
        for fast in (myops.optimize(pipeline), around):
            scores = [answer["score"] for answer in fast(TEXTS, batch_size=3)]
            assert scores == pytest.approx(expected, abs=1e-5)
