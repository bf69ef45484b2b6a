"""Exports a model for one structure of arguments, with all sizes dynamic that can be."""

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
from myops.inference import arguments, folding, guards, results
from myops.inference.guards import Guard
from myops.inference.snapshot import copy_with, named_tensors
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
    def __init__(self, model: nn.Module, structure: Any, found: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.structure, self.report = model, structure, found.update

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        if sizes := [size for size in sizes_of(inputs) if isinstance(size, torch.SymInt)]:
            guards.leave_out_idle_guards(sizes[0].node.shape_env)
        args, kwargs = arguments.unflatten(self.structure, iter(inputs))
        before = dict(named_tensors(self))
        result, outputs = self.model(*args, **kwargs), list[Tensor]()
        self.report(build_result=results.take_apart(result, outputs), encoder_outputs=None)
        if has_decoder(self.model):
            kept = encoder_outputs(result)
            places = [i for i, output in enumerate(outputs) if any(output is t for t in kept)]
            self.report(encoder_outputs=places)
        assigned = {name: t for name, t in named_tensors(self) if before.get(name) is not t}
        self.report(assigned=list(assigned))
        return *outputs, *assigned.values()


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


def _squeezed_sizes(graph: torch.fx.GraphModule) -> Iterator[torch.SymInt]:
    """Export takes these to be other than 1, and leaves no guard."""
    for module in graph.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            if getattr(node.target, "overloadpacket", None) in (aten.squeeze, aten.squeeze_):
                sizes = node.args[0].meta["val"].shape
                dims = node.args[1] if node.args[1:] else range(len(sizes))
                for dim in ([dims] if isinstance(dims, int) else dims) if sizes else ():
                    if isinstance(size := sizes[dim], torch.SymInt):
                        yield size


def _refuse_state(program: torch.export.ExportedProgram, assigned: list[str]) -> None:
    """Export forgets what a model assigns to its modules, which is returned last here. That does no
    harm to a table that it keeps, but would to what it has learnt from a call."""
    graph, specs = program.graph, program.graph_signature.input_specs
    placeholders = zip(graph.find_nodes(op="placeholder"), specs, strict=True)
    varying = {n for n, s in placeholders if s.kind is InputKind.USER_INPUT or s.target in assigned}
    for node in graph.nodes:
        if node.target is not aten.sym_size.int and not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
    outputs: Any = graph.output_node().args[0]
    count = len(outputs) - len(assigned)
    for name, value in zip(assigned, outputs[count:], strict=True):
        if value in varying:
            raise arguments.CannotCompile(f"the model keeps a state in {name.partition('.')[2]}")
    graph.output_node().args = (outputs[:count],)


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
    constants: dict[str, Tensor],
) -> Trace:
    """`constants` holds what the model's graphs have made from its weights."""
    # Export puts fake tensors into the modules, which other threads may be running.
    found: dict[str, Any] = {}
    flat = _Flat(copy_with(model, lambda tensor: tensor), structure, found)
    dynamic = [
        {dim: torch.export.Dim.AUTO for dim, size in enumerate(example.shape) if size > 1}
        for example in examples
    ]
    # Images mostly keep their size, for which code is quicker both to compile and to run.
    large = [place for place, example in enumerate(examples) if example.ndim > 2]
    if is_first and len(large) == 1 and _is_image(examples[large[0]]):
        dynamic[large[0]] = {dim: auto for dim, auto in dynamic[large[0]].items() if dim == 0}
    with guards.allowing_size_one():
        program = torch.export.export(flat, (examples,), dynamic_shapes=(dynamic,), strict=False)
    _refuse_state(program, found.pop("assigned"))
    graph, held = program.graph_module, program.state_dict | program.constants
    named, inputs = {}, []
    placeholders = graph.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if spec.kind is InputKind.USER_INPUT:
            inputs.append(node.meta["val"])
        elif not node.users:
            graph.graph.erase_node(node)
        elif spec.kind is InputKind.CONSTANT_TENSOR and type(held[spec.target]) is Tensor:
            # It may be a global variable, with other values in the next graph.
            named[node] = uuid.uuid4().hex, held[spec.target].detach().clone()
        else:
            named[node] = str(spec.target), held[spec.target]
    for size in _squeezed_sizes(graph):
        bool(size == 1)  # which adds the guard
    # A layer's width is in its panels, which export does not read.
    for layer in graph.graph.find_nodes(op="call_function", target=ops.packed_linear.default):
        int(layer.args[0].meta["val"].size(-1))  # which makes it a constant
    values = folding.fold_constants(graph.graph, named, constants)
    weights = [values[node] for node in graph.graph.find_nodes(op="placeholder") if node in values]
    graph.recompile()
    guard = Guard.of(inputs[0].fake_mode.shape_env, sizes_of(inputs)) if inputs else Guard("True")
    return Trace(graph, weights, inputs, sizes_of(examples), guard, **found)
