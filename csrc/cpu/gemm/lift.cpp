#include "cpu/gemm/lift.h"

#include <algorithm>
#include <cstring>

#include "cpu/gemm/tuning.h"
#include "cpu/subnormals.h"

namespace myops::cpu {
namespace {

constexpr int64_t kRunElements = 16;  // a cache line of float32

// Multiples of these fractions of 2^32 fill a cube evenly. They are the powers of 1 / x, where
// x^4 = x + 1.
constexpr uint32_t kStrides[] = {0xd1b54a33, 0xabc98389, 0x8cb92ba7};

// Of `runs` runs, spread over a stack of matrices.
template <class Bits, Bits LeastNormal>
int64_t count_subnormals(Matrices stack, int64_t count, int64_t rows, int64_t cols, int runs) {
  if (stack.col_stride > stack.row_stride && rows > 1)
    stack = stack.transposed(), std::swap(rows, cols);
  const int64_t length = std::min(kRunElements, cols);
  const char* starts[tuning::kMostSampledRuns];
  for (int run = 0; run < runs; ++run) {
    const auto place = [run](int axis, int64_t size) -> int64_t {
      return (run + 1) * kStrides[axis] * 0x1p-32 * size;
    };
    starts[run] = stack.from(place(0, count), place(1, rows), place(2, cols - length + 1)).data;
    __builtin_prefetch(starts[run]);
    __builtin_prefetch(starts[run] + (length - 1) * stack.col_stride * sizeof(Bits));
  }
  int64_t found = 0;
  for (int run = 0; run < runs; ++run) {
    for (int64_t i = 0; i < length; ++i) {
      Bits bits;
      std::memcpy(&bits, starts[run] + i * stack.col_stride * sizeof(Bits), sizeof bits);
      found += Bits(Bits(bits << 1) - 1) < 2 * LeastNormal - 1;
    }
  }
  return found;
}

}  // namespace

Lifted factor_to_lift(const Product& p) {
  const int64_t count = p.batches * p.terms;
  return factor_to_lift(p, {p.a, count, p.m, p.k}, {p.b, count, p.k, p.n});
}

Lifted factor_to_lift(const Product& p, const Sampled& a, const Sampled& b) {
  const int64_t count = p.batches * p.terms;
  const double work = (static_cast<double>(p.m) + tuning::kWorkPerElement) *
                      (p.n + tuning::kWorkPerElement) * p.k * count;
  const int runs = std::min<double>(work / tuning::kWorkPerSampledRun, tuning::kMostSampledRuns);
  // A float16 widens to a normal number. Lifting would bring flushed ones back.
  const auto count_in = p.a.dtype == DType::Float      ? count_subnormals<uint32_t, 1 << 23>
                        : p.a.dtype == DType::BFloat16 ? count_subnormals<uint16_t, 1 << 7>
                        : p.a.dtype == DType::Double   ? count_subnormals<uint64_t, 1ull << 52>
                                                       : nullptr;
  if (runs < tuning::kLeastSampledRuns || !count_in || p.summand != Summand::Product ||
      !is_slow_on_subnormals() || FlushMode::is_on()) {
    return Lifted::Neither;
  }
  const auto is_rich = [&](const Sampled& own) {
    return own.stack.data && count_in(own.stack, own.count, own.rows, own.cols, runs) >
                                 1 + runs * kRunElements / tuning::kElementsPerSubnormal;
  };
  return is_rich(a) ? Lifted::A : is_rich(b) ? Lifted::B : Lifted::Neither;
}

}  // namespace myops::cpu
