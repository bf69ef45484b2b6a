// Sums whose error does not grow with their length.
#pragma once

#include "math/wide.h"

namespace myops::MYOPS_ISA {

// A total of numbers or vectors, and what its roundings lost, by Knuth's two-sum. The caller adds
// the sums of short runs of terms, which makes the cost small.
template <class V, class = void>
struct LongSum {
  V rounded, lost;

  MYOPS_INLINE void add(V term) {
    const V before = rounded;
    rounded += term;
    const V taken = rounded - before;
    lost += (before - (rounded - taken)) + (term - taken);
  }

  // An infinite total has lost NaN.
  MYOPS_INLINE V total() const { return lost == lost ? rounded + lost : rounded; }
};

template <class V>
struct LongSum<V, std::enable_if_t<kIsInteger<V>>> {
  V exact;

  MYOPS_INLINE void add(V term) { exact += term; }
  MYOPS_INLINE V total() const { return exact; }
};

template <class T>
struct LongSum<Complex<T>> {
  LongSum<T> re, im;

  MYOPS_INLINE void add(Complex<T> term) {
    re.add(term.re);
    im.add(term.im);
  }
  MYOPS_INLINE Complex<T> total() const { return {re.total(), im.total()}; }
};

}  // namespace myops::MYOPS_ISA
