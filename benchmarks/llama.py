"""SmolLM2 under llama.cpp, from the same weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch

from benchmarks.workloads import NEW_TOKENS


def _interleave_rotations(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """llama.cpp rotates neighbouring features, where transformers pairs a head's two halves."""
    return weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def write(model: Any, path: Path, kind: str) -> None:
    """From float32, with the matrices as BF16, Q8_0 or Q4_0. There is no tokenizer."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for key, parameter in model.named_parameters():
        values, name = parameter.detach(), str(names.get_name(key, try_suffixes=[".weight"]))
        if count := heads.get(key.split(".")[-2]):
            values = _interleave_rotations(values, count)
        if values.dim() == 2:
            # As llama.cpp's own quantizer does for this model.
            keeps_8_bits = kind == "Q4_0" and "embed" in key
            encoding = gguf.GGMLQuantizationType["Q8_0" if keeps_8_bits else kind]
            writer.add_tensor(name, gguf.quantize(values.numpy(), encoding), raw_dtype=encoding)
        else:
            writer.add_tensor(name, values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def runner(
    path: Path, tokens: list[int], decodes: bool, threads: int
) -> Callable[[], torch.Tensor]:
    """Gives the logits that the workload does."""
    engine = llama_cpp.Llama(str(path), n_threads=threads, n_threads_batch=threads, verbose=False)
    steps = [tokens]
    if decodes:
        steps = [tokens[:-NEW_TOKENS], *([token] for token in tokens[-NEW_TOKENS:-1])]

    def logits_after(step: list[int]) -> np.ndarray:
        engine.eval(step)
        last = llama_cpp.llama_get_logits_ith(engine.ctx, -1)
        return np.ctypeslib.as_array(last, (engine.n_vocab(),)).copy()

    def run() -> torch.Tensor:
        engine.reset()
        return torch.from_numpy(np.stack([logits_after(step) for step in steps]))[None]

    return run
