#include "ops/products/derivative.h"

namespace myops::autograd {
namespace {

Value conjugated(const c10::IValue& number) {
  return number.isComplexDouble() ? Value(std::conj(number.toComplexDouble())) : Value(number);
}

Derivative inner_derivative() {
  const auto backward = [](const SavedCall& p, size_t i, const Tensor& gradient) {
    return times(p.tensor(1 - i).conj(), gradient);
  };
  const auto forward = [](const SavedCall& p, size_t i, const Tensor& tangent) {
    return call("myops::dot", "", {tangent.to(p.type), p.tensor(1 - i)});
  };
  return from_partials({kSecond, kSelf, 0}, backward, forward);
}

}  // namespace

Tensor scaled(const Tensor& g, const Value& coefficient) {
  return number_of(coefficient.toScalar()).is_zero() ? at::zeros_like(g) : times(g, coefficient);
}

Tensor product(Tensor a, Tensor b) {
  const at::ScalarType type = c10::promoteTypes(a.scalar_type(), b.scalar_type());
  a = a.to(type);
  b = b.to(type);
  if (a.dim() == 2 && b.dim() == 2) return call("myops::mm", "", {a, b});
  const c10::SymInt batches = (a.dim() == 3 ? a : b).sym_size(0);
  return call("myops::bmm", "",
              {a.expand_symint({batches, -1, -1}), b.expand_symint({batches, -1, -1})});
}

// Sees every family as a product of matrices or stacks.
Derivative product_derivative(bool adds_self, Factors factors) {
  if (factors == Factors::Vectors) return inner_derivative();
  const size_t first = adds_self, second = first + 1;
  const auto as_first = [factors](const Tensor& a) {
    return factors == Factors::Outer ? a.unsqueeze(1) : a;
  };
  const auto as_second = [factors](const Tensor& b) {
    return factors == Factors::Outer          ? b.unsqueeze(0)
           : factors == Factors::MatrixVector ? b.unsqueeze(1)
                                              : b;
  };
  const auto alpha = [adds_self](const SavedCall& p) {
    return adds_self ? Value(p.arguments.back()) : Value(1);
  };
  const auto beta = [](const SavedCall& p) { return p.arguments[p.arguments.size() - 2]; };

  const auto backward = [=](const SavedCall& p, size_t i, const Tensor& gradient) {
    if (i < first) return scaled(gradient, conjugated(beta(p)));
    const Tensor g = factors == Factors::MatrixVector ? gradient.unsqueeze(1) : gradient;
    const Tensor share = i == first ? product(g, as_second(p.tensor(second)).mH())
                                    : product(as_first(p.tensor(first)).mH(), g);
    return scaled(share, conjugated(alpha(p))).reshape_symint(p.sizes[i]);
  };
  const auto forward = [=](const SavedCall& p, size_t i, const Tensor& tangent) {
    if (i < first) return scaled(tangent, beta(p));
    const Tensor a = as_first(i == first ? tangent : p.tensor(first)).to(p.type);
    const Tensor b = as_second(i == second ? tangent : p.tensor(second)).to(p.type);
    const Tensor share = factors == Factors::SummedBatches
                             ? call("myops::addbmm", "", {a.new_zeros({}), a, b})
                             : product(a, b);
    return scaled(factors == Factors::MatrixVector ? share.squeeze(1) : share, alpha(p));
  };
  return from_partials(adds_self ? std::array{0u, kThird, kSecond} : std::array{kSecond, kSelf, 0u},
                       backward, forward);
}

}  // namespace myops::autograd
