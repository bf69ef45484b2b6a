#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/attention/recompute.h"

namespace myops::cpu {

void attend_in_long_double(const Queries& one, char* scratch) {
  using Wide = long double;
  const Attention& job = one.job;
  const Query& query = *one.each;
  const int64_t size = job.size;
  const auto read_mask = MYOPS_FOR_THIS_CPU(mask_kernels)(job.mask.dtype, job.dtype).read;
  const auto of_query = [&](const Heads& heads) {
    return reinterpret_cast<double*>(heads.row(one.batch, query.head, query.position));
  };
  const auto of_key = [&](const Heads& heads, int64_t key) {
    return reinterpret_cast<const double*>(heads.row(one.batch, one.key_head, key));
  };
  Wide* const sums = reinterpret_cast<Wide*>(scratch);
  std::fill_n(sums, size, 0);

  Wide largest = std::numeric_limits<Wide>::lowest(), weight = 0;
  for (int64_t key = query.begin; key < query.end; ++key) {
    double added[padded(1)] = {};
    if (query.mask) read_mask(added, job.mask, query, key, 1);
    if (added[0] == -std::numeric_limits<double>::infinity()) continue;
    const double *const left = of_query(job.query), *const right = of_key(job.key, key),
                        *const values = of_key(job.value, key);
    Wide score = 0;
    for (int64_t i = 0; i < size; ++i) score += Wide{left[i]} * right[i];
    score = score * job.scale + added[0];
    const Wide earlier = score > largest ? std::exp(largest - score) : 1;
    largest = std::max(largest, score);
    const Wide share = std::exp(score - largest);
    for (int64_t i = 0; i < size; ++i)
      sums[i] = sums[i] * earlier + (std::isfinite(values[i]) ? share * values[i] : 0);
    weight = weight * earlier + share;
  }
  for (int64_t i = 0; i < size; ++i) of_query(job.out)[i] = weight == 0 ? 0 : sums[i] / weight;
  *of_query(job.logsumexp) = weight == 0 ? 0 : largest + std::log(weight);
}

}  // namespace myops::cpu
