"""A packed weight as the argument of any operator that has no kernel for its panels."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_map, tree_map_only

from myops.packing import calls, graphs
from myops.packing.becoming import become
from myops.packing.layout import Matrix, View, reason_not_to_pack
from myops.packing.quantized import is_bytes, read_entry
from myops.packing.store import Store, refuse, writing
from myops.packing.tensor import PackedTensor

if TYPE_CHECKING:
    from torch._ops import OpOverload

aten = torch.ops.aten


def any_operator(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if op._can_decompose():  # inference mode has left that to us
        return op.decompose(*args, **kwargs)
    if torch.Tag.inplace_view in op.tags:
        refuse(f"be the argument of {op}")
    if op.is_view and isinstance(args[0], PackedTensor):  # and does not just lend its size
        return _view(op, args, kwargs)
    written = [
        tensor for tensor in calls.written(op, args, kwargs) if isinstance(tensor, PackedTensor)
    ]
    with writing if written else contextlib.nullcontext():
        return _on_unpacked_copies(op, args, kwargs, written)


def _view(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    weight, *rest = args
    whole = torch.empty(weight.matrix.shape, dtype=weight.matrix.dtype, device="meta")

    def wrap(view: Tensor) -> Tensor:
        if view.dtype != whole.dtype or view.is_neg():
            refuse(f"be viewed by {op}")
        place = View(tuple(view.shape), view.stride(), view.storage_offset())  # type: ignore[arg-type]
        with torch.inference_mode(weight.is_inference()):  # as its version counter is shared
            return weight.on(weight.store, place)

    views = tree_map(wrap, op(whole.as_strided(*weight.place), *rest, **kwargs))
    if not weight.store.is_traced:  # only tracers need to see a shared storage
        return views
    return return_and_correct_aliasing(op, tuple(args), dict(kwargs), views)


def _on_unpacked_copies(
    op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any], written: list[PackedTensor]
) -> Any:
    changed = dict.fromkeys(weight.store for weight in written)
    for store in changed:
        if store.matrix.bits:
            store.check_format_can_change()
    # Other processes may write to other elements meanwhile.
    before = {
        store: store.panels.clone()
        for store in changed
        if not store.is_traced and store.is_shared()
    }
    wholes: dict[Store, Tensor] = {}
    copies: dict[int, Tensor] = {}

    def unpacked(weight: PackedTensor) -> Tensor:
        store = weight.store
        if store not in wholes:
            wholes[store] = store.matrix.unpack(before.get(store, store.panels))
            if store.is_traced and store in changed:  # which cannot write through two views
                wholes[store] = wholes[store].clone()
        return copies.setdefault(id(weight), wholes[store].as_strided(*weight.place))

    result = calls.run_to_its_end(op, *tree_map_only(PackedTensor, unpacked, (args, kwargs)))
    if any(copies[id(weight)].shape != weight.place.shape for weight in written):
        refuse(f"be resized by {op}")
    for store, whole in wholes.items():
        is_suspect = calls.may_write_unannounced(op) and whole.is_cpu and not store.is_traced
        if store in changed or (is_suspect and calls.differ(whole, store.unpack())):
            store.write(whole, before.get(store))
    originals = {id(copies[id(weight)]): weight for weight in written}
    return tree_map(lambda output: originals.get(id(output), output), result)


def _converted(weight: PackedTensor, **options: Any) -> Tensor:
    """What `.to()` gives stays packed where it can, so that a converted model does."""
    dtype, device = options.get("dtype") or weight.dtype, options.get("device") or weight.device
    stays = weight.is_whole and device.type == weight.device.type
    if stays and (format := weight.matrix.format) and dtype in format.dtypes:
        matrix = weight.matrix._replace(dtype=dtype)
        if matrix.taps:
            like = torch.empty_strided(matrix.shape, matrix.strides, device="meta")
            like = torch.empty_like(like, memory_format=options.get("memory_format"))
            matrix = Matrix.of(like, matrix.role)._replace(dtype=dtype, bits=matrix.bits)
        with torch.inference_mode(False):
            store = Store(weight.panels.clone(), matrix)
        return weight.on(store)
    values = aten._to_copy.default(weight.unpack(), **options)
    if not stays or reason_not_to_pack(values):
        return values
    return weight.on(Store.of(values, Matrix.of(values, weight.matrix.role)))


def _empty_like(weight: PackedTensor, *, device: Any = None, **options: Any) -> Any:
    """`to_empty` gives memory to a model that was packed on the meta device."""
    is_alike = options.get("dtype") in (None, weight.dtype) and weight.is_whole
    if not (is_alike and weight.is_meta and device and device.type == "cpu"):
        return None
    zeros = torch.zeros((), dtype=weight.dtype, device=device).expand(weight.shape)
    return weight.on(Store.of(zeros, weight.matrix))


def _decoded(weight: PackedTensor, values: Any) -> Any:
    """A loader may hand over a checkpoint's entry as it is. A row of integers is shorter."""
    if not is_bytes(values) or len(values) in (1, weight.size(-1)):
        return values
    key, matrix = weight.store.layer, weight.matrix
    return weight.wrapped(read_entry(key, values, matrix))


