"""Lets csrc/ops/compiled/recording.h see all that a graph's code does, so that it can replay it."""

from typing import Any

from torch._inductor import ir
from torch._inductor.virtualized import V

from myops.compile import native

# Our library is loaded, as for myops_call.
_HOOKS = """
template <class Function> static Function* myops_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libmyops.so", RTLD_LAZY | RTLD_NOLOAD), name));
}
static auto* const myops_empty = myops_function<decltype(aoti_torch_empty_strided)>("myops_empty");
#define aoti_torch_empty_strided myops_empty
using MyopsRun = void(const void*);
static auto* const myops_loop = myops_function<void(MyopsRun*, const void*, size_t)>("myops_loop");
template <class... Arguments>
static void myops_run(void (*kernel)(Arguments...), std::common_type_t<Arguments>... given) {
  const auto loop = [=] { kernel(given...); };
  myops_loop([](const void* held) { (*static_cast<decltype(&loop)>(held))(); }, &loop, sizeof loop);
}
"""


def install(scheduled: list[Any]) -> bool:
    """Unless the code does more than to run its own loops and to call our operators directly."""
    kinds = ir.ComputedBuffer, ir.ConcatKernel, native.Call
    if not all(isinstance(step.node, kinds) for step in scheduled):
        return False
    wrapper: Any = V.graph.wrapper_code
    wrapper.wrap_kernel_call = lambda name, given: f"myops_run({', '.join([name, *given])});"
    wrapper.header.splice(_HOOKS)
    return True
