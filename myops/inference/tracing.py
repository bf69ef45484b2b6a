"""Exports a model for one structure of arguments, with all sizes dynamic that can be."""

import contextlib
import hashlib
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.export.graph_signature import InputKind

from myops._library import ops
from myops.inference import arguments, folding, guards, results, same_padding, state
from myops.inference.guards import Guard
from myops.inference.snapshot import copy_with
from myops.packing.weight import PackedWeight

aten = torch.ops.aten


@dataclass
class Trace:
    graph: torch.fx.GraphModule  # of the weights, and then of the inputs
    weights: list[Tensor]
    inputs: list[Tensor]  # fake, with symbolic sizes
    sizes: list[int]  # of the examples
    guard: Guard
    build_result: results.Build
    encoder_outputs: list[int] | None  # if the model has a decoder too
    assigned: str | None  # in the model, which the graph forgets

    def fingerprint(self) -> str:
        """Equal for equal graphs, whatever the weights' values."""
        modules = [m for m in self.graph.modules() if isinstance(m, torch.fx.GraphModule)]
        weights = [
            (w.matrix, w.place, w.panels.shape)
            if isinstance(w, PackedWeight)
            else (type(w).__name__, w.dtype, w.shape, w.stride())
            for w in self.weights
        ]
        inputs = [(input.dtype, input.shape) for input in self.inputs]
        facts = [module.code for module in modules], weights, inputs, self.encoder_outputs
        return hashlib.sha256(str(facts).encode()).hexdigest()


class _Flat(nn.Module):
    def __init__(
        self, model: nn.Module, structure: Any, is_first: bool, found: dict[str, Any]
    ) -> None:
        super().__init__()
        self.is_first = is_first
        self.model, self.structure, self.report = model, structure, found.update

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        if sizes := [size for size in sizes_of(inputs) if isinstance(size, torch.SymInt)]:
            guards.leave_out_idle_guards(sizes[0].node.shape_env)
        args, kwargs = arguments.unflatten(self.structure, iter(inputs))
        before = state.state_of(self.model)
        has_images = any(input.ndim == 4 for input in inputs)
        with same_padding.Watch() if has_images else contextlib.nullcontext():
            result, outputs = self.model(*args, **kwargs), list[Tensor]()
        self.report(build_result=results.take_apart(result, outputs), encoder_outputs=None)
        if has_decoder(self.model):
            kept = encoder_outputs(result)
            places = [i for i, output in enumerate(outputs) if any(output is t for t in kept)]
            self.report(encoder_outputs=places)
        after = state.state_of(self.model)
        # A size that is noted only now, as Swin's window is once images vary, can be a constant.
        if not self.is_first:
            after = {path: int(v) if type(v) is torch.SymInt else v for path, v in after.items()}
        self.report(assigned=state.first_change(before, after))
        return tuple(outputs)


def has_decoder(model: nn.Module) -> bool:
    return bool(getattr(getattr(model, "config", None), "is_encoder_decoder", False))


def encoder_outputs(result: Any) -> list[Tensor]:
    """The decoder's positions may be as many, but `attention_mask` does not hide them."""
    tensors: list[Tensor] = []
    if isinstance(result, dict):
        has_decoded = "encoder_last_hidden_state" in result
        wanted = [result[key] for key in result if key.startswith("encoder_") or not has_decoded]
        results.take_apart(wanted, tensors)
    return tensors


def sizes_of(tensors: Sequence[Tensor]) -> list[Any]:
    return [size for tensor in tensors for size in tensor.shape]


def _calls_of(graph: torch.fx.GraphModule, *operators: Any) -> Iterator[Any]:
    """Those in the branches of `cond` too."""
    for module in graph.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            if getattr(node.target, "overloadpacket", None) in operators:
                yield node


