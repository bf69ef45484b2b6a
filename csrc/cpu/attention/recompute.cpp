// Each step takes all of a run's queries that need it through the usual kernels, so that bad inputs
// cost a small multiple of good ones:
//
//   1. A query that has a score of NaN or +inf gives NaN.
//   2. The others go again with zeros for the values that are not finite.
//   3. What is still not finite has overflowed, and goes again with more range.
//   4. Each query adds the values of step 2 that it sees.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "cpu/attention/segments.h"
#include "cpu/pointwise/kernels.h"

namespace myops::cpu {
namespace {

constexpr int kStep = padded(1);

typedef uint8_t Signs __attribute__((vector_size(kStep)));

template <class T>
int64_t count_of(const std::vector<T>& items) {
  return items.size();
}

// For a query of float64 whose scores or sums leave its range: one key at a time, with zeros for
// values that are not finite.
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

// L is the computed type.
template <class L>
class Recomputation {
 public:
  Recomputation(const Queries& run, int64_t origin)
      : job_(run.job), batch_(run.batch), key_head_(run.key_head), origin_(origin) {
    std::copy_if(run.each, run.each + run.count, std::back_inserter(queries_),
                 [](const Query& query) { return query.is_non_finite; });
    for (const Query& query : queries_)
      begin_ = std::min(begin_, query.begin), end_ = std::max(end_, query.end);
    added_.resize(end_ + padded(1));
  }

  void run(char* scratch) {
    std::optional<std::vector<int64_t>> bad_keys;
    const auto is_done = [&](const Query& query) {
      if (std::isfinite(*reinterpret_cast<L*>(row_of(job_.logsumexp, query)))) return false;
      if (!bad_keys) bad_keys = non_finite_rows(job_.key);
      const bool gives_nan = has_undefined_weights(query, *bad_keys);
      if (gives_nan) write_nan(query);
      return gives_nan;
    };
    queries_.erase(std::remove_if(queries_.begin(), queries_.end(), is_done), queries_.end());
    if (queries_.empty()) return;
    bad_values_ = non_finite_rows(job_.value);
    if (!bad_values_.empty()) attend_to_finite_values(scratch);
    std::vector<Query> overflowed;
    std::copy_if(queries_.begin(), queries_.end(), std::back_inserter(overflowed),
                 [](const Query& query) { return query.is_non_finite; });
    if (!overflowed.empty()) attend_in_double(overflowed);
    for (Query& query : overflowed) {
      if (kIsDouble && query.is_non_finite)
        attend_in_long_double({job_, batch_, key_head_, &query, 1}, scratch);
    }
    if (!bad_values_.empty()) add_non_finite_values();
  }

 private:
  static constexpr bool kIsDouble = std::is_same_v<L, double>;
  // With more range only for its values, float64 has room for a lifted sum of 2^100 of them.
  static constexpr double kValueScale = kIsDouble ? 0x1p-128 : 1;
  static constexpr L kInfinity = std::numeric_limits<L>::infinity();

  static ConvertKernel converter(DType to, DType from) {
    return MYOPS_FOR_THIS_CPU(convert_kernel)(to, from);
  }

  // Calls body(i) for a padded row, in loops of a fixed length, which compilers vectorize.
  template <class Body>
  void each_feature(const Body& body) const {
    for (int64_t first = 0, size = job_.size; first < size; first += kStep) {
      for (int i = 0; i < kStep; ++i) body(first + i);
    }
  }

  bool is_finite(const L* row) const {
    L lost[kStep] = {};  // NaN once a value is not finite
    for (int64_t first = 0; first < job_.size; first += kStep) {
      for (int i = 0; i < kStep; ++i) lost[i] += row[first + i] - row[first + i];
    }
    int found = 0;
    for (L lane : lost) found |= lane != 0;
    return !found;
  }

  // Valid until the next call.
  L* widened(const char* row) {
    widen_(row_.data(), row, job_.size);
    return row_.data();
  }

  char* row_of(const Heads& heads, int64_t key) const { return heads.row(batch_, key_head_, key); }
  char* row_of(const Heads& heads, const Query& query) const {
    return heads.row(batch_, query.head, query.position);
  }

  std::vector<int64_t> non_finite_rows(const Heads& heads) {
    std::vector<int64_t> found;
    for (int64_t key = begin_; key < end_; ++key) {
      if (!is_finite(widened(row_of(heads, key)))) found.push_back(key);
    }
    return found;
  }

  void read_mask(const Query& query) {
    if (query.mask)
      read_mask_(added_.data() + query.begin, job_.mask, query, query.begin,
                 query.end - query.begin);
  }

