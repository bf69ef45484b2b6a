// Quantizes the rows of a table, reads them back, and sums bags of them.
#include "cpu/formats/format.h"
#include "cpu/formats/group_math.h"
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA {
namespace {

// Rows come in any order, so the start of each is fetched this many rows early. The hardware
// follows a longer one from there.
constexpr int kRowsAhead = 16;
MYOPS_INLINE void prefetch_row(const char* row, int64_t bytes) {
  const int64_t last = smaller(bytes, 512) - 1;
  for (int64_t at = 0; at < last; at += kLineBytes) __builtin_prefetch(row + at);
  __builtin_prefetch(row + last);
}

// Of the group that holds value `at` of a row of k. It need not be aligned.
template <class Level>
MYOPS_INLINE const char* scale_at(const char* row, int64_t k, uint64_t at) {
  return row + k * sizeof(Level) + at / kTableGroup * sizeof(BFloat16);
}

template <class Level>
MYOPS_INLINE float scale_of(const char* row, int64_t k, int64_t at) {
  return widen<float, BFloat16>(load<uint16_t>(scale_at<Level>(row, k, at)));
}

template <class T, class Level>
void quantize_row(const Weight& to, Range rows, const Matrices& plain, const float* inverse) {
  using V = Vec<float>;
  constexpr int N = kCount<V>;
  char* const row = to.panel(rows.first);
  for (int64_t first = 0; first < to.k; first += kTableGroup) {
    const int count = smaller(kTableGroup, to.k - first);
    V values[kTableGroup / N], largest{};
    widen_block<T>(reinterpret_cast<float*>(values), 0, plain.from(0, 0, first), 1, count);
    for (int v = 0; v * N < count; ++v)
      largest = max(largest, fabs(values[v] *= load<V>(inverse + first + v * N)));
    constexpr float kHighest = std::numeric_limits<Level>::max();
    // Rounding the scale down would clip a value by half a step of 8 bits, but by 128 of 16.
    const float wanted = largest_lane(largest) / kHighest * (sizeof(Level) > 1 ? 1 + 0x1p-7f : 1);
    store(const_cast<char*>(scale_at<Level>(row, to.k, first)),
          narrow<BFloat16>(sizeof(Level) > 1      ? max(wanted, kLeastNormal<float>)
                           : wanted < kLeastScale ? 0.0f
                                                  : wanted));
    const float scale = scale_of<Level>(row, to.k, first), steps = scale == 0 ? 0 : 1 / scale;
    for (int v = 0; v * N < count; ++v) {
      const V rounded = at_most(values[v] * steps, kHighest) + kSumOrigin;
      store_up_to(as<Level>(row) + first + v * N, Vec<int32_t>(rounded), count - v * N);
    }
  }
}

// Whole vectors can be read, since the balance follows the last row.
template <class T, class Level>
MYOPS_INLINE void restore_row(const Matrices& to, const Weight& from, Range rows, Range depth) {
  using V = Vec<float>;
  const char* const row = from.panel(rows.first);
  for (int64_t done = 0, at = depth.first; done < depth.count; done += kCount<V>, at += kCount<V>) {
    V value = load_as<V>(as<Level>(row) + at) * scale_of<Level>(row, from.k, at);
    if (from.balance) value *= load_widened<V>(from.balance + at);
    store_up_to(as<T>(to.data) + done, value, smaller(depth.count - done, kCount<V>));
  }
}

template <class T, class Level>
void restore(const Matrices& to, const Weight& from, Range rows, Range depth) {
  restore_row<T, Level>(to, from, rows, depth);
}

// Some columns of one bag, whose sums stay in registers. Floats have a void Level. A balance is
// never negative, so it can wait until the end.
template <class T, class Level, bool IsMax, int Vectors>
MYOPS_INLINE void combine_columns(const Bags& job, int64_t bag, int64_t first, int64_t last_index) {
  using L = WideLane<T>;
  using V = Vec<L>;
  constexpr int N = kCount<V>, kBytes = sizeof(std::conditional_t<std::is_void_v<Level>, T, Level>);
  const int count = smaller(Vectors * N, job.length - first);
  V totals[Vectors] = {};
  int64_t terms = 0;
  for (int64_t i = job.starts[bag]; i < job.starts[bag + 1]; ++i) {
    if (first == 0 && i + kRowsAhead < last_index)
      prefetch_row(job.rows + larger(job.indices[i + kRowsAhead], 0) * job.row_bytes,
                   job.row_bytes);
    // The hardware cannot follow all rows of a long bag.
    if (first > 0 && i + kRowsAhead < job.starts[bag + 1])
      prefetch_row(
          job.rows + larger(job.indices[i + kRowsAhead], 0) * job.row_bytes + first * kBytes,
          Vectors * N * kBytes);
    if (job.indices[i] == job.skipped) continue;
    const char* const row = job.rows + job.indices[i] * job.row_bytes;
    L factor = job.factors ? job.factors[i] : 1;
    if constexpr (!std::is_void_v<Level>) factor *= scale_of<Level>(row, job.length, first);
    unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
      const int64_t at = first + v * N;
      V value;
      if constexpr (!std::is_void_v<Level>) {
        value = load_as<V>(as<Level>(row) + at);
      } else {
        value = count == Vectors * N
                    ? load_as<V>(as<T>(row) + at)
                    : load_as<V>(as<T>(row) + at, larger(smaller(count - v * N, N), 0));
      }
      if constexpr (IsMax) {
        value *= factor;
        totals[v] = terms == 0 ? value : value > totals[v] ? value : totals[v];
      } else {
        totals[v] = mul_add(value, splat<V>(factor), totals[v]);
      }
    });
    ++terms;
  }
  unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
    if constexpr (!std::is_void_v<Level>) {
      if (job.balance) totals[v] *= load_widened<V>(job.balance + first + v * N);
    }
    if (job.mode == BagMode::Mean && terms > 0) totals[v] /= static_cast<L>(terms);
    store_up_to(&job.out.at<T>(0, bag, first + v * N), totals[v], count - v * N);
  });
}

