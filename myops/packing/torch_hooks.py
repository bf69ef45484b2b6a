"""The places where torch handles parameters without asking their class.

This loads with the first packed parameter, and passes any call without one on as it is.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from myops._after_import import after_import
from myops._library import control
from myops.packing import saving
from myops.packing.becoming import become
from myops.packing.state import StateTensor
from myops.packing.weight import PackedWeight


def _on_registration(module: nn.Module, _: str, parameter: Tensor) -> Tensor | None:
    if isinstance(parameter, PackedWeight):  # a tie that is made after packing
        saving.watch(module)
    if isinstance(parameter, StateTensor):  # from load_state_dict(assign=True) of a plain model
        return nn.Parameter(parameter.plain().clone(), parameter.requires_grad)
    return None


def _swapping(swap: Callable[[Tensor, Tensor], None]) -> Callable[[Tensor, Tensor], None]:
    """`Module.to` swaps each packed weight, even for itself, and torch's own way raises while a
    view, a graph or a compiled function holds it. A model would be left half converted."""

    @functools.wraps(swap)
    def swap_tensors(t1: Tensor, t2: Tensor) -> None:
        packed = [tensor for tensor in (t1, t2) if isinstance(tensor, PackedWeight)]
        are_known = all(type(tensor) in (Tensor, nn.Parameter, PackedWeight) for tensor in (t1, t2))
        if not packed or not are_known or any(weight.store.is_traced for weight in packed):
            return swap(t1, t2)
        flags = t2.requires_grad, t1.requires_grad
        if len({(weight.store, weight.place) for weight in packed}) == len(packed):
            first = t1.detach()
            become(t1, t2)
            become(t2, first)
        t1.requires_grad, t2.requires_grad = flags

    return swap_tensors


@contextlib.contextmanager
def _with_memory(module: Any) -> Iterator[None]:
    methods = map(module._c._get_method, module._c._method_names())
    constants = [node for method in methods for node in method.graph.findAllNodes("prim::Constant")]
    tensors = [*module.parameters(), *(node.output().toIValue() for node in constants)]  # if frozen
    weights = {id(tensor): tensor for tensor in tensors if isinstance(tensor, PackedWeight)}
    with torch._C.DisableTorchFunction(), contextlib.ExitStack() as stack:
        for weight in weights.values():
            stack.callback(control.become, weight, weight.detach())
            control.become(weight, weight.unpack())
        yield


def _saving_values(save: Callable[..., Any]) -> Callable[..., Any]:
    """TorchScript writes its parameters' memory to the file."""

    @functools.wraps(save)
    def save_values(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        with _with_memory(module):
            return save(module, *args, **kwargs)

    return save_values


def _show_panels(name: str) -> None:
    """Dynamo looks for aliases among a subgraph's operands, and refuses any tensor subclass."""
    module: Any = sys.modules[name]
    collect: Any = getattr(module, "_collect_fake_inputs", None)  # if it has moved, none calls ours

    def collect_one(given: Any) -> Any:
        value = getattr(getattr(given, "node", given), "meta", {}).get("example_value")
        return value.panels if isinstance(value, PackedWeight) else collect([given])[0]

    module._collect_fake_inputs = lambda inputs: list(map(collect_one, inputs))


def _show_storages(name: str) -> None:
    """The same, for the operands of a loop."""
    module: Any = sys.modules[name]
    find: Any = getattr(module, "get_tensor_storages", None)
    module.get_tensor_storages = lambda tensor: find(
        tensor.panels if isinstance(tensor, PackedWeight) else tensor
    )


after_import(["torch._higher_order_ops.utils"], _show_panels)
after_import(["torch._dynamo.variables.higher_order_ops"], _show_storages)
nn.modules.module.register_module_parameter_registration_hook(_on_registration)  # type: ignore[arg-type]
torch.utils.swap_tensors = _swapping(torch.utils.swap_tensors)  # type: ignore[assignment]
for _kind in (torch.jit.ScriptModule, torch.jit.RecursiveScriptModule):
    for _name in ("save", "save_to_buffer"):
        setattr(_kind, _name, _saving_values(getattr(_kind, _name)))
_scripted: Any = torch.jit.RecursiveScriptModule
_scripted.__deepcopy__ = _saving_values(_scripted.__deepcopy__)
