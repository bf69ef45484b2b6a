"""Which of Inductor's loops run on several threads. It says so in its C++, so this edits that."""

import re
from typing import Any

from torch._inductor.virtualized import V

# From the pragma to the brace that is as far indented.
_REGION = re.compile(r"^( *)#pragma omp parallel\b.*?^\1\}", re.M | re.S)
_PRAGMA = re.compile(r"#pragma omp (parallel|for|single|barrier)\b.*")
_LOOP = re.compile(r"^( *)for\(int64_t x\d+=[^;]*; x\d+<([^;]*);", re.M)

_SHARE = re.compile(r"^( *)#pragma omp (?:single|for(?: collapse\((\d+)\))?)$.*?^\1\}", re.M | re.S)
_BLOCK = re.compile(r"^( *)\{$(.*?)^\1\}", re.M | re.S)

_FAILURE = "std::atomic<bool> has_failed{false}; std::exception_ptr failure;"
_TRY = " if (!has_failed.load(std::memory_order_relaxed)) try {"
_CATCH = "} catch (...) { if (!has_failed.exchange(true)) failure = std::current_exception(); }\n"
_RETHROW = "if (failure) std::rethrow_exception(failure);"

_LEAST_ELEMENTS = 32 << 10  # repay waking the threads, as in ATen


def _elements_in(region: str) -> str:
    """An expression for the turns of all its loops, with a turn for each element."""
    terms, around = [], list[tuple[int, str]]()
    for indent, end in _LOOP.findall(region):
        around = [*(loop for loop in around if loop[0] < len(indent)), (len(indent), end)]
        terms.append(" * ".join(["1.0", *(end for _, end in around)]))
    return " + ".join(terms)


def _with_errors_held(region: str) -> str | None:
    """An error that left a thread's share of the work would end the process, so the first is thrown
    after the region. None if a check lies elsewhere."""

    def guarded(share: re.Match[str]) -> str:
        body: Any = _BLOCK.search(share[0])
        for _ in range(int(share[2] or 1) - 1):  # collapsed loops have nothing between them
            body = _BLOCK.search(share[0], body.start(2))
        return f"{share[0][: body.start(2)]}{_TRY}{body[2]}{_CATCH}{share[0][body.end(2) :]}"

    if "_CHECK(" in _SHARE.sub("", region):
        return None
    return f"{{{_FAILURE}\n{_SHARE.sub(guarded, region)}\n{_RETHROW}}}"


def _edited(region: str, serves_any_size: bool) -> str:
    edited = _with_errors_held(region) if "_CHECK(" in region else region
    # A sum of each thread's sum would depend on their number.
    if edited is None or (serves_any_size and "_arr[tid]" in region):
        return _PRAGMA.sub("", region)
    if serves_any_size and (elements := _elements_in(region)):
        return edited.replace("omp parallel", f"omp parallel if({elements} > {_LEAST_ELEMENTS})", 1)
    return edited


def choose_threads(wrapper: Any) -> None:
    if "define_kernel" in vars(wrapper):  # which a subgraph may share
        return
    define, serves_any_size = wrapper.define_kernel, bool(V.aot_compilation)

    def define_kernel(name: str, body: str, *others: Any, **options: Any) -> Any:
        body = _REGION.sub(lambda region: _edited(region[0], serves_any_size), body)
        return define(name, body, *others, **options)

    wrapper.define_kernel = define_kernel
