"""The table of operators in docs/operators.md. The tests hold the library to it."""

import re
from pathlib import Path

import torch

from myops.testing import inputs

KINDS = {
    "floats": inputs.FLOATS,
    "complex": inputs.COMPLEX,
    "integers": inputs.INTEGERS,
    "bool": (torch.bool,),
    "int8": (torch.int8,),
    "floats but float64": (torch.float16, torch.bfloat16, torch.float32),
    "all": inputs.DTYPES,
}

_PAGE = (Path(__file__).resolve().parents[1] / "docs/operators.md").read_text()
_ROWS = [
    line.split("|")[1:4] for line in re.search(r"(?s)\| Family.*?\n\n", _PAGE)[0].splitlines()[2:-1]
]


def _names(cell):
    return re.findall(r"`(\w+)`", cell.partition("(")[0])


DTYPES = {
    name: [dtype for kind in kinds.strip().split(", ") for dtype in KINDS.get(kind, ())]
    for _, names, kinds in _ROWS
    for name in _names(names)
}
ROUTED = {name for family, names, _ in _ROWS if "Routed" in family for name in _names(names)}
PUBLIC = set(DTYPES) - ROUTED
