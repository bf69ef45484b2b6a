"""The conditions on sizes under which a graph, or its code, is right."""

import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import sympy
from torch._dynamo.source import LocalSource
from torch.fx.experimental import _config
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, ShapeEnv

_MACHINERY = ("symbolic_shapes", "recording", "sym_node", "sizevars")
# These choose an indexing or look for overlap, and the larger sizes' way suits a size of 1 too.
_OF_LAYOUTS = {
    "_dynamic_reshape_indexer",
    "meta_copy_",
    "run_and_return_new_tensor_of_input_device",
}


class Guard:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._code = compile(expression, "<guard>", "eval")

    @staticmethod
    def of(shapes: ShapeEnv, sizes: Sequence[Any]) -> "Guard":
        """All that `shapes` has assumed about these sizes, which may be symbolic."""
        sources = [LocalSource(f"t{place}") for place in range(len(sizes))]
        # produce_guards_expression would leave out the parentheses, which an `or` needs.
        conditions = shapes.produce_guards(sizes, sources, ignore_static=False)
        return Guard(" and ".join(f"({condition})" for condition in conditions) or "True")

    def holds(self, sizes: Sequence[int]) -> bool:
        values = {f"t{place}": size for place, size in enumerate(sizes)}
        try:
            return bool(eval(self._code, dict(SYMPY_INTERP), {"L": values}))
        except ZeroDivisionError:
            return False


def allowing_size_one() -> Any:
    """A context in which torch does not take each dynamic size to be 2 or more."""
    return _config.patch(backed_size_oblivious=True)  # type: ignore[attr-defined]


def _singles_out_one(question: Any) -> bool:
    """Whether all larger sizes give one answer."""
    larger = {s: sympy.Dummy(integer=True, nonnegative=True) + 2 for s in question.free_symbols}
    difference = sympy.expand((question.lhs - question.rhs).xreplace(larger))
    return question.func(difference, 0) in (sympy.true, sympy.false)


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")  # which Dynamo's guards lack


def _is_idle(question: Any, frame: Any) -> bool:
    """Whether the code that asks, from `frame` on up, gives the same values either way."""
    last: FrameType = frame
    while _module(frame).endswith(_MACHINERY) or frame.f_code.co_name == "__bool__":
        last, frame = frame, frame.f_back
    callers = {frame.f_code.co_name, frame.f_back.f_code.co_name}
    if "_compute_stride" in callers:  # whose view is right wherever its equalities hold
        return True
    # ATen chooses a convolution's kernel. Only strides can follow from that, and those are checked.
    if frame.f_code.co_name == "conv" and _module(frame).endswith("fake_impls"):
        return True
    if not _singles_out_one(question):
        return False
    if frame.f_code.co_name == "sdpa_attention_forward":  # transformers: is one query causal?
        return frame.f_locals["attention_mask"] is not None or not frame.f_locals["is_causal"]
    if _OF_LAYOUTS & callers:
        return True
    if not _module(last).endswith("sym_node"):
        return False
    # From C++. ATen's asks whether a tensor is contiguous, and our kernels check again as they run.
    called = frame.f_locals.get("self") if _module(frame) == "torch._ops" else None
    return isinstance(question, sympy.Eq | sympy.Ne) or "myops." in str(called)


def leave_out_idle_guards(shapes: Any) -> None:
    """They would send a size of 1, or a batch from 16 on, to code of its own."""
    evaluate = shapes.evaluate_expr

    def evaluate_expr(question: Any, *others: Any, **options: Any) -> Any:
        is_open = question.is_Relational and not shapes._suppress_guards_tls()
        if is_open and _is_idle(question, sys._getframe(1)):
            with shapes.suppress_guards():
                answer = evaluate(question, *others, **options)
            if not isinstance(question if answer else ~question, sympy.Eq):
                return answer
        return evaluate(question, *others, **options)

    shapes.evaluate_expr = evaluate_expr
