// A software model of vpdpbusd and vpdpwssd at any width, after Intel's manual.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace model {

template <class V>
__attribute__((noinline)) V dot_bytes(V sum, V unsigned_bytes, V signed_bytes) {
  for (size_t lane = 0; lane < sizeof(V) / 4; ++lane) {
    for (int shift = 0; shift < 32; shift += 8)
      sum[lane] += uint8_t(unsigned_bytes[lane] >> shift) * int8_t(signed_bytes[lane] >> shift);
  }
  return sum;
}

template <class V>
__attribute__((noinline)) V dot_pairs(V sum, V a, V b) {
  for (size_t lane = 0; lane < sizeof(V) / 4; ++lane) {
    for (int shift = 0; shift < 32; shift += 16)
      sum[lane] = uint32_t(sum[lane]) + int16_t(a[lane] >> shift) * int16_t(b[lane] >> shift);
  }
  return sum;
}

}  // namespace model

#define MYOPS_MODELLED 1  // no register may hold these vectors, so assembly cannot name them
#if defined(MYOPS_MODEL_OF_AVX2_VNNI)
#define __AVXVNNI__ 1
#elif defined(MYOPS_MODEL_OF_AVX512_VNNI)
#define __AVX512VNNI__ 1
#endif
