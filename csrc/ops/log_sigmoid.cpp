// The operator beneath torch.nn.functional.logsigmoid.
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/pointwise/speed.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

constexpr const char* kName = "logsigmoid";

void accept(Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  check_dtype(kName, self.scalar_type(), set_of(self.scalar_type()) & kFloats);
  check_allocated(kName, self);
}

std::vector<Layout> shape(Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  return {2, {c10::SymDimVector(self.sym_sizes()), {}, self.scalar_type()}};
}

// ATen's backward reads the second result.
void compute(Arguments arguments, c10::ArrayRef<at::Tensor> results) {
  const at::Tensor& self = arguments[0].toTensor();
  if (self.numel() == 0) return;
  const DType dtype = *dtype_of(self.scalar_type());
  MapJob(results[0], dtype).read(self, dtype).run(Function::LogSigmoid, computed(dtype), dtype);
  MapJob(results[1], dtype).read(self, dtype).run(Function::ExpOfMinusSize, computed(dtype), dtype);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, {.name = kName,
                   .family = Family::Elementwise,
                   .dims = "...->...",
                   .overloads = {routed_overload(
                       "log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)",
                       {accept, shape, compute})},
                   .devices = Devices::Cpu,
                   .further_keys = {},
                   .validation = {.ulps = 2, .is_sum = false, .low = -9, .high = 9},
                   .routing = {.taken = Taken::ByDefault,
                               .dtypes = kFloats,
                               .dtypes_on_cuda = 0,
                               .leaves = pointwise::from_polynomials<>,
                               .compiled = Compiled::ByInductor},
                   .transforms = kRouted});
}

}  // namespace myops
