// A column-major product with cuBLAS's argument checks, to stand in for it.
#pragma once

#include <stdexcept>

#include "cuda/gemm/blas_call.h"
#include "math/long_sum.h"

namespace myops::cuda {

template <class T>
Wide<T> blas_element(const BlasMatrices& x, int64_t batch, int64_t row, int64_t col) {
  const int64_t at = x.op == BlasOp::Plain ? row + col * x.leading : col + row * x.leading;
  return to_wide(reinterpret_cast<const T*>(x.data)[batch * x.batch_stride + at],
                 x.op == BlasOp::Adjoint);
}

template <class T, class Out>
void plain_gemm_of(const BlasCall& call, const char* bias) {
  using W = Wide<T>;
  for (int64_t batch = 0; batch < call.batches; ++batch) {
    for (int64_t col = 0; col < call.n; ++col) {
      for (int64_t row = 0; row < call.m; ++row) {
        LongSum<W> sum{};  // so that any drift is that of our own code
        for (int64_t k = 0; k < call.k; ++k) {
          sum.add(plus_product(W{}, blas_element<T>(call.a, batch, row, k),
                               blas_element<T>(call.b, batch, k, col)));
        }
        Out& c = reinterpret_cast<Out*>(
            call.c.data)[batch * call.c.batch_stride + row + col * call.c.leading];
        const W value = blend_in<Real<W>>(call.alpha, sum.total(), call.beta, to_wide(c));
        c = from_wide<Out>(bias ? plus(value, to_wide(reinterpret_cast<const Out*>(bias)[row]))
                                : value);
      }
    }
  }
}

inline void plain_gemm(const BlasCall& call, const char* bias) {
  const auto is_legal = [](const BlasMatrices& x, int rows, int cols) {
    return x.leading >= (x.op == BlasOp::Plain ? rows : cols);
  };
  if (!is_legal(call.a, call.m, call.k) || !is_legal(call.b, call.k, call.n) ||
      !is_legal(call.c, call.m, call.n) || call.c.op != BlasOp::Plain ||
      is_integral(call.a.dtype) || (bias && is_complex(call.a.dtype))) {
    throw std::logic_error("cuBLAS would refuse these arguments");
  }
  visit_factor(call.a.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return call.c.dtype == call.a.dtype ? plain_gemm_of<T, T>(call, bias)
                                        : plain_gemm_of<T, Wide<T>>(call, bias);
  });
}

}  // namespace myops::cuda
