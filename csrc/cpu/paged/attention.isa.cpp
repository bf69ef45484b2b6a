// Attention over a segment of pages, for a tile of queries at a time. Keys lie in the lanes for the
// scores, and features for the weighted values, so neither product transposes or sums across lanes.
#include "cpu/attention/panel.h"
#include "cpu/paged/kernels.h"
#include "math/real/saturating.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
constexpr int N = kCount<V>;

constexpr int kRows = 6;
// The registers hold the sums, these vectors and a broadcast.
template <int Rows>
constexpr int kVectors = 4 * (Rows + 1) < kVectorRegisters ? 4 : 2;

// From this many queries on, the segment stays in the cache, and a widened copy is repaid.
constexpr int kLeastQueriesToWiden = 4 * kRows;

template <class T, bool Fetches>
struct Tile {
  const PagedAttention& job;
  const PagedSegment& segment;
  const PagedQuery* queries;
  Grid<const float> scaled;
  Grid<float> sums;
  int begin, end;  // the slots that any of its queries sees

  using Scores = float[kSegmentKeys];

  template <int Rows>
  MYOPS_OUTLINE void run() const {
    alignas(kLineBytes) Scores scores[Rows];
    constexpr int kWidth = kVectors<Rows> * N;
    for (int slot = begin & -kWidth; slot < end; slot += kWidth) score<Rows>(scores, slot);
    for (int row = 0; row < Rows; ++row) weigh(scores[row], row);
    for (int64_t at = 0, size = segment.layout.value_size; at < size; at += kWidth) {
      with_constant<kVectors<Rows>>(ceil_div(size - at, N),
                                    [&](auto vectors) { mix<Rows, vectors>(scores, at); });
    }
  }

 private:
  MYOPS_INLINE const char* page_of(int slot) const { return segment.pages[slot / kPageKeys]; }
  MYOPS_INLINE bool is_last_page(int slot) const {
    return slot / kPageKeys == (end - 1) / kPageKeys;
  }

