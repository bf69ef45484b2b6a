#include "cpu/attention/wide_range.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/pointwise/kernels.h"

namespace myops::cpu {
namespace {

template <class L, class Wide>
void attend_one(const Queries& one, char* scratch) {
  const Attention& job = one.job;
  const Query& query = *one.each;
  const int64_t size = job.size;
  const DType dtype = computed(job.dtype);
  const ConvertKernel widen = MYOPS_FOR_THIS_CPU(convert_kernel)(dtype, job.dtype);
  const auto read_mask = MYOPS_FOR_THIS_CPU(mask_kernels)(job.mask.dtype, dtype).read;
  Wide* const sums = reinterpret_cast<Wide*>(scratch);
  L *const own = reinterpret_cast<L*>(sums + size), *const row = own + size;
  widen(own, job.query.row(one.batch, query.head, query.position), size);
  std::fill_n(sums, size, 0);

  Wide largest = std::numeric_limits<Wide>::lowest(), weight = 0;
  const auto is_nan = [](Wide x) { return std::isnan(x); };
  for (int64_t key = query.begin; key < query.end && !is_nan(weight); ++key) {
    L added[padded(1)] = {};
    if (query.mask) read_mask(added, job.mask, query, key, 1);
    if (added[0] == -std::numeric_limits<L>::infinity()) continue;
    widen(row, job.key.row(one.batch, one.key_head, key), size);
    Wide score = 0;
    for (int64_t i = 0; i < size; ++i) score += Wide{own[i]} * row[i];
    score = score * job.scale + added[0];
    const Wide earlier = score > largest ? std::exp(largest - score) : 1;
    largest = std::max(largest, score);
    const Wide share = std::exp(score - largest);
    widen(row, job.value.row(one.batch, one.key_head, key), size);
    for (int64_t i = 0; i < size; ++i) sums[i] = sums[i] * earlier + share * row[i];
    weight = weight * earlier + share;
    if (std::all_of(sums, sums + size, is_nan) && !is_nan(weight)) return;  // as it is written
  }
  for (int64_t i = 0; i < size; ++i) row[i] = weight == 0 ? 0 : sums[i] / weight;
  MYOPS_FOR_THIS_CPU(convert_kernel)(job.dtype, dtype)(
      job.out.row(one.batch, query.head, query.position), row, size);
  *reinterpret_cast<L*>(job.logsumexp.row(one.batch, query.head, query.position)) =
      weight == 0 ? 0 : largest + std::log(weight);
}

}  // namespace

void attend_in_wide_range(const Queries& one, char* scratch) {
  (one.job.dtype == DType::Double ? attend_one<double, long double>
                                  : attend_one<float, double>)(one, scratch);
}

}  // namespace myops::cpu
