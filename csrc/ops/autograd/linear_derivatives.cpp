// The derivatives of the products, match and cat.
#include <ATen/ops/zeros_like.h>

#include "ops/autograd/derivative.h"
#include "ops/common/checks.h"
#include "ops/common/product.h"

namespace myops::autograd {
namespace {

using at::Tensor;

Value conjugated(const c10::IValue& number) {
  return number.isComplexDouble() ? Value(std::conj(number.toComplexDouble())) : Value(number);
}

// A zero coefficient leaves its operands unread, so their NaNs reach no gradient either.
Tensor scaled(const Tensor& g, const Value& coefficient) {
  return number_of(coefficient.toScalar()).is_zero() ? at::zeros_like(g) : times(g, coefficient);
}

// Of matrices or stacks, in the wider dtype. A single matrix serves every batch.
Tensor product(Tensor a, Tensor b) {
  const at::ScalarType type = c10::promoteTypes(a.scalar_type(), b.scalar_type());
  a = a.to(type);
  b = b.to(type);
  if (a.dim() == 2 && b.dim() == 2) return call("myops::mm", "", {a, b});
  const c10::SymInt batches = (a.dim() == 3 ? a : b).sym_size(0);
  return call("myops::bmm", "",
              {a.expand_symint({batches, -1, -1}), b.expand_symint({batches, -1, -1})});
}

enum class Shape { Matrices, SummedBatches, MatrixVector, Outer };

// Sees every family as a product of matrices or stacks.
Derivative product_derivative(bool adds_self, Shape shape) {
  const size_t first = adds_self, second = first + 1;
  const auto as_first = [shape](const Tensor& a) {
    return shape == Shape::Outer ? a.unsqueeze(1) : a;
  };
  const auto as_second = [shape](const Tensor& b) {
    return shape == Shape::Outer          ? b.unsqueeze(0)
           : shape == Shape::MatrixVector ? b.unsqueeze(1)
                                          : b;
  };
  const auto alpha = [adds_self](const Point& p) {
    return adds_self ? Value(p.arguments.back()) : Value(1);
  };
  const auto beta = [](const Point& p) { return p.arguments[p.arguments.size() - 2]; };

  const auto backward = [=](const Point& p, size_t i, const Tensor& gradient) {
    if (i < first) return scaled(gradient, conjugated(beta(p)));
    const Tensor g = shape == Shape::MatrixVector ? gradient.unsqueeze(1) : gradient;
    const Tensor share = i == first ? product(g, as_second(p.tensor(second)).mH())
                                    : product(as_first(p.tensor(first)).mH(), g);
    return scaled(share, conjugated(alpha(p))).reshape_symint(p.sizes[i]);
  };
  const auto forward = [=](const Point& p, size_t i, const Tensor& tangent) {
    if (i < first) return scaled(tangent, beta(p));
    const Tensor a = as_first(i == first ? tangent : p.tensor(first)).to(p.type);
    const Tensor b = as_second(i == second ? tangent : p.tensor(second)).to(p.type);
    const Tensor share = shape == Shape::SummedBatches
                             ? call("myops::addbmm", "", {a.new_zeros({}), a, b})
                             : product(a, b);
    return scaled(shape == Shape::MatrixVector ? share.squeeze(1) : share, alpha(p));
  };
  return from_shares(adds_self ? std::array{0u, kThird, kSecond} : std::array{kSecond, kSelf, 0u},
                     backward, forward);
}

// The derivatives of match are differences of products, which cancel as the squared distance
// itself would. Rows are therefore moved to their mean, and widened to float64.
template <int RowDim>
std::array<Tensor, 2> centred_rows(const Point& p) {
  const Tensor first = as_rows(p.tensor(0), RowDim).to(at::kDouble),
               second = as_rows(p.tensor(1), RowDim).to(at::kDouble);
  const Tensor centre = second.detach().mean(RowDim, /*keepdim=*/true).nan_to_num(0, 0, 0);
  return {apply("sub", first, centre), apply("sub", second, centre)};
}

template <int RowDim>
Derivative match_derivative() {
  const auto twice_gain = [](const Point& p, const Tensor& share) {
    return scaled(times(share, 2), p.arguments[2]).to(p.type);
  };
  const auto backward = [=](const Point& p, size_t i, const Tensor& gradient) {
    const auto rows = centred_rows<RowDim>(p);
    const Tensor g = (i == 0 ? gradient : gradient.mT()).to(at::kDouble);
    return twice_gain(p, apply("sub", times(rows[i], g.sum(-1, true)), product(g, rows[1 - i])))
        .reshape_symint(p.sizes[i]);
  };
  const auto forward = [=](const Point& p, size_t i, const Tensor& tangent) {
    const auto rows = centred_rows<RowDim>(p);
    const Tensor t = as_rows(tangent, RowDim).to(at::kDouble);
    const Tensor share =
        twice_gain(p, apply("sub", times(t, rows[i]).sum(-1, true), product(t, rows[1 - i].mT())));
    return i == 0 ? share : share.mT();
  };
  return from_shares({kSelf | kSecond, kSelf | kSecond, 0}, backward, forward);
}

Gradients split_gradient(const Point& p, const Tensor& gradient, const std::vector<bool>& wanted) {
  Gradients gradients(wanted.size());
  c10::SymInt start = 0;
  for (size_t i = 0; i + 1 < wanted.size(); ++i) {
    const c10::SymDimVector& sizes = p.sizes[i];
    if (sizes.size() == 1 && known_equal(sizes[0], 0)) {
      if (wanted[i]) gradients[i] = gradient.new_zeros({0});
      continue;
    }
    const int64_t dim = wrapped_dim("cat", p.arguments.back().toInt(), gradient.dim());
    if (wanted[i]) gradients[i] = gradient.narrow_symint(dim, start, sizes[dim]);
    start += sizes[dim];
  }
  return gradients;
}

Tensor join_tangents(const Point& p, const std::vector<Tensor>& tangents) {
  c10::List<Tensor> all;
  for (size_t i = 0; i + 1 < tangents.size(); ++i)
    all.push_back(tangents[i].defined() ? tangents[i] : at::zeros_like(p.tensor(i)));
  return call("myops::cat", "", {all, p.arguments.back()});
}

}  // namespace

void add_linear_derivatives(Derivatives& table) {
  table.insert({{"mm", product_derivative(false, Shape::Matrices)},
                {"bmm", product_derivative(false, Shape::Matrices)},
                {"mv", product_derivative(false, Shape::MatrixVector)},
                {"addmm", product_derivative(true, Shape::Matrices)},
                {"baddbmm", product_derivative(true, Shape::Matrices)},
                {"addbmm", product_derivative(true, Shape::SummedBatches)},
                {"addmv", product_derivative(true, Shape::MatrixVector)},
                {"addr", product_derivative(true, Shape::Outer)},
                {"match", match_derivative<0>()},
                {"match_batches", match_derivative<1>()},
                {"cat", {{}, split_gradient, join_tangents}}});
}

}  // namespace myops::autograd
