// packed_convolution: activation(convolution(input, weight) + bias) + residual.
// folded_convolution, for the compile backend: activation(convolution * scale + bias + residual).
#include "cpu/convolution/convolution.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/convolution_backward.h>

#include "cpu/gemm/packed.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/convolution/geometry.h"
#include "ops/packed/epilogue.h"
#include "ops/products/derivative.h"
#include "ops/transforms/batching.h"

namespace myops::convolution {
namespace {

using namespace autograd;

constexpr const char* kName = "packed_convolution";

constexpr const char* kArguments =
    "Tensor input, Tensor weight, Tensor? bias, SymInt[] weight_size, SymInt[] stride, "
    "SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, "
    "bool channels_last=False, str activation='none', Tensor? residual=None";

enum Argument {
  kInput,
  kWeight,
  kBias,
  kWeightSize,
  kStride,
  kPadding,
  kDilation,
  kTransposed,
  kOutputPadding,
  kGroups,
  kChannelsLast,
  kActivation,
  kResidual,
  kScale  // only when folded
};

WeightShape matrix_of(c10::SymIntArrayRef sizes) {
  return {sizes[0], c10::multiply_integers(sizes.slice(1))};
}

// `shape` is the plain weight, on Meta.
void compute(const Tensor& out, Arguments arguments, const Geometry& geometry, const Tensor& shape,
             Activation activation) {
  const Tensor input = without_view_bits(arguments[kInput].toTensor()),
               bias = densely(tensor_in(arguments[kBias]));
  Tensor residual = tensor_in(arguments[kResidual]);
  if (residual.defined() && (residual.is_neg() || residual.sizes() != out.sizes() ||
                             residual.strides() != out.strides())) {
    residual = allocate_scratch(out.sizes(), out.strides(), out.scalar_type(), at::kCPU);
    copy_elements(residual, arguments[kResidual].toTensor());
  }
  const PackedWeight weight = weight_in(arguments[kWeight].toTensor());
  Convolution job{geometry.operands(input, shape, out),
                  geometry.is_transposed,
                  /*is_batch_invariant=*/true,
                  bias.defined() ? input_data(bias) : nullptr,
                  residual.defined() ? input_data(residual) : nullptr,
                  activation};
  job.is_folded = arguments.size() > kScale;
  const Tensor scale = job.is_folded ? densely(tensor_in(arguments[kScale])) : Tensor();
  if (scale.defined()) job.scale = input_data(scale);
  if (job.is_folded) job.out.strides[1] = 1;  // which is arbitrary for one filter
  if (cpu::is_better_packed(job, weight)) {
    job.packed = &weight;
    return cpu::convolve(job);
  }
  const Layout layout =
      layout_of(shape.sym_sizes(), shape.scalar_type(), /*has_channels_last=*/true);
  const Tensor plain = allocate_scratch(layout.sizes, layout.strides, layout.type, at::kCPU);
  cpu::unpack({input_data(plain), weight.dtype, false, 0, weight.k, 1}, weight);
  job.weight = volume_of(plain);
  cpu::convolve(job);
}

void check_folded(Arguments arguments, const Geometry& geometry, const c10::SymInt& filters) {
  MYOPS_CHECK(kName, !geometry.is_transposed && geometry.groups == 1 && geometry.dims == 2,
              "only one group in two dimensions can be folded");
  const at::ScalarType wide = at::toOpMathType(arguments[kInput].toTensor().scalar_type());
  for (const Tensor& own : {tensor_in(arguments[kBias]), tensor_in(arguments[kScale])}) {
    MYOPS_CHECK(
        kName,
        !own.defined() || (own.scalar_type() == wide && expect_equal(own.sym_sizes(), filters)),
        "a folded scale or bias must be a vector of ", filters, " values of ", wide);
  }
}

auto accept(Arguments arguments) {
  check_tensors(kName, arguments);
  const bool is_folded = arguments.size() > kScale;
  const Tensor &input = arguments[kInput].toTensor(), &panels = arguments[kWeight].toTensor();
  const c10::SymDimVector weight = sizes_in(arguments[kWeightSize]);
  const Geometry geometry(kName, weight.size(), arguments.slice(kStride));
  MYOPS_CHECK(
      kName,
      std::ranges::none_of(weight, [](const c10::SymInt& size) { return known_less(size, 0); }),
      "a weight cannot have size ", c10::SymIntArrayRef(weight));
  const auto sizes = geometry.result_sizes(kName, input, weight,
                                           is_folded ? Tensor() : tensor_in(arguments[kBias]));
  if (is_folded) check_folded(arguments, geometry, weight[0]);
  const Tensor shape = allocate(
      layout_of(weight, input.scalar_type(), arguments[kChannelsLast].toBool()), at::kMeta);
  read_header(kName, panels, matrix_of(weight));
  check_weight_type(kName, input, panels);
  checked_addend(kName, "residual", arguments[kResidual], input, sizes);
  const Activation activation = activation_named(kName, arguments[kActivation]);
  const Layout layout =
      layout_of(sizes, input.scalar_type(), is_folded || geometry.has_channels_last(input, shape));
  return [=, &input] {
    Tensor out = allocate(layout, input.device());
    if (!out.is_meta() && out.numel() > 0) compute(out, arguments, geometry, shape, activation);
    return out;
  };
}

Tensor again(const SavedCall& p, const Tensor& input, const c10::IValue& bias) {
  Stack arguments(p.arguments.begin(), p.arguments.begin() + kActivation);
  arguments[kInput] = input, arguments[kBias] = bias;
  return call("myops::packed_convolution", "", std::move(arguments));
}

Tensor input_gradient(const SavedCall& p, const Tensor& gradient) {
  const auto list = [&](Argument place) { return sizes_in(p.arguments[place]); };
  c10::SymDimVector sizes = list(kWeightSize);
  const auto [rows, cols] = matrix_of(sizes);
  std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  const Tensor weight = call("myops::unpack_weight", "", {p.arguments[kWeight], rows, cols})
                            .view_symint(sizes)
                            .movedim(-1, 1);
  return std::get<0>(at::convolution_backward_symint(
      gradient, p.tensor(kInput),
      p.arguments[kChannelsLast].toBool() ? weight : weight.contiguous(), {}, list(kStride),
      list(kPadding), list(kDilation), p.arguments[kTransposed].toBool(),
      p.arguments[kTransposed].toBool() ? list(kOutputPadding) : c10::SymDimVector{0},
      p.arguments[kGroups].toSymInt(), {true, false, false}));
}

// The batch joins the images.
Tensor batch_convolution(const Batch& batch) {
  MYOPS_CHECK(kName, !batch.has(batch.arguments[kWeight].toTensor()),
              "vmap cannot batch packed weights");
  const Tensor bias = tensor_in(batch.arguments[kBias]),
               residual = tensor_in(batch.arguments[kResidual]), input = batch[kInput];
  const bool has_biases = bias.defined() && batch.has(bias);
  MYOPS_CHECK(
      kName,
      !has_biases || activation_named(kName, batch.arguments[kActivation]) == Activation::None,
      "vmap cannot batch a bias that an activation follows");
  Stack physical = batch.arguments.slice(0, kResidual).vec();
  physical[kInput] = input.flatten(0, 1);
  if (has_biases) physical[kBias] = {};
  Tensor out =
      call(batch.op, std::move(physical)).unflatten_symint(0, input.sym_sizes().slice(0, 2));
  if (has_biases) out = plus(out, batch.front(bias, out.dim() - 1).movedim(-1, 2));
  return residual.defined() ? plus(out, batch.front(residual, out.dim() - 1)) : out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         packed_record(kName, "bchw,p,o->bohw",
                       {c10::str(kName, "(", kArguments, ") -> Tensor"), in_two_steps(accept)},
                       derivative_of({kName, again, input_gradient, /*features_dim=*/1}),
                       batch_convolution));
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library, fused_record(kName, {c10::str("folded_convolution(", kArguments,
                                                ", Tensor? scale=None) -> Tensor"),
                                       in_two_steps(accept)}));
}

}  // namespace myops::convolution
