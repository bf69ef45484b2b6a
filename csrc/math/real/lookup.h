// Small tables that every lane indexes on its own.
#pragma once

#include "core/arithmetic.h"
#include "math/simd/floating.h"
#include "math/simd/shuffle.h"

namespace myops::MYOPS_ISA {

// Which piece holds a, if the leading Bits of the mantissa cut each octave from `first` up.
template <int PieceBits, class V>
MYOPS_INLINE Bits<V> piece_of(V a, Lane<V> first) {
  const Bits<V> above_first = bits_of(max(a, splat<V>(first))) - bits_of(first);
  return above_first >> (kMantissaBits<V> - PieceBits);
}

// A table in the two layouts that lookups need: permutes read columns, loads read padded rows.
template <class T, int Pieces, int Width>
struct PiecewiseTable {
  alignas(64) T columns[Width][round_up(Pieces, kLanes<T>)] = {};
  alignas(64) T rows[Pieces][round_up(Width, 16 / sizeof(T))] = {};

  constexpr explicit PiecewiseTable(const T (&fitted)[Pieces][Width]) {
    for (int i = 0; i < Width; ++i) {
      for (int piece = 0; piece < round_up(Pieces, kLanes<T>); ++piece) {
        columns[i][piece] = rows[piece % Pieces][i] = fitted[piece % Pieces][i];
      }
    }
  }
};

// A column of one or two vectors.
template <int Pieces, class V>
MYOPS_INLINE V permute_column(const Lane<V>* column, [[maybe_unused]] Bits<V> piece) {
  [[maybe_unused]] constexpr bool kIsOne = Pieces <= kCount<V>;
  [[maybe_unused]] const V low = load<V>(column), high = load<V>(column + (kIsOne ? 0 : kCount<V>));
#if defined(__AVX512F__)
  if constexpr (kIsFloat<V> && kIsOne)
    return _mm512_permutexvar_ps(__m512i(piece), low);
  else if constexpr (kIsFloat<V>)
    return _mm512_permutex2var_ps(low, __m512i(piece), high);
  else if constexpr (kIsOne)
    return _mm512_permutexvar_pd(__m512i(piece), low);
  else
    return _mm512_permutex2var_pd(low, __m512i(piece), high);
#elif defined(__AVX2__)
  const V first = _mm256_permutevar8x32_ps(low, __m256i(piece));
  return kIsOne ? first
                : _mm256_blendv_ps(first, _mm256_permutevar8x32_ps(high, __m256i(piece)),
                                   V(piece << 28));
#else
  static_assert(Pieces == 0, "this instruction set has no permutes");
  return low;
#endif
}

// Each lane's row. Only the low bits of `piece` count, so that any input stays inside the table.
// Entries are fetched where they are used, since a whole row would not fit the registers.
template <class V, int Pieces, int Width>
struct Row {
  const PiecewiseTable<Lane<V>, Pieces, Width>& table;
  Bits<V> piece;
};

template <class V, int Pieces, int Width>
MYOPS_INLINE Row<V, Pieces, Width> look_up(const PiecewiseTable<Lane<V>, Pieces, Width>& table,
                                           Bits<V> piece) {
  return {table, piece};
}

template <int I, class V, int Pieces, int Width>
MYOPS_INLINE V entry(const Row<V, Pieces, Width>& row) {
  if constexpr (kCount<V> >= 8) {
    return permute_column<Pieces, V>(row.table.columns[I], row.piece);
  } else {
    // Loading 16 bytes at a time leaves only the cheap shuffles, those within 16 bytes.
    constexpr int kSide = 16 / sizeof(Lane<V>);
    const auto part = [&](int lane) MYOPS_LAMBDA {
      return load<Vec<Lane<V>, kSide>>(row.table.rows[(row.piece % Pieces)[lane]] +
                                       I / kSide * kSide);
    };
    V square[kSide];
    unroll<kSide>([&](auto lane) MYOPS_LAMBDA {
      if constexpr (kCount<V> == kSide)
        square[lane] = part(lane);
      else
        square[lane] = join(part(lane), part(lane + kSide));
    });
    transpose<V, kSide>(square);
    return square[I % kSide];
  }
}

// The polynomial whose coefficients are the entries from First on.
template <int First, class V, int Pieces, int Width>
MYOPS_INLINE V horner(V x, const Row<V, Pieces, Width>& row) {
  if constexpr (First + 1 == Width) {
    return entry<First>(row);
  } else {
    const V higher = horner<First + 1>(x, row);
    return mul_add(higher, x, entry<First>(row));
  }
}

}  // namespace myops::MYOPS_ISA
