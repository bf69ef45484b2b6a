"""A Llama or a Mixtral under llama.cpp, from the same weights."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch

_CONTEXT = 4096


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


class Engine:
    """llama.cpp's C interface, with room for some sequences."""

    def __init__(self, path: Path, threads: int, sequences: int, is_flash: bool) -> None:
        self._owner = llama_cpp.Llama(str(path), n_ctx=8, verbose=False)
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_seq_max = _CONTEXT, _CONTEXT, sequences
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(is_flash)
        self._context = llama_cpp.llama_init_from_model(self._owner.model, options)
        self._batch = llama_cpp.llama_batch_init(_CONTEXT, 0, 1)
        self.length = 0

    def __del__(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)

    def crop(self, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), -1, length, -1)
        self.length = length

    def feed(self, sequences: list[list[int]]) -> np.ndarray:
        """Gives each one's last logits, until the next call."""
        batch, count = self._batch, len(sequences[0])
        batch.n_tokens = len(sequences) * count
        for row, token in enumerate(itertools.chain(*sequences)):
            batch.token[row], batch.pos[row] = token, self.length + row % count
            batch.n_seq_id[row], batch.seq_id[row][0] = 1, row // count
            batch.logits[row] = row % count == count - 1
        if llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not decode")
        self.length += count
        logits = llama_cpp.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (len(sequences), self._owner.n_vocab()))

    def logits_after(self, tokens: torch.Tensor) -> torch.Tensor:
        self.crop(0)
        return torch.from_numpy(self.feed(tokens.tolist()).copy())[:, None]

    def generate(self, sequences: list[list[int]], count: int, kept: int = 0) -> None:
        """Greedily, after the `kept` tokens that it has already seen."""
        self.crop(kept)
        for _ in range(count):
            sequences = self.feed(sequences).argmax(1)[:, None].tolist()
