"""Which layers get more bits than the rest, by their place in the model alone."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

# Of the weights. At 8.25 bits beside 4.5, the mean then stays under 5.
_MOST_SHARE = 0.1

# Attention's values and keys. For each bit spent, they lower a language model's divergence three
# times as much as queries do, and ten times as much as feed-forward layers in the middle.
_VALUES = re.compile(r"(.*\.)?(v|v_proj|v_lin|value|to_v|wv)(\.base_layer)?")
_KEYS = re.compile(r"(.*\.)?(k|k_proj|k_lin|key|to_k|wk)(\.base_layer)?")
_BLOCKS_AT_EACH_END = 2


def _tiers(shapes: Mapping[str, Sequence[int]]) -> Iterator[list[str]]:
    values, keys = (list(filter(pattern.fullmatch, shapes)) for pattern in (_VALUES, _KEYS))
    yield from (values, keys)
    # The second layer of a feed-forward block, which in the first and last blocks makes and removes
    # the few huge activations of a transformer.
    narrowing = [
        path
        for path, shape in shapes.items()
        if len(shape) == 2 and shape[1] >= 2 * shape[0] and path not in (*values, *keys)
    ]
    if values:
        yield (
            narrowing[:_BLOCKS_AT_EACH_END] + narrowing[_BLOCKS_AT_EACH_END:][-_BLOCKS_AT_EACH_END:]
        )


def finer_layers(shapes: Mapping[str, Sequence[int]]) -> set[str]:
    """`shapes` has the layers in the model's order, and ends with output and input features."""
    sizes = {path: math.prod(shape) for path, shape in shapes.items()}
    found, left = set[str](), _MOST_SHARE * sum(sizes.values())
    for tier in _tiers(shapes):
        if (size := sum(sizes[path] for path in tier)) <= left:
            found.update(tier)
            left -= size
    return found