template <class T, class Level, bool IsMax,
          int Vectors = smaller(kTableGroup / kLanes<WideLane<T>>, 8)>
void combine(const Bags& job, Range bags, Range cols) {
  constexpr int kWidth = Vectors * kLanes<WideLane<T>>;
  if constexpr (!std::is_void_v<Level> && kWidth > 16) {
    if (2 * job.length <= kWidth) return combine<T, Level, IsMax, Vectors / 2>(job, bags, cols);
  }
  const int64_t last_index = job.starts[bags.end()];
  for (int64_t bag = bags.first; bag < bags.end(); ++bag) {
    for (int64_t first = cols.first; first < cols.end(); first += kWidth)
      combine_columns<T, Level, IsMax, Vectors>(job, bag, first, last_index);
  }
}

template <class T, class Level>
void combine(const Bags& job, Range bags, Range cols) {
  job.mode == BagMode::Max ? combine<T, Level, true>(job, bags, cols)
                           : combine<T, Level, false>(job, bags, cols);
}

// Calls body(Tag<T>, Tag<Level>).
template <class Body>
auto visit_table(Format format, DType dtype, Body body) {
  return visit_narrow_float(dtype, [&](auto tag) {
    return format == Format::Int8Rows ? body(tag, Tag<int8_t>{}) : body(tag, Tag<int16_t>{});
  });
}

}  // namespace

GroupedCodec table_codec(Format format, DType dtype) {
  return visit_table(format, dtype, [](auto tag, auto level) {
    using T = typename decltype(tag)::type;
    using Level = typename decltype(level)::type;
    return GroupedCodec{quantize_row<T, Level>, restore<T, Level>};
  });
}

void gather_rows(const Matrices& to, const Weight& table, const int64_t* rows, int64_t count) {
  visit_table(table.format, to.dtype, [to, table, rows, count](auto tag, auto level) {
    using T = typename decltype(tag)::type;
    Matrices row = to;
    for (int64_t i = 0; i < count; ++i, row.data += to.row_stride * sizeof(T)) {
      if (i + kRowsAhead < count) prefetch_row(table.panel(rows[i + kRowsAhead]), table.col_bytes);
      restore_row<T, typename decltype(level)::type>(row, table, {rows[i], 1}, {0, table.k});
    }
  });
}

void combine_bags(const Bags& job, Range bags, Range cols) {
  if (job.format == Format::Floats) {
    return visit_float(job.out.dtype, [&](auto tag) {
      combine<typename decltype(tag)::type, void>(job, bags, cols);
    });
  }
  visit_table(job.format, job.out.dtype, [&](auto tag, auto level) {
    combine<typename decltype(tag)::type, typename decltype(level)::type>(job, bags, cols);
  });
}

}  // namespace myops::MYOPS_ISA
