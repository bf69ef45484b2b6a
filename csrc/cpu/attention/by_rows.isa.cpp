// Attention over a segment for a few queries, which is bound by reading the keys and values.
#include "cpu/attention/panel.h"
#include "cpu/gemm/tuning.h"

namespace myops::MYOPS_ISA {
namespace {

constexpr int kRowsAtOnce = cpu::tuning::kMostOrderedDotRows;

// sums[row] = factors[row] * sums[row] + weights[row] @ values, as one chain of `keys` terms.
template <class T>
struct Mix {
  using L = Computed<T>;
  using V = Vec<L>;

  Grid<L> sums, weights;
  const L* factors;
  Grid<const T> values;
  Grid<const T> ahead;  // as many rows to fetch meanwhile, since memory would else be idle
  int64_t keys;

  MYOPS_OUTLINE void run(int rows, int64_t size) const {
    with_constant<kRowsAtOnce>(rows, [&](auto height) MYOPS_LAMBDA {
      int64_t at = 0;
      unroll<4>([&](auto halvings) MYOPS_LAMBDA {
        constexpr int kVectors = 8 >> halvings;
        // The registers hold the sums, a weight for each row and a vector of values.
        if constexpr (height * (kVectors + 1) < kVectorRegisters) {
          for (; at + kVectors * kCount<V> <= size; at += kVectors * kCount<V>)
            columns<height, kVectors>(at);
        }
      });
      if (at < size) columns<height, 1>(at, size - at);
    });
  }

 private:
  template <int Rows, int Vectors, class... Count>
  MYOPS_INLINE void columns(int64_t at, Count... count) const {
    constexpr int N = kCount<V>;
    V tile[Rows][Vectors] = {};
    const T *from = values.data + at, *next = ahead.data + at;
    for (int64_t key = 0; key < keys; ++key, from += values.stride, next += ahead.stride) {
      V weight[Rows];
      unroll<Rows>([&](auto r) MYOPS_LAMBDA { weight[r] = splat<V>(weights[r][key]); });
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
        if (v * N * sizeof(T) % kLineBytes == 0) __builtin_prefetch(next + v * N, 0, 2);
        const V value = load_as<V>(from + v * N, count...);
        unroll<Rows>([&](auto r)
                         MYOPS_LAMBDA { tile[r][v] = accumulate(weight[r], value, tile[r][v]); });
      });
    }
    unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
      constexpr int r = i / Vectors, v = i % Vectors;
      L* const sum = sums[r] + at + v * N;
      store(sum, mul_add(load<V>(sum), splat<V>(factors[r]), tile[r][v]));
    });
  }
};

template <class L>
struct RowScratch {
  // The skinny kernels write whole vectors, from any key on.
  static constexpr int kScores = kKeyBlock + 2 * padded(1);
  Grid<L> queries, scores, further;
  L* added;

  MYOPS_INLINE RowScratch(Arena& arena, int64_t count, int64_t size)
      : queries{arena.take<L>(count * padded(size)), padded(size)},
        scores{arena.take<L>(kRowsAtOnce * kScores), kScores},
        further{arena.take<L>(kRowsAtOnce * kScores), kScores},
        added(arena.take<L>(kScores)) {}
};

// Turns a block's scores into weights, with a key in each lane, and returns the earlier sums'
// factor. `added` is null, or has its mask.
template <class L>
MYOPS_INLINE L weigh_row(L* scores, const View& view, const Query& query, const L* added,
                         L& largest, L& weight, const Relay* relay, int64_t index) {
  using V = Vec<L>;
  using Chains = Vec<L, 4>;
  const V hidden = splat<V>(-kInfinity<V>);
  const L begin = larger(query.begin - view.begin, 0),
          end = smaller(query.end, view.end) - view.begin;
  const int64_t keys = round_up(view.keys(), 4);
  V most = splat<V>(largest), place = lane_numbers<V>();
  for (int64_t key = 0; key < keys; key += kCount<V>, place += kCount<V>) {
    V score = load<V>(scores + key);
    if (added) score = load<V>(added + key) == hidden ? hidden : score + load<V>(added + key);
    score = ((place >= begin) & (place < end)) ? score : hidden;
    store(scores + key, score);
    most = max(score, most);
  }
  const L now = relay ? relay->pass(index, largest_lane(most)) : largest_lane(most);
  const L factor = decay(splat<V>(largest - now))[0];
  for (int64_t key = 0; key < keys; key += kCount<V>)
    store(scores + key, lifted_weight(load<V>(scores + key) - now));
  Chains sums{};
  for (int64_t key = 0; key < keys; key += 4) sums += load<Chains>(scores + key);
  weight = mul_add(weight, factor, (sums[0] + sums[2]) + (sums[1] + sums[3]));
  largest = now;
  return factor;
}

