"""Results of any structure, as tensors by their path."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

# By a path such as "[0]['values']", which is empty for a lone tensor.
Results = dict[str, Any]


def leaves(nest: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Tuples, named tuples and lists are alike, and so are dictionaries and dataclasses."""
    if dataclasses.is_dataclass(nest) and not isinstance(nest, Mapping | Tensor):
        nest = {field.name: getattr(nest, field.name) for field in dataclasses.fields(nest)}
    if isinstance(nest, Mapping | list | tuple):
        for key, item in nest.items() if isinstance(nest, Mapping) else enumerate(nest):
            yield from leaves(item, f"{path}[{key!r}]")
    else:
        yield path, nest


def _as_tensor(leaf: Any) -> Any:
    if isinstance(leaf, int | float | complex | np.ndarray | np.generic):
        return torch.from_numpy(np.array(leaf))
    if isinstance(leaf, Tensor) and leaf.is_quantized:
        return leaf.dequantize()
    return leaf.to_dense() if isinstance(leaf, Tensor) and leaf.layout != torch.strided else leaf


def results_of(nest: Any) -> Results:
    """Numbers and arrays become tensors. Other leaves, such as None, stay."""
    return {path: _as_tensor(leaf) for path, leaf in leaves(nest)}


def tensors_of(results: Results) -> dict[str, Tensor]:
    return {path: leaf for path, leaf in results.items() if isinstance(leaf, Tensor)}


def naming(path: str) -> str:
    """Starts a sentence about one result of several."""
    return path and (f"in {path}, " if path.startswith("input") else f"in result{path}, ")
