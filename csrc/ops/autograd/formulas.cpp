#include "ops/autograd/formulas.h"

namespace myops::autograd {

Tensor apply(const char* name, const Tensor& a) {
  return call(std::string("myops::") + name, "", {a});
}

Tensor apply(const char* name, const Tensor& a, const Value& b) {
  return call(std::string("myops::") + name, b.isTensor() ? "Tensor" : "Scalar", {a, b});
}

Tensor times(const Tensor& a, const Value& b) {
  const bool is_one = b.isInt() ? b.toInt() == 1 : b.isDouble() && b.toDouble() == 1;
  return is_one ? a : apply("mul", a, b);
}

Tensor plus(const Tensor& a, const Value& b) {
  return apply("add", a, b);
}

Tensor over(const Tensor& a, const Value& b) {
  return apply("div", a, b);
}

Tensor negated(const Tensor& a) {
  return apply("neg", a);
}

Tensor square(const Tensor& a) {
  return times(a, a);
}

Tensor one_minus(const Tensor& a) {
  return plus(negated(a), 1);
}

Tensor unless(const Tensor& mask, const Tensor& g) {
  return g.masked_fill(mask, 0);
}

Tensor power(const Value& base, const Value& exponent) {
  return call("myops::pow",
              !base.isTensor()      ? "Scalar"
              : exponent.isTensor() ? "Tensor_Tensor"
                                    : "Tensor_Scalar",
              {base, exponent});
}

Tensor promoted(const SavedCall& p, size_t index) {
  if (p.arguments[index].isTensor()) return p.tensor(index).to(p.type);
  return call("myops::fill", "Scalar",
              {p.tensor(1 - index).new_empty({}, p.type), p.arguments[index]});
}

Derivative elementwise(std::array<unsigned, 3> reads,
                       Tensor (*partial)(const SavedCall&, size_t, const Tensor&)) {
  const auto backward = [partial](const SavedCall& p, size_t i, const Tensor& g) {
    return partial(p, i, g.conj()).conj();
  };
  const auto forward = [partial](const SavedCall& p, size_t i, const Tensor& tangent) {
    return partial(p, i, at::canCast(tangent.scalar_type(), p.type) ? tangent.to(p.type) : tangent);
  };
  return from_partials(reads, backward, forward);
}

Derivative flat() {
  return elementwise({},
                     [](const SavedCall&, size_t, const Tensor& g) { return at::zeros_like(g); });
}

Derivative from_partials(std::array<unsigned, 3> reads, Partial backward, Partial forward) {
  return {reads,
          [backward](const SavedCall& p, const Tensor& gradient, const std::vector<bool>& wanted) {
            Gradients gradients(wanted.size());
            for (size_t i = 0; i < wanted.size(); ++i) {
              if (wanted[i]) gradients[i] = backward(p, i, gradient);
            }
            return gradients;
          },
          [forward](const SavedCall& p, const std::vector<Tensor>& tangents) {
            Tensor sum;
            for (size_t i = 0; i < tangents.size(); ++i) {
              if (!tangents[i].defined()) continue;
              const Tensor share = forward(p, i, tangents[i]);
              sum = sum.defined() ? apply("add", sum, share) : share;
            }
            return sum;
          }};
}

}  // namespace myops::autograd
