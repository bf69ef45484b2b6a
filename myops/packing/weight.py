"""A tensor whose only copy of its values is a packed one."""

from __future__ import annotations

import copy
import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor, nn
from torch._ops import HigherOrderOperator
from torch.utils._pytree import tree_leaves

from myops._library import control, ops
from myops.packing import graphs
from myops.packing.layout import Matrix, View
from myops.packing.quantized import read_quantized
from myops.packing.store import Origin, Store, refusal, refuse

if TYPE_CHECKING:
    from torch._ops import OpOverload

_linear, _plain_linear = ops.packed_linear.default, nn.functional.linear

# What a packed weight does itself: functions above autograd, and operators below it. An operator's
# rule returns None for a call that the rule under the key None has to serve.
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}
OPERATORS: dict[OpOverload | None, Callable[..., Any]] = {}

_FIELDS = ("store", "place", "is_whole", "is_linear", "is_right_operand", "refusal", "_is_param")


class PackedWeight(Tensor):
    """A weight that `myops.pack` has packed, or a view of one.

    Products, convolutions and embeddings read the panels. Any other operator gets an unpacked copy,
    and if it writes to that, the panels are packed again.
    """

    store: Store
    place: View
    is_whole: bool
    is_linear: bool  # whole, and output by input features
    is_right_operand: bool  # whole, and input by output features

    def __new__(cls, data: Tensor, requires_grad: bool = True) -> PackedWeight:
        """As nn.Parameter, for tools that call `type(parameter)`. Plain values stay plain."""
        return nn.Parameter(data, requires_grad)  # type: ignore[return-value]

    def __init__(self, data: Tensor, requires_grad: bool = True) -> None:
        pass

    @staticmethod
    def on(store: Store, place: View | None = None) -> PackedWeight:
        matrix, whole = store.matrix, store.matrix.whole
        place = place or whole
        weight = Tensor._make_wrapper_subclass(
            PackedWeight, *place, dtype=matrix.dtype, device=store.panels.device
        )
        if not store.is_traced and store.panels.is_cpu:
            # It has no memory, and `plain.data = weight` would take it.
            storage: Any = weight.untyped_storage()
            control.forbid_data(storage, refusal("lend its memory"))
            storage.is_shared = store.is_shared  # where that error would end the process
        weight.store, weight.place, weight.is_whole = store, place, place == whole
        is_flipped = place == (matrix.shape[::-1], matrix.strides[::-1], 0)
        is_straight, is_flipped = (False, False) if matrix.taps else (weight.is_whole, is_flipped)
        weight.is_linear = is_flipped if matrix.is_transposed else is_straight
        weight.is_right_operand = is_straight if matrix.is_transposed else is_flipped
        return weight

    @property
    def panels(self) -> Tensor:
        return self.store.panels

    @property
    def matrix(self) -> Matrix:
        return self.store.matrix

    def unpack(self) -> Tensor:
        """A plain copy of the values."""
        whole = self.matrix.unpack(self.panels)
        return whole if self.is_whole else whole.as_strided(*self.place)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        bits = f", bits={self.matrix.bits}" if self.matrix.bits else ""
        return f"PackedWeight(size={self.place.shape}, dtype={self.matrix.dtype}{bits})"

    # Tracing

    def __tensor_flatten__(self) -> tuple[list[str], tuple[Matrix, View]]:
        return ["panels"], (self.matrix, self.place)

    @staticmethod
    def __tensor_unflatten__(
        inner: Mapping[str, Tensor], description: tuple[Matrix, View], *_: object
    ) -> PackedWeight:
        matrix, place = description
        return PackedWeight.on(Store.around(inner["panels"], matrix), place)

    def _stable_hash_for_caching(self) -> str:
        return repr((self.matrix, self.place, self.panels.shape, self.requires_grad))

    # A pickle holds the quantized bytes, or values that are packed for the processor that loads it.

    def __reduce_ex__(self, protocol: Any) -> Any:
        matrix, is_parameter = self.matrix, isinstance(self, nn.Parameter)
        notes = (self.store.origin or Origin())._asdict(), attributes_of(self)
        if self.is_whole and matrix.bits:
            saved, requires_grad = self.panels.view(torch.uint8), _requires_grad(self)
            arguments = saved, matrix.dtype, matrix.is_transposed, requires_grad
            return quantized_weight, (*arguments, *notes)
        if not is_parameter or not self.is_whole:
            plain = self.unpack().requires_grad_(self.requires_grad)
            return (
                nn.Parameter(plain, self.requires_grad) if is_parameter else plain
            ).__reduce_ex__(protocol)
        return packed_parameter, (self.unpack(), matrix.is_transposed, self.requires_grad, *notes)

    def __copy__(self) -> Tensor:
        return wrapped(self.store, _requires_grad(self), attributes_of(self), self.place)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        store = self.store
        if id(store) not in memo:
            with torch.inference_mode(False):
                memo[id(store)] = Store(
                    copy.deepcopy(store.panels, memo), store.matrix, store.origin
                )
        return wrapped(memo[id(store)], _requires_grad(self), {}, self.place)

    def as_subclass(self, cls: type) -> NoReturn:
        refuse("become another class of tensor")

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        _refuse_gradients(self)  # nn.Parameter calls this, whatever the flag
        return super().requires_grad_(requires_grad)

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        # nn.Linear in inference, where each step of Python counts: the weights empty the caches.
        if function is _plain_linear and len(args) == 3 and not torch.is_grad_enabled():
            input, weight, bias = args
            if (
                type(input) is Tensor
                and type(weight) is cls
                and type(bias) is not cls
                and weight.is_linear
                and input.layout is torch.strided
                and not (input.is_nested or torch._C._is_any_autocast_enabled())
                and not torch._C._is_tracing()
            ):
                store = weight.store
                return _linear(input, store.panels, bias, store.matrix.out_features)
        with torch._C.DisableTorchFunctionSubclass():
            if isinstance(function, HigherOrderOperator):
                return FUNCTIONS[HigherOrderOperator](function, args, kwargs or {})
            return FUNCTIONS.get(function, function)(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        op: OpOverload,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        for weight in () if op.is_view else tree_leaves(args):
            if isinstance(weight, PackedWeight):
                graphs.note_use(weight.store)
        result = OPERATORS[op](*args, **kwargs) if op in OPERATORS else None
        return OPERATORS[None](op, args, kwargs) if result is None else result


graphs.hide_from_dynamo(PackedWeight)


def _requires_grad(weight: PackedWeight) -> bool | None:
    return weight.requires_grad if isinstance(weight, nn.Parameter) else None


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    """Those that users and libraries have set."""
    return {name: value for name, value in vars(tensor).items() if name not in _FIELDS}


def wrapped(
    store: Store,
    requires_grad: bool | None = None,
    attributes: Mapping[str, Any] | None = None,
    place: View | None = None,
) -> PackedWeight:
    """A parameter, if `requires_grad` is given."""
    importlib.import_module("myops.packing.torch_hooks")
    with torch.inference_mode(False):
        weight: Any = PackedWeight.on(store, place)
        if requires_grad is not None:  # as nn.Parameter would, without a second tensor
            weight._is_param = True
            with torch._C.DisableTorchFunctionSubclass():
                weight.requires_grad_(requires_grad)
    vars(weight).update(attributes or {})
    return weight


def become(tensor: Any, other: Tensor) -> None:
    """`tensor.data = other`, for plain and packed tensors in any pairing. It keeps its identity,
    and so its ties, hooks and attributes."""
    is_parameter = isinstance(tensor, nn.Parameter)
    if isinstance(other, PackedWeight) and isinstance(tensor, PackedWeight):
        other.store.origin = other.store.origin or tensor.store.origin
    fields = {name: vars(other)[name] for name in _FIELDS[:-2] if isinstance(other, PackedWeight)}
    if "refusal" in vars(tensor):
        vars(tensor).pop("refusal").remove()
    with torch._C.DisableTorchFunction():
        control.become(tensor, other)
    if fields:
        vars(tensor).update(fields, _is_param=is_parameter)
        tensor.__class__ = PackedWeight
        _refuse_gradients(tensor)
    else:
        tensor.__class__ = nn.Parameter if is_parameter else Tensor
        tensor.__dict__ = attributes_of(tensor)


def _refuse_gradients(weight: Any) -> None:
    # A traced stand-in must have no hook.
    if "refusal" in vars(weight) or weight.store.is_traced:
        return
    with torch._C.DisableTorchFunctionSubclass():
        if weight.is_inference() or not weight.is_leaf:
            return
        before, weight.requires_grad = weight.requires_grad, True
        hook = functools.partial(_refuse_gradient, weight.store.origin or Origin())
        weight.refusal = weight.register_hook(hook)
        weight.requires_grad = before


def _refuse_gradient(origin: Origin, _: Tensor) -> NoReturn:
    exclude = list(origin.exclude) or "..."
    raise RuntimeError(
        f"myops.pack: cannot train {origin.layer}: a packed weight has no gradient, since it is "
        "laid out for inference. Freeze it with requires_grad_(False), replace it with "
        f"nn.Parameter(weight.unpack()), or keep it trainable with pack(model, exclude={exclude})."
    )


# Pickles name the next two functions. Those of version 1 end before `origin`.


def packed_parameter(
    values: Tensor,
    is_transposed: bool,
    requires_grad: bool,
    origin: Mapping[str, Any] | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> PackedWeight:
    store = Store.of(values, Matrix.of(values, is_transposed), Origin(**origin or {}))
    return wrapped(store, requires_grad, attributes)


def quantized_weight(
    saved: Tensor,
    dtype: torch.dtype,
    is_transposed: bool,
    requires_grad: bool | None = None,
    origin: Mapping[str, Any] | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> PackedWeight:
    store = read_quantized(saved, dtype, is_transposed)
    store.origin = Origin(**origin) if origin else store.origin
    return wrapped(store, requires_grad, attributes)


torch.serialization.add_safe_globals([packed_parameter, quantized_weight])


# Another process gets the panels in shared memory, as it gets any tensor.


def _received(panels: Tensor, matrix: Matrix, origin: Origin | None, *others: Any) -> PackedWeight:
    return wrapped(Store.around(panels, matrix, origin), *others)


def _send(weight: PackedWeight) -> Any:
    store, others = weight.store, (_requires_grad(weight), None, weight.place)
    return _received, (store.panels, store.matrix, store.origin, *others)


ForkingPickler.register(PackedWeight, _send)
