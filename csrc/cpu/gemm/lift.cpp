// Finds the operands that are rich in subnormals, for ukernels/pack_lifted.h.
#include <algorithm>
#include <cstring>

#include "cpu/gemm/drivers.h"
#include "cpu/runtime/subnormals.h"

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

const GemmConfig* lifting_config(const Gemm& gemm, DType dtype) {
  if (!this_cpu.is_slow_on_subnormals()) return nullptr;
  const double work = (gemm.m + tuning::kWorkPerElement) * (gemm.n() + tuning::kWorkPerElement) *
                      gemm.k * gemm.batches * gemm.terms;
  const int runs = std::min<double>(work / tuning::kWorkPerSampledRun, tuning::kMostSampledRuns);
  // A float16 widens to a normal number. Lifting would bring flushed ones back.
  const auto count_in = dtype == DType::Float      ? count_subnormals<uint32_t, 1 << 23>
                        : dtype == DType::BFloat16 ? count_subnormals<uint16_t, 1 << 7>
                        : dtype == DType::Double   ? count_subnormals<uint64_t, 1ull << 52>
                                                   : nullptr;
  if (runs < tuning::kLeastSampledRuns || !count_in || FlushMode::is_on()) return nullptr;
  const auto is_rich = [&](const Source& source) {
    const auto [stack, count, rows, cols] = source.sample();
    return stack.data && count_in(stack, count, rows, cols, runs) >
                             1 + runs * kRunElements / tuning::kElementsPerSubnormal;
  };
  return is_rich(*gemm.a)            ? fastest_config(dtype, Operation::LiftingA)
         : is_rich(*gemm.parts[0].b) ? fastest_config(dtype, Operation::LiftingB)
                                     : nullptr;
}

}  // namespace myops::cpu
