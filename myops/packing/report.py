"""Says what is packed in a model, and why the rest is not."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor, nn

from myops.packing.plan import EXCLUDED, is_layer, reason_to_skip
from myops.packing.weight import PackedWeight

_NOTE = "_myops_left_because"
_VECTOR = "it is no matrix"
_MOST_NAMED = 6  # in a warning


@dataclass(frozen=True)
class Entry:
    """A parameter. `reason` says why it is not packed, or not quantized as `pack` was asked."""

    name: str
    is_packed: bool
    format: str  # such as "int8", or a dtype's name
    bytes: int
    reason: str | None
    tied: tuple[str, ...] = ()  # its other names


@dataclass(frozen=True, repr=False)
class Description:
    """What `myops.describe` returns. It prints as a table."""

    entries: tuple[Entry, ...]

    @property
    def bytes(self) -> int:
        return sum(entry.bytes for entry in self.entries)

    @property
    def packed_bytes(self) -> int:
        return sum(entry.bytes for entry in self.entries if entry.is_packed)

    def __repr__(self) -> str:
        vectors = [entry for entry in self.entries if entry.reason == _VECTOR]
        rows = [("Parameter", "Format", "Bytes", "")]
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
        widths = [max(len(row[i]) for row in rows) for i in range(3)]
        return "\n".join(
            f"{name:{widths[0]}}  {kind:{widths[1]}}  {size:>{widths[2]}}  {remark}".rstrip()
            for name, kind, size, remark in rows
        )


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
    if is_layer(module) and attribute == "weight":
        return reason_to_skip(module, None) or "myops.pack has not seen this weight"
    if isinstance(module, nn.utils.parametrize.ParametrizationList):
        return "the weight is parametrized"
    return f"{type(module).__name__}.{attribute} is no weight of a linear layer or a convolution"


def _entry(names: list[str], module: nn.Module, attribute: str, parameter: Tensor) -> Entry:
    name, *tied = names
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


def describe(model: nn.Module) -> Description:
    """Which parameters are packed, in which format and how many bytes, and why the others are not.

    Print the result for a table, or read its `entries`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"myops.describe: expected a torch.nn.Module, but got {type(model).__name__}"
        )
    found: dict[int, tuple[list[str], nn.Module, str, Tensor]] = {}
    for path, module in _modules_of(model):
        for attribute, parameter in module._parameters.items():
            if parameter is None:
                continue
            names, *place = found.get(id(parameter), ([], module, attribute, parameter))
            names.append(f"{path}.{attribute}" if path else attribute)
            # Of tied modules, a layer has the reason.
            holder = (module, attribute, parameter) if is_layer(module) else place
            found[id(parameter)] = (names, *holder)  # type: ignore[assignment]
    return Description(tuple(_entry(*arguments) for arguments in found.values()))


def what_remains(model: nn.Module, quantizes: bool) -> str | None:
    """If most of the model's bytes are as they were, and not by the user's choice."""
    sizes = {name: _plain_bytes(parameter) for name, parameter in model.named_parameters()}
    left = [
        entry
        for entry in describe(model).entries
        if entry.reason not in (None, EXCLUDED) and (quantizes or not entry.is_packed)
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
