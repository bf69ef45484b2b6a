// What the operator layer asks of a product back end.
#pragma once

#include "core/number.h"

namespace myops {

// A stack of strided matrices. Strides count elements.
struct Matrices {
  char* data = nullptr;
  DType dtype = DType::Float;
  bool conj = false;
  int64_t batch_stride = 0;
  int64_t row_stride = 0;
  int64_t col_stride = 0;

  MYOPS_INLINE Matrices transposed() const {
    return {data, dtype, conj, batch_stride, col_stride, row_stride};
  }

  template <class T>
  MYOPS_INLINE T& at(int64_t batch, int64_t row, int64_t col) const {
    return reinterpret_cast<T*>(data)[batch * batch_stride + row * row_stride + col * col_stride];
  }

  MYOPS_INLINE Matrices from(int64_t batch, int64_t row, int64_t col) const {
    Matrices moved = *this;
    moved.data +=
        (batch * batch_stride + row * row_stride + col * col_stride) * element_size(dtype);
    return moved;
  }
};

// What is summed over k.
enum class Summand : uint8_t { Product, SquaredDifference };

// out[i] = beta * self[i] + alpha * sum over t < terms of a[i + t] @ b[i + t], for i < batches.
// One of `batches` and `terms` is 1. A zero beta never reads `self`; a zero alpha never reads the
// factors. `out` is not conjugated, and overlaps nothing but an identically laid out `self`.
struct Product {
  Matrices out, self, a, b;
  int64_t batches = 1, terms = 1;
  int64_t m = 0, n = 0, k = 0;
  Number alpha = kOne, beta;
  Summand summand = Summand::Product;
  bool is_batch_invariant = false;  // each sum's order must follow from k alone; CPU only
  bool may_use_int16 = false;       // the user has allowed it; only for a product of one term

  MYOPS_INLINE Product transposed() const {
    Product t = *this;
    t.out = out.transposed();
    t.self = self.transposed();
    t.a = b.transposed();
    t.b = a.transposed();
    t.m = n;
    t.n = m;
    return t;
  }

  // Rewrites the product into the plainest equal one: k is 0 if there is nothing to sum, and
  // batches or terms that continue a matrix join it.
  void simplify();
};

}  // namespace myops
