"""Measures what quantizing has cost a model, and which weights are to blame."""

import contextlib
import copy
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from myops.packing import shards

_LEAST_MASK = 9984  # some models fill with -10,000, which bfloat16 rounds to this


class Blame(NamedTuple):
    """With only this weight quantized."""

    error: float | None  # of its layer's result, unless no layer is called for it
    output_error: float


def _floats_in(result: Any) -> list[Tensor]:
    tensors = (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor))
    return [
        (tensor.full_tensor() if shards.is_sharded(tensor) else tensor).clone()  # type: ignore[attr-defined]
        for tensor in tensors
        if tensor.is_floating_point()
    ]


def _difference(got: Tensor, expected: Tensor) -> float:
    """Relative, in norm. NaN and what a mask has filled in count only where the two differ."""
    got, expected = got.double(), expected.double()
    are_equal = (got == expected) | (got.isnan() & expected.isnan())
    distance = float((got - expected).masked_fill(are_equal, 0).norm())
    is_masked = are_equal & (expected.abs() >= _LEAST_MASK)
    size = float(expected.masked_fill(is_masked, 0).nan_to_num(0, 0, 0).norm())
    return distance and (distance / size if size and not math.isnan(distance) else math.inf)


def _error(got: list[Tensor], expected: list[Tensor]) -> float:
    if [tensor.shape for tensor in got] != [tensor.shape for tensor in expected]:
        return math.inf
    return max(map(_difference, got, expected), default=0.0)


def _arguments(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Copies, since a model may write to them, as it does to a cache."""
    inputs = copy.deepcopy(tree_map_only(Tensor, Tensor.detach, inputs))
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return inputs if isinstance(inputs, tuple) else (inputs,), {}


def _dtype_of(weights: Iterator[Tensor]) -> torch.dtype | None:
    return next((weight.dtype for weight in weights if weight.is_floating_point()), None)


@contextlib.contextmanager
def _comparable(*models: nn.Module) -> Iterator[None]:
    """Without dropout, and without the fused encoder layer, which packed weights never take."""
    fused = torch.backends.mha
    with torch.no_grad(), contextlib.ExitStack() as stack:
        stack.callback(fused.set_fastpath_enabled, fused.get_fastpath_enabled())
        fused.set_fastpath_enabled(False)
        for module in (module for model in models for module in model.modules()):
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        yield


def measure(
    model: nn.Module, weights: dict[str, Tensor], reference: nn.Module, inputs: Any
) -> tuple[float, dict[str, Blame]]:
    """The error of the model's output, and the blame of each quantized one among its `weights`."""
    quantized = {name: weight for name, weight in weights.items() if shards.is_quantized(weight)}
    reference = getattr(reference, "_orig_mod", reference)  # or each weight would compile again
    named = dict(reference.named_parameters(remove_duplicate=False))
    paths = {name: name.replace("_orig_mod.", "") for name in quantized}
    exact = {name: named[path] for name, path in paths.items() if path in named}
    for name, weight in quantized.items():
        if name not in exact or exact[name].shape != weight.shape:
            raise ValueError(
                f"myops.describe: the reference has no {name} of size {tuple(weight.shape)}. It "
                "must be the same model before it was quantized."
            )
        if shards.is_sharded(weight) != shards.is_sharded(exact[name]):
            raise ValueError(f"myops.describe: {name} is sharded in only one of the two models")
        if shards.is_quantized(exact[name]):
            raise ValueError(
                f"myops.describe: the reference's {name} is quantized too. pack works in place, "
                "so keep a copy.deepcopy of the model from before."
            )
    dtypes = _dtype_of(iter(weights.values())), _dtype_of(reference.parameters())

    def arguments_in(dtype: torch.dtype | None) -> Any:
        def converted(tensor: Tensor) -> Tensor:
            return tensor.to(dtype) if len({*dtypes}) > 1 and tensor.dtype in dtypes else tensor

        return tree_map_only(Tensor, converted, _arguments(inputs))

    def run_reference(replaced: dict[int, Any], watched: Any) -> Any:
        """Its output, and the first result of each watched weight's layer."""
        results: dict[str, list[Tensor]] = {}

        def note(name: str, _: nn.Module, __: Any, result: Any) -> None:
            if name not in results:
                results[name] = _floats_in(result)

        with contextlib.ExitStack() as stack:
            for name in watched:
                layer = reference.get_submodule(paths[name].rpartition(".")[0])
                stack.enter_context(layer.register_forward_hook(functools.partial(note, name)))
            for held in (module._parameters for module in reference.modules()):
                for attribute, parameter in held.items():
                    if id(parameter) in replaced:
                        stack.callback(held.__setitem__, attribute, parameter)
                        held[attribute] = replaced[id(parameter)]
            args, kwargs = arguments_in(dtypes[1])
            output = reference(*args, **kwargs)
        return _floats_in(output), results

    with _comparable(model, reference):
        expected, of_layers = run_reference({}, quantized)
        if not expected:
            raise ValueError("myops.describe: the reference returns no floating-point tensor")
        args, kwargs = arguments_in(dtypes[0])
        total, blames = _error(_floats_in(model(*args, **kwargs)), expected), {}
        for name, weight in quantized.items():
            output, own = run_reference({id(exact[name]): weight.to(exact[name].dtype)}, [name])
            error = (
                _error(own[name], of_layers[name]) if name in own and name in of_layers else None
            )
            blames[name] = Blame(error, _error(output, expected))
    return total, blames
