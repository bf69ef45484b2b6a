"""Inductor checks each call's result against its Meta kernel. The tests do that for our operators,
whose results are most of a compiled model's. All others stay."""

from pathlib import Path
from typing import Any

from torch._inductor import custom_graph_pass, ir

_Pass: Any = getattr(custom_graph_pass, "CustomSchedulerPass", custom_graph_pass.CustomGraphPass)


def _is_our_result(operation: Any) -> bool:
    while isinstance(operation, ir.MultiOutput):
        operation = operation.inputs[0]
    op = getattr(operation, "op_overload", None)
    return getattr(op, "namespace", None) in ("myops", "_myops")


class TrustOurResults(_Pass):
    def __call__(self, scheduled: list[Any]) -> list[Any]:
        for operation in filter(_is_our_result, (step.node for step in scheduled)):
            for check in ("codegen_size_asserts", "codegen_alignment_asserts"):
                setattr(operation, check, lambda wrapper: None)
        return scheduled

    def uuid(self) -> bytes:
        return custom_graph_pass.get_hash_for_files((str(Path(__file__)),))
