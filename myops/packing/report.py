"""Says what is packed in a model, and why the rest is not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn

from myops.packing import errors, modules, shards
from myops.packing.plan import EXCLUDED, TRAINED, Slot, reason_to_skip
from myops.packing.weight import PackedWeight

_NOTE = "_myops_left_because"
_VECTOR = "it is no matrix"
_MOST_NAMED = 6  # in a warning
_MOST_BLAMED = 10  # in the table


@dataclass(frozen=True)
class Entry:
    """A parameter. `reason` says why it is not packed, or not quantized as `pack` was asked."""

    name: str
    is_packed: bool
    format: str  # such as "int8", or a dtype's name
    bytes: int
    reason: str | None
    tied: tuple[str, ...] = ()  # its other names
    # With a reference, and only this weight quantized: of its layer's result, and of the model's.
    error: float | None = None
    output_error: float | None = None


def _table(rows: list[tuple[str, ...]], alignments: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(map("{:{}{}}".format, row, alignments, widths)).rstrip() for row in rows
    )


def _percent(error: float | None) -> str:
    return "" if error is None else f"{error:.2%}"


@dataclass(frozen=True, repr=False)
class Description:
    """What `myops.describe` returns. It prints as a table."""

    entries: tuple[Entry, ...]
    error: float | None = None  # of the model's output, with a reference

    @property
    def worst(self) -> tuple[Entry, ...]:
        """The measured weights, from the one that harms the output most."""
        measured = (entry for entry in self.entries if entry.output_error is not None)
        return tuple(sorted(measured, key=lambda entry: -(entry.output_error or 0)))

    @property
    def bytes(self) -> int:
        return sum(entry.bytes for entry in self.entries)

    @property
    def packed_bytes(self) -> int:
        return sum(entry.bytes for entry in self.entries if entry.is_packed)

    def __repr__(self) -> str:
        if self.error is None:
            return self._sizes()
        rows: list[tuple[str, ...]] = [("Quantized alone", "Format", "Its layer", "The output")]
        rows += [
            (entry.name, entry.format, _percent(entry.error), _percent(entry.output_error))
            for entry in self.worst[:_MOST_BLAMED]
        ]
        rows.append(("The whole model", "", "", _percent(self.error)))
        return f"{self._sizes()}\n\n{_table(rows, '<<>>')}"

    def _sizes(self) -> str:
        vectors = [entry for entry in self.entries if entry.reason == _VECTOR]
        rows: list[tuple[str, ...]] = [("Parameter", "Format", "Bytes", "")]
        for entry in self.entries:
            state = "packed" if entry.is_packed else "not packed"
            remark = f"{state}: {entry.reason}" if entry.reason else state
            tie = f"; tied to {', '.join(entry.tied)}" if entry.tied else ""
            if entry.reason != _VECTOR:
                rows.append((entry.name, entry.format, f"{entry.bytes:,}", remark + tie))
        if vectors:
            formats = ", ".join(sorted({entry.format for entry in vectors}))
            size = sum(entry.bytes for entry in vectors)
            name = f"biases and other vectors ({len(vectors)})"
            rows.append((name, formats, f"{size:,}", "not packed: only matrices are"))
        rows.append(("Total", "", f"{self.bytes:,}", f"{self.packed_bytes:,} of them packed"))
        return _table(rows, "<<><")


def note(module: nn.Module, reason: str | None) -> None:
    """Remembers why `pack` has left the module's parameters."""
    vars(module).pop(_NOTE, None)
    if reason and module._parameters:
        vars(module)[_NOTE] = reason


def _reason_for_plain(module: nn.Module, attribute: str, parameter: Tensor) -> str:
    if not nn.parameter.is_lazy(parameter) and parameter.dim() < 2:
        return _VECTOR
    if _NOTE in vars(module):
        return vars(module)[_NOTE]
    if attribute in modules.weights_of(module):
        return (
            reason_to_skip(Slot("", module, attribute), None)
            or "myops.pack has not seen this weight"
        )
    if isinstance(module, nn.utils.parametrize.ParametrizationList):
        return "the weight is parametrized"
    return f"{type(module).__name__}.{attribute} is no weight of a layer that myops packs"


