"""A tensor whose only copy of its values is a packed one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from myops import policy
from myops._library import control, ops
from myops.packing.layout import HELD_BYTES, QUANTIZED_DTYPES, Matrix, View

if TYPE_CHECKING:
    from torch._ops import OpOverload

aten = torch.ops.aten
_linear, _plain_linear = ops.packed_linear.default, nn.functional.linear

DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.float16)


class PackedWeight(Tensor):
    """A weight that `myops.pack` has packed, or a view of one.

    Products, convolutions and embeddings read the panels. Any other operator gets an unpacked copy,
    and if it writes to that, the panels are packed again.
    """

    panels: Tensor
    matrix: Matrix
    place: View
    is_whole: bool
    is_linear: bool  # whole, and output by input features
    is_factor: bool  # whole, and input by output features

    def __new__(cls, panels: Tensor, matrix: Matrix, place: View) -> PackedWeight:
        own = Tensor._make_wrapper_subclass(cls, *place, dtype=matrix.dtype, device=panels.device)
        if type(panels) is Tensor:  # `plain.data = own` takes this storage, which has no memory
            control.forbid_data(own.untyped_storage(), _refusal("lend its memory"))
        return own

    def __init__(self, panels: Tensor, matrix: Matrix, place: View) -> None:
        self.panels, self.matrix, self.place = panels, matrix, place
        self.is_whole = place == matrix.whole
        is_flipped = place == (matrix.shape[::-1], matrix.strides[::-1], 0)
        is_linear, is_factor = (self.is_whole, is_flipped) if not matrix.taps else (False, False)
        self.is_linear = is_factor if matrix.is_transposed else is_linear
        self.is_factor = is_linear if matrix.is_transposed else is_factor

    @staticmethod
    def of(values: Tensor, is_transposed: bool, bits: int | None = None) -> PackedWeight:
        matrix = Matrix.of(values, is_transposed, bits)
        return PackedWeight(matrix.pack(values.detach()), matrix, matrix.whole)

    def unpack(self) -> Tensor:
        """A plain copy of the values."""
        whole = self.matrix.unpack(self.panels)
        return whole if self.is_whole else whole.as_strided(*self.place)

    def _repack(self, whole: Tensor) -> None:
        self.panels.copy_(self.matrix.pack(whole))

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
        return PackedWeight(inner["panels"], *description)

    def _stable_hash_for_caching(self) -> str:
        return repr((self.matrix, self.place, self.panels.shape, self.requires_grad))

    # A pickle holds the quantized bytes, or values that are packed for the processor that loads it.

    def __reduce_ex__(self, protocol: Any) -> Any:
        matrix, is_parameter = self.matrix, isinstance(self, nn.Parameter)
        if self.is_whole and matrix.bits:
            requires_grad = self.requires_grad if is_parameter else None
            return quantized_weight, (
                self.panels.view(torch.uint8),
                matrix.dtype,
                matrix.is_transposed,
                requires_grad,
            )
        if not is_parameter or not self.is_whole:
            return self.unpack().__reduce_ex__(protocol)
        return packed_parameter, (self.unpack(), matrix.is_transposed, self.requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        own = PackedWeight(copy.deepcopy(self.panels, memo), self.matrix, self.place)
        return nn.Parameter(own, self.requires_grad) if isinstance(self, nn.Parameter) else own

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        # nn.Parameter calls this, whatever the flag. A traced stand-in must have no hook.
        if not self._backward_hooks and type(self.panels) is Tensor and not self.is_inference():
            super().requires_grad_(True).register_hook(_refuse_gradient)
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
            ):
                return _linear(input, weight.panels, bias, weight.matrix.out_features)
        with torch._C.DisableTorchFunctionSubclass():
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
        result = OPERATORS[op](*args, **kwargs) if op in OPERATORS else None
        if result is not None:
            return result
        if op._can_decompose():  # inference mode has left that to us
            return op.decompose(*args, **kwargs)
        if torch.Tag.inplace_view in op.tags:
            _refuse(f"be the argument of {op}")
        if op.is_view:
            return _view(op, args, kwargs)
        return _on_unpacked_copies(op, args, kwargs)


def reason_not_to_pack(values: Tensor, bits: int | None = None) -> str | None:
    if not values.is_cpu:
        return f"the weight is on the {values.device.type} device"
    if values.dtype not in DTYPES or values.layout is not torch.strided or values.dim() < 2:
        return "the weight is not a dense floating-point matrix"
    if values.dim() > 2:
        return (
            None
            if 0 not in values.shape and values.dim() <= 5
            else "no convolution has such a weight"
        )
    if bits and values.dtype in QUANTIZED_DTYPES:
        return None
    # Of a size at which packing cannot make up for kernels that are behind ATen's.
    square = torch.empty(64, 64, dtype=values.dtype, device="meta")
    return policy.reason_to_leave(ops.mm.default, (square, square), device="cpu")


# Pickles name the next two functions.


def packed_parameter(
    values: Tensor, is_transposed: bool, requires_grad: bool, bits: int | None = None
) -> nn.Parameter:
    with torch.inference_mode(False):
        return nn.Parameter(PackedWeight.of(values, is_transposed, bits), requires_grad)


def quantized_weight(
    saved: Tensor, dtype: torch.dtype, is_transposed: bool, requires_grad: bool | None = None
) -> PackedWeight:
    """Checks saved bytes, and wraps a copy of them: in a parameter, if `requires_grad` is given."""
    with torch.inference_mode(False):
        panels = saved.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        bits, out_features, in_features = control.describe_quantized(panels)
        matrix = Matrix(out_features, in_features, dtype, is_transposed, bits=bits)
        weight = PackedWeight(panels.view(HELD_BYTES), matrix, matrix.whole)
        return weight if requires_grad is None else nn.Parameter(weight, requires_grad)  # type: ignore[return-value]


def become(parameter: Tensor, other: nn.Parameter) -> None:
    """Keeps the identity of `parameter`, and so its ties. Raises if it is in use."""
    torch.utils.swap_tensors(parameter, other)
    parameter._backward_hooks = None  # these stay with the object
    parameter.requires_grad_(parameter.requires_grad)


def _refusal(what: str) -> str:
    return (
        f"myops.pack: a packed weight cannot {what}. `weight.unpack()` gives a plain copy, which "
        "can also replace the layer's parameter."
    )


def _refuse(what: str) -> NoReturn:
    raise RuntimeError(_refusal(what))


def _refuse_gradient(_: Tensor) -> NoReturn:
    raise RuntimeError(
        "myops.pack: a packed weight has no gradient, since it is laid out for inference. Freeze "
        "it with requires_grad_(False), or keep its layer trainable with pack(exclude=...)."
    )


# Operators, below autograd. None means that the general way has to serve the call.


def _view(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    weight, *rest = args
    if not isinstance(weight, PackedWeight):  # which only lends its size
        return _on_unpacked_copies(op, args, kwargs)
    whole = torch.empty(weight.matrix.shape, dtype=weight.matrix.dtype, device="meta")

    def wrap(own: Tensor) -> Tensor:
        if own.dtype != whole.dtype or own.is_neg():
            _refuse(f"be viewed by {op}")
        place = View(tuple(own.shape), own.stride(), own.storage_offset())  # type: ignore[arg-type]
        with torch.inference_mode(weight.is_inference()):  # as its version counter is shared
            return PackedWeight(weight.panels, weight.matrix, place)

    views = tree_map(wrap, op(whole.as_strided(*weight.place), *rest, **kwargs))
    if type(weight.panels) is Tensor:  # only tracers need to see a shared storage
        return views
    return return_and_correct_aliasing(op, tuple(args), dict(kwargs), views)


def _written(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Any]:
    for index, argument in enumerate(op._schema.arguments):
        if argument.alias_info and argument.alias_info.is_write:
            yield from tree_leaves(args[index] if index < len(args) else kwargs.get(argument.name))


def _on_unpacked_copies(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    wholes: dict[int, Tensor] = {}
    copies: dict[int, Tensor] = {}

    def unpacked(weight: PackedWeight) -> Tensor:
        if id(weight.panels) not in wholes:
            wholes[id(weight.panels)] = weight.matrix.unpack(weight.panels)
        return copies.setdefault(id(weight), wholes[id(weight.panels)].as_strided(*weight.place))

    plain_args, plain_kwargs = tree_map_only(PackedWeight, unpacked, (args, kwargs))
    result = op(*plain_args, **plain_kwargs)
    written = [own for own in _written(op, args, kwargs) if isinstance(own, PackedWeight)]
    if any(copies[id(weight)].shape != weight.place.shape for weight in written):
        _refuse(f"be resized by {op}")
    for weight in written:
        weight._repack(wholes[id(weight.panels)])
    originals = {id(copies[id(weight)]): weight for weight in written}
    return tree_map(lambda own: originals.get(id(own), own), result)


def fits(input: Any, bias: Any) -> bool:
    """Whether the packed kernel takes these. If not, torch's own call gives the answer."""
    return (
        isinstance(input, Tensor)
        and not isinstance(input, PackedWeight)
        and not isinstance(bias, PackedWeight)
        and input.layout is torch.strided
        and not input.is_nested
    )