  // After read_mask.
  bool sees(const Query& query, int64_t key) const {
    return key >= query.begin && key < query.end && !(query.mask && added_[key] == -kInfinity);
  }

  bool has_undefined_weights(const Query& query, const std::vector<int64_t>& bad_keys) {
    read_mask(query);
    if (query.mask && std::any_of(&added_[query.begin], &added_[query.end],
                                  [](L x) { return !(x < kInfinity); })) {
      return true;
    }
    widen_(query_.data(), row_of(job_.query, query), job_.size);
    const bool is_bad = !is_finite(query_.data());
    // After so many scores of -inf, step 3 is the quicker way to find out.
    int tries = 16;
    const int64_t candidates = is_bad ? query.end - query.begin : count_of(bad_keys);
    for (int64_t i = 0; i < candidates && tries > 0; ++i) {
      const int64_t key = is_bad ? query.begin + i : bad_keys[i];
      if (!sees(query, key)) continue;
      const L* const row = widened(row_of(job_.key, key));
      L score = 0;  // finite terms cannot change it
      for (int64_t at = 0; at < job_.size; ++at) {
        if (!std::isfinite(query_[at]) || !std::isfinite(row[at])) score += query_[at] * row[at];
      }
      if (!(score * job_.scale < kInfinity)) return true;
      --tries;
    }
    return false;
  }

  void write_nan(const Query& query) {
    std::fill_n(row_.data(), job_.size, std::numeric_limits<L>::quiet_NaN());
    narrow_(row_of(job_.out, query), row_.data(), job_.size);
    *reinterpret_cast<L*>(row_of(job_.logsumexp, query)) = row_[0];
  }

  // Copies the segment that starts at key `first` into `staged`, as `dtype`, and describes it.
  Heads stage(const Heads& heads, const std::vector<int64_t>& to_clean, int64_t first, DType dtype,
              std::vector<double>& staged) {
    const int64_t low = std::max(first, begin_), high = std::min(first + kKeySegment, end_);
    const int64_t row_bytes = job_.size * element_size(dtype);
    staged.resize(std::min<int64_t>(kKeySegment, end_ - begin_) * job_.size);
    const Heads copy{reinterpret_cast<char*>(staged.data()) - low * row_bytes, 0, 0, row_bytes};
    const ConvertKernel convert = converter(dtype, computed(job_.dtype));
    auto next = std::lower_bound(to_clean.begin(), to_clean.end(), low);
    for (int64_t key = low; key < high; ++key) {
      L* const row = widened(row_of(heads, key));
      if (next != to_clean.end() && *next == key) {
        each_feature([=](int64_t i) { row[i] = row[i] - row[i] == 0 ? row[i] : 0; });
        ++next;
      }
      convert(copy.row(0, 0, key), row, job_.size);
    }
    return copy;
  }

  void attend_to_finite_values(char* scratch) {
    Attention job = job_;
    std::vector<double> values;
    const Queries run{job, batch_, key_head_, queries_.data(), count_of(queries_)};
    Segments(job, run.count).total_up(run, origin_, scratch, [&](int64_t first) {
      const auto next = std::lower_bound(bad_values_.begin(), bad_values_.end(), first);
      const bool is_finite = next == bad_values_.end() || *next >= first + kKeySegment;
      job.value = is_finite ? job_.value : stage(job_.value, bad_values_, first, job.dtype, values);
      return nullptr;
    });
  }

  void attend_in_double(std::vector<Query>& given) {
    const int64_t count = count_of(given), size = job_.size;
    // A row has a query, its result and its logsumexp.
    const int64_t length = 2 * size + 1;
    std::vector<double> rows(count * length), keys, values;
    const auto from = [&](int64_t at) {
      return Heads{reinterpret_cast<char*>(rows.data() + at), 0, 0, length * 8};
    };
    Attention job = job_;
    job.dtype = DType::Double;
    job.query = from(0), job.out = from(size), job.logsumexp = from(2 * size);
    std::vector<Query> queries = given;
    const ConvertKernel widen = converter(job.dtype, job_.dtype),
                        narrow = converter(job_.dtype, job.dtype);
    for (int64_t i = 0; i < count; ++i) {
      widen(&rows[i * length], row_of(job_.query, given[i]), size);
      queries[i].position = i;
    }
    struct alignas(kLineBytes) Line {
      char bytes[kLineBytes];
    };
    const Segments segments(job, count);
    std::vector<Line> scratch(ceil_div(segments.scratch_bytes(), kLineBytes));
    const Queries run{job, batch_, key_head_, queries.data(), count};
    segments.total_up(run, origin_, scratch[0].bytes, [&](int64_t first) {
      job.key = stage(job_.key, {}, first, job.dtype, keys);
      job.value = stage(job_.value, bad_values_, first, job.dtype, values);
      if (kIsDouble)
        std::for_each(values.begin(), values.end(), [](double& value) { value *= kValueScale; });
      return nullptr;
    });
    for (int64_t i = 0; i < count; ++i) {
      double* const result = &rows[i * length + size];
      if constexpr (kIsDouble) {
        // A feature that has not overflowed may have values too small to be scaled.
        const L* const first = widened(row_of(job_.out, given[i]));
        for (int64_t at = 0; at < size; ++at)
          result[at] = std::isfinite(first[at]) ? first[at] : result[at] / kValueScale;
        // Next to the largest number, a rounding decides whether the result is finite.
        const auto has_room = [](L x) { return std::abs(x) < 0x1.fffp1023; };
        given[i].is_non_finite =
            queries[i].is_non_finite || !std::all_of(result, result + size, has_room);
      }
      narrow(row_of(job_.out, given[i]), result, size);
      *reinterpret_cast<L*>(row_of(job_.logsumexp, given[i])) = rows[i * length + 2 * size];
    }
  }

