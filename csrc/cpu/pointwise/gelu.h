// float32's gelu for AVX-512. Its table ends before the negative tail, whose formula takes five
// times as long. So the elements that lie there are gathered into whole vectors.
#pragma once

#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

inline void map_gelu(void* to, const void* const* inputs, unsigned constants, int64_t count,
                     const MapRows& rows) {
  using V = Vec<float>;
  constexpr int N = kCount<V>, kChunk = 64 * N;
  if (constants) return map<Gelu, float>(to, inputs, constants, count, rows);
  float* out = static_cast<float*>(to);
  const float* from = static_cast<const float*>(inputs[0]);
  for (; count > 0; count -= kChunk, out += kChunk, from += kChunk) {
    alignas(kVectorBytes) float tails[kChunk + N];
    __mmask16 lanes[kChunk / N];
    int16_t places[kChunk / N];
    int found = 0, vectors = 0;
    for (int at = 0, end = smaller(count, kChunk); at < end; at += 2 * N) {
      const V x[] = {load<V>(from + at), load<V>(from + at + N)};
      __mmask16 is_far[2];
      unroll<2>([&](int i) MYOPS_LAMBDA {
        is_far[i] = _mm512_cmp_ps_mask(x[i], splat<V>(-kNormalTableEnd), _CMP_LT_OQ);
        store(out + at + i * N, gelu<true>(x[i]));
      });
      if (_kortestz_mask16_u8(is_far[0], is_far[1])) continue;
      unroll<2>([&](int i) MYOPS_LAMBDA {
        store(tails + found, _mm512_mask_compress_ps(x[i], is_far[i], x[i]));
        found += __builtin_popcount(is_far[i]);
        lanes[vectors] = is_far[i], places[vectors++] = at + i * N;
      });
    }
    store(tails + found, splat<V>(-kNormalTableEnd));
    for (int at = 0; at < found; at += N) store(tails + at, gated<NormalGate>(load<V>(tails + at)));
    for (int i = 0, taken = 0; i < vectors; taken += __builtin_popcount(lanes[i++])) {
      float* const target = out + places[i];
      store(target, _mm512_mask_expand_ps(load<V>(target), lanes[i], load<V>(tails + taken)));
    }
  }
}

}  // namespace myops::MYOPS_ISA
