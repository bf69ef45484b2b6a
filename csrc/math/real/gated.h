// gelu and silu: x times a gate G with G(x) + G(-x) = 1. With a = |x| that is max(x, 0) - a G(-a),
// so only the tail G(-a) is computed, which never cancels. docs/accuracy.md has the errors.
//
// A gate gives a G(-a) and the slope at -a, both lifted. Beyond kLimit these round to zero.
// kOftenUnderflows says whether the activations of real models get that far.
#pragma once

#include "math/real/decay.h"
#include "math/real/lookup.h"

namespace myops::MYOPS_ISA {

// G(-a) = exp(-a^2 / 2) P(t - centre) / (a + pole), with t = a / (a + pole).
struct NormalGate {
  template <class V>
  static constexpr Lane<V> kLimit = by_precision<V>(14.6, 38.7);
  static constexpr bool kOftenUnderflows = true;

  // exp(-a^2 / 2) = power exp(rest), with the power lifted.
  template <class V>
  struct Bell {
    V power, rest;
  };

  // The square is never rounded: that would cost 50 ULP in the tail.
  template <int Lift, class V>
  static MYOPS_INLINE Bell<V> bell(V a) {
    const V minus_half = Lane<V>{-0.5} * a;
    const auto [n, power] = octaves_in<Lift>(minus_half * a);
    return {power, mul_add(n, splat<V>(-kLn2Tail<V>), fma(minus_half, a, n * -kLn2Head<V>))};
  }

  // a G(-a) = power times the result, given t times `Factor`.
  template <int Factor, class V>
  static MYOPS_INLINE V fraction(V t, V rest) {
    using F = FitFor<V>;
    const V u = Factor == 1 ? t - F::kNormalCentre
                            : mul_add(t, splat<V>(1.0 / Factor), splat<V>(-F::kNormalCentre));
    const V higher = t * mul_add(u, horner<F::kNormalTail, 2>(u), splat<V>(F::kNormalTail[1]));
    return times_exp_reduced(mul_add(t, splat<V>(F::kNormalTail[0]), higher), rest);
  }

  // Part of the lift goes to t, which might else be flushed to zero.
  template <class V>
  static MYOPS_INLINE V tail(V a) {
    const auto [power, rest] = bell<kLift<V> - 6>(a);
    return fraction<64>(64 * a / (a + FitFor<V>::kNormalPole), rest) * power;
  }

  // Where nothing comes near the subnormals, the same bits need no lift.
  template <class V>
  static MYOPS_INLINE auto is_ordinary(V a) {
    return (a > by_precision<V>(0x1p-60, 0x1p-900)) & (a < 12);
  }

  template <class V>
  static MYOPS_INLINE V ordinary_gelu(V x) {
    const V a = fabs(x);
    const auto [power, rest] = bell<0>(a);
    return mul_add(-fraction<1>(a / (a + FitFor<V>::kNormalPole), rest), power, at_least(x, -0.0));
  }

  template <class V>
  static MYOPS_INLINE V slope(V a) {
    using F = FitFor<V>;
    constexpr Lane<V> kPeak = 0.39894228040143267794;  // 1 / sqrt(2 pi)
    const V inverse = 1 / (a + F::kNormalPole),
            u = mul_add(a, inverse, splat<V>(-F::kNormalCentre));
    const V fitted = mul_add(u, horner<F::kNormalTail, 2>(u), splat<V>(F::kNormalTail[0]));
    const auto [power, rest] = bell<kLift<V>>(a);
    return times_exp_reduced(mul_add(fitted, inverse, -kPeak * a) * power, rest);
  }
};

// G(-a) = e / (1 + e), with e = exp(-z(a)). Argument gives e, lifted, and a z'(a).
template <class Argument>
struct LogisticGate : Argument {
  template <class V>
  static MYOPS_INLINE V tail(V a) {
    const V e = Argument::lifted_exp(a);
    return a * e / mul_add(e, splat<V>(kUnlift<V>), splat<V>(1));
  }

  template <class V>
  static MYOPS_INLINE V slope(V a) {
    const V e = Argument::lifted_exp(a), open = 1 / mul_add(e, splat<V>(kUnlift<V>), splat<V>(1));
    return e * open * mul_add(-Argument::growth(a), open, splat<V>(1));
  }
};

struct PlainArgument {
  template <class V>
  static constexpr Lane<V> kLimit = by_precision<V>(110, 753);
  static constexpr bool kOftenUnderflows = false;

  template <class V>
  static MYOPS_INLINE V lifted_exp(V a) {
    return decay<kLift<V>>(-a);
  }
  template <class V>
  static MYOPS_INLINE V growth(V a) {
    return a;
  }
};

// z = a (kLinear + kCubic a^2), since (1 + tanh(z / 2)) / 2 is the logistic function of z.
struct CubicArgument {
  template <class V>
  static constexpr Lane<V> kLimit = by_precision<V>(10.9, 21.6);
  static constexpr bool kOftenUnderflows = true;

