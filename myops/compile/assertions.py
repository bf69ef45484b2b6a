"""The checks in Inductor's code."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch._inductor import custom_graph_pass, ir
from torch._inductor.virtualized import V

_Pass: Any = getattr(custom_graph_pass, "CustomSchedulerPass", custom_graph_pass.CustomGraphPass)

# From the pragma to the brace that is as far indented.
_PARALLEL_REGION = re.compile(r"^( *)#pragma omp parallel\b.*?^\1\}", re.M | re.S)
_PRAGMA = re.compile(r"#pragma omp (parallel|for|single|barrier)\b.*")


def _is_our_result(operation: Any) -> bool:
    while isinstance(operation, ir.MultiOutput):
        operation = operation.inputs[0]
    op = getattr(operation, "op_overload", None)
    return getattr(op, "namespace", None) in ("myops", "_myops")


def _trust_our_results(scheduled: list[Any]) -> None:
    """Inductor checks each call's result against its Meta kernel. The tests do that for our
    operators, whose results are most of a compiled model's."""
    for operation in filter(_is_our_result, (step.node for step in scheduled)):
        for check in ("codegen_size_asserts", "codegen_alignment_asserts"):
            setattr(operation, check, lambda wrapper: None)


def _check_indices_on_one_thread() -> None:
    """An error inside one of OpenMP's regions would end the process."""
    wrapper = V.graph.wrapper_code
    define = wrapper.define_kernel

    def serial_if_checked(region: re.Match[str]) -> str:
        return _PRAGMA.sub("", region[0]) if "_CHECK(" in region[0] else region[0]

    def define_kernel(name: str, body: str, *others: Any, **options: Any) -> Any:
        return define(name, _PARALLEL_REGION.sub(serial_if_checked, body), *others, **options)

    wrapper.define_kernel = define_kernel


@dataclass
class Assertions(_Pass):
    trusts_our_results: bool
    earlier: Any = None  # the user's pass

    def __call__(self, scheduled: list[Any]) -> list[Any]:
        scheduled = self.earlier(scheduled) if self.earlier else scheduled
        if self.trusts_our_results:
            _trust_our_results(scheduled)
        _check_indices_on_one_thread()
        return scheduled

    def uuid(self) -> bytes | None:
        """None, which keeps the code out of the cache, unless the user's pass has one."""
        earlier = getattr(self.earlier, "uuid", lambda: None)() if self.earlier else ""
        state = str((self.trusts_our_results, earlier))
        files = (str(Path(__file__)),)
        return None if earlier is None else custom_graph_pass.get_hash_for_files(files, state)