  // sums[row] += left(row, step) * right(step, vector). Meanwhile it fetches as many bytes from
  // `ahead` on: the hardware's prefetcher would not find the next page.
  template <int Rows, int Vectors, class Left, class Right>
  MYOPS_INLINE static void multiply(V (&tile)[Rows][Vectors], int64_t steps, Left left, Right right,
                                    const char* ahead) {
    constexpr int kStepBytes = Vectors * N * sizeof(T);
    for (int64_t step = 0; step < steps; ++step) {
      unroll<Fetches ? ceil_div(kStepBytes, kLineBytes) : 0>([&](auto line) MYOPS_LAMBDA {
        __builtin_prefetch(ahead + step * kStepBytes + line * kLineBytes, 0, 2);
      });
      V vectors[Vectors];
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA { vectors[v] = load_as<V>(right(step, v)); });
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        const V factor = splat<V>(left(r, step));
        unroll<Vectors>(
            [&](auto v) MYOPS_LAMBDA { tile[r][v] = accumulate(factor, vectors[v], tile[r][v]); });
      });
    }
  }

  template <int Rows>
  MYOPS_INLINE void score(Scores* scores, int slot) const {
    constexpr int W = kVectors<Rows>;
    const int64_t size = segment.layout.key_size, place = slot % kPageKeys;
    const char* const page = page_of(slot);
    const T* const keys = as<T>(page + PageLayout::kKeys) + place / kPanelKeys * kPanelKeys * size +
                          place % kPanelKeys;
    const char* const ahead =
        is_last_page(slot) ? page_of(begin) + segment.layout.values() : page_of(slot + kPageKeys);
    const Grid<const float> rows = scaled;
    V tile[Rows][W] = {};
    multiply(
        tile, size, [&](int row, int64_t feature) MYOPS_LAMBDA { return rows[row][feature]; },
        [&](int64_t feature, int v) MYOPS_LAMBDA {
          return keys + (v * N / kPanelKeys * size + feature) * kPanelKeys + v * N % kPanelKeys;
        },
        ahead + place * size * sizeof(T));
    unroll<Rows * W>([&](auto i) MYOPS_LAMBDA {
      constexpr int r = i / W, v = i % W;
      store(scores[r] + slot + v * N, tile[r][v] * load<V>(as<float>(page) + place + v * N));
    });
  }

  // Turns scores into weights, which include the values' factors.
  MYOPS_INLINE void weigh(float* scores, int row) const {
    const PagedQuery& query = queries[row];
    const int64_t from = smaller(larger(query.begin - segment.first, 0), kSegmentKeys),
                  to = larger(smaller(query.end - segment.first, kSegmentKeys), from);
    const V hidden = splat<V>(-kInfinity<V>);
    for (int slot = from & -N; job.softcap > 0 && from < to && slot < to; slot += N)
      store(scores + slot, tanh(load<V>(scores + slot) / job.softcap) * job.softcap);
    if (query.mask && from < to) {
      alignas(kLineBytes) float added[kSegmentKeys + 2 * N] = {};
      mask_kernels(job.mask.dtype, DType::Float)
          .read(added + from, job.mask, query, segment.first + from, to - from);
      for (int slot = from & -N; slot < to; slot += N) {
        const V term = load<V>(added + slot);
        store(scores + slot, term == hidden ? hidden : load<V>(scores + slot) + term);
      }
    }
    V most = splat<V>(kNoScore<float>), total{};
    for (int slot = begin & -N; slot < end; slot += N) {
      V score = load<V>(scores + slot);
      if (slot < from || slot + N > to) {
        const V place = lane_numbers<V>() + float(slot);
        score = ((place >= float(from)) & (place < float(to))) ? score : hidden;
        store(scores + slot, score);
      }
      most = max(score, most);
    }
    const float largest = largest_lane(most);
    for (int slot = begin & -N; slot < end; slot += N) {
      const V weight = decay<0, kWeightMargin>(load<V>(scores + slot) - largest);
      const float* const factors = as<float>(page_of(slot) + PageLayout::kValueFactors);
      total += weight;
      store(scores + slot, weight * load<V>(factors + slot % kPageKeys));
    }
    float* const state = sums[row] + padded(segment.layout.value_size);
    state[0] = largest, state[1] = sum_lanes(total);
  }

  template <int Rows, int Vectors>
  MYOPS_INLINE void mix(const Scores* weights, int64_t at) const {
    const int64_t stride = padded(segment.layout.value_size), offset = segment.layout.values();
    V tile[Rows][Vectors] = {};
    for (int slot = begin, last; slot < end; slot = last) {
      last = smaller(end, (slot | (kPageKeys - 1)) + 1);
      const T* const values = as<T>(page_of(slot) + offset) + slot % kPageKeys * stride + at;
      const char* const ahead = !is_last_page(slot) ? page_of(last) + offset
                                : segment.next      ? segment.next
                                                    : page_of(slot);
      multiply(
          tile, last - slot,
          [&](int row, int64_t key) MYOPS_LAMBDA { return weights[row][slot + key]; },
          [&](int64_t key, int v) MYOPS_LAMBDA { return values + key * stride + v * N; },
          ahead + at * kPageKeys * sizeof(T));
    }
    unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
      store(sums[i / Vectors] + at + i % Vectors * N, tile[i / Vectors][i % Vectors]);
    });
  }
};

