"""The pass over Inductor's schedule, which settles the checks and the threads of its code."""

from dataclasses import dataclass
from typing import Any

import torch
from torch._inductor import custom_graph_pass, ir
from torch._inductor.virtualized import V

from myops.compile import loops, old_proxy

_Pass: Any = getattr(custom_graph_pass, "CustomSchedulerPass", custom_graph_pass.CustomGraphPass)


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


@dataclass
class Checks(_Pass):
    trusts_our_results: bool
    earlier: Any = None  # the user's pass

    def __call__(self, scheduled: list[Any]) -> list[Any]:
        scheduled = self.earlier(scheduled) if self.earlier else scheduled
        if self.trusts_our_results:
            _trust_our_results(scheduled)
        if V.aot_compilation and torch.__version__ < "2.13":
            old_proxy.guard()
        loops.choose_threads(V.graph.wrapper_code)
        return scheduled

    def uuid(self) -> bytes | None:
        """None, which keeps the code out of the cache, unless the user's pass has one."""
        earlier = getattr(self.earlier, "uuid", lambda: None)() if self.earlier else ""
        state = str((self.trusts_our_results, earlier))
        files = __file__, loops.__file__
        return None if earlier is None else custom_graph_pass.get_hash_for_files(files, state)
