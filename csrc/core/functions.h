// The elementwise functions. Each has a functor of the same name under math/functors.
#pragma once

#include <cstdint>

// One row makes a functor from a function of math/library.h: X(functor, function, traits).
// clang-format off
#define MYOPS_ELEMENTARY_FUNCTIONS(X)                  \
  X(Sqrt,           sqrt,              kElementary)    \
  X(Rsqrt,          rsqrt,             kElementary)    \
  X(Exp,            exp,               kElementary)    \
  X(Exp2,           exp2,              kElementary)    \
  X(Expm1,          expm1,             kElementary)    \
  X(Log,            log,               kElementary)    \
  X(Log2,           log2,              kElementary)    \
  X(Log10,          log10,             kElementary)    \
  X(Log1p,          log1p,             kElementary)    \
  X(Sigmoid,        sigmoid,           kElementary)    \
  X(LogSigmoid,     log_sigmoid,       kRealElementary)\
  X(ExpOfMinusSize, exp_of_minus_size, kRealElementary)\
  X(Erf,            erf,               kRealElementary)\
  X(Erfc,           erfc,              kRealElementary)\
  X(Sin,            sin,               kElementary)    \
  X(Cos,            cos,               kElementary)    \
  X(Tan,            tan,               kElementary)    \
  X(Asin,           asin,              kElementary)    \
  X(Acos,           acos,              kElementary)    \
  X(Atan,           atan,              kElementary)    \
  X(Sinh,           sinh,              kElementary)    \
  X(Cosh,           cosh,              kElementary)    \
  X(Tanh,           tanh,              kElementary)

// The functors that are written out: X(functor).
#define MYOPS_OTHER_FUNCTIONS(X)                                                \
  X(Copy) X(Conj) X(Neg) X(Abs) X(Reciprocal)                                   \
  X(Ceil) X(Floor) X(Round) X(Trunc) X(Frac) X(RoundScaled)                     \
  X(Add) X(Sub) X(AddScaled) X(Mul) X(MulByReal) X(Div) X(DivByReal)            \
  X(MulAdd) X(AddProduct) X(AddQuotient) X(ScaledProduct) X(AddOuter) X(Lerp)   \
  X(AddShrunkenQuotient) X(DivTrunc) X(DivFloor) X(Fmod) X(Remainder)           \
  X(DivTruncByFixed) X(DivFloorByFixed) X(FmodByFixed) X(RemainderByFixed)      \
  X(Pow) X(Square) X(Cube) X(InverseSquare) X(PowHalf) X(PowMinusHalf) X(Atan2) \
  X(ClampMin) X(ClampMax) X(Clamp) X(Maximum) X(Minimum)                        \
  X(BitAnd) X(BitOr) X(BitXor) X(ShiftLeft) X(ShiftRight)                       \
  X(LogicalAnd) X(LogicalOr) X(LogicalXor)                                      \
  X(Relu) X(Gelu) X(GeluTanh) X(Silu)                                           \
  X(GeluBackward) X(GeluTanhBackward) X(SiluBackward)
// clang-format on

namespace myops {

enum class Function : uint8_t {
#define MYOPS_ELEMENTARY_ENUMERATOR(Functor, ...) Functor,
#define MYOPS_ENUMERATOR(Functor) Functor,
  MYOPS_ELEMENTARY_FUNCTIONS(MYOPS_ELEMENTARY_ENUMERATOR) MYOPS_OTHER_FUNCTIONS(MYOPS_ENUMERATOR)
#undef MYOPS_ELEMENTARY_ENUMERATOR
#undef MYOPS_ENUMERATOR
};

}  // namespace myops
