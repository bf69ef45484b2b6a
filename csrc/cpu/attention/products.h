// The small products inside attention, on the product engine's microkernel.
#pragma once

#include "cpu/gemm/tile.h"

namespace myops::MYOPS_ISA {

template <class L>
struct Grid {
  L* data;
  int64_t stride;

  MYOPS_INLINE L* operator[](int64_t row) const { return data + row * stride; }
  MYOPS_INLINE Grid from(int64_t row, int64_t col = 0) const {
    return {data + row * stride + col, stride};
  }
};

// What a product does with the values that its target holds.
template <class L>
struct Onto {
  bool adds;
  const L* factors = nullptr;  // for each lane, on those values
};

// to = a @ b, or a' @ b, of `rows` x `lanes`, as one chain of `depth` terms. Writes whole vectors.
template <bool IsTransposed, class L>
void product(Grid<L> to, Onto<L> onto, Grid<L> a, Grid<L> b, int64_t rows, int64_t lanes,
             int depth);

}  // namespace myops::MYOPS_ISA
