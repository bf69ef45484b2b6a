// packed_convolution: activation(convolution(input, weight) + bias) + residual.
// folded_convolution, for the compile backend: activation(convolution * scale + bias + residual).
#include "cpu/conv/convolution.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/convolution_backward.h>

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

// What tells the two operators apart.
struct Variant {
  bool has_scale;  // and then the bias too has the accumulators' dtype
  ResidualOp residual_op;
  bool forces_channels_last;
  SumOrder order;
};

constexpr Variant kPacked{false, ResidualOp::AddAfterActivation, false, SumOrder::Fixed},
    kFolded{true, ResidualOp::AddBeforeActivation, true, SumOrder::Fixed};

// `shape` is the plain weight, on Meta.
void compute(const Variant& variant, const Tensor& out, Arguments arguments,
             const Geometry& geometry, const Tensor& shape, const Weight& weight,
             Activation activation) {
  const Tensor input = without_view_bits(arguments[kInput].toTensor()),
               bias = densely(tensor_in(arguments[kBias])),
               scale = variant.has_scale ? densely(tensor_in(arguments[kScale])) : Tensor();
  Tensor residual = tensor_in(arguments[kResidual]);
  if (residual.defined() && (residual.is_neg() || residual.sizes() != out.sizes() ||
                             residual.strides() != out.strides())) {
    residual = allocate_scratch(out.sizes(), out.strides(), out.scalar_type(), at::kCPU);
    copy_elements(residual, arguments[kResidual].toTensor());
  }
  const auto operand = [](const Tensor& tensor) {
    return tensor.defined() ? Matrices{input_data(tensor), *dtype_of(tensor.scalar_type())}
                            : Matrices{};
  };
  Convolution job{
      geometry.operands(input, shape, out),
      geometry.is_transposed,
      variant.order,
      {operand(scale), operand(bias), operand(residual), activation, variant.residual_op},
      &weight};
  int64_t stride = 1;
  for (int dim : {1, 4, 3, 2, 0})
    job.weight.strides[dim] = std::exchange(stride, stride * job.weight.sizes[dim]);
  if (variant.forces_channels_last) job.out.strides[1] = 1;  // which is arbitrary for one filter
  cpu::convolve(job);
}

void check_scale_and_bias(Arguments arguments, const Geometry& geometry,
                          const c10::SymInt& filters) {
  MYOPS_CHECK(kName, !geometry.is_transposed && geometry.groups == 1 && geometry.dims == 2,
              "only one group in two dimensions can be folded");
  const at::ScalarType type = at::toOpMathType(arguments[kInput].toTensor().scalar_type());
  for (const Tensor& vector : {tensor_in(arguments[kBias]), tensor_in(arguments[kScale])}) {
    MYOPS_CHECK(kName,
                !vector.defined() ||
                    (vector.scalar_type() == type && expect_equal(vector.sym_sizes(), filters)),
                "a folded scale or bias must be a vector of ", filters, " values of ", type);
  }
}

template <const Variant& kVariant>
auto accept(Arguments arguments) {
  check_tensors(kName, arguments);
  const Tensor &input = arguments[kInput].toTensor(), &panels = arguments[kWeight].toTensor();
  const c10::SymDimVector weight_size = sizes_in(arguments[kWeightSize]);
  const Geometry geometry(kName, weight_size.size(), arguments.slice(kStride));
  MYOPS_CHECK(kName,
              std::ranges::none_of(weight_size,
                                   [](const c10::SymInt& size) { return known_less(size, 0); }),
              "a weight cannot have size ", c10::SymIntArrayRef(weight_size));
  const auto sizes = geometry.result_sizes(
      kName, input, weight_size, kVariant.has_scale ? Tensor() : tensor_in(arguments[kBias]));
  if (kVariant.has_scale) check_scale_and_bias(arguments, geometry, weight_size[0]);
  const Tensor shape = allocate(
      layout_of(weight_size, input.scalar_type(), arguments[kChannelsLast].toBool()), at::kMeta);
  const bool is_quantized = panels.itemsize() == 1;
  if (!is_quantized) check_weight_type(kName, input, panels);
  const Weight weight = read_weight(kName, panels, matrix_of(weight_size), input.scalar_type());
  MYOPS_CHECK(kName,
              !is_quantized || (!geometry.is_transposed && geometry.groups == 1 && weight.nr != 1),
              "a quantized weight needs one group, and must be neither transposed nor a table");
  checked_addend(kName, "residual", arguments[kResidual], input, sizes);
  const Activation activation = activation_named(kName, arguments[kActivation]);
  const Layout layout =
      layout_of(sizes, input.scalar_type(),
                kVariant.forces_channels_last || geometry.has_channels_last(input, shape));
  return [=, &input](const Tensor& planned) {
    Tensor out = allocate(layout, input.device(), planned);
    if (!out.is_meta() && out.numel() > 0)
      compute(kVariant, out, arguments, geometry, shape, weight, activation);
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
  const Tensor weight = call("myops::unpack_weight", "",
                             {p.arguments[kWeight], rows, cols, Value(), gradient.scalar_type()})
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
         packed_record(
             kName, "bchw,p,o->bohw",
             {c10::str(kName, "(", kArguments, ") -> Tensor"), in_two_steps(accept<kPacked>)},
             derivative_of({kName, again, input_gradient, /*features_dim=*/1}), batch_convolution));
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library, fused_record(kName, {c10::str("folded_convolution(", kArguments,
                                                ", Tensor? scale=None) -> Tensor"),
                                       in_two_steps(accept<kFolded>)}));
}

}  // namespace myops::convolution
