// The elementwise functions. Each has a functor of the same name under math/functors.
#pragma once

#include <cstdint>

// One row is all the overloads of a unary operator: X(name, functor, rule, dtypes).
// The rules and the sets of dtypes are defined in ops/pointwise.
// clang-format off
#define MYOPS_UNARY_OPERATORS(X)                           \
  X(neg,        Neg,        Negation, kNumbers)            \
  X(abs,        Abs,        Modulus,  kNumbers)            \
  X(ceil,       Ceil,       Rounding, kIntegers | kFloats) \
  X(floor,      Floor,      Rounding, kIntegers | kFloats) \
  X(round,      Round,      Rounding, kIntegers | kFloats) \
  X(trunc,      Trunc,      Rounding, kIntegers | kFloats) \
  X(frac,       Frac,       SameType, kFloats)             \
  X(reciprocal, Reciprocal, ToFloat,  kInexact)            \
  X(sqrt,       Sqrt,       ToFloat,  kInexact)            \
  X(rsqrt,      Rsqrt,      ToFloat,  kInexact)            \
  X(exp,        Exp,        ToFloat,  kInexact)            \
  X(log2,       Log2,       ToFloat,  kInexact)            \
  X(log10,      Log10,      ToFloat,  kInexact)            \
  X(log1p,      Log1p,      ToFloat,  kInexact)            \
  X(sigmoid,    Sigmoid,    ToFloat,  kInexact)            \
  X(erf,        Erf,        ToFloat,  kFloats)             \
  X(erfc,       Erfc,       ToFloat,  kFloats)             \
  X(sin,        Sin,        ToFloat,  kInexact)            \
  X(cos,        Cos,        ToFloat,  kInexact)            \
  X(tan,        Tan,        ToFloat,  kInexact)            \
  X(asin,       Asin,       ToFloat,  kInexact)            \
  X(acos,       Acos,       ToFloat,  kInexact)            \
  X(atan,       Atan,       ToFloat,  kInexact)            \
  X(sinh,       Sinh,       ToFloat,  kInexact)            \
  X(cosh,       Cosh,       ToFloat,  kInexact)            \
  X(tanh,       Tanh,       ToFloat,  kInexact)

// The functions that the other operators choose among: X(functor).
#define MYOPS_OTHER_FUNCTIONS(X)                                                            \
  X(Copy) X(Conj) X(RoundScaled)                                                            \
  X(Add) X(Sub) X(AddScaled) X(Mul) X(MulByReal) X(Div) X(DivByReal)                        \
  X(MulAdd) X(AddProduct) X(AddQuotient) X(ScaledProduct) X(AddOuter)                       \
  X(DivTrunc) X(DivFloor) X(Fmod) X(Remainder)                                              \
  X(DivTruncByFixed) X(DivFloorByFixed) X(FmodByFixed) X(RemainderByFixed)                  \
  X(Pow) X(Square) X(Cube) X(InverseSquare) X(PowHalf) X(PowMinusHalf)                      \
  X(ClampMin) X(ClampMax) X(Clamp)                                                          \
  X(BitAnd) X(BitOr) X(BitXor) X(ShiftLeft) X(ShiftRight)
// clang-format on

namespace myops {

enum class Function : uint8_t {
#define MYOPS_UNARY_ENUMERATOR(name, Functor, ...) Functor,
#define MYOPS_ENUMERATOR(Functor) Functor,
  MYOPS_UNARY_OPERATORS(MYOPS_UNARY_ENUMERATOR) MYOPS_OTHER_FUNCTIONS(MYOPS_ENUMERATOR)
#undef MYOPS_UNARY_ENUMERATOR
#undef MYOPS_ENUMERATOR
};

}  // namespace myops