def _add_missing_guards(graph: torch.fx.GraphModule) -> None:
    # Export takes a squeezed size to be other than 1.
    for squeeze in _calls_of(graph, aten.squeeze, aten.squeeze_):
        sizes = squeeze.args[0].meta["val"].shape
        dims = squeeze.args[1] if squeeze.args[1:] else range(len(sizes))
        for dim in ([dims] if isinstance(dims, int) else dims) if sizes else ():
            bool(sizes[dim] == 1)
    # A layer's width is in its panels, which export does not read.
    for layer in _calls_of(graph, ops.packed_linear):
        int(layer.args[0].meta["val"].size(-1))


def examples_for(tensors: list[Tensor]) -> Iterator[list[Tensor]]:
    """The most general first. Export would take a size of 1 for one that broadcasts, so it sees a
    larger one there, or else in the first dimension alone, or else a constant."""
    shapes = []
    for dims in (sys.maxsize, 1, 0):
        grown = [
            [2 + dim if size == 1 and dim < dims else size for dim, size in enumerate(t.shape)]
            for t in tensors
        ]
        if grown not in shapes:
            shapes.append(grown)
            yield [
                torch.empty(shape, dtype=t.dtype) for shape, t in zip(grown, tensors, strict=True)
            ]


def _is_image(tensor: Tensor) -> bool:
    return tensor.ndim == 4 and tensor.size(1) <= 4


def trace(
    model: nn.Module,
    structure: Any,
    examples: list[Tensor],
    is_first: bool,
    constants: dict[str, Tensor] | None,
) -> Trace:
    """`constants` holds what the model's graphs have made from its weights. Without it,
    nothing is folded."""
    # Export puts fake tensors into the modules, which other threads may be running, and really
    # writes to a tensor that is neither a parameter nor a buffer.
    found: dict[str, Any] = {}
    registered = set(map(id, (*model.parameters(), *model.buffers())))
    copy = copy_with(model, lambda tensor: tensor if id(tensor) in registered else tensor.clone())
    flat = _Flat(copy, structure, is_first, found)
    dynamic = [
        {dim: torch.export.Dim.AUTO for dim, size in enumerate(example.shape) if size > 1}
        for example in examples
    ]
    # Images mostly keep their size, for which code is quicker both to compile and to run.
    large = [place for place, example in enumerate(examples) if example.ndim > 2]
    has_image = len(large) == 1 and _is_image(examples[large[0]])
    fixed = [
        {dim: auto for dim, auto in dims.items() if dim == 0 or place not in large}
        for place, dims in enumerate(dynamic)
    ]

    def export(sizes: Any) -> Any:
        with guards.allowing_size_one():
            return torch.export.export(flat, (examples,), dynamic_shapes=(sizes,), strict=False)

    try:
        program = export(fixed if is_first and has_image else dynamic)
    except same_padding.PadsBySize:
        program = export(fixed)
    graph, held = program.graph_module, program.state_dict | program.constants
    placeholders = graph.graph.find_nodes(op="placeholder")
    specs = dict(zip(placeholders, program.graph_signature.input_specs, strict=True))
    given = [node for node, spec in specs.items() if spec.kind is InputKind.USER_INPUT]
    inputs, kept, named = [node.meta["val"] for node in given], state.state_of(model), {}
    for node, spec in specs.items():
        if spec.kind is InputKind.USER_INPUT:
            continue
        path, value = str(spec.target).removeprefix("model."), held[spec.target]
        if spec.kind is not InputKind.CONSTANT_TENSOR or type(value) is not Tensor:
            named[node] = path, value
        elif type(kept.get(path)) is Tensor:
            named[node] = path, kept[path]
        else:  # it may be a global variable, with other values in the next graph
            named[node] = uuid.uuid4().hex, value.detach().clone()
    _add_missing_guards(graph)
    values = folding.fold_constants(graph.graph, named, constants)
    weights = [values[node] for node in graph.graph.find_nodes(op="placeholder") if node in values]
    graph.recompile()
    guard = Guard.of(inputs[0].fake_mode.shape_env, sizes_of(inputs)) if inputs else Guard("True")
    return Trace(graph, weights, inputs, sizes_of(examples), guard, **found)
