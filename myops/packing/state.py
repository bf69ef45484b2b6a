"""The tensor that stands for a packed weight in `state_dict()`.

Savers read its memory, so it has a copy of the plain values, or of the quantized bytes. Operators
keep that copy and the weight in step, as if they shared their memory.
"""

from __future__ import annotations

import contextlib
import copy
import weakref
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from myops._library import control
from myops.packing import calls, graphs
from myops.packing.layout import Matrix
from myops.packing.quantized import read_quantized
from myops.packing.store import Origin, Store, writing
from myops.packing.weight import PackedWeight

if TYPE_CHECKING:
    from torch._ops import OpOverload

aten = torch.ops.aten

_ARITHMETIC = ("add", "div", "lerp", "mul", "neg", "rsub", "sub")


def _refuse(what: str) -> NoReturn:
    raise RuntimeError(
        f"myops.pack: a packed weight cannot {what}, and this tensor of state_dict() stands for "
        "one. Its clone() is a plain tensor."
    )


class Mirror:
    """A copy of a store's contents. Once the model is gone it is all there is."""

    contents: Tensor

    def __init__(self, store: Store) -> None:
        self.store: Callable[[], Store | None] = weakref.ref(store)
        self.bits: int | None = -1
        self.stamp: int | None = None
        self.wholes: list[weakref.ref[StateTensor]] = []
        self.follow(store)
        store.mirrors.add(self)

    def follow(self, store: Store | None) -> None:
        if store is None or (store.stamp is not None and store.stamp == self.stamp):
            return
        with torch.inference_mode(False), torch._C.DisableTorchFunction():
            bits = store.matrix.bits
            contents = store.panels.view(torch.uint8).clone() if bits else store.unpack()
            if bits == self.bits and contents.shape == self.contents.shape:
                self.contents.copy_(contents)
            else:
                self.contents, self.bits, self.matrix = contents, bits, store.matrix
                storage: Any = contents.untyped_storage()
                storage.copy_ = storage.fill_ = lambda *_, **__: _refuse("be written as a storage")
                for whole in self._living_wholes():
                    control.become(whole, self.wrap(contents))
        self.stamp = store.stamp

    def revive(self) -> None:
        """Arithmetic on the bytes of a model that is gone needs a store too."""
        if self.store() is None:
            store = read_quantized(self.contents, self.matrix)
            store.origin, self.store = None, lambda: store
            store.mirrors.add(self)

    def _living_wholes(self) -> list[StateTensor]:
        return [whole for reference in self.wholes if (whole := reference()) is not None]

    def wrap(self, view: Tensor) -> StateTensor:
        tensor = Tensor._make_subclass(StateTensor, view)
        tensor.mirror = self
        if view.is_set_to(self.contents) and view.dtype == self.contents.dtype:
            self.wholes = [weakref.ref(whole) for whole in (*self._living_wholes(), tensor)]
        return tensor

    def write_back(self, store: Store) -> None:
        if not self.bits:
            return store.write(self.contents)
        try:
            found = read_quantized(self.contents, store.matrix)
        except RuntimeError as error:
            cause = str(error).removeprefix("myops.pack: ")
            raise RuntimeError(
                f"myops.pack: cannot write to the bytes of {store.layer}, since then {cause}. To "
                "change some of its values, write to the parameter."
            ) from None
        if found.matrix != store.matrix:
            _refuse("take the bytes of another size or format")
        store.take(found.panels, found.matrix)


