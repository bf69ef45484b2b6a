"""A `DynamicCache` whose keys and values lie in our pages.

Its layers become subclasses of their own classes. One turns plain again as soon as anything asks
for its tensors, so other code may read, write and save them as usual.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import (
    DynamicCache,
    DynamicLayer,
    DynamicSlidingWindowLayer,
    EncoderDecoderCache,
)

from myops.inference.arguments import CannotCompile
from myops.inference.generation.traced import LayerShape

Layout = list[list[LayerShape | None]]  # for self-attention, and then for any cross-attention


class Pages:
    def __init__(self, native: Any) -> None:
        self.native = native
        self.is_whole = True  # until one of its layers turns plain

    def __deepcopy__(self, memo: Any) -> "Pages":
        twin = Pages(self.native.clone())
        twin.is_whole = self.is_whole
        return twin


def _when_plain(name: str) -> property:
    return property(
        lambda layer: getattr(layer.turn_plain(), name),
        lambda layer, value: setattr(layer.turn_plain(), name, value),
    )


class PagedLayer(DynamicLayer):
    _pages: Pages
    _index: int

    keys, values = _when_plain("keys"), _when_plain("values")  # type: ignore[assignment]
    cumulative_length = _when_plain("cumulative_length")
    is_initialized = _when_plain("is_initialized").getter(lambda layer: layer.get_seq_length() > 0)

    def turn_plain(self) -> Any:
        length, held = self.get_seq_length(), self._pages.native.tensors(self._index)
        state = vars(self)
        state.pop("_pages").is_whole = False
        del state["_index"]
        self.__class__ = _PLAIN[type(self)]  # type: ignore[assignment]
        if "sliding_window" in state:
            state["cumulative_length"] = length
            if not state["record_past"]:
                held = [tensor[:, :, 1 - state["sliding_window"] :] for tensor in held]
        state["keys"], state["values"] = held or (None, None)
        state["is_initialized"] = bool(held)
        return self

    def batch(self) -> int:
        return self._pages.native.sizes(self._index)[0]

    def get_seq_length(self) -> int:
        return self._pages.native.sizes(self._index)[1]

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove > 0:
            return self.turn_plain().crop(tokens_to_remove)
        self._pages.native.crop(self._index, self._index + 1, -int(tokens_to_remove))

    def _choose(self, choose: Any) -> None:
        if batch := self.batch():
            chosen = choose(torch.arange(batch)).tolist()
            self._pages.native.select(self._index, self._index + 1, chosen)

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self._pages.native.select(self._index, self._index + 1, beam_idx.tolist())

    def batch_repeat_interleave(self, repeats: int) -> None:
        self._choose(lambda sequences: sequences.repeat_interleave(repeats))

    def batch_select_indices(self, indices: Tensor) -> None:
        self._choose(lambda sequences: sequences[indices])

    def __deepcopy__(self, memo: Any) -> "PagedLayer":
        """The copy shares the pages until either side writes."""
        twin = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.turn_plain().__reduce_ex__(protocol)


class PagedWindowLayer(PagedLayer, DynamicSlidingWindowLayer):
    @property
    def record_past(self) -> bool:
        return vars(self)["record_past"]

    @record_past.setter
    def record_past(self, waits: bool) -> None:
        vars(self)["record_past"] = waits
        self._pages.native.wait_for_crops(self._index, waits)


_PAGED: dict[type, type] = {DynamicLayer: PagedLayer, DynamicSlidingWindowLayer: PagedWindowLayer}
_PLAIN = {paged: plain for plain, paged in _PAGED.items()}


def parts_of(cache: Any) -> list[Any]:
    if type(cache) is EncoderDecoderCache:
        return [cache.self_attention_cache, cache.cross_attention_cache]
    return [cache]


def new_cache(config: Any, has_encoder: bool) -> Any:
    parts = [DynamicCache(config=config) for _ in range(1 + has_encoder)]
    return EncoderDecoderCache(*parts) if has_encoder else parts[0]


def check_kind(cache: Any) -> None:
    for part in parts_of(cache):
        if type(part) is not DynamicCache or part.offloading:
            raise CannotCompile(f"its cache is a {type(part).__name__}")
        for kind in map(type, part.layers):
            if kind not in _PAGED and kind not in _PLAIN:
                raise CannotCompile(f"its cache has a {kind.__name__}")


def _shape_of(layer: Any) -> LayerShape | None:
    if not layer.get_seq_length():
        return None
    if layer.keys.ndim != 4 or layer.keys.shape[:3] != layer.values.shape[:3]:
        raise CannotCompile("its cache holds something other than keys and values")
    return LayerShape.of(layer.keys, layer.values)


def layout_of(cache: Any) -> Layout:
    return [list(map(_shape_of, part.layers)) for part in parts_of(cache)]


def _refuse(cause: str) -> ValueError:
    return ValueError(f"myops.optimize: this cache is from another model: {cause}")


def claim(cache: Any, owner: str) -> None:
    """Two models' caches may have the same sizes."""
    for part in parts_of(cache):
        if part.get_seq_length() and getattr(part, "_myops_owner", owner) != owner:
            raise _refuse("another result of optimize has filled it")
    for part in parts_of(cache):
        part._myops_owner = owner


