"""AOTInductor's proxy executor calls operators by name. Before torch 2.13 it has two faults."""

from typing import Any

from torch._inductor.virtualized import V

# The code goes on after an operator has failed.
_CHECKED_CALL = r"""
#define aoti_torch_proxy_executor_call_function(...) \
  (aoti_torch_proxy_executor_call_function(__VA_ARGS__) \
       ? throw std::runtime_error("an operator has failed") : 0)
"""
# It reads these by another numbering, and so takes float32 for float64.
_MISREAD = '"as_scalar_type"', '"as_layout"', '"as_memory_format"'


def guard() -> None:
    graph: Any = V.graph
    graph.wrapper_code.header.splice(_CHECKED_CALL)
    serialize = graph.extern_node_serializer

    def checked(calls: Any) -> str:
        text = serialize(calls)
        if any(kind in text for kind in _MISREAD):
            raise RuntimeError("myops: this graph needs the AOTInductor of torch 2.13 or later")
        return text

    graph.extern_node_serializer = checked
