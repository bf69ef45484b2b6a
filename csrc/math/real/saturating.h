// tanh, erf and erfc, by polynomials on pieces that the leading bits of the argument select.
#pragma once

#include "math/real/exponential.h"

namespace myops::MYOPS_ISA {

template <const auto& Rows>
constexpr PiecewiseTable kTableOf{Rows};

// One permute picks among 32 floats on AVX-512, and among 8 on AVX2. More pieces need fewer terms.
template <class V>
constexpr int kPermutedPieces = !kIsFloat<V> || kCount<V> < 8 ? 0
                                : kCount<V> == 8              ? 8
                                                              : 32;

// An odd function that rounds to 1 from `saturation` up.
template <int PieceBits, class V, class Table>
MYOPS_INLINE V saturating(V x, const Table& table, Lane<V> first_piece, Lane<V> saturation) {
  const V a = at_most(fabs(x), saturation);
  const auto row = look_up<V>(table, piece_of<PieceBits>(a, first_piece));
  const V centre = entry<0>(row), d = a - centre;
  // In the first piece a joins the fused sum: alone, the product might be flushed to zero.
  return flip_sign(fma(horner<2>(d, row), d, centre == 0 ? a : entry<1>(row)), x);
}

template <class V>
MYOPS_INLINE V tanh(V x) {
  using F = FitFor<V>;
  if constexpr (kPermutedPieces<V> == 32)
    return saturating<2>(x, kTableOf<F::kLongTanh>, 0.0625, 11);
  else
    return saturating<1>(x, kTableOf<F::kTanh>, 0.125, by_precision<V>(11, 22));
}

template <class V>
MYOPS_INLINE V erf(V x) {
  using F = FitFor<V>;
  if constexpr (kPermutedPieces<V> == 32)
    return saturating<3>(x, kTableOf<F::kLongErf>, 0.25, 3.99);
  else if constexpr (kPermutedPieces<V> == 8)
    return saturating<1>(x, kTableOf<F::kShortErf>, 0.25, 3.99);
  else
    return saturating<2>(x, kTableOf<F::kErf>, F::kErfFirstPiece, by_precision<V>(3.99, 6.5));
}

template <class V>
MYOPS_INLINE auto log_erfcx_row(V a) {
  using F = FitFor<V>;
  if constexpr (kPermutedPieces<V> == 32)
    return look_up<V>(kTableOf<F::kLongLogErfcx>, piece_of<3>(a + 1, 1));
  else if constexpr (kPermutedPieces<V> == 8)
    return look_up<V>(kTableOf<F::kShortLogErfcx>, piece_of<1>(a + 1, 1));
  else
    return look_up<V>(kTableOf<F::kLogErfcx>, piece_of<2>(a + 2, 2));
}

// exp(P(a - centre) - a^2), with the exponent summed as a pair.
template <class V>
MYOPS_INLINE V erfc(V x) {
  const V a = at_most(fabs(x), by_precision<V>(11, 28));
  const auto row = log_erfcx_row(a);
  // The row has the centre, two coefficients as pairs, and the others.
  const Pair<V> d = ordered_sum(-entry<0>(row), a), square = exact_product(a, a);
  const Pair<V> slope = exact_product(entry<3>(row), d.high),
                line = ordered_sum(entry<1>(row), slope.high);
  const Pair<V> sum = exact_sum(line.high, -square.high);
  const V lost = (mul_add(entry<3>(row), d.low, entry<2>(row)) + (slope.low + line.low)) +
                 (sum.low - square.low);
  // Where the second term is the larger, both are too small for their last bits to count.
  const Pair<V> exponent = ordered_sum(sum.high, mul_add(d.high, horner<4>(d.high, row), lost));
  const V result = exp_of_sum(exponent.high, exponent.low);
  return x < 0 ? 2 - result : result;
}

}  // namespace myops::MYOPS_ISA