  // Every weight is positive, so only signs matter. A feature has a byte with a bit for +inf and
  // one for -inf, and NaN sets both.
  void add_non_finite_values() {
    const int64_t count = count_of(bad_values_), steps = ceil_div(job_.size, kStep);
    std::vector<uint8_t> signs(steps * count * kStep);
    for (int64_t bad = 0; bad < count; ++bad) {
      const L* const row = widened(row_of(job_.value, bad_values_[bad]));
      for (int64_t step = 0; step < steps; ++step) {
        uint8_t found[kStep];
        for (int i = 0; i < kStep; ++i) {
          const L x = row[step * kStep + i];
          found[i] = (x - x != 0) * (!(x < 0) + 2 * !(x > 0));
        }
        std::memcpy(&signs[(step * count + bad) * kStep], found, kStep);
      }
    }
    constexpr L kAddends[] = {0, kInfinity, -kInfinity, std::numeric_limits<L>::quiet_NaN()};
    std::vector<uint8_t> found(steps * kStep), is_seen(count);
    const Query* before = nullptr;
    for (const Query& query : queries_) {
      // Without a mask of its own, a query mostly sees what the one before it saw.
      const bool goes_on = before && before->mask == query.mask &&
                           before->hides_lowest == query.hides_lowest &&
                           before->begin == query.begin && before->end <= query.end;
      const auto place_of = [&](int64_t key) {
        return std::lower_bound(bad_values_.begin(), bad_values_.end(), key) - bad_values_.begin();
      };
      const int64_t first = place_of(goes_on ? before->end : query.begin),
                    last = place_of(query.end);
      if (!goes_on) std::fill(found.begin(), found.end(), 0);
      if (first < last) read_mask(query);
      for (int64_t bad = first; bad < last; ++bad)
        is_seen[bad] = !query.mask || added_[bad_values_[bad]] != -kInfinity ? 0xff : 0;
      for (int64_t step = 0; step < steps; ++step) {
        Signs all, next;
        std::memcpy(&all, &found[step * kStep], kStep);
        for (int64_t bad = first; bad < last; ++bad) {
          std::memcpy(&next, &signs[(step * count + bad) * kStep], kStep);
          all |= next & is_seen[bad];
        }
        std::memcpy(&found[step * kStep], &all, kStep);
      }
      L* const row = widened(row_of(job_.out, query));
      for (int64_t i = 0; i < job_.size; ++i) row[i] += kAddends[found[i]];
      narrow_(row_of(job_.out, query), row, job_.size);
      before = &query;
    }
  }

  const Attention& job_;
  const int64_t batch_, key_head_, origin_;
  const ConvertKernel widen_ = converter(computed(job_.dtype), job_.dtype),
                      narrow_ = converter(job_.dtype, computed(job_.dtype));
  const decltype(MaskKernels::read) read_mask_ =
      MYOPS_FOR_THIS_CPU(mask_kernels)(job_.mask.dtype, computed(job_.dtype)).read;
  std::vector<Query> queries_;
  int64_t begin_ = INT64_MAX, end_ = 0;  // of the keys that they may see
  std::vector<int64_t> bad_values_;      // the keys whose values are not all finite
  std::vector<L> added_, row_ = std::vector<L>(padded(job_.size)), query_ = row_;
};

}  // namespace

void recompute_non_finite(const Queries& run, int64_t origin, char* scratch) {
  if (run.job.dtype == DType::Double) return Recomputation<double>(run, origin).run(scratch);
  Recomputation<float>(run, origin).run(scratch);
}

}  // namespace myops::cpu
