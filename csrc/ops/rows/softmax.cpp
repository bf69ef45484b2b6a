// softmax and log_softmax, and their gradients.
#include <ATen/ops/masked_fill.h>

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/typed_mask.h"
#include "ops/rows/family.h"

namespace myops::rows {
namespace {

constexpr const char* name_of(RowFunction function) {
  return function == RowFunction::Softmax || function == RowFunction::SoftmaxBackward
             ? "softmax"
             : "log_softmax";
}

// A tensor without dimensions counts as having one.
int64_t dim_of(const char* name, const at::Tensor& tensor, int64_t dim) {
  return wrapped_dim(name, dim, std::max<int64_t>(tensor.dim(), 1));
}

void run(RowFunction function, const at::Tensor& out, Tensors inputs, int64_t given_dim) {
  if (out.numel() == 0) return;
  const int64_t dim = dim_of(name_of(function), out, given_dim);
  RowJob job = job_for(function, out, dim, std::min(dim + 1, out.dim()));
  // Whether rows lie side by side may depend on the batch, and it decides their order of summation.
  if (job.inner > 1 && fixes_order(out)) {
    const auto turned = [dim](const at::Tensor& tensor) { return tensor.transpose(dim, -1); };
    const at::Tensor rows = allocate_scratch(turned(out).sizes(), {}, out.scalar_type(), at::kCPU);
    run(function, rows, c10::fmap(inputs, turned), -1);
    return copy_elements(turned(out), rows);
  }
  at::Tensor dense[2];
  for (size_t i = 0; i < inputs.size(); ++i)
    job.inputs[i] = input_data(dense[i] = densely(inputs[i]));
  job.out = input_data(out);
  rows::run(job, out.device());
}

template <RowFunction F>
constexpr RoutedKernel kForward{[](Arguments arguments) {
                                  const at::Tensor& self = arguments[0].toTensor();
                                  dim_of(name_of(F), self, arguments[1].toInt());
                                  MYOPS_CHECK(
                                      name_of(F), !arguments[2].toBool(),
                                      "softmax with half to float conversion is not supported");
                                  check_float(name_of(F), self.scalar_type());
                                  return Layouts{dense_like(self)};
                                },
                                [](Arguments arguments, Tensors results) {
                                  run(F, results[0], arguments[0].toTensor(), arguments[1].toInt());
                                }};

template <RowFunction F>
constexpr RoutedKernel kBackward{
    [](Arguments arguments) {
      const at::Tensor& gradient = arguments[0].toTensor();
      dim_of(name_of(F), gradient, arguments[2].toInt());
      check_float(name_of(F), gradient.scalar_type());
      check_alike(name_of(F), gradient, "output", arguments[1].toTensor());
      MYOPS_CHECK(name_of(F),
                  gradient.scalar_type() != at::kFloat || arguments[3].toScalarType() != at::kHalf,
                  "softmax with half to float conversion is not supported");
      return Layouts{dense_like(gradient)};
    },
    [](Arguments arguments, Tensors results) {
      run(F, results[0], {arguments[0].toTensor(), arguments[1].toTensor()}, arguments[2].toInt());
    }};

// Beneath nn.MultiheadAttention, if its weights are wanted.
at::Tensor broadcast_mask(Arguments arguments) {
  const at::Tensor& mask = arguments[1].toTensor();
  MYOPS_CHECK("softmax", mask.scalar_type() == at::kBool, "Mask should be a boolean tensor");
  return broadcast_typed_mask("softmax", mask, arguments[3], arguments[0].toTensor().sym_sizes());
}

constexpr RoutedKernel kMasked{
    [](Arguments arguments) {
      const at::Tensor& self = arguments[0].toTensor();
      check_float("softmax", self.scalar_type());
      broadcast_mask(arguments);
      const int64_t dim = arguments[2].toOptional<int64_t>().value_or(self.dim() - 1);
      MYOPS_CHECK("softmax", dim >= 0 && dim < self.dim(),
                  "dim must be non-negative and less than input dimensions");
      MYOPS_REFUSE_UNLESS(Error, "the scores are not contiguous", "softmax", self.is_contiguous(),
                          "masked scores must be contiguous");
      return Layouts{dense_like(self)};
    },
    [](Arguments arguments, Tensors results) {
      run(RowFunction::Softmax, results[0],
          at::masked_fill(arguments[0].toTensor(), broadcast_mask(arguments), -INFINITY),
          arguments[2].toOptional<int64_t>().value_or(-1));
    }};

// Short rows do not repay our cost for each bundle. softmax's plain backward is bound by memory on
// both sides, so only the wide sums of a long row or the huge pages of a large result speak for
// ours.
template <bool HasPlainBackward>
Reason for_faster_softmax(const CpuCall& call) {
  constexpr int64_t kLeastSlab = 16, kLeastBackwardRow = 64 << 10, kLeastElements = 16 << 10;
  constexpr int64_t kLeastHugeResult = 8 << 20;
  const at::Tensor& self = call.arguments[0].toTensor();
  const bool has_second = call.arguments[1].isTensor();
  const c10::IValue& given = call.arguments[has_second ? 2 : 1];
  if (!self.defined() || !given.isInt() || !known_less(kLeastElements, self.sym_numel()))
    return nullptr;
  const int64_t dim = given.toInt() + (given.toInt() < 0 ? self.dim() : 0);
  if (dim < 0 || dim >= self.dim()) return nullptr;
  const c10::SymInt slab = c10::multiply_integers(self.sym_sizes().slice(dim));
  if (known_less(self.sym_size(dim), slab))
    return known_less(slab, kLeastSlab) ? "ATen is faster for such short rows" : nullptr;
  const bool is_plain_backward =
      HasPlainBackward && has_second && call.arguments[1].toTensor().element_size() >= 4;
  const bool loses = is_plain_backward && known_less(slab, kLeastBackwardRow) &&
                     known_less(self.sym_numel(), kLeastHugeResult);
  return loses ? "ATen is faster at this size" : nullptr;
}

template <RowFunction Forward, RowFunction Backward>
Record record(const char* gradient_name) {
  const char* name = name_of(Forward);
  const std::string packet = c10::str("_", name);
  return routed_record(
      {.name = name,
       .family = Family::Rows,
       .dims = "...n->...n",
       .overloads =
           routed_overloads(name, packet.c_str(),
                            {"Tensor self, int dim, bool half_to_float", "", nullptr, "out"},
                            kForward<Forward>) +
           routed_overloads(name, (packet + "_backward_data").c_str(),
                            {"Tensor grad_output, Tensor output, int dim, ScalarType input_dtype",
                             "", nullptr, "out"},
                            kBackward<Backward>, gradient_name),
       .validation = kAsGoodAsAten,
       .fallback = for_faster_softmax<Forward == RowFunction::Softmax>,
       .compiled = Compiled::AsOurs,
       .devices = Devices::CpuAndCuda});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  Record softmax = record<RowFunction::Softmax, RowFunction::SoftmaxBackward>("grad_input");
  softmax.overloads.push_back(routed_overload(
      "softmax",
      "_masked_softmax(Tensor self, Tensor mask, int? dim=None, int? mask_type=None) -> Tensor",
      kMasked));
  softmax.routing.dtypes |= kBool;
  define(library, std::move(softmax));
  define(library, record<RowFunction::LogSoftmax, RowFunction::LogSoftmaxBackward>("out"));
}

}  // namespace myops::rows
