// Checks the CPU kernels without torch, against long double and plain loops.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <vector>

#include "config_checks.h"
#include "convolution_checks.h"
#include "cpu/gemm/gemm.h"
#include "cpu/join.h"
#include "cpu/pointwise/pointwise.h"
#include "cpu/random/random.h"
#include "cpu/runtime/cpu_info.h"

namespace {

template <class T>
Operand operand(std::vector<T>& values, DType dtype) {
  Operand result{};
  result.data = reinterpret_cast<char*>(values.data());
  result.dtype = dtype;
  result.strides[0] = sizeof(T);
  return result;
}

template <class Out, class... In>
std::vector<Out> apply(Function function, DType to, DType from, std::vector<In>... inputs) {
  std::vector<Out> out(std::max({inputs.size()...}));
  Pointwise job;
  job.function = function;
  job.compute = computed(to);
  job.result = to;
  job.sizes[job.dims++] = out.size();
  job.out = operand(out, to);
  ((job.inputs[job.arity++] = operand(inputs, from)), ...);
  cpu::map(job);
  return out;
}

void check_16_bit_floats() {
  std::vector<uint16_t> every(0x7c00);
  for (size_t i = 0; i < every.size(); ++i) every[i] = i;
  for (DType dtype : {DType::Half, DType::BFloat16}) {
    const auto wide = apply<float>(Function::Copy, DType::Float, dtype, every);
    const int bits = dtype == DType::Half ? 10 : 7, bias = dtype == DType::Half ? 15 : 127;
    for (int i : every) {
      const int exponent = i >> bits, fraction = i % (1 << bits) + (exponent ? 1 << bits : 0);
      expect(wide[i] == std::ldexp(fraction, std::max(exponent, 1) - bias - bits), "widening", i);
    }
    expect(apply<uint16_t>(Function::Copy, dtype, DType::Float, wide) == every, "narrowing");
    expect(apply<uint16_t>(Function::Tanh, dtype, dtype, every) ==
               apply<uint16_t>(Function::Tanh, dtype, DType::Float, wide),
           "a table");
  }
}

template <class T>
void check_integers(DType dtype) {
  std::vector<T> a(3001), b(3001);
  for (T& value : a) value = random_bits();
  for (T& value : b) value = static_cast<T>(random_bits()) >> random_bits() % (8 * sizeof(T)) | 2;
  const auto got = apply<T>(Function::DivTrunc, dtype, dtype, a, b);
  for (size_t i = 0; i < a.size(); ++i)
    expect(got[i] == static_cast<T>(__int128_t{a[i]} / b[i]), "integer division", a[i]);
}

void check_complex() {
  std::vector<std::complex<float>> z(999);
  std::normal_distribution<float> normal;
  for (auto& value : z) value = {normal(random_bits), normal(random_bits)};
  const auto got =
      apply<std::complex<float>>(Function::Exp, DType::ComplexFloat, DType::ComplexFloat, z);
  for (size_t i = 0; i < z.size(); ++i)
    expect(std::abs(got[i] / std::exp(z[i]) - 1.f) < 1e-6, "complex exp");
}

// Small whole numbers make every sum exact.
template <class T>
void check_products(DType dtype) {
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t m = 1 + random_bits() % (trial % 3 ? 40 : 4), n = 1 + random_bits() % 70,
                  k = 1 + random_bits() % (trial % 5 ? 40 : 600);
    std::vector<T> a(m * k), b(k * n), out(m * n);
    for (auto* values : {&a, &b, &out}) {
      for (T& value : *values) value = static_cast<T>(random_bits() % 5);
    }
    const auto matrix = [&](std::vector<T>& values, int64_t rows, int64_t cols,
                            bool is_transposed) {
      return Matrices{reinterpret_cast<char*>(values.data()),
                      dtype,
                      false,
                      0,
                      is_transposed ? 1 : cols,
                      is_transposed ? rows : 1};
    };
    Product p;
    p.a = matrix(a, m, k, trial & 1);
    p.b = matrix(b, k, n, trial & 2);
    p.out = p.self = matrix(out, m, n, false);
    p.m = m, p.n = n, p.k = k;
    p.beta = kOne;
    std::vector<T> expected = out;
    for (int64_t i = 0; i < m * n * k; ++i)
      expected[i / k] += p.a.at<T>(0, i / k / n, i % k) * p.b.at<T>(0, i % k, i / k % n);
    cpu::multiply(p);
    expect(out == expected, "a product", trial);
  }
}

