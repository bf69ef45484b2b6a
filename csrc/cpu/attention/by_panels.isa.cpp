// Attention over a segment for many queries.
#include <optional>

#include "cpu/attention/int16_block.h"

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
    const V lifted = lifted_weight(load<V>(at) - now);
    store(at, lifted);
    sums[i] += lifted;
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

constexpr int kUnpacked = INT32_MIN;

// For a row that reads 16 bits of each value. It gives the bits of the plain one if the scale has
// left the queries in that dtype, as a power of two does. Returns their summary.
template <class T, class L>
MYOPS_INLINE int pack_queries(const GemmConfig& config, L* to, Grid<L> panel, int64_t lanes,
                              int64_t size) {
  for (int64_t feature = 0; feature < size; ++feature) {
    Ints<Vec<L>> is_changed{};
    for (const L* at = panel[feature]; at < panel[feature] + lanes; at += kLanes<L>)
      is_changed |= widen<Vec<L>, T>(narrow<T>(load<Vec<L>>(at))) != load<Vec<L>>(at);
    if (any(is_changed)) return kUnpacked;
  }
  return config.pack_b(reinterpret_cast<char*>(to), config.tile_row_bytes(),
                       panel.matrix().transposed(), lanes, size);
}

// A bit for each query that sees all of the block at `first`. On a causal mask's diagonal, the
// block's last would be the only one in its panel.
uint64_t seeing_all_of(const Query* queries, int64_t lanes, int64_t first) {
  uint64_t found = 0;
  for (int64_t i = 0; i < lanes; ++i) {
    const Query& query = queries[i];
    found |= uint64_t{query.begin <= first && query.end - query.is_on_diagonal >= first + kKeyBlock}
             << i;
  }
  return found;
}

template <class L>
void hide_lanes(Grid<L> scores, int64_t keys, uint64_t lanes) {
  using V = Vec<L>;
  for (int lane = 0; lanes; lane += kCount<V>, lanes >>= kCount<V>) {
    Ints<V> is_hidden;
    for (int i = 0; i < kCount<V>; ++i) is_hidden[i] = lanes >> i & 1;
    for (L* at = scores.data + lane; at < scores[keys]; at += scores.stride)
      store(at, is_hidden != 0 ? splat<V>(-kInfinity<V>) : load<V>(at));
  }
}

template <class L>
struct PanelScratch {
  static constexpr int kWidth = kPanelStride<L>;
  Grid<L> keys, packed_keys, values, scores;
  L *queries, *packed_queries, *sums, *largest, *weight;
  View* views;
  int* summaries;  // of the packed panels, or kUnpacked
  PanelMask<L> mask;
  float* rounded_queries;
  Int16Block rounded;

  MYOPS_INLINE PanelScratch(Arena& arena, int64_t count, int64_t size)
      : keys{arena.take<L>(kKeyBlock * staged_length(size)), staged_length(size)},
        packed_keys{arena.take<L>(kKeyBlock * staged_length(size)),
                    staged_length(ceil_div(size, 2))},
        values{arena.take<L>(kKeyBlock * staged_length(size)), staged_length(size)},
        scores{arena.take<L>(kKeyBlock * kWidth), kWidth},
        queries(arena.take<L>(round_up(count, kWidth) * padded(size))),
        packed_queries(arena.take<L>(round_up(count, kWidth) * padded(size))),
        sums(arena.take<L>(round_up(count, kWidth) * padded(size))),
        largest(arena.take<L>(count)),
        weight(arena.take<L>(count)),
        views(arena.take<View>(ceil_div(count, kWidth))),
        summaries(arena.take<int>(ceil_div(count, kWidth))),
        mask(arena, kWidth),
        rounded_queries(
            arena.take<float>(ceil_div(count, kWidth) * Int16Block::panel_length(size))),
        rounded(arena, size) {}
};

