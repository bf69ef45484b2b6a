// What `python -m myops info` reports about the library.
#include <torch/library.h>

#include "cpu/capability.h"
#include "ops/backends/backend.h"
#include "ops/common/allocation.h"

namespace myops {

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("cpu_capability() -> str", [] { return cpu::name_of(cpu::capability()); });
  library.def("supported_cpu_capabilities() -> str[]", [] {
    std::vector<std::string> names;
    for (cpu::Capability capability : cpu::supported_capabilities())
      names.push_back(cpu::name_of(capability));
    return names;
  });
  library.def("has_cuda() -> bool", [] { return cuda_backend() != nullptr; });
  library.def("uses_huge_pages() -> bool", uses_huge_pages);
}

}  // namespace myops