// A packed weight and any few rows under batch invariance give the bits of the whole product.
void check_one_order() {
  std::normal_distribution<float> normal;
  const auto rows_of = [](std::vector<float>& values, int64_t cols) {
    return Matrices{reinterpret_cast<char*>(values.data()), DType::Float, false, 0, cols, 1};
  };
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t m = 20, n = 1 + random_bits() % 200,
                  k = 1 + random_bits() % (trial % 4 ? 300 : 9000);
    std::vector<float> x(m * k), weight(n * k), whole(m * n);
    for (auto* values : {&x, &weight}) {
      for (float& value : *values) value = normal(random_bits);
    }
    const cpu::FormatTraits& format = cpu::traits_of(Format::Floats);
    Linear layer{rows_of(whole, n), format.lay_out(DType::Float, n, k), {}};
    std::vector<char> panels(layer.weight.bytes);
    layer.weight.data = panels.data();
    format.encode(layer.weight, rows_of(weight, k));
    cpu::multiply(Linears{rows_of(x, k), m, &layer, 1, false});
    for (int64_t rows : {1, 2, 3, 7, 20}) {
      std::vector<float> part(rows * n);
      Product p;
      p.a = rows_of(x, k), p.b = rows_of(weight, k).transposed();
      p.out = p.self = rows_of(part, n);
      p.m = rows, p.n = n, p.k = k;
      p.is_batch_invariant = true;
      cpu::multiply(p);
      expect(std::equal(part.begin(), part.end(), whole.begin()), "one order", trial);
      std::fill(part.begin(), part.end(), NAN);
      layer.out = p.out;
      cpu::multiply(Linears{p.a, rows, &layer, 1, false});
      expect(std::equal(part.begin(), part.end(), whole.begin()), "few packed rows", trial);
    }
  }
}

void check_normal() {
  std::vector<float> values(100000);
  NormalFill job{{}, 0, 1};
  job.target.sizes[job.target.dims++] = values.size();
  job.target.out = operand(values, DType::Float);
  cpu::fill_normal(job, {1, 0});
  double sum = 0, squares = 0;
  for (float value : values) sum += value, squares += value * value;
  expect(std::fabs(sum) < 1600 && std::fabs(squares - 100000) < 2300, "normal", squares);
}

void check_transposed_join() {
  std::vector<int16_t> from(37 * 41), to(from.size());
  for (int16_t& value : from) value = random_bits();
  cpu::join({2,
             37,
             1,
             {82, 2, 2},
             {{reinterpret_cast<char*>(to.data()),
               reinterpret_cast<char*>(from.data()),
               41,
               {2, 74, 2}}}});
  for (size_t i = 0; i < to.size(); ++i) expect(to[i] == from[i % 41 * 37 + i / 41], "cat", i);
}

}  // namespace

int main() {
  cpu::this_cpu.present = cpu::this_cpu.enabled = cpu::kNeon | cpu::kNeonDot;
  const auto through_the_driver = [](Function function, const auto& x, const auto&... y) {
    using T = typename std::decay_t<decltype(x)>::value_type;
    const DType dtype = sizeof(T) == 4 ? DType::Float : DType::Double;
    return apply<T>(function, dtype, dtype, x, y...);
  };
  check_floats<float>(through_the_driver, 1000);
  check_floats<double>(through_the_driver, 1000);
  check_16_bit_floats();
  check_integers<int8_t>(DType::Int8);
  check_integers<int32_t>(DType::Int32);
  check_integers<int64_t>(DType::Int64);
  check_complex();
  check_products<float>(DType::Float);
  check_products<double>(DType::Double);
  check_products<uint8_t>(DType::UInt8);
  check_products<int64_t>(DType::Int64);
  check_products<std::complex<float>>(DType::ComplexFloat);
  check_one_order();
  check_normal();
  check_transposed_join();
  check_rows_and_attention();
  check_convolutions_and_pooling();
  expect(check_configs(8) == 0, "a row was skipped");
  std::printf("neon: %d checks passed\n", checks);
}