template <class T>
void by_panels(const Queries& queries, int64_t first, bool continues, char* scratch,
               char* results) {
  using L = Computed<T>;
  constexpr int kWidth = kPanelStride<L>;
  const Attention& job = queries.job;
  const int64_t count = queries.count, size = job.size;
  Arena arena(scratch);
  PanelScratch<L> room(arena, count, size);
  const GemmConfig &fastest = *cpu::fastest_config(job.dtype),
                   &plain = cpu::plain_config(job.dtype);
  // Fewer scores would not repay it.
  const bool may_pack = &fastest != &plain && count >= kWidth && job.keys >= kKeyBlock;
  const GemmConfig* const rounding = int16_config_for(job);
  const auto rounded_panel = [&](int64_t at) MYOPS_LAMBDA {
    return room.rounded_queries + at / kWidth * Int16Block::panel_length(size);
  };
  const auto each_panel = [&](auto body) MYOPS_LAMBDA {
    for (int64_t at = 0; at < count; at += kWidth) {
      body(at, smaller(kWidth, count - at), room.views[at / kWidth],
           Grid<L>{room.queries + at * padded(size), kWidth},
           Grid<L>{room.sums + at * padded(size), kWidth});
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
    if (rounding)
      rounding->pack_b(reinterpret_cast<char*>(rounded_panel(at)), 0, panel.matrix().transposed(),
                       lanes, size);
    room.summaries[at / kWidth] =
        !may_pack
            ? kUnpacked
            : pack_queries<T>(fastest, room.packed_queries + at * padded(size), panel, lanes, size);
  });
  for (int64_t i = 0; i < padded(count); ++i) room.largest[i] = kNoScore<L>, room.weight[i] = 0;

  for (int64_t block = first; block < end; block += kKeyBlock) {
    const int64_t low = larger(block, begin), high = smaller(block + kKeyBlock, end);
    // A copy is repaid from the second panel on: rows far apart would share cache sets.
    const auto rows_of = [&](const Heads& heads, Grid<L> staged) MYOPS_LAMBDA {
      const Matrices from = queries.rows_of(heads, low);
      if (std::is_same_v<T, L> && count <= kWidth && !rounding)
        return Grid<L>{as<L>(from.data), from.row_stride};
      pack_rows(plain, staged, from, high - low, size);
      return staged;
    };
    Grid<L> keys{}, values{};
    int key_summary = kUnpacked;
    std::optional<bool> is_rounded;
    const auto suits_fastest = [&](int query_summary) MYOPS_LAMBDA {
      if (query_summary == kUnpacked) return false;
      if (key_summary == kUnpacked)
        key_summary =
            pack_rows(fastest, room.packed_keys, queries.rows_of(job.key, low), high - low, size);
      return &fastest.for_values(key_summary, query_summary) == &fastest;
    };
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
      if (view.keys() == 0 || !room.mask.prepare(job, queries.each + at, lanes, view)) return;
      if (!values.data) values = rows_of(job.value, room.values);
      alignas(kLineBytes) L factors[kWidth];
      RowsAhead ahead(size * sizeof(T));
      list_share(ahead, at, lanes);
      ahead.spread(view.keys() + size);
      uint64_t done = 0;  // a bit for each lane
      if constexpr (std::is_same_v<L, float>) {
        const uint64_t seeing = rounding ? seeing_all_of(queries.each + at, lanes, block) : 0;
        if (seeing && !is_rounded.has_value())
          is_rounded = room.rounded.round(*rounding, queries.rows_of(job.key, block), values);
        if (seeing && *is_rounded) {
          done = room.rounded.attend(seeing, queries.each + at, lanes, rounded_panel(at), room.mask,
                                     view, room.scores, {sums, room.largest + at, room.weight + at},
                                     ahead);
        }
        if (__builtin_popcountll(done) == lanes) return;
      }
      const bool is_packed = suits_fastest(room.summaries[at / kWidth]);
      if (is_packed) panel.data = room.packed_queries + at * padded(size);
      if (!is_packed && !keys.data) keys = rows_of(job.key, room.keys);
      product<false>(is_packed ? fastest : plain, room.scores, Onto<L>{false},
                     (is_packed ? room.packed_keys : keys).from(view.begin - low), panel,
                     view.keys(), lanes, size, chain_of(job), &ahead);
      room.mask.apply(room.scores, queries.each + at, lanes, view);
      hide_lanes(room.scores, view.keys(), done);
      weigh_panel(room.scores.data, view.keys(), lanes, room.largest + at, room.weight + at,
                  factors);
      product<true>(plain, sums, Onto<L>{true, factors}, values.from(view.begin - low), room.scores,
                    size, lanes, view.keys(), kRunLength, &ahead);
    });
  }

  const Grid<L> rows{as<L>(results), sums_length(size)};
  each_panel([&](int64_t at, int64_t lanes, View&, Grid<L>, Grid<L> sums) MYOPS_LAMBDA {
    pack_rows(cpu::plain_config(computed(job.dtype)), rows.from(at), sums.matrix().transposed(),
              lanes, size);
  });
  for (int64_t i = 0; i < count; ++i)
    rows[i][padded(size)] = room.largest[i], rows[i][padded(size) + 1] = room.weight[i];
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
