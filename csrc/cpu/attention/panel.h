// Panels: a few vectors of queries, one in each lane, with a row for each feature or key.
//
// Scores are then keys @ panel and results values' @ panel, in which the GEMM microkernel
// broadcasts keys and values as they lie, and softmax never moves a value between lanes.
#pragma once

#include "cpu/attention/arena.h"
#include "cpu/attention/kernels.h"
#include "cpu/attention/products.h"
#include "math/real/decay.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

// The largest score before any is seen. Were it -inf, a hidden key's weight would be NaN.
template <class L>
constexpr L kNoScore = Limits<L>::lowest();

// Weights keep this many octaves clear of the subnormals, so that their products with values do
// too: those would take Intel's processors over 100 cycles each. Forward lifts all weights by as
// many, which loses none. Backward could not recompute an overflow, so it drops the weights under
// 2^-100.
constexpr int kWeightMargin = 26;

template <class V>
MYOPS_INLINE V lifted_weight(V score) {
  return decay<kWeightMargin, kWeightMargin>(score);
}

using cpu::Arena;

// panel[feature][lane] = row_of(lane)[feature] * factor. Further lanes repeat the last.
template <class L, class RowOf>
MYOPS_INLINE void pack_panel(Grid<L> panel, int64_t lanes, int64_t size, L factor, RowOf row_of) {
  using V = Vec<L>;
  constexpr int N = kCount<V>;
  for (int64_t lane = 0; lane < lanes; lane += N) {
    decltype(row_of(0)) rows[N];
    for (int i = 0; i < N; ++i) rows[i] = row_of(smaller(lane + i, lanes - 1));
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      V square[N];
      unroll<N>([&](auto i)
                    MYOPS_LAMBDA { square[i] = load_as<V>(rows[i] + at, count...) * factor; });
      transpose(square);
      unroll<N>([&](auto i) MYOPS_LAMBDA { store(panel[at + i] + lane, square[i]); });
    });
  }
}

// The keys that some queries see, within a range.
struct View {
  int64_t begin, end;              // any of them may see these
  int64_t plain_begin, plain_end;  // and all see these
  bool has_mask = false;

  MYOPS_INLINE View(const Query* queries, int64_t count)
      : begin(INT64_MAX), end(0), plain_begin(0), plain_end(INT64_MAX) {
    for (const Query* query = queries; query < queries + count; ++query) {
      plain_begin = larger(plain_begin, query->begin), plain_end = smaller(plain_end, query->end);
      if (query->begin >= query->end) continue;
      begin = smaller(begin, query->begin), end = larger(end, query->end);
      has_mask |= query->mask != nullptr;
    }
  }

  MYOPS_INLINE View within(int64_t first, int64_t last) const {
    View view = *this;
    view.begin = larger(begin, first), view.end = smaller(end, last);
    return view;
  }

  MYOPS_INLINE int64_t keys() const { return begin < end ? end - begin : 0; }
};

// Hides scores and adds to them, for a panel and at most a block of keys.
template <class L>
class PanelMask {
 public:
  using V = Vec<L>;

  MYOPS_INLINE PanelMask(Arena& arena, int lanes)
      : rows_{arena.take<L>(N * kRowLength), kRowLength},
        panel_{arena.take<L>(kKeyBlock * staged_length(lanes)), staged_length(lanes)} {}

  // Returns whether any query sees any key.
  MYOPS_OUTLINE bool prepare(const Attention& job, const Query* queries, int64_t lanes,
                             const View& view) const {
    if (!view.has_mask) return true;
    const Mask& mask = job.mask;
    const auto read = mask_kernels(mask.dtype, computed(job.dtype)).read;
    const bool is_readable =
        mask.dtype == computed(job.dtype) && mask.key_stride == sizeof(L) && !mask.hides_nonzero;
    Ints<V> is_seen{};
    for (int64_t lane = 0; lane < lanes; lane += N) {
      const L* rows[N];
      L limits[N];
      for (int i = 0; i < N; ++i) {
        const Query& query = queries[smaller(lane + i, lanes - 1)];
        limits[i] = query.hides_lowest && is_readable ? kLowestInMask<L> : -kInfinity<V>;
        rows[i] = query.mask && is_readable ? as<L>(query.mask) + view.begin : rows_[i];
        if (!query.mask) std::memset(rows_[i], 0, view.keys() * sizeof(L));
        if (query.mask && !is_readable) read(rows_[i], mask, query, view.begin, view.keys());
      }
      const V limit = load<V>(limits);
      each_vector<V>(view.keys(), [&](int64_t key, auto... count) MYOPS_LAMBDA {
        V square[N];
        unroll<N>([&](auto i) MYOPS_LAMBDA { square[i] = load_as<V>(rows[i] + key, count...); });
        transpose(square);
        unroll<N>([&](auto i) MYOPS_LAMBDA {
          const auto is_hidden = square[i] <= limit;
          if (((i < count) && ...)) is_seen |= ~is_hidden;
          store(panel_[key + i] + lane, is_hidden ? splat<V>(-kInfinity<V>) : square[i]);
        });
      });
    }
    return any(is_seen);
  }

  // `scores` start at the view's first key.
  MYOPS_OUTLINE void apply(Grid<L> scores, const Query* queries, int64_t lanes,
                           const View& view) const {
    const int64_t keys = view.keys();
    const auto place_of = [&](int64_t key) { return smaller(larger(key - view.begin, 0), keys); };
    const int64_t plain_begin = place_of(view.plain_begin), plain_end = place_of(view.plain_end);
    if (!view.has_mask && plain_begin == 0 && plain_end == keys) return;
    const V hidden = splat<V>(-kInfinity<V>);
    const Grid<L> panel = panel_;
    const int64_t masked = view.has_mask ? keys : 0;
    for (int64_t lane = 0; lane < lanes; lane += N) {
      for (int64_t key = 0; key < masked; ++key) {
        const V added = load<V>(panel[key] + lane);
        store(scores[key] + lane, added == hidden ? hidden : load<V>(scores[key] + lane) + added);
      }
      Lane<Ints<V>> ends[2][N];
      for (int i = 0; i < N; ++i) {
        const Query& query = queries[smaller(lane + i, lanes - 1)];
        ends[0][i] = place_of(query.begin), ends[1][i] = place_of(query.end);
      }
      const auto begin = load<Ints<V>>(ends[0]), end = load<Ints<V>>(ends[1]);
      const auto hide = [&](int64_t first, int64_t last) MYOPS_LAMBDA {
        auto place = splat<Ints<V>>(first);
        for (L* at = scores[first] + lane; first < last; ++first, place += 1, at += scores.stride)
          store(at, ((place < end) & ~(place < begin)) ? load<V>(at) : hidden);
      };
      hide(0, plain_begin);
      hide(larger(plain_begin, plain_end), keys);
    }
  }

 private:
  static constexpr int N = kCount<V>, kRowLength = kKeyBlock + padded(1);
  Grid<L> rows_, panel_;
};

}  // namespace myops::MYOPS_ISA
