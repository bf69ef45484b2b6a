"""A Llama or a Mixtral under llama.cpp, from the same weights."""

from collections.abc import Callable, Iterator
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


def _tensors(model: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """By llama.cpp's names."""
    config = model.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for key, parameter in model.named_parameters():
        values, (*_, layer, attribute) = parameter.detach(), key.split(".")
        block = f"blk.{key.split('.')[2]}" if ".layers." in key else ""
        if layer == "experts":
            parts = attribute.split("_")[:-1]
            for part, stack in zip(parts, values.chunk(len(parts), 1), strict=True):
                yield f"{block}.ffn_{part}_exps.weight", stack.contiguous()
        elif layer == "gate":
            yield f"{block}.ffn_gate_inp.weight", values
        else:
            values = _interleave_rotations(values, heads[layer]) if layer in heads else values
            yield str(names.get_name(key, try_suffixes=[".weight"])), values


def write(model: Any, path: Path, kind: str) -> None:
    """From float32, with the matrices as F32, BF16, Q8_0 or Q4_0. There is no tokenizer."""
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
    if experts := getattr(config, "num_local_experts", 0):
        writer.add_expert_count(experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
    for name, values in _tensors(model):
        if values.dim() > 1 and "gate_inp" not in name:
            # As llama.cpp's own quantizer does for this model.
            keeps_8_bits = kind == "Q4_0" and "embd" in name
            encoding = gguf.GGMLQuantizationType["Q8_0" if keeps_8_bits else kind]
            writer.add_tensor(name, gguf.quantize(values.numpy(), encoding), raw_dtype=encoding)
        else:
            writer.add_tensor(name, values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(floats: Path, path: Path, kind: str) -> float:
    """By llama.cpp's own quantizer, with the embedding in 8 bits. Gives the other matrices' bits
    for each weight."""
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    options.token_embedding_type = options.output_tensor_type = llama_cpp.GGML_TYPE_Q8_0
    if llama_cpp.llama_model_quantize(bytes(floats), bytes(path), options):
        raise RuntimeError(f"llama.cpp could not quantize to {kind}")
    tensors = gguf.GGUFReader(path).tensors
    matrices = [tensor for tensor in tensors if len(tensor.shape) > 1 and "blk" in tensor.name]
    return 8 * sum(m.n_bytes for m in matrices) / sum(m.n_elements for m in matrices)


def scorer(path: Path) -> Callable[[torch.Tensor], torch.Tensor]:
    """Gives the logits at each position of a sequence."""
    engine = llama_cpp.Llama(str(path), logits_all=True, verbose=False)

    def score(tokens: torch.Tensor) -> torch.Tensor:
        engine.reset()
        engine.eval(tokens.tolist())
        return torch.from_numpy(engine.scores[: len(tokens)].copy())

    return score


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
