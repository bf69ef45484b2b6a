// packed_linear: activation(input @ weight.T + bias) + residual.
#include "cpu/gemm/packed.h"
#include "ops/common/allocation.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/packed/epilogue.h"
#include "ops/packed/weight.h"
#include "ops/products/derivative.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using namespace autograd;

constexpr const char* kName = "packed_linear";

enum Argument { kInput, kWeight, kBias, kOutFeatures, kActivation, kResidual };

// A tensor's leading dimensions as the rows of one matrix. Copies only if strides cannot say that.
class Rows {
 public:
  // The tensor is broadcast to the leading dimensions of `sizes`.
  Rows(const Tensor& tensor, at::IntArrayRef sizes) {
    const int64_t dims = sizes.size();
    int64_t rows = 1, row_stride = 0;
    bool is_regular = !tensor.is_neg();
    for (int64_t dim = dims - 2; dim >= 0; rows *= sizes[dim--]) {
      if (sizes[dim] == 1) continue;
      const int64_t stride = broadcast_stride(tensor, dim, dims);
      if (rows == 1) row_stride = stride;
      is_regular &= stride == rows * row_stride;
    }
    const int64_t cols = tensor.dim() == 0 ? 1 : tensor.size(-1);
    matrix_ = {input_data(tensor), *dtype_of(tensor.scalar_type()),         false, 0,
               row_stride,         broadcast_stride(tensor, dims - 1, dims)};
    if (is_regular) return;
    c10::DimVector own(sizes);
    own.back() = cols;
    copy_ = tensor.expand(own).resolve_neg().contiguous();
    matrix_ = matrices_of(copy_.view({rows, cols}), 2);
  }

  operator Matrices() const { return matrix_; }

 private:
  Tensor copy_;
  Matrices matrix_;
};

void compute(const Tensor& result, const Tensor& input, const Tensor& panels, const Tensor* bias,
             Activation activation, const Tensor* residual) {
  const at::IntArrayRef sizes = result.sizes();
  const PackedWeight weight = weight_in(panels);
  PackedLinear job;
  const Rows out(result, sizes), rows(input, sizes);
  job.out = out;
  job.out.col_stride = 1;
  job.input = rows;
  std::optional<Rows> bias_rows, residual_rows;
  if (bias) job.bias = bias_rows.emplace(*bias, sizes);
  if (residual) job.residual = residual_rows.emplace(*residual, sizes);
  // Only a program that was exported with its weights' panels brings another processor's layout.
  const Tensor local = cpu::can_multiply(weight) ? Tensor() : repacked(panels);
  job.weight = local.defined() ? weight_in(local) : weight;
  job.rows = result.numel() / weight.n;
  job.activation = activation;
  cpu::multiply(job);
}

auto accept(Arguments arguments) {
  const Tensor &input = arguments[kInput].toTensor(), &panels = arguments[kWeight].toTensor();
  MYOPS_CHECK(kName, input.dim() > 0, "input must have at least one dimension");
  check_same_device(kName, input.device(), panels);
  check_allocated(kName, input);
  c10::SymDimVector sizes(input.sym_sizes());
  sizes.back() = arguments[kOutFeatures].toSymInt();
  read_header(kName, panels, {sizes.back(), input.sym_size(-1)});
  MYOPS_CHECK(kName, panels.scalar_type() == input.scalar_type(),
              "input and weight must have the same dtype, but got ", input.scalar_type(), " and ",
              panels.scalar_type());
  const Tensor* bias = checked_addend(kName, "bias", arguments[kBias], input, sizes);
  const Tensor* residual = checked_addend(kName, "residual", arguments[kResidual], input, sizes);
  const Activation activation = activation_named(kName, arguments[kActivation]);
  return [=, &input, &panels] {
    Tensor result = allocate(c10::SymIntArrayRef(sizes), {}, input.scalar_type(), input.device());
    if (!result.is_meta() && result.numel() > 0)
      compute(result, input, panels, bias, activation, residual);
    return result;
  };
}

Tensor linear(const SavedCall& p, const Tensor& input, const Value& bias) {
  return call("myops::packed_linear", "",
              {input, p.arguments[kWeight], bias, p.arguments[kOutFeatures]});
}

Tensor input_gradient(const SavedCall& p, const Tensor& g) {
  const Tensor weight =
      call("myops::unpack_weight", "",
           {p.arguments[kWeight], p.arguments[kOutFeatures], p.sizes[kInput].back()});
  const c10::SymIntArrayRef leading = g.sym_sizes().slice(0, g.dim() - 1);
  const Tensor rows = g.reshape_symint({c10::multiply_integers(leading), g.sym_size(-1)});
  return product(rows, weight).reshape_symint(p.sizes[kInput]);
}

// The batch is one more leading dimension.
Tensor batch_linear(const Batch& batch) {
  MYOPS_CHECK(kName, !batch.has(batch.arguments[kWeight].toTensor()),
              "vmap cannot batch packed weights");
  const int64_t dims = batch.arguments[kInput].toTensor().dim();
  Stack physical = batch.arguments.vec();
  physical[kInput] = batch[kInput];
  for (Argument addend : {kBias, kResidual}) {
    if (!physical[addend].isNone())
      physical[addend] = batch.front(physical[addend].toTensor(), dims);
  }
  return call(batch.op, std::move(physical));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         packed_record(kName, "mk,p,?n->mn",
                       {"packed_linear(Tensor input, Tensor weight, Tensor? bias, SymInt "
                        "out_features, str activation='none', Tensor? residual=None) -> Tensor",
                        in_two_steps(accept)},
                       derivative_of({kName, linear, input_gradient, /*features_dim=*/-1}),
                       batch_linear));
}

}  // namespace myops
