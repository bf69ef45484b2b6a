// Attention over a segment for many queries.
#include "cpu/attention/panel.h"

namespace myops::MYOPS_ISA {
namespace {

// Turns a block's scores into weights, for one vector of queries. Returns the earlier sums' factor.
template <class L, class V = Vec<L>>
MYOPS_INLINE V weigh_lanes(Grid<L> scores, int64_t keys, L* largest, L* weight) {
  const V before = load<V>(largest);
  V most[] = {before, before, before, before}, sums[4] = {};
  const auto each_key = [&](auto body) MYOPS_LAMBDA {
    int64_t key = 0;
    for (; key + 4 <= keys; key += 4)
      unroll<4>([&](auto i) MYOPS_LAMBDA { body(i, scores[key + i]); });
    unroll<3>([&](auto i) MYOPS_LAMBDA {
      if (key + i < keys) body(i, scores[key + i]);
    });
  };
  each_key([&](auto i, L* at) MYOPS_LAMBDA { most[i] = max(load<V>(at), most[i]); });
  const V now = max(max(most[0], most[1]), max(most[2], most[3])), factor = decay(before - now);
  each_key([&](auto i, L* at) MYOPS_LAMBDA {
    const V own = lifted_weight(load<V>(at) - now);
    store(at, own);
    sums[i] += own;
  });
  // The same whichever chain the first key has.
  store(weight, mul_add(load<V>(weight), factor, (sums[0] + sums[2]) + (sums[1] + sums[3])));
  store(largest, now);
  return factor;
}

template <class L>
MYOPS_OUTLINE void weigh_panel(L* scores, int64_t keys, int64_t lanes, L* largest, L* weight,
                               L* factors) {
  for (int64_t lane = 0; lane < lanes; lane += kLanes<L>) {
    store(factors + lane, weigh_lanes(Grid<L>{scores + lane, kPanelStride<L>}, keys, largest + lane,
                                      weight + lane));
  }
}

template <class L>
struct PanelScratch {
  static constexpr int kWidth = kPanelStride<L>;
  Grid<L> keys, values, scores;
  L *queries, *sums, *largest, *weight;
  View* views;
  PanelMask<L> mask;

