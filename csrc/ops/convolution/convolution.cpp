// convolution and its gradients, beneath conv1d to conv_transpose3d.
#include "cpu/conv/convolution.h"

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/precision.h"
#include "ops/common/product.h"
#include "ops/convolution/fallback.h"
#include "ops/convolution/geometry.h"
#include "ops/rows/reductions.h"

namespace myops::convolution {
namespace {

constexpr const char* kName = "convolution";

SumOrder sum_order() {
  return is_batch_invariant() ? SumOrder::Fixed : SumOrder::FollowsBatch;
}

ConvolutionOperands with_precision(ConvolutionOperands operands) {
  operands.may_use_int16 = operands.may_lose_precision = allows_int16();
  return operands;
}

Layouts accept_forward(Arguments arguments) {
  const at::Tensor &input = arguments[0].toTensor(), &weight = arguments[1].toTensor();
  const Geometry geometry(kName, weight.dim(), arguments.slice(3));
  const auto sizes =
      geometry.result_sizes(kName, input, weight.sym_sizes(), tensor_in(arguments[2]));
  check_weight_type(kName, input, weight);
  return {layout_of(sizes, input.scalar_type(), geometry.has_channels_last(input, weight))};
}

void forward(Arguments arguments, Tensors results) {
  if (results[0].numel() == 0) return;
  const at::Tensor input = without_view_bits(arguments[0].toTensor()),
                   weight = without_view_bits(arguments[1].toTensor()),
                   bias = densely(tensor_in(arguments[2]));
  const Geometry geometry(kName, weight.dim(), arguments.slice(3));
  Convolution job{with_precision(geometry.operands(input, weight, results[0])),
                  geometry.is_transposed, sum_order()};
  if (bias.defined()) job.post_ops.bias = {input_data(bias), job.dtype};
  cpu::convolve(job);
}

Layouts accept_backward(Arguments arguments) {
  const at::Tensor &gradient = arguments[0].toTensor(), &input = arguments[1].toTensor(),
                   &weight = arguments[2].toTensor();
  const Geometry geometry(kName, weight.dim(), arguments.slice(4));
  const auto sizes = geometry.result_sizes(kName, input, weight.sym_sizes(), {});
  check_weight_type(kName, input, weight);
  const at::ScalarType type = input.scalar_type();
  MYOPS_CHECK(kName, gradient.scalar_type() == type && expect_equal(gradient.sym_sizes(), sizes),
              "expected grad_output of size ", c10::SymIntArrayRef(sizes), " and dtype ", type,
              ", but got ", gradient.sym_sizes(), " and ", gradient.scalar_type());
  MYOPS_CHECK(kName, geometry.is_transposed || std::ranges::max(geometry.output_padding) == 0,
              "output_padding is not supported for non-transposed convolutions");
  const Arguments wanted = arguments[10].toListRef();
  MYOPS_CHECK(kName, wanted.size() == 3, "output_mask must have three elements");
  const bool has_channels_last = geometry.has_channels_last(input, weight);
  Layouts layouts{layout_of(input.sym_sizes(), type, has_channels_last),
                  layout_of(weight.sym_sizes(), type, has_channels_last),
                  {{sizes[1]}, {}, type}};
  if (known_equal(sizes[0], 0)) layouts[1].strides = dense_strides_like(weight);
  for (int i = 0; i < 3; ++i) {
    if (!wanted[i].toBool()) layouts[i].type = at::ScalarType::Undefined;
  }
  return layouts;
}

void backward(Arguments arguments, Tensors results) {
  const auto plain = [&](int place) { return without_view_bits(arguments[place].toTensor()); };
  const at::Tensor gradient = plain(0), input = plain(1), weight = plain(2);
  if (input.numel() == 0) {
    for (const at::Tensor& result : results) {
      if (result.defined()) fill_elements(result, 0);
    }
    return;
  }
  const Geometry geometry(kName, weight.dim(), arguments.slice(4));
  if (results[0].defined())
    cpu::convolve({with_precision(geometry.operands(gradient, weight, results[0])),
                   !geometry.is_transposed, sum_order()});
  if (results[1].defined()) {
    cpu::find_weight_gradient(
        {with_precision(geometry.is_transposed ? geometry.operands(gradient, results[1], input)
                                               : geometry.operands(input, results[1], gradient))});
  }
  if (results[2].defined()) rows::sum_all_but(results[2], gradient, 1);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  const std::string geometry =
      "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] "
      "output_padding, SymInt groups";
  const std::string operands = "Tensor input, Tensor weight, Tensor? bias, " + geometry;
  define_with_int16_twin(
      library,
      routed_record(
          {.name = kName,
           .family = Family::Convolution,
           .dims = "bchw,oc,o->bohw",
           .overloads =
               {routed_overload(kName, "convolution(" + operands + ") -> Tensor",
                                {accept_forward, forward}),
                routed_overload(
                    kName,
                    "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, "
                    "SymInt[]? bias_sizes, " +
                        geometry + ", bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
                    {accept_backward, backward}),
                // What TorchScript's traces hold.
                routed_overload(
                    kName,
                    "_convolution(" + operands +
                        ", bool benchmark, bool deterministic, bool cudnn_enabled, bool "
                        "allow_tf32) -> Tensor",
                    {accept_forward, forward})},
           .validation = kAsGoodAsAten,
           .fallback = for_faster_convolution,
           .compiled = Compiled::AsOurs,
           .kills_aten = may_kill_aten}));
}

}  // namespace myops::convolution
