// Reading a table at 16-bit indices.
#include "cpu/pointwise/kernels.h"
#include "math/simd/convert.h"

namespace myops::MYOPS_ISA {

void load_entries(const uint16_t* table, uint16_t* to, const uint16_t* from, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const uint64_t words[] = {load<uint64_t>(from + i), load<uint64_t>(from + i + 4)};
    Vec<uint16_t, 8> entries{};
    unroll<8>([&](auto j)
                  MYOPS_LAMBDA { entries[int{j}] = table[words[j / 4] >> j % 4 * 16 & 0xffff]; });
    store(to + i, entries);
  }
  for (; i < count; ++i) to[i] = table[from[i]];
}

void gather_entries(const uint16_t* table, uint16_t* to, const uint16_t* from, int64_t count) {
  int64_t i = 0;
#if defined(__AVX2__)
  using V = Vec<uint32_t>;
  const auto gather = [table](V indices) MYOPS_LAMBDA {
#if defined(__AVX512F__)
    return V(_mm512_mask_i32gather_epi32(__m512i{}, -1, __m512i(indices), table, 2));
#else
    return V(_mm256_mask_i32gather_epi32(__m256i{}, reinterpret_cast<const int*>(table),
                                         __m256i(indices), ~__m256i{}, 2));
#endif
  };
  for (; i + 2 * kCount<V> <= count; i += 2 * kCount<V>) {
    const V pairs = load<V>(from + i);
    store(to + i, (gather(pairs & 0xffff) & 0xffff) | gather(pairs >> 16) << 16);
  }
#endif
  load_entries(table, to + i, from + i, count - i);
}

}  // namespace myops::MYOPS_ISA
