// A tile of depthwise sums: a vector for each of a few pixels in a line.
#pragma once

#include "cpu/conv/depthwise.h"
#include "cpu/ukernels/tile.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

constexpr int kPixels = kDepthwisePixels;

// Adds one row of taps to a tile. The input's pixels in [first, end) exist, counted from `x`.
// With Taps known, each pixel is loaded once.
template <int Taps, int Step, int LaneStep = 1, class V, class T>
MYOPS_INLINE void add_row(V (&sums)[kPixels], const T* x, int64_t stride, int64_t first,
                          int64_t end, const Lane<V>* weights, int64_t weight_stride,
                          const Slide& wide) {
  if constexpr (Taps > 0) {
    constexpr int kReach = (kPixels - 1) * Step + Taps;
    V factors[Taps];
    unroll<Taps>([&](auto tap)
                     MYOPS_LAMBDA { factors[tap] = load<V>(weights + tap * weight_stride); });
    unroll<kReach>([&](auto at) MYOPS_LAMBDA {
      if (__builtin_expect(at >= first && at < end, 1)) {
        const V value = load_stepped<V, LaneStep>(x);
        unroll<Taps>([&](auto tap) MYOPS_LAMBDA {
          constexpr int kLead = at - tap;
          if constexpr (kLead >= 0 && kLead % Step == 0 && kLead / Step < kPixels)
            sums[kLead / Step] = accumulate(value, factors[tap], sums[kLead / Step]);
        });
      }
      x += stride;
      asm("" : "+r"(x));  // or GCC keeps every multiple of the stride, on the stack
    });

  } else {
    for (int64_t tap = 0; tap < wide.taps; ++tap) {
      const V factor = load<V>(weights + tap * weight_stride);
      int64_t at = tap * wide.dilation;
      unroll<kPixels>([&](auto pixel) MYOPS_LAMBDA {
        if (at >= first && at < end)
          sums[pixel] = accumulate(load_stepped<V, LaneStep>(x + at * stride), factor, sums[pixel]);
        at += wide.step;
      });
    }
  }
}

MYOPS_INLINE void fetch_quotas(Prefetch (&walks)[2]) {
  for (Prefetch& walk : walks) {
    if (walk.quota) fetch_turn(walk, walk.pairs_per_turn = walk.quota);
  }
}

template <int Value>
constexpr std::integral_constant<int, Value> kKnown{};

// Calls body(Taps, Step) with the constants for add_row along `line`, in a window of `lines`.
template <class Body>
auto with_known_taps(const Slide& line, int64_t lines, Body body) {
  const bool is_usual = line.dilation == 1 && line.step <= 2 && line.taps * lines <= kRunLength;
  // clang-format off
  switch (is_usual ? 10 * line.taps + line.step : 0) {
    case 21: return body(kKnown<2>, kKnown<1>);
    case 31: return body(kKnown<3>, kKnown<1>);
    case 32: return body(kKnown<3>, kKnown<2>);
    case 41: return body(kKnown<4>, kKnown<1>);
    case 51: return body(kKnown<5>, kKnown<1>);
    case 52: return body(kKnown<5>, kKnown<2>);
    case 71: return body(kKnown<7>, kKnown<1>);
    default: return body(kKnown<0>, kKnown<0>);
  }
  // clang-format on
}

}  // namespace myops::MYOPS_ISA
