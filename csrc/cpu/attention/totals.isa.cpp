// From the sums of a query's segments to its result.
#include "cpu/attention/panel.h"
#include "math/real/logarithm.h"

namespace myops::MYOPS_ISA {
namespace {

template <class L>
void add_block(int64_t count, int64_t size, char* to, const char* from) {
  using V = Vec<L>;
  const int64_t state = padded(size);
  for (int64_t at = 0; at < count * sums_length(size); at += sums_length(size)) {
    L* const sums = as<L>(to) + at;
    const L* const block = as<L>(from) + at;
    if (block[state] == kNoScore<L> && block[state + 1] == 0) continue;
    const V factor = decay(splat<V>(sums[state] - block[state]));
    for (int64_t i = 0; i < size; i += kCount<V>)
      store(sums + i, mul_add(load<V>(sums + i), factor, load<V>(block + i)));
    sums[state] = block[state],
    sums[state + 1] = mul_add(sums[state + 1], factor[0], block[state + 1]);
  }
}

template <class L>
void merge(int64_t count, int64_t size, double* total, const char* further) {
  using D = Vec<double>;
  const int64_t state = padded(size);
  const L* sums = as<L>(further);
  for (; count > 0; --count, total += sums_length(size), sums += sums_length(size)) {
    if (sums[state + 1] == 0) continue;
    if (total[state + 1] == 0) {
      for (int64_t at = 0; at < size; at += kCount<D>) store(total + at, load_as<D>(sums + at));
      total[state] = sums[state], total[state + 1] = sums[state + 1];
      continue;
    }
    const double rise = sums[state] - total[state], lesser = decay(splat<D>(-fabs(rise)))[0];
    const D earlier = splat<D>(rise > 0 ? lesser : 1), later = splat<D>(rise > 0 ? 1 : lesser);
    for (int64_t at = 0; at < size; at += kCount<D>)
      store(total + at, mul_add(load<D>(total + at), earlier, load_as<D>(sums + at) * later));
    total[state + 1] = total[state + 1] * earlier[0] + sums[state + 1] * later[0];
    if (rise > 0) total[state] = sums[state];
  }
}

template <class L>
void round_totals(int64_t count, int64_t size, char* to, const double* total) {
  using D = Vec<double>;
  L* sums = as<L>(to);
  for (; count > 0; --count, total += sums_length(size), sums += sums_length(size)) {
    if ((sums[padded(size) + 1] = total[padded(size) + 1]) == 0) continue;
    for (int64_t at = 0; at < size; at += kCount<D>) store_as(sums + at, load<D>(total + at));
    sums[padded(size)] = total[padded(size)];
  }
}

template <class T>
bool finish(const Queries& queries, const char* results) {
  using L = Computed<T>;
  using V = Vec<L>;
  const Attention& job = queries.job;
  const int64_t size = job.size;
  const Grid<const L> sums{as<L>(results), sums_length(size)};
  bool has_non_finite = false;
  for (int64_t first = 0; first < queries.count; first += kCount<V>) {
    V weights;
    unroll<kCount<V>>([&](auto i) MYOPS_LAMBDA {
      weights[int{i}] = sums[smaller(first + i, queries.count - 1)][padded(size) + 1];
    });
    const V divisors = weights == 0 ? splat<V>(1) : weights;
    const V shares = 1 / divisors, logarithms = log(divisors / (1 << kWeightMargin));
    for (int i = 0; i < smaller(kCount<V>, queries.count - first); ++i) {
      Query& query = queries.each[first + i];
      const L* const row = sums[first + i];
      T* const out = as<T>(job.out.row(queries.batch, query.head, query.position));
      L* const logsumexp = as<L>(job.logsumexp.row(queries.batch, query.head, query.position));
      if (weights[i] == 0) {
        std::memset(static_cast<void*>(out), 0, size * sizeof(T));
        *logsumexp = 0;
        query.is_non_finite = query.begin < query.end;
      } else {
        V lost{};  // NaN once a result is not finite
        each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
          // The sum with 0 settles a zero's sign, which would depend on the hidden keys visited.
          const V result = load_as<V>(row + at, count...) * shares[i] + 0;
          lost += result - result;
          store_as(out + at, result, count...);
        });
        *logsumexp = row[padded(size)] + logarithms[i];
        query.is_non_finite = any(lost != 0);
      }
      has_non_finite |= query.is_non_finite;
    }
  }
  return has_non_finite;
}

}  // namespace

TotalKernels total_kernels(DType dtype) {
  return visit_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    using L = Computed<T>;
    return TotalKernels{add_block<L>, merge<L>, round_totals<L>, finish<T>};
  });
}

}  // namespace myops::MYOPS_ISA
