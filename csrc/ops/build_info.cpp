// What `python -m myops info` reports about the library.
#include <torch/library.h>

#include "ops/backends/backend.h"
#include "ops/common/allocation.h"

namespace myops {

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("has_cuda() -> bool", [] { return cuda_backend() != nullptr; });
  library.def("uses_huge_pages() -> bool", uses_huge_pages);
}

}  // namespace myops
