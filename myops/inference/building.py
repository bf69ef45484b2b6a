"""From an exported graph to a library, by AOTInductor with our passes.

The weights are inputs, so the code holds no copy of them and serves any values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import Tensor, nn
from torch._dynamo.source import ConstantSource
from torch._functorch.aot_autograd import aot_export_module
from torch._functorch.compile_utils import fx_graph_cse
from torch._inductor import cpp_builder, exc
from torch._inductor.virtualized import V
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

import myops.compile
from myops.compile import nodes, precision, scores
from myops.inference import cached_attention, guards, padding, recording
from myops.inference.arguments import CannotCompile
from myops.inference.cache import LIBRARY, Manifest
from myops.inference.guards import Guard
from myops.inference.program import Request, plain_weights
from myops.inference.tracing import Trace, sizes_of
from myops.packing.weight import PackedWeight

_OPTIONS: dict[str, Any] = {
    # One library for every thread count. Inductor would share out a loop's outer dimensions only
    # as far as its example needs, so it is told of many threads that each take little.
    "cpp.dynamic_threads": True,
    "cpp.threads": 16,
    "cpp.min_chunk_size": 1,
    "freezing": False,
    "aot_inductor.allow_stack_allocation": False,  # a recording needs buffers that last
}
if hasattr(torch._inductor.config.aot_inductor, "enable_line_tables"):  # which torch 2.11 lacks
    _OPTIONS["aot_inductor.enable_line_tables"] = False


_CHECKS = """
static bool _check_aoti_runtime_check_inputs_env() { return true; }
static void __check_inputs_outputs(AtenTensorHandle*, AtenTensorHandle*) {}
"""


def _check_results_not_inputs() -> None:
    """AOTInductor checks both only if a variable asks for it. A custom operator's result may have
    other strides than its fake kernel says. The inputs have passed our guards, and code to check
    each weight would be most of the work for the C++ compiler."""
    wrapper: Any = V.graph.wrapper_code
    wrapper.generate_input_output_runtime_checks = lambda: wrapper.prefix.splice(_CHECKS)
    wrapper.codegen_input_size_asserts = wrapper.codegen_deferred_input_asserts = lambda *_: None


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def check_compiler() -> None:
    try:
        cpp_builder.get_cpp_compiler()
    except exc.InvalidCxxCompiler as error:
        raise CannotCompile(
            "there is no C++ compiler: install g++, or name one in the variable CXX"
        ) from error


def _expression(size: Any) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


@dataclass
class _Symbols:
    """New symbols for an export's. They start without its guards, which the code need not share:
    a model may branch on a size, and still give the same graph."""

    mode: FakeTensorMode
    values: dict[sympy.Symbol, Any]

    @staticmethod
    def of(trace: Trace, request: Request) -> "_Symbols":
        shapes = ShapeEnv(specialize_zero_one=False, duck_shape=False)
        mode = FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True)
        guards.leave_out_idle_guards(shapes)
        symbols = _Symbols(mode, {})
        # Inputs share their batch, and a mask its tokens' length, even if the graph would let them
        # differ.
        shared: dict[Any, Any] = {}
        for place, input in enumerate(trace.inputs):
            for dim, size in enumerate(sizes_of([input])):
                if (symbol := _expression(size)).is_Symbol:
                    is_shared = dim == 0 or (dim == 1 and place in (request.mask, request.tokens))
                    keys = [symbol, *[(dim, size.node.hint)] * is_shared]
                    known = [shared[key] for key in keys if key in shared]
                    value = known[0] if known else symbols.new(str(symbol), size.node.hint)
                    torch._check(known[-1] == value if known else True)
                    shared.update(dict.fromkeys(keys, value))
                    symbols.values[symbol] = value
        symbols.settle_limits(trace.graph.graph)
        return symbols

    def new(self, name: str, hint: int) -> Any:
        shapes: Any = self.mode.shape_env
        source = ConstantSource(name)
        symbol = shapes.create_symbol(hint, source, DimDynamic.DYNAMIC, positive=True)
        # Without a limit, Inductor cannot tell that a slice to infinity ends at the size.
        shapes.constrain_symbol_range(symbol, 1, 1 << 48)
        return shapes.create_symintnode(symbol, hint=hint, source=source)

    def value_of(self, expression: sympy.Basic) -> Any:
        return sympy_interp(PythonReferenceAnalysis, self.values, expression)

    def settle_limits(self, graph: torch.fx.Graph) -> None:
        """A slice of a table of positions has size min(length, limit), which hides that it is the
        length."""
        values = (node.meta.get("val") for node in graph.nodes)
        sizes = sizes_of([value for value in values if isinstance(value, Tensor)])
        for expression in set(map(_expression, sizes)):
            for least in expression.find(lambda part: type(part).__name__ == "Min"):
                if (
                    len(least.args) == 2
                    and least.args[0].is_Integer
                    and least.args[1] in self.values
                ):
                    bool(self.values[least.args[1]] <= int(least.args[0]))  # which adds the guard

    def empty(self, like: Tensor) -> Tensor:
        sizes = [self.value_of(_expression(size)) for size in like.shape]
        with self.mode:
            return torch.empty(sizes, dtype=like.dtype)


def _functional(trace: Trace, request: Request, inputs: list[Tensor]) -> torch.fx.GraphModule:
    """Of plain tensors, and with the zeros that the request asks for."""

    def run(*given: Tensor) -> list[Tensor]:
        count = len(trace.weights)
        weights = [
            type(like).__tensor_unflatten__({"panels": plain}, (like.matrix, like.place))
            if isinstance(like, PackedWeight)
            else plain
            for like, plain in zip(trace.weights, given, strict=False)
        ]
        outputs = list(torch.fx.Interpreter(trace.graph).run(*weights, *given[count:]))
        outputs = [t.unpack() if isinstance(t, PackedWeight) else t for t in outputs]
        if request.zeroes_padding and request.mask is not None:
            places = trace.encoder_outputs
            for place in range(len(outputs)) if places is None else places:
                if not any(outputs[place] is input for input in given):
                    operands = outputs[place], given[count + request.mask]
                    outputs[place] = padding.with_zeros(*operands, padding.position_dims(*operands))
        # The caller may write to them, and a view of a weight would change the model.
        return [output.clone() for output in outputs]

    graph: Any
    graph, signature = aot_export_module(_Function(run), inputs, trace_joint=False)
    if signature.user_inputs_to_mutate:
        raise CannotCompile("the model writes to its inputs, buffers or weights")
    for assertion in nodes.calls_of(graph.graph, torch.ops.aten._assert_tensor_metadata.default):
        graph.graph.erase_node(assertion)  # tracing has just checked it
    with V.set_fake_mode(inputs[0].fake_mode):  # type: ignore[attr-defined]
        scores.fuse_into_attention(graph.graph)  # before the padding is looked for
        cached_attention.fuse(graph.graph)
    graph.graph = fx_graph_cse(graph.graph)  # each layer makes the mask again
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


def build(trace: Trace, request: Request, folder: Path, may_skip: bool = True) -> Manifest:
    """Writes the library into `folder`."""
    can_be_recorded = False

    def before_codegen(scheduled: list[Any]) -> list[Any]:
        nonlocal can_be_recorded
        _check_results_not_inputs()
        if not getattr(V.graph, "parent", None):  # as a branch of `cond` has
            can_be_recorded = recording.install(scheduled)
        return scheduled

    with guards.allowing_size_one():
        symbols = _Symbols.of(trace, request)
        with symbols.mode:
            weights = [
                torch.empty_strided(weight.shape, weight.stride(), dtype=weight.dtype)
                for weight in plain_weights(trace)
            ]
        inputs = list(map(symbols.empty, trace.inputs))
        graph, skipping = _functional(trace, request, [*weights, *inputs]), None
        if request.mask is not None and may_skip:
            skipping = padding.skip(graph, len(weights) + request.mask, symbols.new)
        graph = skipping.graph if skipping else graph
        examples = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
        options = _OPTIONS | {"aot_inductor.output_path": str(folder / LIBRARY)}
        options["_pre_fusion_custom_pass"] = before_codegen
        if any(isinstance(w, PackedWeight) and w.matrix.bits for w in trace.weights):
            options["precision"] = precision.ATTENTION
        torch._inductor.aot_compile(
            graph, tuple(examples), options=myops.compile.inductor_configs(options)
        )
        shapes: Any = symbols.mode.shape_env
        # No guard can know the number of tokens.
        if skipping and any(guard.expr.has(skipping.tokens.node._expr) for guard in shapes.guards):
            return build(trace, request, folder, may_skip=False)
        guard = Guard.of(shapes, sizes_of(inputs)).expression
        return Manifest(guard, skipping and skipping.always, can_be_recorded)
