// The tile for one to three rows, which reads several panels at once. One alone has too few sums to
// keep the FMAs busy, and a core reads four streams up to a third faster than one.
#pragma once

#include "cpu/gemm/tile.h"
#include "cpu/gemm/tuning.h"

namespace myops::MYOPS_ISA {

// Sums in the order of `multiply_tile`. The panels hold elements of T.
template <class Step, class T, int Rows, int Panels>
__attribute__((noinline)) void multiply_abreast(int count, TileFactors factors, int64_t panel_bytes,
                                                char* sums, int64_t sum_bytes, bool continues) {
  using L = typename Step::Operand;
  using V = Vec<L>;
  for (int first = 0; first < count; first += kRunLength, continues = true) {
    V tile[Rows][Panels * kTileVectors] = {};
    for (int k = first, last = smaller(count, first + kRunLength); k < last; ++k) {
      V values[Rows];
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        values[r] = splat<V>(load<L>(factors.a + r * factors.a_stride + k * sizeof(L)));
      });
      unroll<Panels * kTileVectors>([&](auto v) MYOPS_LAMBDA {
        const auto* row = reinterpret_cast<const T*>(factors.b + v / kTileVectors * panel_bytes);
        const T* const at = row + k * kPanelStride<L> + v % kTileVectors * kLanes<L>;
        // A step of wide panels takes more lines than the hardware fetches ahead.
        if (kVectorBytes == kLineBytes && v * kLanes<L> * sizeof(T) % kLineBytes == 0)
          __builtin_prefetch(reinterpret_cast<const char*>(at) + cpu::tuning::kAbreastLeadBytes, 0,
                             2);
        const V b = load_as<V>(at);
        unroll<Rows>([&](auto r)
                         MYOPS_LAMBDA { tile[r][v] = Step::apply(values[r], b, tile[r][v]); });
      });
    }
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      unroll<Panels * kTileVectors>([&](auto v) MYOPS_LAMBDA {
        char* const to = sums + v / kTileVectors * sum_bytes +
                         (r * kTileVectors + v % kTileVectors) * kVectorBytes;
        store(to, continues ? tile[r][v] + load<V>(to) : tile[r][v]);
      });
    });
  }
}

template <class Step, class T>
void abreast(int rows, int count, const TileFactors& factors, int64_t panel_bytes, char* sums,
             int64_t sum_bytes, bool continues) {
  with_constant<kMostAbreastRows>(rows, [&](auto r) {
    constexpr int kPanels = r == 1 ? kAbreastPanels : 2;  // whose sums fit the registers
    for (int i = 0; i < kAbreastPanels; i += kPanels) {
      TileFactors own = factors;
      own.b += i * panel_bytes;
      multiply_abreast<Step, T, r, kPanels>(count, own, panel_bytes, sums + i * sum_bytes,
                                            sum_bytes, continues);
    }
  });
}

}  // namespace myops::MYOPS_ISA