def _entry(names: list[str], module: nn.Module, attribute: str, parameter: Tensor) -> Entry:
    (name, *tied), parameter = names, shards.local(parameter)
    kind = str(parameter.dtype).removeprefix("torch.")
    if not isinstance(parameter, PackedWeight):
        reason = _reason_for_plain(module, attribute, parameter)
        return Entry(name, False, kind, _plain_bytes(parameter), reason, tuple(tied))
    format, origin, cause = parameter.matrix.format, parameter.store.origin, None
    if origin and not format:
        cause = "floats were written to it" if origin.format else origin.reason_for_floats
    size = parameter.panels.nbytes
    return Entry(name, True, format.name if format else kind, size, cause, tuple(tied))


def _plain_bytes(parameter: Tensor) -> int:
    return 0 if nn.parameter.is_lazy(parameter) else parameter.numel() * parameter.itemsize


def _modules_of(model: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Also those that an optimized model keeps to itself."""
    for path, module in model.named_modules(prefix=prefix, remove_duplicate=False):
        if held := getattr(type(module), "_myops_held", None):
            yield from _modules_of(held(module), path)
        else:
            yield path, module


def describe(
    model: nn.Module, reference: nn.Module | None = None, inputs: Any = None
) -> Description:
    """Which parameters are packed, in which format and how many bytes, and why the others are not.

    Print the result for a table, or read its `entries`.

    `reference` is the model before it was quantized, and `inputs` a tensor, a tuple of arguments or
    a dict of keyword arguments. With both, the result also has the output's `error` and the `worst`
    weights. That takes a forward pass for each quantized weight.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"myops.describe: expected a torch.nn.Module, but got {type(model).__name__}"
        )
    if (reference is None) != (inputs is None) or not isinstance(reference, nn.Module | None):
        raise TypeError(
            "myops.describe: to measure errors, give both `inputs` and a torch.nn.Module as the "
            "`reference`"
        )
    found: dict[int, tuple[list[str], nn.Module, str, Tensor]] = {}
    for path, module in _modules_of(model):
        for attribute, parameter in module._parameters.items():
            if parameter is None:
                continue
            names, *place = found.get(id(parameter), ([], module, attribute, parameter))
            names.append(f"{path}.{attribute}" if path else attribute)
            # Of tied modules, a layer has the reason.
            holder = (module, attribute, parameter) if modules.is_linear(module) else place
            found[id(parameter)] = (names, *holder)  # type: ignore[assignment]
    entries = tuple(_entry(*arguments) for arguments in found.values())
    if reference is None:
        return Description(entries)
    weights = {names[0]: parameter for names, *_, parameter in found.values()}
    error, blames = errors.measure(model, weights, reference, inputs)
    blamed = (replace(e, **blames[e.name]._asdict()) if e.name in blames else e for e in entries)
    return Description(tuple(blamed), error)


def what_remains(model: nn.Module, quantizes: bool) -> str | None:
    """If most of the model's bytes are as they were, and not by the user's choice."""
    sizes = {name: _plain_bytes(shards.local(held)) for name, held in model.named_parameters()}
    left = [
        entry
        for entry in describe(model).entries
        if entry.reason not in (None, EXCLUDED, TRAINED) and (quantizes or not entry.is_packed)
    ]
    share = sum(sizes[entry.name] for entry in left) / max(sum(sizes.values()), 1)
    if share <= 0.5:
        return None
    matrices = [entry for entry in left if entry.reason != _VECTOR] or left
    matrices.sort(key=lambda entry: -sizes[entry.name])
    names = ", ".join(entry.name for entry in matrices[:_MOST_NAMED])
    more = f" and {len(matrices) - _MOST_NAMED} more" if len(matrices) > _MOST_NAMED else ""
    return (
        f"{share:.0%} of the model's bytes are not {'quantized' if quantizes else 'packed'}: "
        f"{names}{more}. For the largest, {matrices[0].reason}. myops.describe(model) lists all."
    )
