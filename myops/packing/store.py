"""The memory behind a packed weight, which all of its views share."""

from __future__ import annotations

import threading
import warnings
import weakref
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import torch
from torch import Tensor

from myops.packing import graphs
from myops.packing.formats import BY_BITS, Format
from myops.packing.layout import Matrix

if TYPE_CHECKING:
    from myops.packing.state import Mirror

# A write reads a whole weight and packs it again, so two at once would lose one.
writing = threading.RLock()

# By the panels' storage. A view that comes out of compiled code or another process finds its store.
_stores: weakref.WeakValueDictionary[int, Store] = weakref.WeakValueDictionary()


class Origin(NamedTuple):
    """What `pack` knew about the weight's layer."""

    layer: str = "a layer"
    bits: int | None = None  # that the user asked for
    reason_for_floats: str | None = None  # in spite of `bits`
    exclude: tuple[str, ...] = ()  # which would keep it trainable

    @property
    def format(self) -> Format | None:
        """That which the weight is to have."""
        return BY_BITS[self.bits] if self.bits and not self.reason_for_floats else None


class Store:
    # Whether compiled code may write to panels, which no Python then sees.
    are_written_by_graphs = False

    def __init__(self, panels: Tensor, matrix: Matrix, origin: Origin | None = None) -> None:
        """Without an origin it is a temporary, such as the result of `.to()`."""
        self.origin = origin
        self.writes = 0
        self.input = object()  # tells the inputs of a graph apart
        self.mirrors: weakref.WeakSet[Mirror] = weakref.WeakSet()
        self._hold(panels, matrix)

    @staticmethod
    def around(panels: Tensor, matrix: Matrix, origin: Origin | None = None) -> Store:
        found = _stores.get(panels.untyped_storage()._cdata) if type(panels) is Tensor else None
        is_current = found and found.matrix == matrix and found.panels.is_set_to(panels)
        return found if found and is_current else Store(panels, matrix, origin)

    @staticmethod
    def of(values: Tensor, matrix: Matrix, origin: Origin | None = None) -> Store:
        with torch.inference_mode(False):
            return Store(matrix.pack(values.detach()), matrix, origin)

    def _hold(self, panels: Tensor, matrix: Matrix) -> None:
        self.panels, self.matrix = panels, matrix
        if not self.is_traced:
            _stores[panels.untyped_storage()._cdata] = self

    def __del__(self) -> None:
        for mirror in self.mirrors:
            mirror.follow(self)

    @property
    def is_traced(self) -> bool:
        return type(self.panels) is not Tensor

    @property
    def layer(self) -> str:
        return (self.origin or Origin()).layer

    def is_shared(self) -> bool:
        return self.panels.is_cpu and self.panels.is_shared()

    def unpack(self) -> Tensor:
        return self.matrix.unpack(self.panels)

    def holds(self, values: Tensor) -> bool:
        is_alike = (values.dtype, values.device) == (self.matrix.dtype, self.panels.device)
        return is_alike and not values.is_meta and torch.equal(self.unpack(), values)

    def check_format_can_change(self) -> None:
        if self.is_traced:  # Dynamo then runs the write eagerly
            raise NotImplementedError(
                "myops.pack: a write turns a quantized weight to floats, which a graph cannot do. "
                "Compile without fullgraph=True, or pack(exclude=...) that layer."
            )
        if self.is_shared():
            raise RuntimeError(
                f"myops.pack: the weight of {self.layer} is in shared memory, where other "
                "processes would miss its change of format. Write to it before it is shared, or "
                "to a copy.deepcopy of the model."
            )

    def warn_of_floats(self) -> None:
        if self.origin and (format := self.matrix.format):
            warnings.warn(
                f"myops.pack: floats were written to the {format.name} weight of "
                f"{self.layer}, which now holds floats. myops.pack quantizes it again.",
                stacklevel=2,
            )

    def write(self, values: Tensor, before: Tensor | None = None) -> None:
        """Takes new values for the whole weight, exactly. `before` has the panels that they were
        made from, if other processes may have written since."""
        if not self.matrix.bits:
            panels = self.matrix.pack(values)
            if before is None:
                return self.take(panels, self.matrix)
            old, new, shared = (
                tensor.view(torch.uint8) for tensor in (before, panels, self.panels)
            )
            is_changed = (old != new).view(-1, panels.itemsize).any(1, keepdim=True)
            shared.view(-1, panels.itemsize).masked_scatter_(
                is_changed, new.view(-1, panels.itemsize).masked_select(is_changed)
            )
            self._count_write()
        elif self.is_traced or not self.holds(values):
            self.check_format_can_change()
            floats = Store.of(values, self.matrix._replace(bits=None))
            self.warn_of_floats()
            self.take(floats.panels, floats.matrix)

    def take(self, panels: Tensor, matrix: Matrix) -> None:
        """Copies panels, which may have another format."""
        if self.matrix.encoded_like(matrix) == self.matrix and panels.shape == self.panels.shape:
            self.panels.copy_(panels)
            self._count_write()
            return
        self.check_format_can_change()
        self._count_write()
        with torch.inference_mode(False):
            self._hold(panels.to(self.panels.device, copy=True), matrix)
        for mirror in self.mirrors:  # whose dtype and size change
            mirror.follow(self)

    def _count_write(self) -> None:
        self.writes += 1
        if self.is_traced:
            graphs.note_use(self, writes=True)
            Store.are_written_by_graphs = True
        elif not self.panels.is_inference():  # a backward pass that has saved them must raise
            torch.autograd.graph.increment_version(self.panels)

    @property
    def stamp(self) -> int | None:
        """Changes with the values. None if they can change unseen."""
        return None if self.is_shared() or Store.are_written_by_graphs else self.writes


def refusal(what: str) -> str:
    return (
        f"myops.pack: a packed weight cannot {what}. `weight.unpack()` gives a plain copy, which "
        "can also replace the layer's parameter."
    )


def refuse(what: str) -> NoReturn:
    raise RuntimeError(refusal(what))
