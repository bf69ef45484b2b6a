// Checks the float32 and float64 functions against long double.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "core/functions.h"

namespace {

using namespace myops;
using Wide = long double;

std::mt19937_64 random_bits(0);
int checks = 0;

void expect(bool holds, const char* what, double detail = 0) {
  ++checks;
  if (holds) return;
  std::printf("%s is wrong: %a\n", what, detail);
  std::exit(1);
}

template <class T>
std::vector<T> spread(int count) {
  std::vector<T> values{0, T(-0.0), 1, -1, INFINITY, -INFINITY, NAN};
  std::normal_distribution<T> normal;
  for (int i = 0; i < count; ++i) {
    const uint64_t bits = random_bits();
    T any;
    std::memcpy(&any, &bits, sizeof any);
    values.insert(values.end(), {any, normal(random_bits), 30 * normal(random_bits)});
  }
  // Whole vectors of ordinary values take paths of their own.
  for (int i = 0; i < count; ++i) values.push_back(std::exp(normal(random_bits)));
  for (int i = 0; i < count; ++i) values.push_back(1 + normal(random_bits) / 20);
  return values;
}

template <class T>
bool is_within(T got, Wide exact, double ulps) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isinf(static_cast<T>(exact)))
    return std::isnan(exact) ? std::isnan(got) : got == static_cast<T>(exact);
  const int octave = std::ilogb(std::max<Wide>(std::fabs(exact), Limits::min()));
  return std::fabs(got - exact) <= ulps * std::ldexp(Wide{Limits::epsilon()}, octave);
}

// Their roots lie next to the midpoint of two floats: x = (r^2 + k) / 2^(p + 1) or half that, for
// an odd r of p + 1 bits that solves r^2 = -k modulo a power of two.
template <class T>
std::vector<T> hard_squares(int count) {
  constexpr int p = std::numeric_limits<T>::digits;
  std::vector<T> squares;
  for (int64_t k = 7 - 4 * count; k < 4 * count; k += 8) {
    __int128_t r = 1;
    for (int bit = 3; bit <= p + 1; ++bit) {
      if ((r * r + k) >> bit & 1) r += __int128_t{1} << (bit - 1);
    }
    for (const __int128_t root : {r, (__int128_t{2} << p) - r})
      squares.push_back(static_cast<T>(root * root + k));
  }
  return squares;
}

// `apply(function, inputs...)` maps vectors.
template <class T, class Apply>
void check_floats(Apply apply, int count) {
  const struct {
    const char* name;
    Function function;
    Wide (*exact)(Wide);
    double ulps = 1;
  } kUnary[] = {
      {"exp", Function::Exp, expl},
      {"exp2", Function::Exp2, exp2l},
      {"expm1", Function::Expm1, expm1l},
      {"log", Function::Log, logl},
      {"logsigmoid", Function::LogSigmoid,
       [](Wide x) { return fminl(x, 0) - log1pl(expl(-fabsl(x))); }, 2},
      {"log2", Function::Log2, log2l},
      {"log10", Function::Log10, log10l},
      {"log1p", Function::Log1p, log1pl},
      {"erf", Function::Erf, erfl},
      {"erfc", Function::Erfc, erfcl},
      {"sin", Function::Sin, sinl},
      {"cos", Function::Cos, cosl},
      {"tan", Function::Tan, tanl},
      {"asin", Function::Asin, asinl},
      {"acos", Function::Acos, acosl},
      {"atan", Function::Atan, atanl},
      {"sinh", Function::Sinh, sinhl},
      {"cosh", Function::Cosh, coshl},
      {"tanh", Function::Tanh, tanhl},
      {"sqrt", Function::Sqrt, sqrtl, 0.5},
      {"floor", Function::Floor, floorl, 0},
      {"round", Function::Round, rintl, 0},
      {"rsqrt", Function::Rsqrt, [](Wide x) { return 1 / sqrtl(x); }, 2},
      {"sigmoid", Function::Sigmoid, [](Wide x) { return 1 / (1 + expl(-x)); }, 2},
      {"silu", Function::Silu, [](Wide x) { return fmaxl(x, -1e4) / (1 + expl(-x)); }, 4},
      {"gelu", Function::Gelu, [](Wide x) { return fmaxl(x, -1e4) * erfcl(-x * sqrtl(0.5)) / 2; },
       4},
  };
  const std::vector<T> x = spread<T>(count), y = spread<T>(count);
  for (const auto& row : kUnary) {
    const auto got = apply(row.function, x);
    for (size_t i = 0; i < x.size(); ++i)
      expect(is_within(got[i], row.exact(x[i]), row.ulps), row.name, x[i]);
  }
  const auto power = apply(Function::Pow, x, y), rest = apply(Function::Fmod, x, y),
             angle = apply(Function::Atan2, x, y);
  for (size_t i = 0; i < x.size(); ++i) {
    expect(is_within(power[i], powl(x[i], y[i]), 1), "pow", x[i]);
    expect(is_within(rest[i], fmodl(x[i], y[i]), 0), "fmod", x[i]);
    expect(is_within(angle[i], atan2l(x[i], y[i]), 1), "atan2", x[i]);
  }
  const std::vector<T> squares = hard_squares<T>(count), roots = apply(Function::Sqrt, squares);
  for (size_t i = 0; i < roots.size(); ++i)
    expect(roots[i] == std::sqrt(squares[i]), "a hard square root", squares[i]);
}

}  // namespace
