#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {
namespace {

// `scaled` takes an imaginary -0 for +0.
template <class Z>
MYOPS_INLINE Z plainly_scaled(Z z, Z coefficient) {
  return plain_product(z, Z{coefficient.re, coefficient.im + 0});
}

// A functor's formula without its care for infinities, and with the same signs of zeros.
template <class Z>
MYOPS_INLINE Z plainly(AddProduct, Z sum, Z a, Z b, Z value) {
  return sum + plainly_scaled(plain_product(a, b), value);
}

template <class Z>
MYOPS_INLINE Z plainly(ScaledProduct, Z a, Z b, Z alpha) {
  return plainly_scaled(plain_product(a, b), alpha);
}

template <class Z>
MYOPS_INLINE Z plainly(AddOuter, Z self, Z a, Z b, Z beta, Z alpha) {
  return plainly(AddProduct{}, plainly_scaled(self, beta), a, b, alpha);
}

template <class Z>
MYOPS_INLINE Z plainly(Cube, Z z) {
  return plain_product(plain_product(z, z), z);
}

template <class Z>
MYOPS_INLINE Z plainly(Lerp, Z start, Z end, Z weight) {
  const auto [base, step] = Lerp::from_nearer_end(start, end, weight);
  return base + plainly_scaled(end - start, step);
}

// A sum of products in float lanes, which keeps its bound unless a term leaves the range. Only the
// last argument can scale up what has underflowed.
template <class F>
struct FloatFirst : Functor<F::kArity, F::kTraits | kKeepsComplex64> {
  template <class V, class... Z>
  static MYOPS_OUTLINE Complex<V> in_double(Z... z) {
    Complex<V> result;
    using Part = Vec<float, kCount<V> / 2>;
    for (size_t at = 0; at < sizeof(V); at += sizeof(Part)) {
      const auto wide = [at](const V& v) MYOPS_LAMBDA {
        return convert<double>(load<Part>(reinterpret_cast<const char*>(&v) + at));
      };
      const auto exact = F::apply(Complex<Vec<double>>{wide(z.re), wide(z.im)}...);
      store(reinterpret_cast<char*>(&result.re) + at, convert<float>(exact.re));
      store(reinterpret_cast<char*>(&result.im) + at, convert<float>(exact.im));
    }
    return result;
  }

  template <class V, class... Z>
  static MYOPS_INLINE Complex<V> apply(Complex<V> first, Z... others) {
    const auto size = [](Complex<V> z) MYOPS_LAMBDA { return fabs(z.re) + fabs(z.im); };
    Complex<V> last = first;
    ((last = others), ...);
    const Complex<V> result = plainly(F{}, first, others...);
    const auto holds =
        size(result) < kInfinity<V> && size(result) > 0x1p-100f * at_least(size(last), 1);
    if (__builtin_expect(all(holds), 1)) return result;
    return select(
        holds, result,
        in_double<V>(Complex<V>{first.re, first.im}, Complex<V>{others.re, others.im}...));
  }
};

template <class F>
using ForComplex64 =
    std::conditional_t<kIsAmong<F, AddProduct, ScaledProduct, AddOuter, Lerp, Cube>, FloatFirst<F>,
                       F>;

}  // namespace

MapKernel complex_kernel(Function function, DType dtype) {
  return dtype == DType::ComplexFloat ? find_kernel<Complex<float>, ForComplex64>(function)
                                      : find_kernel<Complex<double>>(function);
}

}  // namespace myops::MYOPS_ISA