// A few keys at a time, between which their values and later keys are fetched: hardware prefetchers
// do not follow short rows that are read side by side, and a longer burst of prefetches would
// stall.
template <class T, class L>
MYOPS_INLINE void score_rows(const RowScratch<L>& room, const Queries& queries, int64_t row,
                             int rows, const View& view, SkinnyKernels::Kernel dot) {
  using V = Vec<L>;
  constexpr int kKeysAhead = 16;
  const Attention& job = queries.job;
  const int64_t size = job.size, chain = job.is_batch_invariant ? kShortChain : size;
  const int step = job.is_batch_invariant ? 2 * kCount<V> : 8;  // the widest tile of either kernel
  const char* const values = job.value.row(queries.batch, queries.key_head, view.begin);
  const Matrices keys = queries.rows_of(job.key, view.begin).transposed();
  for (int64_t first = 0; first < view.keys(); first += step) {
    const int64_t count = smaller(step, view.keys() - first);
    for (int64_t key = first; row == 0 && key < first + count; ++key) {
      prefetch(as<T>(keys.data + (key + kKeysAhead) * job.key.row_stride), size);
      prefetch(as<T>(values + key * job.value.row_stride), size);
    }
    const Grid<L> scores = room.scores.from(0, first);
    for (int64_t feature = 0; feature < size; feature += chain) {
      const Grid<L> to = feature == 0 ? scores : room.further;
      dot(rows, count, smaller(chain, size - feature), room.queries[row] + feature,
          room.queries.stride, keys.from(0, feature, first), to.data, to.stride);
      for (int i = 0; feature > 0 && i < rows; ++i) {
        for (int64_t at = 0; at < count; at += kCount<V>)
          store(scores[i] + at, load<V>(scores[i] + at) + load<V>(to[i] + at));
      }
    }
  }
}

template <class T>
void by_rows(const Queries& queries, int64_t first, bool, char* scratch, char* results) {
  using L = Computed<T>;
  using V = Vec<L>;
  const Attention& job = queries.job;
  const int64_t size = job.size;
  Arena arena(scratch);
  const RowScratch<L> room(arena, queries.count, size);
  const Grid<L> sums{as<L>(results), sums_length(size)};
  const SkinnyKernels kernels = cpu::plain_config(job.dtype).skinny(job.dtype);
  const auto dot = job.is_batch_invariant ? kernels.ordered_dot : kernels.dot;
  const auto read_mask = mask_kernels(job.mask.dtype, computed(job.dtype)).read;
  const auto grid_of = [&](const Heads& heads, int64_t key) {
    return Grid<const T>{as<T>(heads.row(queries.batch, queries.key_head, key)),
                         heads.row_stride / int64_t{sizeof(T)}};
  };

  for (int64_t i = 0; i < queries.count; ++i) {
    const Query& query = queries.each[i];
    const T* const from = as<T>(job.query.row(queries.batch, query.head, query.position));
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      store(room.queries[i] + at, load_as<V>(from + at, count...) * static_cast<L>(job.scale));
      store(sums[i] + at, V{});
    });
    sums[i][padded(size)] = kNoScore<L>, sums[i][padded(size) + 1] = 0;
  }

  const int64_t end = View(queries.each, queries.count)
                          .within(first, first + (queries.relay ? kKeyBlock : kKeySegment))
                          .end;
  for (int64_t block = first; block < end; block += kKeyBlock) {
    for (int64_t row = 0; row < queries.count; row += kRowsAtOnce) {
      const int rows = smaller(kRowsAtOnce, queries.count - row);
      const View view = View(queries.each + row, rows).within(block, block + kKeyBlock);
      if (view.keys() == 0) continue;
      const auto mask_of = [&](const Query& query) -> const L* {
        if (query.mask) read_mask(room.added, job.mask, query, view.begin, view.keys());
        return query.mask ? room.added : nullptr;
      };
      const auto sees_any = [&](const Query& query) {
        const L* const added = mask_of(query);
        int64_t key = 0;
        while (added && key < view.keys() && added[key] == -kInfinity<L>) ++key;
        return key < view.keys();
      };
      int unseeing = 0;
      while (unseeing < rows && !sees_any(queries.each[row + unseeing])) ++unseeing;
      if (unseeing == rows) continue;

      score_rows<T>(room, queries, row, rows, view, dot);
      L factors[kRowsAtOnce];
      for (int i = 0; i < rows; ++i) {
        const Query& query = queries.each[row + i];
        L* const state = sums[row + i] + padded(size);
        factors[i] = weigh_row(room.scores[i], view, query, mask_of(query), state[0], state[1],
                               queries.relay, row + i);
      }
      Mix<T>{sums.from(row),
             room.scores,
             factors,
             grid_of(job.value, view.begin),
             grid_of(job.key, view.end),
             view.keys()}
          .run(rows, size);
    }
  }
  for (int64_t i = 0; queries.relay && i < queries.count; ++i)
    queries.relay->pass(i, sums[i][padded(size)]);  // also for those that saw no key
}

template <class L>
int64_t scratch_bytes(int64_t count, int64_t size) {
  Arena arena;
  RowScratch<L>(arena, count, size);
  return arena.used();
}

}  // namespace

SegmentKernel kernel_by_rows(DType dtype) {
  return visit_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return SegmentKernel{by_rows<T>, scratch_bytes<Computed<T>>};
  });
}

}  // namespace myops::MYOPS_ISA