def _overwrite(weight: Any, values: Any, non_blocking: bool = False) -> Any:
    if not (isinstance(weight, PackedTensor) and weight.is_whole):
        return None
    store, values = weight.store, _decoded(weight, values)
    if isinstance(values, PackedTensor):
        # Bytes are copied as they are, also to a layer that a write has turned to floats.
        takes_bytes = store.origin and store.origin.bits and values.matrix.bits
        fitting = store.matrix.encoded_like(values.matrix) if takes_bytes else store.matrix
        if not values.is_whole or values.matrix != fitting:
            return any_operator(aten.copy_.default, (weight, values), {})
        with writing:
            if values.store is not store:
                store.take(values.panels, values.matrix)
    elif type(values) is Tensor and values.layout is torch.strided:
        with writing:
            store.write(values.to(weight.device, weight.dtype).expand(weight.shape))
    else:
        return None
    return weight


def _equal(first: Any, second: Any) -> Any:
    """Ties are checked so, and bytes have no NaN."""
    are_quantized = all(
        isinstance(tensor, PackedTensor) and tensor.matrix.bits and tensor.is_cpu
        for tensor in (first, second)
    )
    if not are_quantized or (first.matrix, first.place) != (second.matrix, second.place):
        return None
    return None if calls.differ(first.panels, second.panels) else True


def _set_in_a_graph(weight: Any, values: Any) -> Any:
    """Dynamo traces `weight.data = values` as this."""
    if not isinstance(weight, PackedTensor):
        return None
    if not weight.store.is_traced:
        refuse("be given other memory by an operator")
    if isinstance(values, PackedTensor) and (values.store, values.place) == (
        weight.store,
        weight.place,
    ):
        return weight
    is_alike = (values.shape, values.dtype) == (weight.shape, weight.dtype) and weight.is_whole
    if not is_alike or isinstance(values, PackedTensor) or graphs.can_break():
        raise NotImplementedError(
            "myops.pack: in a graph, a packed weight takes only plain data of its size and dtype"
        )
    # A graph can only write in place, so earlier views go on with a copy.
    old = weight.store
    weight.store, old.panels = Store(old.panels, old.matrix), old.panels.clone()
    weight.store.input = old.input
    weight.store.write(values)
    return weight


_SETTERS = [aten.set_.source_Tensor]
if hasattr(aten, "shallow_copy_data_"):  # which torch 2.14 traces instead
    _SETTERS.append(aten.shallow_copy_data_.default)

OPERATORS: Mapping[OpOverload, Callable[..., Any]] = {
    aten._to_copy.default: _converted,
    aten.empty_like.default: _empty_like,
    aten.copy_.default: _overwrite,
    aten.equal.default: _equal,
    **dict.fromkeys(_SETTERS, _set_in_a_graph),
}


# Functions that would look for the values in memory.


def _set_data(weight: PackedTensor, values: Tensor) -> None:
    if not isinstance(values, Tensor):
        raise TypeError(f"Variable data has to be a tensor, but got {type(values).__name__}")
    values = _decoded(weight, values) if weight.matrix.bits else values
    if weight.requires_grad and not (values.is_floating_point() or values.is_complex()):
        raise RuntimeError(
            "data set to a tensor that requires gradients must be floating point or complex dtype"
        )
    is_alike = (values.shape, values.dtype) == (weight.shape, weight.dtype)
    if not isinstance(weight, nn.Parameter) and not is_alike:
        refuse("be given data of another size or dtype through an alias")
    replacement, store = _as_data_of(weight, values), weight.store
    is_quantized = isinstance(replacement, PackedTensor) and replacement.matrix.bits
    format = store.matrix.format
    could_keep_format = format and values.dtype in format.dtypes and values.device == weight.device
    if could_keep_format and not is_quantized and isinstance(weight, nn.Parameter):
        store.warn_of_floats()
    become(weight, replacement)


def _as_data_of(weight: PackedTensor, values: Tensor) -> Tensor:
    store = weight.store
    if isinstance(values, PackedTensor):
        is_usable = values.is_whole and values.matrix.is_read_like(store.matrix)
        if is_usable or not isinstance(weight, nn.Parameter):
            return values
        values = values.unpack()
    elif type(values) not in (Tensor, nn.Parameter):
        values = values.clone()
    # Other processes would go on writing to the plain values.
    is_shared = values.is_cpu and values.layout is torch.strided and values.is_shared()
    if not isinstance(weight, nn.Parameter) or is_shared or reason_not_to_pack(values):
        return values.detach()
    if store.matrix.bits and values.shape == weight.shape and store.holds(values):
        with torch.inference_mode(False):
            return weight.wrapped(Store(store.panels.clone(), store.matrix))
    return weight.wrapped(Store.of(values, Matrix.of(values, store.matrix.role)))


def _share_memory(weight: PackedTensor) -> Tensor:
    weight.panels.share_memory_()
    return weight


def _without_memory(name: str) -> Callable[..., Any]:
    return lambda *_, **__: refuse(f"show its memory through {name}()")


FUNCTIONS: Mapping[Callable[..., Any], Callable[..., Any]] = {
    Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    Tensor.data_ptr: lambda weight: weight.panels.data_ptr(),  # by which libraries find ties
    Tensor.tolist: lambda weight: weight.unpack().tolist(),
    Tensor.numpy: _without_memory("numpy"),
    Tensor.__array__: _without_memory("__array__"),
    Tensor.__dlpack__: _without_memory("__dlpack__"),
    Tensor.share_memory_: _share_memory,
    **calls.elementwise_in_python(),
}
