"""The conditions on sizes under which a graph, or its code, is right."""

import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import sympy
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, ShapeEnv


_MACHINERY = ("symbolic_shapes", "recording", "sym_node")


def _cannot_matter(question: Any, frame: Any) -> bool:
    """Whether the code that asks about a size, from `frame` on up, is right for a size of 1 when it
    goes the way of the larger ones."""
    last: FrameType = frame
    while frame.f_globals["__name__"].endswith(_MACHINERY) or frame.f_code.co_name == "__bool__":
        last, frame = frame, frame.f_back
    if frame.f_code.co_name == "sdpa_attention_forward":  # transformers: is one query causal?
        return frame.f_locals["attention_mask"] is not None or not frame.f_locals["is_causal"]
    # A dimension of size 1 may have any stride. ATen's C++ asks in order to choose one, too.
    if "_compute_stride" in (frame.f_code.co_name, frame.f_back.f_code.co_name):
        return not isinstance(question, sympy.Eq | sympy.Ne) or 1 in question.args
    is_from_aten = last.f_globals["__name__"].endswith("sym_node")
    return is_from_aten and isinstance(question, sympy.Eq | sympy.Ne) and 1 in question.args


def include_size_one(shapes: Any) -> None:
    """Leaves out the guards that would only send a size of 1 to code of its own."""
    evaluate = shapes.evaluate_expr

    def evaluate_expr(question: Any, *others: Any, **options: Any) -> Any:
        if question.is_Relational and _cannot_matter(question, sys._getframe(1)):
            with shapes.suppress_guards():
                answer = evaluate(question, *others, **options)
            if not isinstance(question if answer else ~question, sympy.Eq):
                return answer
        return evaluate(question, *others, **options)

    shapes.evaluate_expr = evaluate_expr


class Guard:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._code = compile(expression, "<guard>", "eval")

    @staticmethod
    def of(shapes: ShapeEnv, sizes: Sequence[Any]) -> "Guard":
        """All that `shapes` has assumed about these sizes, which may be symbolic."""
        return Guard(shapes.produce_guards_expression(sizes, ignore_static=False) or "True")

    def holds(self, sizes: Sequence[int]) -> bool:
        values = {f"t{place}": size for place, size in enumerate(sizes)}
        try:
            return bool(eval(self._code, dict(SYMPY_INTERP), {"L": values}))
        except ZeroDivisionError:
            return False
