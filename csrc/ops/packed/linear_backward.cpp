// packed_linear_backward: gradient @ weight, the gradient of a packed layer's input. It decodes the
// panels a block at a time, and multiplies in floats unless the user allows int16.
#include "cpu/gemm/gemm.h"
#include "ops/autograd/formulas.h"
#include "ops/common/precision.h"
#include "ops/packed/rows.h"
#include "ops/packed/weight.h"
#include "ops/record/routed.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using namespace autograd;

constexpr const char* kName = "packed_linear_backward";

enum Argument { kGradient, kWeight, kInFeatures };

auto accept(Arguments arguments) {
  const Tensor& gradient = arguments[kGradient].toTensor();
  check_tensors(kName, arguments);
  MYOPS_CHECK(kName, gradient.dim() > 0, "the gradient must have at least one dimension");
  c10::SymDimVector sizes(gradient.sym_sizes());
  sizes.back() = arguments[kInFeatures].toSymInt();
  const Weight weight = read_weight(kName, arguments[kWeight].toTensor(),
                                    {gradient.sym_size(-1), sizes.back()}, gradient.scalar_type());
  return [&gradient, weight, layout = Layout{std::move(sizes), {}, gradient.scalar_type()}] {
    Tensor result = allocate(layout, gradient.device());
    if (result.is_meta() || result.numel() == 0) return result;
    if (weight.n == 0) return result.zero_();
    cpu::multiply_backward(Rows(result, result.sizes()), Rows(gradient, gradient.sizes()),
                           result.numel() / weight.k, weight, {0, weight.k}, allows_int16());
    return result;
  };
}

Tensor backward(const SavedCall& p, size_t argument, const Tensor& incoming) {
  MYOPS_CHECK(kName, argument == kGradient, kNoGradient);
  return call("myops::packed_linear", "",
              {incoming, p.arguments[kWeight], Value(), p.sizes[kGradient].back()});
}

Tensor forward(const SavedCall& p, size_t argument, const Tensor& tangent) {
  MYOPS_CHECK(kName, argument == kGradient, kNoGradient);
  return call("_myops::packed_linear_backward", "",
              {tangent, p.arguments[kWeight], p.arguments[kInFeatures]});
}

Tensor batch_rows(const Batch& batch) {
  MYOPS_CHECK(kName, !batch.has(batch.arguments[kWeight].toTensor()),
              "vmap cannot batch packed weights");
  return call(batch.op, {batch[kGradient], batch.arguments[kWeight], batch.arguments[kInFeatures]});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  Record record = packed_record(
      kName, "",
      {"packed_linear_backward(Tensor gradient, Tensor weight, SymInt in_features) -> Tensor",
       in_two_steps(accept)},
      from_partials({kSecond, 0, 0}, backward, forward), batch_rows);
  record.family = Family::Internal;
  define_with_int16_twin(library, std::move(record));
}

}  // namespace myops
