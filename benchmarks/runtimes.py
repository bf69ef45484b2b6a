"""The other runtimes, each as a function of a model's inputs, for a number of threads."""

import functools
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from benchmarks.limits import has_vnni

Model = Callable[..., Tensor]
Run = Callable[[], Tensor]

# Without VNNI, ONNX Runtime's sums of full 8-bit weights saturate.
_INT8 = {"per_channel": True, "reduce_range": not has_vnni()}


def export(model: nn.Module, inputs: tuple[Tensor, ...], path: Path, is_dynamic: bool) -> Path:
    sizes = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(inputs) if is_dynamic else None
    torch.onnx.export(model.eval(), inputs, path, dynamo=True, verbose=False, dynamic_shapes=sizes)
    return path


def with_int8(path: Path) -> Path:
    model, target = onnx.load(path), path.with_stem("int8")
    del model.graph.value_info[:]  # which the quantizer's rewriting of Gemm would contradict
    # Its integer convolutions are slower than those in float32.
    quantization.quantize_dynamic(model, target, op_types_to_quantize=["MatMul"], **_INT8)
    return target


def with_static_int8(path: Path, batches: Iterable[Tensor]) -> Path:
    """As its manual advises for x86: unsigned activations, and a scale for each filter."""
    model, target = onnx.load(path), path.with_stem("static")
    del model.graph.value_info[:]
    feeds = ({model.graph.input[0].name: batch.numpy()} for batch in batches)
    reader: Any = SimpleNamespace(get_next=lambda: next(feeds, None))
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(model, target, reader, activation_type=unsigned, **_INT8)
    return target


def onnx_runtime(path: Path, threads: int) -> Model:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    names = [node.name for node in session.get_inputs()]

    def run(*inputs: Tensor) -> Tensor:
        feed = {name: input.numpy() for name, input in zip(names, inputs, strict=True)}
        return torch.from_numpy(session.run(None, feed)[0])

    return run


def openvino(path: Path, threads: int) -> Model:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports its use
    import openvino

    # It would compute in bfloat16 where the processor can.
    options: Any = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()

    def run(*inputs: Tensor) -> Tensor:
        arrays = [input.numpy() for input in inputs]
        return torch.from_numpy(request.infer(arrays, share_inputs=True)[0])

    return run


def ctranslate2(name: str, folder: Path, weights: str | None, threads: int) -> Model:
    """An encoder. It takes each sequence without its padding."""
    import ctranslate2

    ctranslate2.converters.TransformersConverter(name).convert(str(folder), force=True)
    kind = weights or "float32"
    encoder = ctranslate2.Encoder(str(folder), compute_type=kind, intra_threads=threads)

    def run(tokens: Tensor, mask: Tensor) -> Tensor:
        lengths = mask.sum(1).tolist()
        sequences = [row[:length] for row, length in zip(tokens.tolist(), lengths, strict=True)]
        return torch.from_numpy(np.array(encoder.forward_batch(sequences).last_hidden_state))

    return run


OF_ONNX = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino}


def for_each_thread_count(make: Callable[[int], Run]) -> Run:
    made = functools.cache(make)
    return lambda: made(torch.get_num_threads())()


def of_onnx(path: Path, inputs: tuple[Tensor, ...]) -> dict[str, Run]:
    def bound(make: Callable[[Path, int], Model]) -> Run:
        return for_each_thread_count(
            lambda threads: functools.partial(make(path, threads), *inputs)
        )

    return {peer: bound(make) for peer, make in OF_ONNX.items()}
