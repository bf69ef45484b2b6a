"""AOTInductor's code calls our operators through one C function, into buffers that it has planned
and reuses. It would otherwise go through the dispatcher, and have each result allocated."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import sympy
import torch
from torch._inductor import ir
from torch._inductor.lowering import fallback_handler
from torch._inductor.utils import convert_shape_to_inductor, convert_to_symint
from torch._inductor.virtualized import V
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from myops._library import control, ops
from myops.compile import nodes, strides

# Inductor calls a name with this prefix as it stands. The code looks the function up in the loaded
# library: to make our symbols global would do the same to torch's, and upset other libraries.
_FUNCTION = "aoti_torch_find_myops()"
_DEFINITION = f"""
auto {_FUNCTION} {{
  using Call = AOTITorchError (*)(AtenTensorHandle, int, int, const char*, const char*, ...);
  static const Call found = [] {{
    void* const library = dlopen("libmyops.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) throw std::runtime_error("import myops before you run this package");
    return reinterpret_cast<Call>(dlsym(library, "myops_call"));
  }}();
  return found;
}}"""
# Inductor prints each of them. For an operator as the key, it would call a function of its naming.
DECLARATIONS = {_FUNCTION: [_DEFINITION.strip()]}

# Those whose kernels can write to planned room, and take no Scalar.
_PLANNED = (
    control.append_to_cache.default,
    control.cached_attention.default,
    control.experts_in.default,
    control.experts_out.default,
    control.fused_norm.default,
    control.merged_linear.default,
    control.packed_embedding_bag.default,
    control.ragged_attention.default,
    control.read_cache.default,
    ops._log_softmax.default,
    ops._scaled_dot_product_flash_attention_for_cpu.default,
    ops._softmax.default,
    ops.gelu.default,
    ops.native_group_norm.default,
    ops.native_layer_norm.default,
    ops.packed_convolution.default,
    ops.packed_linear.default,
    ops.silu.default,
    ops.unpack_weight.default,
)


def _spelled(value: Any) -> Iterator[tuple[str, str | None]]:
    """Each value's letter, as csrc/ops/compiled/entry_point.cpp reads them, and its C++."""
    if value is None:
        yield "-", None
    elif isinstance(value, list | tuple):
        yield "[", None
        for element in value:
            yield from _spelled(element)
        yield "]", None
    else:
        kinds = (
            (ir.IRNode, "T", "AtenTensorHandle"),
            (bool, "b", "int"),
            (int | sympy.Expr | torch.dtype, "i", "int64_t"),
            (float, "f", "double"),
            (str, "s", "const char*"),
        )
        letter, name = next(kind[1:] for kind in kinds if isinstance(value, kind[0]))
        yield letter, f"static_cast<{name}>({V.graph.wrapper_code.val_to_arg_str(value)})"


class Call(ir.ExternKernelOut):
    def __init__(self, layout: ir.Layout, op: OpOverload, arguments: Any) -> None:
        leaves = tree_leaves(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, ir.IRNode)]
        sizes = [leaf for leaf in leaves if isinstance(leaf, sympy.Expr)]
        super().__init__(layout, tensors, sizes, cpp_kernel_name=_FUNCTION)
        self.operator, self.arguments, self.graph = op, arguments, V.graph
        self.ends: tuple[bool, bool] | None = None

    def _ends(self) -> tuple[bool, bool]:
        """Whether it is the first of a series of such calls, and whether the last."""
        if self.ends is None:
            order = [None, *(scheduled.node for scheduled in self.graph.scheduler.nodes), None]
            for before, call, after in zip(order, order[1:], order[2:], strict=False):
                if isinstance(call, Call):
                    call.ends = not isinstance(before, Call), not isinstance(after, Call)
        assert self.ends
        return self.ends

    def codegen_args(self) -> list[str]:
        tensors = iter(self.inputs)
        arguments = tree_map_only(ir.IRNode, lambda _: next(tensors), self.arguments)
        spelled = [piece for argument in arguments for piece in _spelled(argument)]
        letters = "".join(letter for letter, _ in spelled)
        values = [value for _, value in spelled if value]
        ends = [str(int(is_end)) for is_end in self._ends()]
        return [*ends, f'"{self.operator.name()}"', f'"{letters}"', *values]

    def codegen_kwargs(self, skip_out: bool = False) -> list[str]:
        return []


def _laid_out(is_dense: bool, tensor: ir.IRNode) -> ir.IRNode:
    realized = ir.ExternKernel.realize_input(tensor)
    if ir.is_storage_and_layout(realized):
        storage, _ = ir.as_storage_and_layout(realized, freeze=False)
        # Inductor would follow what the loop reads, such as a permuted table of positions.
        if is_dense and isinstance(storage.data.get_output_spec(), ir.FlexibleLayout):
            storage.data.freeze_layout()
        ir.as_storage_and_layout(realized, freeze=True)
    return realized


def is_native() -> bool:
    return bool(V.aot_compilation) and torch._inductor.config.cpp_wrapper


def lower(op: OpOverload, *arguments: Any) -> Any:
    """A call with any strides. Of several results, AOTInductor's code gets the first."""
    if not is_native():
        return fallback_handler(op, add_to_fallback_set=False)(*arguments)
    reads_rows = "convolution" not in op._opname
    arguments = tree_map_only(ir.IRNode, functools.partial(_laid_out, reads_rows), arguments)
    with V.graph.fake_mode:
        values = tree_map_only(sympy.Expr, convert_to_symint, arguments)
        values = tree_map_only(ir.IRNode, ir.ir_node_to_tensor, values)
        named = zip(op._schema.arguments, values, strict=False)
        result = tree_leaves(op(**{slot.name: value for slot, value in named}))[0]
    sizes, steps = map(convert_shape_to_inductor, (result.shape, result.stride()))
    layout = ir.FixedLayout(result.device, result.dtype, sizes, steps)
    return ir.TensorBox.create(Call(layout, op, arguments))


def call_directly(graph: torch.fx.Graph, twins: Mapping[OpOverload, OpOverload]) -> None:
    for op in _PLANNED if is_native() else ():
        for call in nodes.calls_of(graph, op):
            result = nodes.first_result(call) if len(op._schema.returns) > 1 else call
            if result and nodes.value_of(result).is_cpu:
                lowering = functools.wraps(lower)(functools.partial(lower, twins.get(op, op)))
                strides.replace_in_lowering(result, lowering, *nodes.arguments_of(call).values())


def detach_parameters(graph: torch.fx.Graph) -> None:
    """AOTInductor tries each call on the parameters themselves, with gradients enabled, which a
    routed operator refuses. Their holders are the graph's own, and not the user's modules."""
    root: Any = graph.owning_module
    for node in graph.find_nodes(op="get_attr") if is_native() else ():
        path, _, name = node.target.rpartition(".")
        holder = root.get_submodule(path)
        if isinstance(value := getattr(holder, name), torch.nn.Parameter) and value.requires_grad:
            setattr(holder, name, torch.nn.Parameter(value.detach(), requires_grad=False))


def spell_out_defaults(graph: torch.fx.Graph) -> None:
    """Our other operators are called by name, where AOTInductor miscounts a keyword left out."""
    for node in graph.nodes if is_native() else ():
        if getattr(node.target, "namespace", None) in ("myops", "_myops"):
            slots = [slot.name for slot in node.target._schema.arguments if slot.kwarg_only]
            given = nodes.arguments_of(node)
            node.kwargs = {name: given[name] for name in slots} | dict(node.kwargs)
