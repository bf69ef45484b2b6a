#include "ops/packed/epilogue.h"

#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/hardswish_backward.h>
#include <ATen/ops/leaky_relu_backward.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/tanh_backward.h>

#include <charconv>

#include "ops/common/memory.h"
#include "ops/products/derivative.h"

namespace myops {
namespace {

using namespace autograd;

enum Argument { kInput, kWeight, kBias };

// g times the activation's slope, from its argument computed again.
Tensor through_activation(const PackedLayer& layer, const SavedCall& p, const Tensor& g) {
  const Activation activation = activation_named(layer.name, p.arguments.end()[-2]);
  if (activation == Activation::None) return g;
  const Tensor x = layer.apply(p, p.tensor(kInput), p.arguments[kBias]);
  // clang-format off
  switch (activation) {
    case Activation::Relu6: return unless(x.le(0).logical_or(x.ge(6)), g);
    case Activation::HardSwish: return at::hardswish_backward(g, x);
    case Activation::HardSigmoid: return unless(x.abs().lt(3).logical_not(), times(g, 1.0 / 6));
    case Activation::LeakyRelu: return at::leaky_relu_backward(g, x, activation.slope, false);
    case Activation::Gelu: return at::gelu_backward(g, x);
    case Activation::GeluTanh: return at::gelu_backward(g, x, "tanh");
    case Activation::Silu: {
      const Tensor gate = apply("sigmoid", x);
      return times(times(g, gate), plus(times(x, one_minus(gate)), 1));
    }
    case Activation::Sigmoid: return at::sigmoid_backward(g, apply("sigmoid", x));
    case Activation::Tanh: return at::tanh_backward(g, apply("tanh", x));
    default: return unless(x.le(0), g);
  }
  // clang-format on
}

Gradients backward(const PackedLayer& layer, const SavedCall& p, const Tensor& gradient,
                   const std::vector<bool>& wanted) {
  MYOPS_CHECK(layer.name, !wanted[kWeight], kNoGradient);
  Gradients gradients(wanted.size());
  if (wanted.back()) gradients.back() = gradient;
  if (!wanted[kInput] && !wanted[kBias]) return gradients;
  const Tensor g = through_activation(layer, p, gradient);
  if (wanted[kBias]) gradients[kBias] = g.movedim(layer.features_dim, -1);
  if (wanted[kInput]) gradients[kInput] = layer.input_gradient(p, g);
  return gradients;
}

Tensor forward(const PackedLayer& layer, const SavedCall& p, const std::vector<Tensor>& tangents) {
  MYOPS_CHECK(layer.name, !tangents[kWeight].defined(), kNoGradient);
  const auto sum = [](const Tensor& a, const Tensor& b) {
    return a.defined() && b.defined() ? plus(a, b) : a.defined() ? a : b;
  };
  const Tensor &input = tangents[kInput], &bias = tangents[kBias];
  const Tensor inner = sum(
      input.defined() ? layer.apply(p, input, {}) : input,
      bias.defined()
          ? bias.expand_as(p.result.movedim(layer.features_dim, -1)).movedim(-1, layer.features_dim)
          : bias);
  return sum(inner.defined() ? through_activation(layer, p, inner) : inner, tangents.back());
}

}  // namespace

Activation activation_named(const char* name, const c10::IValue& given) {
  const std::string_view text = given.toStringView();
  // In the order of `Activation`.
  constexpr std::string_view kNames[] = {"none",        "relu",       "relu6", "hardswish",
                                         "hardsigmoid", "leaky_relu", "gelu",  "gelu_tanh",
                                         "silu",        "sigmoid",    "tanh"};
  constexpr std::string_view kWithSlope = "leaky_relu:";
  double slope = 0.01;  // torch's default
  if (text.starts_with(kWithSlope)) {
    const char* const end = text.data() + text.size();
    const auto [parsed, error] = std::from_chars(text.data() + kWithSlope.size(), end, slope);
    if (error == std::errc() && parsed == end && std::isfinite(slope))
      return {Activation::LeakyRelu, slope};
  }
  const auto found = std::ranges::find(kNames, text);
  MYOPS_CHECK_AS(ValueError, name, found != std::end(kNames),
                 "activation must be none, relu, relu6, hardswish, hardsigmoid, leaky_relu, "
                 "leaky_relu:<slope>, gelu, gelu_tanh, silu, sigmoid or tanh, but got '",
                 text, "'");
  return {static_cast<Activation::Kind>(found - kNames), slope};
}

const Tensor* checked_addend(const char* name, const char* what, const c10::IValue& given,
                             const Tensor& input, c10::SymIntArrayRef sizes) {
  if (given.isNone()) return nullptr;
  const Tensor& addend = given.toTensor();
  MYOPS_CHECK(name, addend.scalar_type() == input.scalar_type(), "input and ", what,
              " must have the same dtype, but got ", input.scalar_type(), " and ",
              addend.scalar_type());
  check_same_device(name, input.device(), addend);
  check_expands(name, addend, sizes, /*in_place=*/false);
  check_allocated(name, addend);
  return &addend;
}

Derivative derivative_of(PackedLayer layer) {
  return {{kAll, 0, kAll}, std::bind_front(backward, layer), std::bind_front(forward, layer)};
}

}  // namespace myops
