"""Small models of transformers, with random weights."""

import torch
import transformers

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 120,
    "pad_token_id": 1,
}
GROUPED = SIZES | {"num_key_value_heads": 2, "head_dim": 16}
T5 = {"d_model": 64, "d_ff": 96, "d_kv": 16, "num_layers": 2, "num_heads": 4, "vocab_size": 120}
BART = {"d_model": 64, "vocab_size": 120} | {
    f"{part}_{name}": size
    for part in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 96))
}


def make(name, kind, sizes):
    """With weights so large that every token counts for the others, and no bias at zero."""
    model = getattr(transformers, kind).from_config(
        transformers.AutoConfig.for_model(name, **sizes)
    )
    for parameter in model.requires_grad_(False).parameters():
        parameter += torch.randn_like(parameter) * (
            parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.1
        )
    return model.eval()


def prompts(*lengths, side="left"):
    """Padded with the token 1."""
    place, lengths = torch.arange(max(lengths)), torch.tensor(lengths)[:, None]
    mask = (place.flip(0) if side == "left" else place) < lengths
    return {
        "input_ids": torch.randint(3, 120, mask.shape).where(mask, 1),
        "attention_mask": mask.long(),
    }


def alone(batch, row):
    return {"input_ids": batch["input_ids"][row][batch["attention_mask"][row].bool()][None]}


# Makes `generate` show each step's logits.
SHOWN = {"return_dict_in_generate": True, "output_logits": True}


def assert_generates_alike(got, expected, tolerance=1e-4):
    assert type(got) is type(expected) and list(got) == list(expected)
    assert torch.equal(got.sequences, expected.sequences)
    for name in set(got) - {"sequences", "cache"}:
        torch.testing.assert_close(got[name], expected[name], rtol=tolerance, atol=tolerance)
