// packed_linear: activation(input @ weight.T + bias) + residual. merged_linear: several layers
// with one input, as the compile backend calls them.
#include "cpu/gemm/gemm.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/packed/epilogue.h"
#include "ops/packed/hand_over.h"
#include "ops/packed/rows.h"
#include "ops/products/derivative.h"
#include "ops/record/routed.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using namespace autograd;

constexpr const char* kName = "packed_linear";

enum Argument { kInput, kWeight, kBias, kOutFeatures, kActivation, kResidual };

Weight checked_weight(const char* name, const Tensor& input, const Tensor& weight,
                      const c10::SymInt& features) {
  MYOPS_CHECK(name, input.dim() > 0, "input must have at least one dimension");
  check_same_device(name, input.device(), weight);
  check_allocated(name, input);
  return read_weight(name, weight, {features, input.sym_size(-1)}, input.scalar_type());
}

auto accept(Arguments arguments) {
  const Tensor& input = arguments[kInput].toTensor();
  const c10::SymInt features = arguments[kOutFeatures].toSymInt();
  const Weight weight = checked_weight(kName, input, arguments[kWeight].toTensor(), features);
  c10::SymDimVector sizes(input.sym_sizes());
  sizes.back() = features;
  const Tensor* bias = checked_addend(kName, "bias", arguments[kBias], input, sizes);
  const Tensor* residual = checked_addend(kName, "residual", arguments[kResidual], input, sizes);
  const Activation activation = activation_named(kName, arguments[kActivation]);
  return [=, &input,
          layout = Layout{std::move(sizes), {}, input.scalar_type()}](const Tensor& planned) {
    Tensor result = allocate(layout, input.device(), planned);
    if (result.is_meta() || result.numel() == 0) return result;
    const Rows rows(input, result.sizes());
    Linear layer{{static_cast<char*>(result.mutable_data_ptr()), *dtype_of(result.scalar_type()),
                  false, 0, weight.n, 1},
                 weight,
                 {}};
    std::optional<Rows> bias_rows, residual_rows;
    if (bias) layer.post_ops.bias = bias_rows.emplace(*bias, result.sizes());
    if (residual) layer.post_ops.residual = residual_rows.emplace(*residual, result.sizes());
    layer.post_ops.activation = activation;
    cpu::multiply(Linears{rows, result.numel() / weight.n, &layer, 1, /*is_gated=*/false});
    return result;
  };
}

constexpr const char* kMerged = "merged_linear";

enum MergedArgument { kGate = kOutFeatures + 1, kFirstsActivation, kAddend, kQuantized, kReader };

// The results lie side by side. With a gate there are two, and their product is returned. With a
// `reader`, the result is as hand_over.h describes, and `quantized` is such a result of the step
// before.
auto accept_merged(Arguments arguments) {
  const Tensor &input = arguments[kInput].toTensor(), quantized = tensor_in(arguments[kQuantized]);
  const Arguments weights = arguments[kWeight].toListRef(), biases = arguments[kBias].toListRef(),
                  features = arguments[kOutFeatures].toListRef();
  const bool is_gated = !arguments[kGate].isNone(), has_reader = !arguments[kReader].isNone();
  const Activation activation =
      activation_named(kMerged, arguments[is_gated ? kGate : kFirstsActivation]);
  MYOPS_CHECK(
      kMerged,
      !weights.empty() && biases.size() == weights.size() && features.size() == weights.size(),
      "expected a bias and a number of features for each of at least one weight");
  MYOPS_CHECK(kMerged, !is_gated || (weights.size() == 2 && features[0] == features[1]),
              "a gate needs two layers of one size");
  MYOPS_CHECK(kMerged, !is_gated || arguments[kFirstsActivation].toStringView() == "none",
              "a gate is the first layer's activation, so there can be no other");
  c10::SmallVector<Linear, 3> layers;
  int64_t total = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const int64_t n = features[i].toInt();
    MYOPS_CHECK(kMerged, n > 0 && is_countable(n, weights.size()), "a layer cannot have ", n,
                " features");
    layers.push_back({{}, checked_weight(kMerged, input, weights[i].toTensor(), n), {}});
    const Tensor* bias = checked_addend(kMerged, "bias", biases[i], input, {c10::SymInt(n)});
    MYOPS_CHECK(kMerged, !bias || (bias->dim() == 1 && bias->sym_size(0) == n),
                "a bias must be a vector with a value for each feature");
    total = is_gated ? n : total + n;
  }
  c10::SymDimVector sizes(input.sym_sizes());
  sizes.back() = total;
  const Tensor* residual = checked_addend(kMerged, "residual", arguments[kAddend], input, sizes);
  MYOPS_CHECK(kMerged, weights.size() == 1 || (!residual && (is_gated || !has_reader)),
              "a residual needs a single layer, and a reader a single result");
  if (quantized.defined())
    HandOver(input.sym_sizes(), input.scalar_type()).check(kMerged, quantized);
  const QuantizedRows wanted =
      wanted_by(kMerged, arguments[kReader], HandOver(sizes, input.scalar_type()));
  return [=, &input](const Tensor& planned) mutable {
    const HandOver parts(sizes, input.scalar_type());
    Tensor result = allocate(has_reader ? parts.layout(1) : Layout{sizes, {}, parts.type},
                             input.device(), planned);
    if (result.is_meta() || parts.rows == 0) return result;
    const at::IntArrayRef known = c10::asIntArrayRefUnchecked(sizes);
    const Rows rows(input, known);
    const Matrices out{parts.result(result), *dtype_of(parts.type), false, 0, total, 1};
    c10::SmallVector<Tensor, 3> dense_biases;
    for (int64_t i = 0, col = 0; i < std::ssize(layers);
         col += is_gated ? 0 : layers[i].weight.n, ++i) {
      const Tensor& bias = dense_biases.emplace_back(densely(tensor_in(biases[i])));
      layers[i].out = out.from(0, 0, col);
      if (bias.defined()) layers[i].post_ops.bias = matrices_of(bias, 2);
    }
    layers[0].post_ops.activation = activation;
    std::optional<Rows> residual_rows;
    if (residual) layers[0].post_ops.residual = residual_rows.emplace(*residual, known);
    if (is_gated) {
      layers[1].post_ops.residual = out;
      layers[1].post_ops.residual_op = ResidualOp::MultiplyAfterActivation;
    }
    Linears job{rows, parts.rows.as_int_unchecked(), layers.data(), static_cast<int>(layers.size()),
                is_gated};
    if (quantized.defined())
      job.quantized_inputs = HandOver(input.sym_sizes(), parts.type).held_by(quantized);
    if (has_reader)
      job.quantized_result =
          parts.claim(result, {layers[0].weight.k > 0 ? wanted : QuantizedRows{}}, 1)[0];
    cpu::multiply(job);
    return result;
  };
}

Tensor linear(const SavedCall& p, const Tensor& input, const Value& bias) {
  return call("myops::packed_linear", "",
              {input, p.arguments[kWeight], bias, p.arguments[kOutFeatures]});
}

Tensor input_gradient(const SavedCall& p, const Tensor& g) {
  return call("_myops::packed_linear_backward", "",
              {g, p.arguments[kWeight], p.sizes[kInput].back()});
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

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library,
         fused_record(kMerged,
                      {"merged_linear(Tensor input, Tensor[] weights, Tensor?[] biases, int[] "
                       "out_features, str? gate=None, str activation='none', Tensor? "
                       "residual=None, Tensor? quantized=None, Tensor? reader=None) -> Tensor",
                       in_two_steps(accept_merged)}));
}

}  // namespace myops
