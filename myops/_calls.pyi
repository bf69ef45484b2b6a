from collections.abc import Callable
from typing import Any

from torch import Tensor

def short_way_to(
    name: str, overloads: list[str], keyword_defaults: dict[str, Any], /
) -> Callable[[tuple[Any, ...], dict[str, Any]], Tensor | None]: ...
