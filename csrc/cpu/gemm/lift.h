// Products with a factor that is rich in subnormals, as the tail of gelu is in real models.
//
// A multiply-add with a subnormal operand takes Intel's processors over 100 cycles. So that factor
// is lifted by some octaves as it is packed, and the other lowered by as many. Every term stays
// what it was, and with it every bit of the blocked product.
#pragma once

#include "core/product.h"
#include "cpu/capability.h"

namespace myops {

enum class Lifted { Neither, A, B };

// In place, on packed rows of `count` wide values. Returns false, and leaves them spoilt, unless
// all are finite and stay exact.
using ShiftKernel = bool (*)(char* data, int64_t rows, int64_t row_bytes, int64_t count);

MYOPS_DECLARE_PER_ISA(ShiftKernel shift_kernel(DType wide, bool is_up))

namespace cpu {

// Judges by a sample, which is small beside the product. A factor may have no data.
Lifted factor_to_lift(const Product& product);

// The same, where other matrices hold the factors' values.
struct Sampled {
  Matrices stack;
  int64_t count, rows, cols;
};
Lifted factor_to_lift(const Product& product, const Sampled& a, const Sampled& b);

}  // namespace cpu
}  // namespace myops