template <class T, bool Fetches>
void sum_by_tiles(const PagedAttention& job, const PagedQuery* queries, const float* scaled,
                  int64_t count, const PagedSegment& segment, float* results) {
  const Grid<const float> rows{scaled, padded(segment.layout.key_size)};
  const Grid<float> sums{results, sums_length(segment.layout.value_size)};
  const RowTiles tiles(count, kRows);
  for (uint32_t tile = 0; tile < tiles.count; ++tile) {
    const int64_t first = tiles.first_row(tile), height = tiles.height(tile);
    int64_t begin = kSegmentKeys, end = 0;
    for (int64_t row = first; row < first + height; ++row) {
      sums[row][padded(segment.layout.value_size) + 1] = 0;
      const int64_t from = larger(queries[row].begin - segment.first, 0),
                    to = smaller(queries[row].end - segment.first, kSegmentKeys);
      if (from < to) begin = smaller(begin, from), end = larger(end, to);
    }
    if (begin >= end) continue;
    const Tile<T, Fetches> work{
        job, segment, queries + first, rows.from(first), sums.from(first), int(begin), int(end)};
    with_constant<kRows>(height, [&](auto constant) { work.template run<constant>(); });
  }
}

PageLayout in_floats(PageLayout layout) {
  layout.dtype = DType::Float;
  return layout;
}

int64_t scratch_bytes(const PageLayout& layout) {
  return kSegmentPages * in_floats(layout).head_bytes();
}

template <class T>
PagedSegment widened(const PagedSegment& segment, char* scratch) {
  PagedSegment copy{in_floats(segment.layout), {}, nullptr, segment.first};
  const int64_t bytes = copy.layout.head_bytes(),
                count = (bytes - PageLayout::kKeys) / sizeof(float);
  for (int i = 0; i < kSegmentPages; ++i, scratch += bytes) {
    if (!segment.pages[i]) continue;
    copy.pages[i] = static_cast<char*>(std::memcpy(scratch, segment.pages[i], PageLayout::kKeys));
    const T* const from = as<T>(segment.pages[i] + PageLayout::kKeys);
    for (int64_t at = 0; at < count; at += N)
      store(as<float>(scratch + PageLayout::kKeys) + at, load_as<V>(from + at));
  }
  return copy;
}

void sum(const PagedAttention& job, const PagedQuery* queries, const float* scaled, int64_t count,
         const PagedSegment& segment, char* scratch, float* sums) {
  visit_paged(segment.layout.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if (count < kLeastQueriesToWiden)
      return sum_by_tiles<T, true>(job, queries, scaled, count, segment, sums);
    sum_by_tiles<float, false>(job, queries, scaled, count,
                               kIsHalfWidth<T> ? widened<T>(segment, scratch) : segment, sums);
  });
}

void scale_queries(float* to, const PagedAttention& job, const PagedQuery* queries, int64_t count) {
  visit_paged(job.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const float scale = job.scale;
    for (int64_t i = 0; i < count; ++i, to += padded(job.size)) {
      each_vector<V>(job.size, [&](int64_t at, auto... rest) MYOPS_LAMBDA {
        store(to + at, load_as<V>(as<T>(queries[i].from) + at, rest...) * scale);
      });
    }
  });
}

void finish(const PagedAttention& job, const PagedQuery* queries, int64_t count,
            const double* totals) {
  using D = Vec<double>;
  visit_paged(job.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    for (int64_t i = 0; i < count; ++i, totals += sums_length(job.size)) {
      const double largest = totals[padded(job.size)], weight = totals[padded(job.size) + 1];
      const double sink = job.sinks ? __builtin_exp(job.sinks[queries[i].head] - largest) : 0;
      const double inverse = 1 / (weight + sink);
      each_vector<V>(job.size, [&](int64_t at, auto... rest) MYOPS_LAMBDA {
        const auto half = [&](int upper) MYOPS_LAMBDA {
          return convert<float>(load<D>(totals + at + upper * kCount<D>) * inverse);
        };
        store_as(as<T>(queries[i].to) + at, weight == 0 ? V{} : join(half(0), half(1)), rest...);
      });
    }
  });
}

}  // namespace

PagedKernels paged_kernels() {
  PagedKernels kernels{nullptr, nullptr, scale_queries, sum, scratch_bytes, finish};
  add_copying_kernels(kernels);
  return kernels;
}

}  // namespace myops::MYOPS_ISA
