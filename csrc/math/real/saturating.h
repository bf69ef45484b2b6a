// tanh, erf and erfc, by polynomials on pieces that the leading bits of the argument select.
#pragma once

#include "math/real/exponential.h"

namespace myops::MYOPS_ISA {

template <class T>
constexpr PiecewiseTable kTanhTable{Fit<T>::kTanh};
template <class T>
constexpr PiecewiseTable kErfTable{Fit<T>::kErf};
template <class T>
constexpr PiecewiseTable kLogErfcxTable{Fit<T>::kLogErfcx};

// AVX2 permutes among eight floats, so half as many pieces of a higher degree are quicker.
constexpr PiecewiseTable kShortErfTable{Fit<float>::kShortErf};
constexpr PiecewiseTable kShortLogErfcxTable{Fit<float>::kShortLogErfcx};
template <class V>
constexpr bool kTakesShortTables = kIsFloat<V> && kCount<V> == 8;

// An odd function that rounds to 1 from `saturation` up.
template <int PieceBits, class V, class Table>
MYOPS_INLINE V saturating(V x, const Table& table, Lane<V> first_piece, Lane<V> saturation) {
  const V a = at_most(fabs(x), saturation);
  const auto row = look_up<V>(table, piece_of<PieceBits>(a, first_piece));
  const V centre = entry<0>(row);
  // In the first piece a joins the fused sum: alone, the product might be flushed to zero.
  const V d = a - centre, low = centre == 0 ? a : entry<2>(row);
  return flip_sign(entry<1>(row) + fma(horner<3>(d, row), d, low), x);
}

template <class V>
MYOPS_INLINE V tanh(V x) {
  return saturating<1>(x, kTanhTable<Lane<V>>, 0.125, by_precision<V>(11, 22));
}

template <class V>
MYOPS_INLINE V erf(V x) {
  if constexpr (kTakesShortTables<V>) return saturating<1>(x, kShortErfTable, 0.25, 3.99);
  return saturating<2>(x, kErfTable<Lane<V>>, FitFor<V>::kErfFirstPiece,
                       by_precision<V>(3.99, 6.5));
}

// exp(P(a - centre) - a^2), with the exponent summed as a pair.
template <class V>
MYOPS_INLINE V erfc(V x) {
  const V a = at_most(fabs(x), by_precision<V>(11, 28));
  const auto row = [a]() MYOPS_LAMBDA {
    if constexpr (kTakesShortTables<V>)
      return look_up<V>(kShortLogErfcxTable, piece_of<1>(a + 1, 1));
    else
      return look_up<V>(kLogErfcxTable<Lane<V>>, piece_of<2>(a + 2, 2));
  }();
  // The row has the centre, two coefficients as pairs, and the others.
  const Pair<V> d = ordered_sum(-entry<0>(row), a), square = exact_product(a, a);
  const Pair<V> slope = exact_product(entry<3>(row), d.high),
                line = ordered_sum(entry<1>(row), slope.high);
  const Pair<V> sum = exact_sum(line.high, -square.high);
  const V lost = (mul_add(entry<3>(row), d.low, entry<2>(row)) + (slope.low + line.low)) +
                 (sum.low - square.low);
  const Pair<V> exponent = exact_sum(sum.high, mul_add(d.high, horner<4>(d.high, row), lost));
  const V result = exp_of_sum(exponent.high, exponent.low);
  return x < 0 ? 2 - result : result;
}

}  // namespace myops::MYOPS_ISA
