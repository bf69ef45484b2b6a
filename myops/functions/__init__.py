"""Typed functions with torch's signatures. Each picks an overload of torch.ops.myops."""

from typing import TYPE_CHECKING

from myops import catalogue
from myops.functions.arithmetic import *  # noqa: F403
from myops.functions.creation import *  # noqa: F403
from myops.functions.products import *  # noqa: F403
from myops.functions.unary import *  # noqa: F403

if not TYPE_CHECKING:  # which follows the imports instead
    __all__ = [
        name
        for record in catalogue.records().values()
        if record.is_public
        for name in record.packets
    ]