  MYOPS_INLINE PanelScratch(Arena& arena, int64_t count, int64_t size)
      : keys{arena.take<L>(kKeyBlock * staged_length(size)), staged_length(size)},
        values{arena.take<L>(kKeyBlock * staged_length(size)), staged_length(size)},
        scores{arena.take<L>(kKeyBlock * kWidth), kWidth},
        queries(arena.take<L>(round_up(count, kWidth) * padded(size))),
        sums(arena.take<L>(round_up(count, kWidth) * padded(size))),
        largest(arena.take<L>(count)),
        weight(arena.take<L>(count)),
        views(arena.take<View>(ceil_div(count, kWidth))),
        mask(arena, kWidth) {}
};

template <class T>
void by_panels(const Queries& queries, int64_t first, bool continues, char* scratch,
               char* results) {
  using L = Computed<T>;
  constexpr int kWidth = kPanelStride<L>;
  const Attention& job = queries.job;
  const int64_t count = queries.count, size = job.size;
  Arena arena(scratch);
  const PanelScratch<L> own(arena, count, size);
  const auto each_panel = [&](auto body) MYOPS_LAMBDA {
    for (int64_t at = 0; at < count; at += kWidth) {
      body(at, smaller(kWidth, count - at), own.views[at / kWidth],
           Grid<L>{own.queries + at * padded(size), kWidth},
           Grid<L>{own.sums + at * padded(size), kWidth});
    }
  };

  int64_t begin = INT64_MAX, end = 0;
  each_panel([&](int64_t at, int64_t lanes, View& view, Grid<L> panel, Grid<L> sums) MYOPS_LAMBDA {
    view = View(queries.each + at, lanes).within(first, first + kKeySegment);
    std::memset(sums.data, 0, padded(size) * kWidth * sizeof(L));
    if (view.keys() > 0) begin = smaller(begin, view.begin), end = larger(end, view.end);
    if (continues) return;
    const auto row_of = [&](int64_t lane) MYOPS_LAMBDA {
      const Query& query = queries.each[at + lane];
      return as<T>(job.query.row(queries.batch, query.head, query.position));
    };
    for (int64_t lane = kWidth; lane < smaller(2 * kWidth, count - at); ++lane)
      prefetch(row_of(lane), size);
    pack_panel<L>(panel, lanes, size, job.scale, row_of);
  });
  for (int64_t i = 0; i < padded(count); ++i) own.largest[i] = kNoScore<L>, own.weight[i] = 0;

  for (int64_t block = first; block < end; block += kKeyBlock) {
    const int64_t low = larger(block, begin), high = smaller(block + kKeyBlock, end);
    // A copy is repaid from the second panel on: rows far apart would share cache sets.
    const auto rows_of = [&](const Heads& heads, Grid<L> staged) MYOPS_LAMBDA {
      char* const from = heads.row(queries.batch, queries.key_head, low);
      if (std::is_same_v<T, L> && count <= kWidth)
        return Grid<L>{as<L>(from), heads.row_stride / int64_t{sizeof(L)}};
      stage_rows<T>(staged, from, heads.row_stride, high - low, size);
      return staged;
    };
    Grid<L> keys{}, values{};
    // Each panel fetches its share of the next block, which after the last is the next head's
    // first.
    const int64_t share = ceil_div(kKeyBlock, ceil_div(count, kWidth));
    const bool is_last = high == end && end < first + kKeySegment + (end == job.keys);
    int64_t fetched = is_last ? 0 : high;
    const auto list_share = [&](RowsAhead& ahead, int64_t at, int64_t lanes) MYOPS_LAMBDA {
      const int64_t last = count > kWidth ? smaller(fetched + share, job.keys) : 0;
      for (; fetched < last; ++fetched) {
        ahead.add(job.key.row(queries.batch, queries.key_head + is_last, fetched));
        ahead.add(job.value.row(queries.batch, queries.key_head + is_last, fetched));
      }
      for (const Query* query = queries.each + at; is_last && query < queries.each + at + lanes;
           ++query) {
        ahead.add(job.out.row(queries.batch, query->head, query->position));
        ahead.add(job.query.row(queries.batch, query->head + job.group, query->position));
      }
    };
    each_panel([&](int64_t at, int64_t lanes, View& all, Grid<L> panel, Grid<L> sums) MYOPS_LAMBDA {
      const View view = all.within(low, high);
      if (view.keys() == 0 || !own.mask.prepare(job, queries.each + at, lanes, view)) return;
      if (!keys.data) keys = rows_of(job.key, own.keys), values = rows_of(job.value, own.values);
      alignas(kLineBytes) L factors[kWidth];
      RowsAhead ahead(size * sizeof(T));
      list_share(ahead, at, lanes);
      ahead.spread(view.keys() + size);
      score(own.scores, keys.from(view.begin - low), panel, view.keys(), lanes, size, chain_of(job),
            &ahead);
      own.mask.apply(own.scores, queries.each + at, lanes, view);
      weigh_panel(own.scores.data, view.keys(), lanes, own.largest + at, own.weight + at, factors);
      product<true>(sums, Onto<L>{true, factors}, values.from(view.begin - low), own.scores, size,
                    lanes, view.keys(), &ahead);
    });
  }

  const Grid<L> rows{as<L>(results), sums_length(size)};
  each_panel([&](int64_t at, int64_t lanes, View&, Grid<L>, Grid<L> sums)
                 MYOPS_LAMBDA { unpack_panel(rows.from(at), sums, lanes, size); });
  for (int64_t i = 0; i < count; ++i)
    rows[i][padded(size)] = own.largest[i], rows[i][padded(size) + 1] = own.weight[i];
}

template <class L>
int64_t scratch_bytes(int64_t count, int64_t size) {
  Arena arena;
  PanelScratch<L>(arena, count, size);
  return arena.used();
}

}  // namespace

SegmentKernel kernel_by_panels(DType dtype) {
  return visit_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return SegmentKernel{by_panels<T>, scratch_bytes<Computed<T>>};
  });
}

}  // namespace myops::MYOPS_ISA
