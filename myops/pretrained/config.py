"""What a model's config says about its quantized weights."""

from collections.abc import Iterable, Iterator
from typing import Any

from transformers.quantizers import register_quantization_config
from transformers.utils.quantization_config import QuantizationConfigMixin

from myops.packing import formats

METHOD = "myops"

# transformers skips a method that it does not know, and then offers to draw the weights at random.
# So a folder's config names this as its file of weights, which only our quantizer takes back.
NEEDS_MYOPS = "these weights are quantized by myops, so run `import myops` before loading them"


@register_quantization_config(METHOD)
class QuantizationConfig(QuantizationConfigMixin):
    """For `from_pretrained(name, quantization_config=...)`, with the arguments of `myops.pack`.

    `packed_floats` is set by `save_pretrained`: it names the layers that were packed in floats.
    """

    def __init__(
        self,
        weights: str = "int8",
        exclude: Iterable[str] | str = (),
        *,
        packed_floats: Iterable[str] | None = None,
        quant_method: str = METHOD,
    ) -> None:
        if not formats.is_name(weights):
            raise ValueError(
                f"myops.QuantizationConfig: weights must be {formats.listed_names()}, "
                f"but got {weights!r}"
            )
        self.quant_method = quant_method  # type: ignore[assignment]
        self.weights = weights
        self.exclude = [exclude] if isinstance(exclude, str) else list(exclude)
        self.packed_floats = None if packed_floats is None else list(packed_floats)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QuantizationConfig) and vars(self) == vars(other)

    def get(self, name: str, default: Any = None) -> Any:
        """transformers takes that of a loaded model's config for a dict."""
        return vars(self).get(name, default)


def is_ours(config: Any) -> bool:
    found = getattr(config, "quantization_config", None)
    return isinstance(found, dict | QuantizationConfig) and found.get("quant_method") == METHOD


def with_its_parts(config: Any) -> Iterator[Any]:
    """A part of a model, such as CLIP's text tower, loads with its own config alone."""
    yield config
    for name in getattr(config, "sub_configs", ()):
        if hasattr(part := getattr(config, name, None), "sub_configs"):
            yield from with_its_parts(part)


def unmark(config: Any) -> None:
    for part in with_its_parts(config):
        if getattr(part, "transformers_weights", None) == NEEDS_MYOPS:
            del part.transformers_weights


def remove_from(config: Any) -> None:
    unmark(config)
    for part in filter(is_ours, with_its_parts(config)):
        del part.quantization_config