def uncast(
    apply: Callable[[Tensor, Tensor | None], Tensor],
    input: Tensor,
    bias: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    """Under autocast, converting a weight would take longer than the narrower product saves."""
    if not torch.is_autocast_enabled("cpu") or torch.float64 in (input.dtype, dtype):
        return apply(input, bias)
    with torch.autocast("cpu", enabled=False):
        result = apply(input.to(dtype), None if bias is None else bias.to(dtype))
    return result.to(torch.get_autocast_dtype("cpu"))


def _converted(weight: PackedWeight, **options: Any) -> Tensor:
    """What `.to()` gives stays packed where it can, so that a converted model does."""
    if weight.is_whole and weight.matrix.bits:
        sample = aten._to_copy.default(weight.panels.new_empty(0, dtype=weight.dtype), **options)
        if sample.is_cpu and sample.dtype in QUANTIZED_DTYPES:
            matrix = weight.matrix._replace(dtype=sample.dtype)
            return PackedWeight(weight.panels.clone(), matrix, weight.place)
    values = aten._to_copy.default(weight.unpack(), **options)
    if weight.is_whole and reason_not_to_pack(values) is None:
        return PackedWeight.of(values, weight.matrix.is_transposed)
    return values


def _overwrite(weight: Any, values: Any, non_blocking: bool = False) -> Any:
    if not (isinstance(weight, PackedWeight) and weight.is_whole):
        return None
    if isinstance(values, PackedWeight) and values.is_whole and values.matrix == weight.matrix:
        weight.panels.copy_(values.panels)  # quantizing again would change the values
        return weight
    if type(values) is not Tensor:
        return None
    whole = values.to(weight.panels.device, weight.matrix.dtype).expand(weight.matrix.shape)
    weight._repack(whole)
    return weight


# The modules for products and convolutions add theirs, here and to FUNCTIONS.
OPERATORS: dict[OpOverload, Callable[..., Any]] = {
    aten._to_copy.default: _converted,
    aten.copy_.default: _overwrite,
}


# Functions, above autograd, that would miss the values.


def _set_data(target: PackedWeight, values: Tensor) -> None:
    """torch would give the tensor new memory, which the kernels do not read."""
    if not target.is_whole:
        _refuse("be given new data through a view")
    matrix = target.matrix
    if isinstance(values, PackedWeight):
        if values.is_whole and values.matrix == matrix:
            target.panels = values.panels
            return
        if values.is_whole and values.matrix.bits and isinstance(target, nn.Parameter):
            become(target, nn.Parameter(values.detach(), target.requires_grad))
            return
        values = values.unpack()
    is_alike = (values.shape, values.dtype, values.device) == (
        matrix.shape,
        matrix.dtype,
        target.device,
    )
    # A parameter takes on the new memory format too, as `model.to` expects.
    is_parameter = isinstance(target, nn.Parameter)
    is_transposed, bits = matrix.is_transposed, matrix.bits
    if is_alike and (not is_parameter or Matrix.of(values, is_transposed, bits) == matrix):
        with torch.inference_mode(False):  # earlier results of `.data` keep the old panels
            target.panels = matrix.pack(values.detach())
    elif not is_parameter:
        _refuse("be given data of another size, dtype or device through an alias")
    elif reason_not_to_pack(values, bits):
        become(target, nn.Parameter(values.detach(), target.requires_grad))
    else:
        become(target, packed_parameter(values, is_transposed, target.requires_grad, bits))


def _without_memory(name: str) -> Callable[..., Any]:
    return lambda *_, **__: _refuse(f"show its memory through {name}()")


FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    Tensor.data_ptr: lambda weight: weight.panels.data_ptr(),  # by which libraries find ties
    Tensor.tolist: lambda weight: weight.unpack().tolist(),
    Tensor.numpy: _without_memory("numpy"),
    Tensor.__array__: _without_memory("__array__"),
    Tensor.__dlpack__: _without_memory("__dlpack__"),
    Tensor.share_memory_: lambda weight: (weight.panels.share_memory_(), weight)[1],
}
