// Logarithms, from x = 2^e (1 + f) with 1 + f within a factor of sqrt 2 of 1.
#pragma once

#include "math/real/lookup.h"
#include "math/real/polynomial.h"

namespace myops::MYOPS_ISA {

template <class V>
struct LogReduction {
  V e, f;
};

// For a positive normal x.
template <class V>
MYOPS_INLINE LogReduction<V> split_normal(V x) {
  using T = Lane<V>;
  const auto to_next_octave = bits_of(T{1}) - bits_of(static_cast<T>(M_SQRT1_2));
  const Bits<V> biased = (bits_of(x) + to_next_octave) >> kMantissaBits<V>;
  const V e = bit_cast<V>(biased | bits_of(kAllIntegers<V>)) - (kAllIntegers<V> + kExponentBias<V>);
  return {e, bit_cast<V>(bits_of(x) - (biased << kMantissaBits<V>)+bits_of(T{1})) - 1};
}

template <class V>
MYOPS_INLINE LogReduction<V> split_positive(V x) {
  const auto subnormal = x < kLeastNormal<V>;
  const auto [e, f] = split_normal(subnormal ? x * kAllIntegers<V> : x);
  return {subnormal ? e - kMantissaBits<V> : e, f};
}

// log(1 + f) = 2 atanh(s), s = f / (2 + f), arranged as f - f^2/2 + s (f^2/2 + 2 s^2 P(s^2)) so
// that the rounding of s reaches only the smallest term.
template <class V>
MYOPS_INLINE Pair<V> log1p_reduced(V f) {
  const V s = f / (2 + f), z = s * s, half_f = Lane<V>{0.5} * f;
  const V high = fma(-half_f, f, f);
  const V tail = mul_add(z + z, horner<FitFor<V>::kAtanh>(z), half_f * f);
  return {high, mul_add(s, tail, fma(-half_f, f, f - high))};
}

template <class V>
MYOPS_INLINE Pair<V> times_constant(Pair<V> x, const Lane<V> (&constant)[2]) {
  const Pair<V> product = exact_product(x.high, splat<V>(constant[0]));
  return {product.high, mul_add(x.low, splat<V>(constant[0]),
                                mul_add(x.high, splat<V>(constant[1]), product.low))};
}

// e * constant + rest, where the first term is zero or the larger.
template <class V>
MYOPS_INLINE Pair<V> add_octaves(V e, const Lane<V> (&constant)[2], Pair<V> rest) {
  const Pair<V> octaves = exact_product(e, splat<V>(constant[0]));
  const Pair<V> sum = ordered_sum(octaves.high, rest.high);
  return {sum.high, (mul_add(e, splat<V>(constant[1]), octaves.low) + sum.low) + rest.low};
}

// Any logarithm of x, given its value for a positive finite x.
template <class V>
MYOPS_INLINE V with_log_specials(V x, V logarithm) {
  const V finite = x < kInfinity<V> ? logarithm : x;
  return x > 0 ? finite : x == 0 ? splat<V>(-kInfinity<V>) : splat<V>(kNaN<V>);
}

// For a positive normal x, to about 2 ULP.
template <class V>
MYOPS_INLINE V quick_log(V x) {
  const auto [e, f] = split_normal(x);
  const V s = f / (2 + f), z = s * s;
  return mul_add(e, splat<V>(M_LN2), 2 * mul_add(s * z, horner<FitFor<V>::kAtanh>(z), s));
}

template <class V>
MYOPS_INLINE auto is_positive_normal(V x) {
  return x >= kLeastNormal<V> && x < kInfinity<V>;
}

// `logarithm` takes a LogReduction. Most vectors need no care for subnormals and special values.
template <bool Ordinary, class V, class Logarithm>
MYOPS_INLINE V log_of_any(V x, Logarithm logarithm) {
  if (Ordinary || __builtin_expect(all(is_positive_normal(x)), 1)) {
    return logarithm(split_normal(x));
  }
  return with_log_specials(x, logarithm(split_positive(x)));
}

#if defined(__AVX512F__)

template <class T>
constexpr PiecewiseTable kLogTable{Fit<T>::kLogOfSixteenths};
template <class T>
constexpr PiecewiseTable kLog2Table{Fit<T>::kLog2OfSixteenths};
template <class T>
constexpr PiecewiseTable kLog10Table{Fit<T>::kLog10OfSixteenths};

// x = 2^e c (1 + r), where the table has a 1 / c so short that r is exact, and log c as a pair.
template <class V>
struct TableReduction {
  V e, r;
  Pair<V> log_c;
  V inverse;  // of c
};

template <class V, class Table>
MYOPS_INLINE TableReduction<V> reduce_by_table(V x, const Table& table) {
  V e, m;
  if constexpr (kIsFloat<V>) {
    e = _mm512_getexp_ps(x), m = _mm512_getmant_ps(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
  } else {
    e = _mm512_getexp_pd(x), m = _mm512_getmant_pd(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
  }
  const auto row = look_up<V>(table, bits_of(m) >> (kMantissaBits<V> - 4));
  return {e, fma(m, entry<0>(row), splat<V>(-1)), {entry<1>(row), entry<2>(row)}, entry<0>(row)};
}

// whole + r P(r) for x's logarithm, where P's first coefficient is a pair and whole.high is exact.
// The first sum is under two thirds of the result, so the two roundings come to 0.75 ULP.
template <const auto& c, class V>
MYOPS_INLINE V add_log1p(V x, Pair<V> whole, V r) {
  const V sum = whole.high + fma(r, splat<V>(c[0]), mul_add(r, horner<c, 1>(r), whole.low));
  // A hex digit per class of x: positive, negative, +inf, -inf, one, zero, two kinds of NaN.
  constexpr int kSpecials = 0x03530422;
  if constexpr (kIsFloat<V>)
    return _mm512_fixupimm_ps(sum, x, _mm512_set1_epi32(kSpecials), 0);
  else
    return _mm512_fixupimm_pd(sum, x, _mm512_set1_epi64(kSpecials), 0);
}

template <class V>
MYOPS_INLINE V log2(V x) {
  const TableReduction<V> of_x = reduce_by_table(x, kLog2Table<Lane<V>>);
  return add_log1p<FitFor<V>::kLog2Near1, V>(x, {of_x.e + of_x.log_c.high, of_x.log_c.low}, of_x.r);
}

// log(2^e c), in a base whose logarithm of 2 is the table's last row.
template <class V, class Table>
MYOPS_INLINE Pair<V> log_of_step(const TableReduction<V>& of_x, const Table& table) {
  const auto& of_two = table.rows[15];
  return {fma(of_x.e, splat<V>(of_two[1]), of_x.log_c.high),
          fma(of_x.e, splat<V>(of_two[2]), of_x.log_c.low)};
}

template <class V>
MYOPS_INLINE V log(V x) {
  const TableReduction<V> of_x = reduce_by_table(x, kLogTable<Lane<V>>);
  return add_log1p<FitFor<V>::kLogNear1>(x, log_of_step(of_x, kLogTable<Lane<V>>), of_x.r);
}

template <class V>
MYOPS_INLINE V log10(V x) {
  const TableReduction<V> of_x = reduce_by_table(x, kLog10Table<Lane<V>>);
  return add_log1p<FitFor<V>::kLog10Near1>(x, log_of_step(of_x, kLog10Table<Lane<V>>), of_x.r);
}

// What rounding 1 + x has lost joins r.
template <class V>
MYOPS_INLINE V log1p(V x) {
  const V u = 1 + x;
  const TableReduction<V> of_u = reduce_by_table(u, kLogTable<Lane<V>>);
  const V lost = times_power_of_two(x - (u - 1), -of_u.e), r = fma(lost, of_u.inverse, of_u.r);
  Pair<V> whole = log_of_step(of_u, kLogTable<Lane<V>>);
  whole.low += fma(lost, of_u.inverse, of_u.r - r);
  return copysign(add_log1p<FitFor<V>::kLogNear1>(u, whole, r), x);
}

#else

template <bool Ordinary = false, class V>
MYOPS_INLINE V log(V x) {
  // The first word of ln 2 is so short that its multiples are exact.
  constexpr auto& of_two = FitFor<V>::kLogOfSixteenths[15];
  return log_of_any<Ordinary>(x, [](LogReduction<V> split) MYOPS_LAMBDA {
    // log1p_reduced's terms, added from the smallest up instead of as a pair.
    const auto [e, f] = split;
    const V s = f / (2 + f), z = s * s, half_f = Lane<V>{0.5} * f;
    const V tail = mul_add(z + z, horner<FitFor<V>::kAtanh>(z), half_f * f);
    const V small = fma(-half_f, f, mul_add(s, tail, e * of_two[2]));
    return mul_add(e, splat<V>(of_two[1]), f + small);
  });
}

template <bool Ordinary = false, class V>
MYOPS_INLINE V log2(V x) {
  return log_of_any<Ordinary>(x, [](LogReduction<V> split) MYOPS_LAMBDA {
    const Pair<V> rest = times_constant(log1p_reduced(split.f), FitFor<V>::kLog2OfE);
    const Pair<V> sum = ordered_sum(split.e, rest.high);
    return sum.high + (sum.low + rest.low);
  });
}

template <bool Ordinary = false, class V>
MYOPS_INLINE V log10(V x) {
  return log_of_any<Ordinary>(x, [](LogReduction<V> split) MYOPS_LAMBDA {
    const Pair<V> sum = add_octaves(split.e, FitFor<V>::kLog10Of2,
                                    times_constant(log1p_reduced(split.f), FitFor<V>::kLog10OfE));
    return sum.high + sum.low;
  });
}

// log(u) + (what rounding u = 1 + x lost) / u; in the middle octave f is x itself.
template <class V>
MYOPS_INLINE V log1p(V x) {
  const V u = 1 + x;
  const auto [e, f] = split_normal(u);
  const V lost = e == 0 ? V{} : x - (u - 1);
  Pair<V> sum = add_octaves(e, FitFor<V>::kLn2, log1p_reduced(e == 0 ? x : f));
  sum.low = mul_add(lost, rough_reciprocal(at_most(u, 0x1p100)), sum.low);
  return with_log_specials(u, copysign(sum.high + sum.low, x));
}

#endif

}  // namespace myops::MYOPS_ISA
