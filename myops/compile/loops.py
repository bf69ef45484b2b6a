"""Which of Inductor's loops run on several threads. It says so in its C++, so this edits that."""

import re
from typing import Any

from torch._inductor.virtualized import V

# From the pragma to the brace that is as far indented.
_REGION = re.compile(r"^( *)#pragma omp parallel\b.*?^\1\}", re.M | re.S)
_PRAGMA = re.compile(r"#pragma omp (parallel|for|single|barrier)\b.*")
_LOOP = re.compile(r"^( *)for\(int64_t x\d+=[^;]*; x\d+<([^;]*);", re.M)

_LEAST_ELEMENTS = 32 << 10  # repay waking the threads, as in ATen


def _elements_in(region: str) -> str:
    """An expression for the turns of all its loops, with a turn for each element."""
    terms, around = [], list[tuple[int, str]]()
    for indent, end in _LOOP.findall(region):
        around = [*(loop for loop in around if loop[0] < len(indent)), (len(indent), end)]
        terms.append(" * ".join(["1.0", *(end for _, end in around)]))
    return " + ".join(terms)


def _edited(region: str, serves_any_size: bool) -> str:
    # An error inside one of OpenMP's regions would end the process, and a sum of each thread's sum
    # would depend on their number.
    if "_CHECK(" in region or (serves_any_size and "_arr[tid]" in region):
        return _PRAGMA.sub("", region)
    if serves_any_size and (elements := _elements_in(region)):
        return region.replace("omp parallel", f"omp parallel if({elements} > {_LEAST_ELEMENTS})", 1)
    return region


def choose_threads(wrapper: Any) -> None:
    define, serves_any_size = wrapper.define_kernel, bool(V.aot_compilation)

    def define_kernel(name: str, body: str, *others: Any, **options: Any) -> Any:
        body = _REGION.sub(lambda region: _edited(region[0], serves_any_size), body)
        return define(name, body, *others, **options)

    wrapper.define_kernel = define_kernel
