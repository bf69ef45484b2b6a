// Evaluating the fitted polynomials, whole or piecewise.
#pragma once

#include "math/real/coefficients.h"
#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

template <class V>
using FitFor = Fit<Lane<V>>;

// c[First] + c[First + 1] x + ..., where c holds lanes or vectors.
template <int First = 0, class V, class C, int N>
MYOPS_INLINE V horner(V x, const C (&c)[N]) {
  const V first = c[First] - V{};
  if constexpr (First + 1 == N)
    return first;
  else
    return mul_add(horner<First + 1>(x, c), x, first);
}

constexpr int kPieces = 16;

// Which piece holds a, if the leading Bits of the mantissa cut each octave from `first` up.
template <int PieceBits, class V>
MYOPS_INLINE Bits<V> piece_of(V a, Lane<V> first) {
  const Bits<V> above_first = bits_of(max(a, splat<V>(first))) - bits_of(first);
  return above_first >> (kMantissaBits<V> - PieceBits);
}

// A table in the two layouts that lookups need: permutes read columns, loads read padded rows.
template <class T, int Width>
struct PiecewiseTable {
  alignas(64) T columns[Width][kPieces] = {};
  alignas(64) T rows[kPieces][round_up(Width, kLanes<T>)] = {};

  constexpr explicit PiecewiseTable(const T (&fitted)[kPieces][Width]) {
    for (int piece = 0; piece < kPieces; ++piece) {
      for (int i = 0; i < Width; ++i) columns[i][piece] = rows[piece][i] = fitted[piece][i];
    }
  }
};

template <class V, int Width>
struct Row {
  V entries[Width];
};

// Each lane's row. Only the low bits of `piece` count, so that any input stays inside the table.
template <class V, int Width>
MYOPS_INLINE Row<V, Width> look_up(const PiecewiseTable<Lane<V>, Width>& table, Bits<V> piece) {
  constexpr int N = kCount<V>;
  Row<V, Width> row;
  if constexpr (2 * N >= kPieces) {
    unroll<Width>([&](auto i) MYOPS_LAMBDA {
      [[maybe_unused]] const V low = load<V>(table.columns[i]);
      [[maybe_unused]] const V high = load<V>(table.columns[i] + kPieces - N);
#if defined(__AVX512F__)
      if constexpr (kIsFloat<V>)
        row.entries[i] = _mm512_permutexvar_ps(__m512i(piece), low);
      else
        row.entries[i] = _mm512_permutex2var_pd(low, __m512i(piece), high);
#elif defined(__AVX2__)
      row.entries[i] =
          _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, __m256i(piece)),
                           _mm256_permutevar8x32_ps(high, __m256i(piece)), V(piece << 28));
#endif
    });
  } else {
    unroll<ceil_div(Width, N)>([&](auto block) MYOPS_LAMBDA {
      V square[N];
      unroll<N>([&](auto lane) MYOPS_LAMBDA {
        square[lane] = load<V>(table.rows[piece[int{lane}] % kPieces] + block * N);
      });
      transpose(square);
      unroll<smaller(N, Width - block * N)>(
          [&](auto i) MYOPS_LAMBDA { row.entries[block * N + i] = square[i]; });
    });
  }
  return row;
}

}  // namespace myops::MYOPS_ISA
