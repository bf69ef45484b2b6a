"""Keeps a quantized table out of an adapter's file, so that the file loads on any base.

peft saves an embedding beside the adapter that is on it. Its values give the same results.
"""

import functools
import sys
from typing import Any

from peft.utils import save_and_load

from myops.packing.state import StateTensor

_get = save_and_load.get_peft_model_state_dict


def _in_floats(values: Any) -> Any:
    weight = values.weight() if isinstance(values, StateTensor) else None
    return weight.unpack() if weight is not None and weight.matrix.is_table else values


@functools.wraps(_get)
def _get_floats(*args: Any, **kwargs: Any) -> dict[str, Any]:
    return {key: _in_floats(values) for key, values in _get(*args, **kwargs).items()}


for _name, _module in list(sys.modules.items()):
    if _name.partition(".")[0] == "peft" and vars(_module).get(_get.__name__) is _get:
        vars(_module)[_get.__name__] = _get_floats