class StateTensor(Tensor):
    mirror: Mirror

    @staticmethod
    def of(store: Store) -> StateTensor:
        """Tied weights share their memory, by which savers know them."""
        mirror = next(iter(store.mirrors), None) or Mirror(store)
        mirror.follow(store)
        with torch.inference_mode(False):
            return mirror.wrap(mirror.contents)

    def plain(self) -> Tensor:
        """The same memory, brought up to date. It is for reading."""
        self.mirror.follow(self.mirror.store())
        return _alias(self)

    def weight(self) -> PackedWeight | None:
        store = self.mirror.store()
        return PackedWeight.on(store) if store and self.shows_all() else None

    def shows_all(self) -> bool:
        return any(self is whole() for whole in self.mirror.wholes)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return repr(self.plain())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.plain().__reduce_ex__(protocol)

    def as_subclass(self, cls: type) -> NoReturn:
        _refuse("become another class of tensor")

    def __copy__(self) -> Tensor:
        return self.detach()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return copy.deepcopy(self.plain(), memo)

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if PackedWeight in types:
            return NotImplemented
        with torch._C.DisableTorchFunctionSubclass():
            return _FUNCTIONS.get(function, function)(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        op: OpOverload,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if op._can_decompose():  # inference mode has left that to us
            return op.decompose(*args, **kwargs)
        if torch.Tag.inplace_view in op.tags:
            with torch._C._DisableTorchDispatch():
                return op(*args, **kwargs)
        if op.is_view and isinstance(args[0], StateTensor):
            with torch.inference_mode(args[0].is_inference()):  # as its version counter is shared
                views = op(*tree_map_only(StateTensor, _alias, args), **kwargs)
                return tree_map(args[0].mirror.wrap, views)
        written = [
            tensor for tensor in calls.written(op, args, kwargs) if isinstance(tensor, StateTensor)
        ]
        with writing if written else contextlib.nullcontext():
            if _means_the_values(op, args, written):
                return _on_stand_ins(_weight, op, args, kwargs)
            return _on_mirrors(op, args, kwargs, written)


graphs.hide_from_dynamo(StateTensor)


def _alias(tensor: Tensor) -> Tensor:
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        return aten.alias.default(tensor).detach()


def _is_mirrored(tensor: StateTensor) -> bool:
    """Not after `set_`, nor for a view from before a change of format."""
    return torch._C._is_alias_of(tensor, tensor.mirror.contents)  # type: ignore[attr-defined]


def _weight(tensor: StateTensor) -> Tensor:
    tensor.mirror.revive()
    return tensor.weight()  # type: ignore[return-value]


def _means_the_values(op: OpOverload, args: Sequence[Any], written: list[StateTensor]) -> bool:
    """Arithmetic on all of a weight's bytes does, and any write to them but that of bytes."""
    tensors = [tensor for tensor in (*tree_leaves(args), *written) if isinstance(tensor, Tensor)]
    of_bytes = [
        tensor for tensor in tensors if isinstance(tensor, StateTensor) and tensor.mirror.bits
    ]
    if not of_bytes or not all(tensor.shows_all() for tensor in of_bytes):
        return False
    if "copy" in op._opname and written:
        return any(tensor.dtype != torch.uint8 for tensor in tensors)
    has_other_bytes = len(of_bytes) < [tensor.dtype for tensor in tensors].count(torch.uint8)
    is_arithmetic = op._opname.removeprefix("_foreach_").removesuffix("_") in _ARITHMETIC
    return not has_other_bytes and (bool(written) or is_arithmetic)


def _on_stand_ins(
    stand_in: Callable[[StateTensor], Tensor],
    op: OpOverload,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    originals: dict[int, tuple[Tensor, StateTensor]] = {}

    def replace(tensor: StateTensor) -> Tensor:
        # Floats beside bytes, as in a foreach operator, come back here.
        other = tensor if stand_in is _weight and not tensor.mirror.bits else stand_in(tensor)
        originals[id(other)] = other, tensor
        return other

    result = calls.run_to_its_end(op, *tree_map_only(StateTensor, replace, (args, kwargs)))
    return tree_map(lambda output: originals.get(id(output), (output, output))[1], result)


def _on_mirrors(
    op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any], written: list[StateTensor]
) -> Any:
    if any(tensor.mirror.store() and not _is_mirrored(tensor) for tensor in written):
        _refuse("be written through a view of memory that it has left")
    given = [tensor for tensor in tree_leaves((args, kwargs)) if isinstance(tensor, StateTensor)]
    mirrors = {tensor.mirror: tensor.mirror.store() for tensor in given}
    for mirror, store in mirrors.items():
        mirror.follow(store)
    changed = {tensor.mirror for tensor in written}
    suspects = mirrors if calls.may_write_unannounced(op) else ()
    before = {mirror: mirror.contents.clone() for mirror in suspects}
    shapes = {id(tensor): tensor.shape for tensor in written}
    aliases = {id(tensor): _alias(tensor) for tensor in given}
    try:
        result = _on_stand_ins(lambda tensor: aliases[id(tensor)], op, args, kwargs)
        if any(aliases[key].shape != shape for key, shape in shapes.items()):
            _refuse(f"be resized by {op}")
        changed |= {mirror for mirror, old in before.items() if calls.differ(mirror.contents, old)}
        for mirror in changed:
            if store := mirrors[mirror]:
                mirror.write_back(store)
        return result
    finally:
        for mirror in changed:  # which undoes a write that has failed
            mirror.stamp = None
            mirror.follow(mirrors[mirror])


# Functions that read the memory, or hand it out.


def _array(method: Callable[..., Any]) -> Callable[..., Any]:
    def convert(tensor: StateTensor, *args: Any, **kwargs: Any) -> Any:
        array = method(tensor.plain(), *args, **kwargs)
        array.flags.writeable = tensor.mirror.store() is None  # a write would miss the model
        return array

    return convert


def _dlpack(tensor: StateTensor, **options: Any) -> Any:
    if tensor.mirror.store() and not options.get("copy"):
        _refuse("lend its memory through DLPack")
    return tensor.plain().__dlpack__(**options)


def _share_memory(tensor: StateTensor) -> Tensor:
    store = tensor.mirror.store()
    (store.panels if store else tensor.plain()).share_memory_()
    return tensor


def _set_data(tensor: StateTensor, values: Tensor) -> None:
    """As with a plain model, the tensor then no longer stands for the weight."""
    with torch._C.DisableTorchFunction():
        is_ours = isinstance(values, StateTensor)
        control.become(tensor, values.unpack() if isinstance(values, PackedWeight) else values)
    if is_ours:
        tensor.mirror = values.mirror  # type: ignore[attr-defined]
    else:
        mirror = vars(tensor).pop("mirror")
        mirror.wholes = [whole for whole in mirror.wholes if whole() is not tensor]
        tensor.__class__ = Tensor  # type: ignore[assignment]


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    Tensor.data_ptr: lambda tensor: tensor.plain().data_ptr(),
    Tensor.tolist: lambda tensor: tensor.plain().tolist(),
    Tensor.numpy: _array(Tensor.numpy),
    Tensor.__array__: _array(Tensor.__array__),
    Tensor.__dlpack__: _dlpack,
    Tensor.share_memory_: _share_memory,
    Tensor.is_shared: lambda tensor: (tensor.mirror.store() or tensor.plain()).is_shared(),
    **calls.elementwise_in_python(),
}


# Another process gets the weight's panels in shared memory, so that its writes arrive too.


def _received(panels: Tensor, matrix: Matrix, origin: Origin | None, *place: Any) -> Tensor:
    store = Store.around(panels, matrix, origin)
    mirror = StateTensor.of(store).mirror
    mirror.store = lambda: store  # there is no model to hold it
    dtype, *layout = place
    return mirror.wrap(torch.empty(0, dtype=dtype).set_(mirror.contents.untyped_storage(), *layout))


def _send(tensor: StateTensor) -> Any:
    store = tensor.mirror.store()
    if not store or not _is_mirrored(tensor):
        return torch.multiprocessing.reductions.reduce_tensor(tensor.plain())
    place = tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
    return _received, (store.panels, store.matrix, store.origin, *place)


ForkingPickler.register(StateTensor, _send)