  // z reaches 100 and must be right to 2^-25, so its factor is a pair.
  template <class V>
  static MYOPS_INLINE V lifted_exp(V a) {
    using F = FitFor<V>;
    const V linear = splat<V>(F::kGeluLinear[0]), cubic = splat<V>(F::kGeluCubic[0]);
    const Pair<V> square = exact_product(a, a);
    const V high = fma(cubic, square.high, linear);
    const V rest = mul_add(splat<V>(F::kGeluCubic[1]), square.high, splat<V>(F::kGeluLinear[1]));
    const V low = fma(cubic, square.high, linear - high) + mul_add(cubic, square.low, rest);
    const auto [n, power] = octaves_in<kLift<V>>(-a * high);
    const V r = fma(-a, high, n * -kLn2Head<V>) - mul_add(a, low, n * kLn2Tail<V>);
    return times_exp_reduced(power, r);
  }
  template <class V>
  static MYOPS_INLINE V growth(V a) {
    using F = FitFor<V>;
    constexpr Lane<V> kLinear = F::kGeluLinear[0] + F::kGeluLinear[1];
    return a * mul_add(a * a, splat<V>(3 * F::kGeluCubic[0]), splat<V>(kLinear));
  }
};

// -kUnlift x for x >= 0, on the bits: a multiplication that underflows takes Intel's processors
// over 100 cycles. Below kLeast the sum rounds as a subnormal would. The last step obeys
// flush-to-zero.
template <class V>
MYOPS_INLINE V minus_unlifted(V x) {
  constexpr Lane<V> kLeast = kLeastNormal<V> / kUnlift<V>;
  const auto bits = bits_of(x + at_least(x, kLeast)) - bits_of(splat<V>(-kLeast));
  return min(bit_cast<V>(bits), splat<V>(-0.0));
}

template <class Gate, class V>
MYOPS_INLINE V gated(V x) {
  const V tail = Gate::tail(at_most(fabs(x), Gate::template kLimit<V>));
  if constexpr (Gate::kOftenUnderflows)
    return x < 0 ? minus_unlifted(tail) : mul_add(tail, splat<V>(-kUnlift<V>), x);
  else
    return mul_add(tail, splat<V>(-kUnlift<V>), at_least(x, -0.0));
}

// With sixteen lanes a permute picks among 32 polynomials, which spares float32's gelu the division
// and the exponential. Above the table the result rounds to x.
constexpr PiecewiseTable kNormalTable{Fit<float>::kNormalOfSteps};
constexpr float kNormalTableEnd = 31.49f * Fit<float>::kNormalStep;

template <class V>
constexpr bool kHasNormalTable = kIsFloat<V> && kCount<V> == 16;

template <bool Ordinary = false, class V>
MYOPS_INLINE V gelu(V x) {
  if constexpr (kHasNormalTable<V>) {
    constexpr float kStep = Fit<float>::kNormalStep;
    const V a = at_most(fabs(x), kNormalTableEnd);
    const V shifted = mul_add(a, splat<V>(1 / kStep), splat<V>(kRoundingShift<V>));
    const V d = mul_add(shifted - kRoundingShift<V>, splat<V>(-kStep), a);
    const V near =
        mul_add(-a, horner<0>(d, look_up<V>(kNormalTable, bits_of(shifted))), at_least(x, -0.0));
    const auto is_far = x < -kNormalTableEnd;
    return Ordinary || !any(is_far) ? near : is_far ? gated<NormalGate>(x) : near;
  } else {
    return Ordinary ? NormalGate::ordinary_gelu(x) : gated<NormalGate>(x);
  }
}

template <class V>
MYOPS_INLINE auto is_ordinary_for_gelu(V x) {
  if constexpr (kHasNormalTable<V>)
    return x >= -kNormalTableEnd;
  else
    return NormalGate::is_ordinary(fabs(x));
}

template <class Gate, class V>
MYOPS_INLINE V gated_slope(V x) {
  V lifted = Gate::slope(at_most(fabs(x), Gate::template kLimit<V>));
  // A subnormal slope counts as zero.
  if constexpr (Gate::kOftenUnderflows)
    lifted = fabs(lifted) < kLeastNormal<V> / kUnlift<V> ? V{} : lifted;
  return mul_add(flip_sign(lifted, x), splat<V>(-kUnlift<V>),
                 bit_cast<Ints<V>>(x) < 0 ? V{} : splat<V>(1));
}

}  // namespace myops::MYOPS_ISA
