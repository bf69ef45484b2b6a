// packed_convolution: activation(convolution(input, weight) + bias) + residual.
#include "ops/packed/convolution.h"

#include <ATen/ops/convolution_backward.h>

#include "cpu/conv/convolution.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/transforms/batching.h"

namespace myops::convolution {
namespace {

using namespace autograd;

constexpr const char* kName = kPackedName;

WeightShape matrix_of(c10::SymIntArrayRef sizes) {
  return {sizes[0], c10::multiply_integers(sizes.slice(1))};
}

auto accept(Arguments arguments) {
  check_tensors(kName, arguments);
  const Tensor& input = arguments[kInput].toTensor();
  const PackedCall call(arguments, input, tensor_in(arguments[kBias]));
  const Tensor plain_weight =
      allocate(layout_of(call.weight_size, input.scalar_type(), arguments[kChannelsLast].toBool()),
               at::kMeta);
  const Layout layout = layout_of(call.sizes, input.scalar_type(),
                                  call.geometry.has_channels_last(input, plain_weight));
  return [=, &input](const Tensor& planned) {
    Tensor out = allocate(layout, input.device(), planned);
    if (out.is_meta() || out.numel() == 0) return out;
    const Tensor plain = without_view_bits(input), bias = densely(tensor_in(arguments[kBias])),
                 residual = laid_out_like(out, tensor_in(arguments[kResidual]));
    cpu::convolve(call.job(volume_of(plain), volume_of(out), {}, bias, residual));
    return out;
  };
}

Tensor again(const SavedCall& p, const Tensor& input, const c10::IValue& bias) {
  Stack arguments(p.arguments.begin(), p.arguments.begin() + kActivation);
  arguments[kInput] = input, arguments[kBias] = bias;
  return call("myops::packed_convolution", "", std::move(arguments));
}

Tensor input_gradient(const SavedCall& p, const Tensor& gradient) {
  const auto list = [&](PackedArgument place) { return sizes_in(p.arguments[place]); };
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

PackedCall::PackedCall(Arguments arguments, const Tensor& input, const Tensor& bias,
                       Arguments end_padding)
    : weight_size(sizes_in(arguments[kWeightSize])),
      geometry(kName, weight_size.size(), arguments.slice(kStride), end_padding),
      activation(activation_named(kName, arguments[kActivation])) {
  MYOPS_CHECK(kName,
              std::ranges::none_of(weight_size,
                                   [](const c10::SymInt& size) { return known_less(size, 0); }),
              "a weight cannot have size ", c10::SymIntArrayRef(weight_size));
  sizes = geometry.result_sizes(kName, input, weight_size, bias);
  const Tensor& panels = arguments[kWeight].toTensor();
  const bool is_quantized = panels.itemsize() == 1;
  if (!is_quantized) check_weight_type(kName, input, panels);
  weight = read_weight(kName, panels, matrix_of(weight_size), input.scalar_type());
  MYOPS_CHECK(kName,
              !is_quantized || (!geometry.is_transposed && geometry.groups == 1 && weight.nr != 1),
              "a quantized weight needs one group, and must be neither transposed nor a table");
  checked_addend(kName, "residual", arguments[kResidual], arguments[kInput].toTensor(), sizes);
}

Convolution PackedCall::job(const Volume& input, const Volume& out, const Tensor& scale,
                            const Tensor& bias, const Tensor& residual) const {
  const auto operand = [](const Tensor& tensor) {
    return tensor.defined() ? Matrices{input_data(tensor), *dtype_of(tensor.scalar_type())}
                            : Matrices{};
  };
  const at::IntArrayRef weight_sizes = c10::asIntArrayRefUnchecked(weight_size);
  Convolution job{
      geometry.operands(weight.dtype, input, volume_of(weight_sizes, weight_sizes), out),
      geometry.is_transposed,
      SumOrder::Fixed,
      {operand(scale), operand(bias), operand(residual), activation},
      &weight};
  int64_t stride = 1;
  for (int dim : {1, 4, 3, 2, 0})
    job.weight.strides[dim] = std::exchange(stride, stride * job.weight.sizes[dim]);
  job.may_lose_precision = job.is_quantized();
  return job;
}

Tensor laid_out_like(const Tensor& out, const Tensor& residual) {
  if (!residual.defined()) return residual;
  bool is_alike = !residual.is_neg() && residual.sizes() == out.sizes();
  for (int64_t dim = 0; is_alike && dim < out.dim(); ++dim)
    is_alike = out.size(dim) == 1 || residual.stride(dim) == out.stride(dim);
  if (is_alike) return residual;
  const Tensor copy = allocate_scratch(out.sizes(), out.strides(), out.scalar_type(), at::kCPU);
  copy_elements(copy, residual);
  return copy;
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         packed_record(
             kName, "bchw,p,o->bohw",
             {c10::str(kName, "(", kPackedArguments, ") -> Tensor"), in_two_steps(accept)},
             derivative_of({kName, again, input_gradient, /*features_dim=*/1}), batch_convolution));
}

}  // namespace myops::convolution
