#include "core/product.h"

#include <initializer_list>

namespace myops {
namespace {

// Batches that share B are more rows.
void fold_batches_into_rows(Product& p) {
  if (p.batches == 1 || p.b.batch_stride != 0) return;
  for (const Matrices* stack : {&p.a, &p.out, &p.self}) {
    if (p.m > 1 && stack->batch_stride != p.m * stack->row_stride) return;
  }
  for (Matrices* stack : {&p.a, &p.out, &p.self}) {
    if (p.m == 1) stack->row_stride = stack->batch_stride;
  }
  p.m *= p.batches;
  p.batches = 1;
}

}  // namespace

void Product::simplify() {
  if (alpha.is_zero() || k == 0 || terms == 0) {
    // An empty sum adds nothing, whatever alpha is: adding -0 keeps the sign of a zero in self.
    k = 0;
    terms = 1;
    alpha = beta.is_zero() ? kOne : kOne.negated();
  }
  if (beta.is_zero()) self = out;
  if (a.batch_stride == k * a.col_stride && b.batch_stride == k * b.row_stride) {
    k *= terms;
    terms = 1;
  }
  if (batches == 1 || (a.batch_stride != 0 && b.batch_stride != 0)) return;
  for (int side = 0; side < 2; ++side) {
    fold_batches_into_rows(*this);
    *this = transposed();
  }
}

}  // namespace myops
