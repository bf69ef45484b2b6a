// Checks the rows engine and attention through their drivers, against long double.
#pragma once

#include <algorithm>

#include "cpu/attention/attention.h"
#include "cpu/paged/paged.h"
#include "cpu/rows/rows.h"
#include "float_checks.h"
#include "math/simd/convert.h"

namespace {

// Normal values of a floating dtype, and the same in long double.
template <class T>
struct Sample {
  static constexpr DType kDType = std::is_same_v<T, BFloat16> ? DType::BFloat16
                                  : sizeof(T) == 4            ? DType::Float
                                                              : DType::Double;
  std::vector<T> stored;

  explicit Sample(int64_t count) : stored(count) {
    std::normal_distribution<float> normal;
    for (T& value : stored) MYOPS_ISA::store_as(&value, Computed<T>{normal(random_bits)});
  }

  Wide operator[](int64_t i) const { return MYOPS_ISA::load_as<Computed<T>>(&stored[i]); }
  char* data() { return reinterpret_cast<char*>(stored.data()); }
  Values values() { return {data(), kDType}; }

  // For results of about 1.
  void expect_near(int64_t i, Wide exact, const char* what) const {
    const double slack =
        kIsHalfWidth<T> ? 0x1p-6 : 128 * std::numeric_limits<Computed<T>>::epsilon();
    expect(std::fabs((*this)[i] - exact) <= slack * (1 + std::fabs(exact)), what, i);
  }
};

// Rows of `length` that lie `inner` side by side.
template <class T>
void check_rows(int64_t outer, int64_t length, int64_t inner) {
  const int64_t rows = outer * inner;
  Sample<T> x(rows * length), g(rows * length), weight(length), sum(rows), variance(rows);
  Sample<T> soft(x), logs(x), back(x), normed(x), norm_back(x), of_weight(length);
  Sample<Computed<T>> mean(rows), rstd(rows);
  const auto run = [&](RowFunction function, Sample<T>& out, Sample<T>& first, Sample<T>& second) {
    RowJob job{};
    job.function = function, job.dtype = x.kDType, job.out = out.data();
    job.outer = outer, job.length = length, job.inner = inner;
    job.inputs[0] = first.data(), job.inputs[1] = second.data();
    if (function == RowFunction::GroupNorm) job.channels = inner;
    if (function >= RowFunction::LayerNorm)
      job.mean = mean.values(), job.rstd = rstd.values(), job.eps = 0.5;
    if (function >= RowFunction::LayerNorm && inner == 1) job.weight = weight.values();
    if (function == RowFunction::LayerNormBackward) job.weight_gradient = of_weight.values();
    cpu::map_rows(job);
  };
  run(RowFunction::Softmax, soft, x, x);
  run(RowFunction::LogSoftmax, logs, x, x);
  run(RowFunction::SoftmaxBackward, back, g, soft);
  run(inner == 1 ? RowFunction::LayerNorm : RowFunction::GroupNorm, normed, x, x);
  if (inner == 1) run(RowFunction::LayerNormBackward, norm_back, g, x);

  Reduction job{};
  job.data = x.data(), job.dtype = x.kDType, job.kept_count = 1 + (inner > 1),
  job.reduced_count = 1;
  job.kept[0] = {inner, 1, 1}, job.kept[inner > 1] = {outer, length * inner, inner};
  job.reduced[0] = {length, inner, 0};
  job.sum = sum.values(), job.sum_divisor = job.squares_divisor = length;
  cpu::reduce(job);
  job.sum = {}, job.squares = variance.values();
  cpu::reduce(job);

  std::vector<Wide> weight_sums(length);
  for (int64_t row = 0; row < rows; ++row) {
    const auto place = [&](int64_t i) { return (row / inner * length + i) * inner + row % inner; };
    const auto mean_of = [&](auto term) {
      Wide total = 0;
      for (int64_t i = 0; i < length; ++i) total += term(place(i), i);
      return total / length;
    };
    const Wide centre = mean_of([&](int64_t at, int64_t) { return x[at]; });
    const Wide spread = mean_of([&](int64_t at, int64_t) { return powl(x[at] - centre, 2); });
    const Wide total = length * mean_of([&](int64_t at, int64_t) { return expl(x[at]); });
    const Wide dot = length * mean_of([&](int64_t at, int64_t) { return g[at] * soft[at]; });
    const auto y = [&](int64_t at) { return (x[at] - centre) / sqrtl(spread + 0.5); };
    const Wide of_g = mean_of([&](int64_t at, int64_t i) { return g[at] * weight[i]; });
    const Wide of_gy = mean_of([&](int64_t at, int64_t i) { return g[at] * weight[i] * y(at); });
    sum.expect_near(row, centre, "mean");
    variance.expect_near(row, spread, "var");
    for (int64_t i = 0; i < length; ++i) {
      const int64_t at = place(i);
      soft.expect_near(at, expl(x[at]) / total, "softmax");
      logs.expect_near(at, x[at] - logl(total), "log_softmax");
      back.expect_near(at, soft[at] * (g[at] - dot), "softmax's gradient");
      normed.expect_near(at, y(at) * (inner == 1 ? weight[i] : 1), "a norm");
      if (inner > 1) continue;
      norm_back.expect_near(at, (g[at] * weight[i] - of_g - y(at) * of_gy) / sqrtl(spread + 0.5),
                            "layer_norm's gradient");
      weight_sums[i] += g[at] * y(at);
    }
  }
  for (int64_t i = 0; inner == 1 && i < length; ++i)
    of_weight.expect_near(i, weight_sums[i], "the weight's gradient");
}

// One head, whose query i sees no key j with (i + j) % 5 == 4 if it is `masked`.
template <class T>
void check_attention(int64_t queries, int64_t keys, int64_t size, bool is_causal, bool masked) {
  using L = Computed<T>;
  Sample<T> q(queries * size), k(keys * size), v(keys * size), g(queries * size);
  Sample<T> out(q), alone(size), of_q(q), of_k(k), of_v(v);
  Sample<L> logsumexp(queries), mask(queries * keys);
  for (int64_t i = 0; i < queries * keys; ++i)
    mask.stored[i] = !masked ? 0 : (i / keys + i % keys) % 5 == 4 ? -INFINITY : mask.stored[i];
  const auto rows = [&](Sample<T>& own) {
    return Heads{own.data(), 0, 0, size * int64_t{sizeof(T)}};
  };
  Attention job{};
  job.dtype = q.kDType, job.batches = job.key_heads = job.group = 1;
  job.queries = queries, job.keys = keys, job.size = size, job.scale = 0.125,
  job.is_causal = is_causal;
  job.query = rows(q), job.key = rows(k), job.value = rows(v), job.out = rows(out);
  job.logsumexp = {logsumexp.data(), 0, 0, sizeof(L)};
  job.mask = {{mask.data(), 0, 0, keys * int64_t{sizeof(L)}}, mask.kDType, sizeof(L)};
  cpu::attend(job);
  cpu::attend_backward(job, {rows(g), rows(of_q), rows(of_k), rows(of_v)});

  std::vector<Wide> key_sums(keys * size), value_sums(keys * size), expected;
  for (int64_t i = 0; i < queries; ++i) {
    std::vector<Wide> weights(is_causal ? std::min(i + 1, keys) : keys), slopes(weights),
        mixed(size), query_sums(size);
    Wide total = 0, inner = 0;
    for (size_t j = 0; j < weights.size(); ++j) {
      Wide score = 0;
      for (int64_t d = 0; d < size; ++d)
        score += q[i * size + d] * k[j * size + d], slopes[j] += g[i * size + d] * v[j * size + d];
      total += weights[j] = expl(score * job.scale + mask[i * keys + j]);
    }
    for (int64_t d = 0; d < size; ++d) inner += g[i * size + d] * out[i * size + d];
    for (size_t at = 0; at < weights.size() * size; ++at) {
      const int64_t j = at / size, d = at % size;
      const Wide weight = weights[j] / total, slope = weight * (slopes[j] - inner) * job.scale;
      mixed[d] += weight * v[at], value_sums[at] += weight * g[i * size + d];
      query_sums[d] += slope * k[at], key_sums[at] += slope * q[i * size + d];
    }
    expected.insert(expected.end(), mixed.begin(), mixed.end());
    for (int64_t d = 0; d < size; ++d) {
      out.expect_near(i * size + d, mixed[d], "attention");
      of_q.expect_near(i * size + d, query_sums[d], "the query's gradient");
    }
  }
  for (int64_t at = 0; at < keys * size; ++at) {
    of_k.expect_near(at, key_sums[at], "the key's gradient");
    of_v.expect_near(at, value_sums[at], "the value's gradient");
  }

  if constexpr (!std::is_same_v<T, double>) {
    const PageLayout layout{q.kDType, false, 1, size, size};
    std::vector<std::vector<char>> memory(keys / kPageKeys + 2,
                                          std::vector<char>(layout.head_bytes()));
    std::vector<char*> table;
    for (auto& page : memory) table.push_back(page.data());
    const PagedSequence sequence{table.data(), 21};
    const Pages pages{layout, &sequence, 1, 0, keys};
    cpu::write_pages(pages, {q.kDType, rows(k), 0, keys}, {q.kDType, rows(v), 0, keys});
    PagedAttention paged{job};
    paged.out = rows(of_q);
    cpu::attend(paged, pages);
    for (size_t at = 0; at < expected.size(); ++at)
      of_q.expect_near(at, expected[at], "attention over pages");
  }

  job.is_batch_invariant = true;
  cpu::attend(job);
  for (int64_t i = 0; i < queries; i += 7) {
    Attention one = job;
    one.queries = 1, one.keys = is_causal ? std::min(i + 1, keys) : keys, one.is_causal = false;
    one.query.data = job.query.row(0, 0, i), one.mask.data = job.mask.row(0, 0, i),
    one.out = rows(alone);
    cpu::attend(one);
    expect(std::memcmp(alone.data(), job.out.row(0, 0, i), size * sizeof(T)) == 0, "a query alone",
           i);
  }
}

template <class T>
void check_rows_and_attention() {
  for (const int64_t length : {1, 7, 16, 61, 1100}) {
    for (const int64_t inner : {1, 5, 83})
      check_rows<T>(inner == 1 ? 19 : 2, inner == 83 ? length % 100 + 1 : length, inner);
  }
  check_attention<T>(3, 530, 21, false, true);
  check_attention<T>(85, 140, 40, true, false);
  check_attention<T>(37, 530, 9, false, true);
  check_attention<T>(9, 20, 135, true, true);
}

void check_rows_and_attention() {
  check_rows_and_attention<float>();
  check_rows_and_attention<double>();
  check_rows_and_attention<BFloat16>();
}

}  // namespace