def _used_layers(cache: Any, layout: Layout) -> Iterator[tuple[int, Any]]:
    """Each with its place in the pages."""
    first = 0
    for part, wanted in zip(parts_of(cache), layout, strict=True):
        for place, (layer, shape) in enumerate(zip(part.layers, wanted, strict=False)):
            if shape:
                yield first + place, layer
        first += len(wanted)


def _pages_in(cache: Any, layout: Layout) -> Pages | None:
    layers = list(_used_layers(cache, layout))
    pages = getattr(layers[0][1], "_pages", None) if layers else None
    are_all = len(layers) == sum(shape is not None for part in layout for shape in part) and all(
        getattr(layer, "_pages", None) is pages and layer._index == index
        for index, layer in layers
        if pages
    )
    return pages if pages and pages.is_whole and are_all else None


def _check_fit(part: Any, wanted: list[LayerShape | None]) -> None:
    found = list(map(_shape_of, part.layers))
    if not any(found):
        return
    counts = [sum(shape is not None for shape in side) for side in (found, wanted)]
    if counts[0] != counts[1]:
        raise _refuse("it has {} layers, but the model has {}".format(*counts))
    for place, (held, shape) in enumerate(zip(found, wanted, strict=False)):
        if held != shape:
            raise _refuse(f"its layer {place} holds {held}, but the model's takes {shape}")
    if len({layer.get_seq_length() for layer in part.layers} - {0}) > 1:
        raise CannotCompile("its cache has layers of several lengths")


def paged(
    cache: Any, layout: Layout, narrows: bool, paddings: Sequence[list[int]], batch: int
) -> Pages:
    """Moves what a plain cache holds into pages. `paddings` has each part's left padding."""
    parts = parts_of(cache)
    if len(parts) != len(layout):
        needed = (DynamicCache, EncoderDecoderCache)[len(layout) - 1].__name__
        raise _refuse(f"its class is {type(cache).__name__}, but this model takes {needed}")
    for layer in (layer for part in parts for layer in part.layers[:1] if layer.get_seq_length()):
        held = layer.batch() if isinstance(layer, PagedLayer) else len(layer.keys)
        if held != batch:
            raise ValueError(
                f"myops.optimize: the cache has {held} sequences, but the input {batch}"
            )
    if pages := _pages_in(cache, layout):
        return pages
    for part, wanted in zip(parts, layout, strict=True):
        for layer in part.layers:
            if isinstance(layer, PagedLayer):
                layer.turn_plain()
        _check_fit(part, wanted)
        part.layers += [DynamicLayer() for _ in wanted[len(part.layers) :]]
    layers, windows = dict(_used_layers(cache, layout)), [0] * sum(map(len, layout))
    for index, layer in layers.items():
        windows[index] = layer.sliding_window if layer.is_sliding else 0
    pages = Pages(torch.classes._myops.PagedCache(windows, narrows))
    for index, layer in layers.items():
        if layer.is_sliding:
            pages.native.wait_for_crops(index, layer.record_past)
        if length := layer.get_seq_length():
            first, padding = length - layer.keys.size(2), paddings[index >= len(layout[0])]
            pages.native.assign(index, layer.keys.detach(), layer.values.detach(), first, padding)
    for index, layer in layers.items():
        vars(layer).update(keys=None, values=None, device=torch.device("cpu"))
        vars(layer).update(_pages=pages, _index=index)
        layer.__class__ = _PAGED[type(layer)]
    return pages
