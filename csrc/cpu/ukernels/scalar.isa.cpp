// Products of a few terms in all, for which setting up any other kernel would take longer.
#include "cpu/ukernels/vectors.h"

namespace myops::MYOPS_ISA {

void multiply_one_by_one(const Product& p) {
  const Blend blend(p.alpha, p.beta);
  visit_factor(p.a.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const auto read = [](const Matrices& from, int64_t batch, int64_t row, int64_t col)
                          MYOPS_LAMBDA { return to_wide(from.at<T>(batch, row, col), from.conj); };
    for (int64_t batch = 0; batch < p.batches; ++batch) {
      for (int64_t row = 0; row < p.m; ++row) {
        for (int64_t col = 0; col < p.n; ++col) {
          Wide<T> sum{};
          for (int64_t k = 0; k < p.k; ++k)
            sum = plus_product(sum, read(p.a, batch, row, k), read(p.b, batch, k, col));
          const Wide<T> self = p.beta.is_zero() ? Wide<T>{} : read(p.self, batch, row, col);
          p.out.at<T>(batch, row, col) = from_wide<T>(blend(sum, self));
        }
      }
    }
  });
}

}  // namespace myops::MYOPS_ISA
