// Attention over one segment of keys, in two ways that give the same bits, and its last steps.
#include "cpu/attention/panel.h"
#include "cpu/gemm/tuning.h"
#include "math/real/logarithm.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T>
constexpr DType kWideDType = std::is_same_v<T, double> ? DType::Double : DType::Float;

// The largest score before any is seen. Were it -inf, a hidden key's weight would be NaN.
template <class L>
constexpr L kNoScore = Limits<L>::lowest();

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
    const V own = decay(load<V>(at) - now);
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
    const auto fetch = [&](const Heads& heads) MYOPS_LAMBDA {
      for (int64_t key = fetched; count > kWidth && key < smaller(fetched + share, job.keys); ++key)
        prefetch(as<T>(heads.row(queries.batch, queries.key_head + is_last, key)), size);
    };
    const auto fetch_rows = [&](const Heads& heads, int64_t at, int64_t lanes,
                                int64_t further) MYOPS_LAMBDA {
      for (const Query* query = queries.each + at; is_last && query < queries.each + at + lanes;
           ++query)
        prefetch(as<T>(heads.row(queries.batch, query->head + further, query->position)), size);
    };
    each_panel([&](int64_t at, int64_t lanes, View& all, Grid<L> panel, Grid<L> sums) MYOPS_LAMBDA {
      const View view = all.within(low, high);
      if (view.keys() == 0 || !own.mask.prepare(job, queries.each + at, lanes, view)) return;
      if (!keys.data) keys = rows_of(job.key, own.keys), values = rows_of(job.value, own.values);
      alignas(kLineBytes) L factors[kWidth];
      fetch(job.key);
      score(own.scores, keys.from(view.begin - low), panel, view.keys(), lanes, size,
            chain_of(job));
      fetch_rows(job.query, at, lanes, job.group);
      own.mask.apply(own.scores, queries.each + at, lanes, view);
      weigh_panel(own.scores.data, view.keys(), lanes, own.largest + at, own.weight + at, factors);
      fetch(job.value);
      fetched += share;
      product<true>(sums, Onto<L>{true, factors}, values.from(view.begin - low), own.scores, size,
                    lanes, view.keys());
      fetch_rows(job.out, at, lanes, 0);
    });
  }

  const Grid<L> rows{as<L>(results), sums_length(size)};
  each_panel([&](int64_t at, int64_t lanes, View&, Grid<L>, Grid<L> sums)
                 MYOPS_LAMBDA { unpack_panel(rows.from(at), sums, lanes, size); });
  for (int64_t i = 0; i < count; ++i)
    rows[i][padded(size)] = own.largest[i], rows[i][padded(size) + 1] = own.weight[i];
}

constexpr int kRowsAtOnce = cpu::tuning::kMostOrderedDotRows;

template <class L>
struct RowScratch {
  // The product's kernels write whole vectors, from any key on.
  static constexpr int kScores = kKeyBlock + 2 * padded(1);
  Grid<L> queries, scores, further, weighted, values;
  L* added;

  MYOPS_INLINE RowScratch(Arena& arena, int64_t count, int64_t size)
      : queries{arena.take<L>(count * padded(size)), padded(size)},
        scores{arena.take<L>(kRowsAtOnce * kScores), kScores},
        further{arena.take<L>(kRowsAtOnce * kScores), kScores},
        weighted{arena.take<L>(2 * kRowsAtOnce * padded(size)), padded(size)},
        values{arena.take<L>(kKeyBlock * padded(size)), padded(size)},
        added(arena.take<L>(kScores)) {}
};

// `weigh_lanes` for one query, with a key in each lane. `added` is null, or has its mask.
template <class L>
MYOPS_INLINE L weigh_row(L* scores, const View& view, const Query& query, const L* added,
                         L& largest, L& weight) {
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
  const L now = largest_lane(most), factor = decay(splat<V>(largest - now))[0];
  for (int64_t key = 0; key < keys; key += kCount<V>)
    store(scores + key, decay(load<V>(scores + key) - now));
  Chains sums{};
  for (int64_t key = 0; key < keys; key += 4) sums += load<Chains>(scores + key);
  weight = mul_add(weight, factor, (sums[0] + sums[2]) + (sums[1] + sums[3]));
  largest = now;
  return factor;
}

template <class T, bool ReadsOnlyVisible>
void by_rows(const Queries& queries, int64_t first, bool, char* scratch, char* results) {
  using L = Computed<T>;
  using V = Vec<L>;
  const Attention& job = queries.job;
  const int64_t size = job.size;
  Arena arena(scratch);
  const RowScratch<L> own(arena, queries.count, size);
  const Grid<L> sums{as<L>(results), sums_length(size)};
  const FewRowKernels& kernels = *few_row_kernels(job.dtype);
  const auto dot = job.is_batch_invariant ? ordered_dot_kernel(job.dtype) : kernels.dot;
  const int64_t chain = job.is_batch_invariant ? kShortChain : size;
  const auto read_mask = mask_kernels(job.mask.dtype, kWideDType<T>).read;
  const auto rows_of = [&](const Heads& heads, int64_t key) {
    return Matrices{heads.row(queries.batch, queries.key_head, key), job.dtype, false, 0,
                    heads.row_stride / int64_t{sizeof(T)},           1};
  };

  for (int64_t i = 0; i < queries.count; ++i) {
    const Query& query = queries.each[i];
    const T* const from = as<T>(job.query.row(queries.batch, query.head, query.position));
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      store(own.queries[i] + at, load_as<V>(from + at, count...) * static_cast<L>(job.scale));
      store(sums[i] + at, V{});
    });
    sums[i][padded(size)] = kNoScore<L>, sums[i][padded(size) + 1] = 0;
  }

  const int64_t end = View(queries.each, queries.count).within(first, first + kKeySegment).end;
  for (int64_t block = first; block < end; block += kKeyBlock) {
    for (int64_t row = 0; row < queries.count; row += kRowsAtOnce) {
      const int rows = smaller(kRowsAtOnce, queries.count - row);
      const View view = View(queries.each + row, rows).within(block, block + kKeyBlock);
      if (view.keys() == 0) continue;
      const auto mask_of = [&](const Query& query) -> const L* {
        if (query.mask) read_mask(own.added, job.mask, query, view.begin, view.keys());
        return query.mask ? own.added : nullptr;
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

      for (int64_t feature = 0; feature < size; feature += chain) {
        const Grid<L> to = feature == 0 ? own.scores : own.further;
        dot(rows, view.keys(), smaller(chain, size - feature), own.queries[row] + feature,
            own.queries.stride, rows_of(job.key, view.begin).from(0, 0, feature).transposed(),
            to.data, to.stride);
        for (int i = 0; feature > 0 && i < rows; ++i) {
          for (int64_t key = 0; key < view.keys(); key += kCount<V>)
            store(own.scores[i] + key, load<V>(own.scores[i] + key) + load<V>(to[i] + key));
        }
      }
      L factors[kRowsAtOnce];
      for (int i = 0; i < rows; ++i) {
        const Query& query = queries.each[row + i];
        L* const state = sums[row + i] + padded(size);
        factors[i] = weigh_row(own.scores[i], view, query, mask_of(query), state[0], state[1]);
      }
      Matrices values = rows_of(job.value, view.begin);
      auto stream = kernels.stream;
      if (ReadsOnlyVisible && view.has_mask) {
        stage_rows<T>(own.values, values.data, job.value.row_stride, view.keys(), size);
        for (int64_t key = 0; key < view.keys(); ++key) {
          if (own.added[key] == -kInfinity<L>) std::memset(own.values[key], 0, size * sizeof(L));
        }
        values = {
            reinterpret_cast<char*>(own.values.data), kWideDType<T>, false, 0, padded(size), 1};
        stream = few_row_kernels(kWideDType<T>)->stream;
      }
      stream(rows, size, view.keys(), own.scores.data, own.scores.stride, values, own.weighted.data,
             own.weighted.stride);
      for (int i = 0; i < rows; ++i) {
        for (int64_t at = 0; at < size; at += kCount<V>) {
          L* const sum = sums[row + i] + at;
          store(sum, mul_add(load<V>(sum), splat<V>(factors[i]), load<V>(own.weighted[i] + at)));
        }
      }
    }
  }
}

template <class L>
int64_t scratch_bytes(int64_t count, int64_t size) {
  Arena panels, rows;
  PanelScratch<L>(panels, count, size);
  RowScratch<L>(rows, count, size);
  return larger(panels.used(), rows.used());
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
    const D earlier = splat<D>(rise > 0 ? lesser : 1), own = splat<D>(rise > 0 ? 1 : lesser);
    for (int64_t at = 0; at < size; at += kCount<D>)
      store(total + at, mul_add(load<D>(total + at), earlier, load_as<D>(sums + at) * own));
    total[state + 1] = total[state + 1] * earlier[0] + sums[state + 1] * own[0];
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
  bool is_any_spoilt = false;
  for (int64_t first = 0; first < queries.count; first += kCount<V>) {
    V weights;
    unroll<kCount<V>>([&](auto i) MYOPS_LAMBDA {
      weights[int{i}] = sums[smaller(first + i, queries.count - 1)][padded(size) + 1];
    });
    const V divisors = weights == 0 ? splat<V>(1) : weights;
    const V shares = 1 / divisors, logarithms = log(divisors);
    for (int i = 0; i < smaller(kCount<V>, queries.count - first); ++i) {
      Query& query = queries.each[first + i];
      const L* const own = sums[first + i];
      T* const out = as<T>(job.out.row(queries.batch, query.head, query.position));
      L* const logsumexp = as<L>(job.logsumexp.row(queries.batch, query.head, query.position));
      if (weights[i] == 0) {
        std::memset(static_cast<void*>(out), 0, size * sizeof(T));
        *logsumexp = 0;
        query.is_spoilt = query.begin < query.end;
      } else {
        V lost{};  // NaN once a result is not finite
        each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
          // The sum with 0 settles a zero's sign, which would depend on the hidden keys visited.
          const V result = load_as<V>(own + at, count...) * shares[i] + 0;
          lost += result - result;
          store_as(out + at, result, count...);
        });
        *logsumexp = own[padded(size)] + logarithms[i];
        query.is_spoilt = any(lost != 0);
      }
      is_any_spoilt |= query.is_spoilt;
    }
  }
  return is_any_spoilt;
}

}  // namespace

AttentionKernels attention_kernels(DType dtype) {
  return visit_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    using L = Computed<T>;
    return AttentionKernels{by_panels<T>, by_rows<T, false>, by_rows<T, true>, scratch_bytes<L>,
                            merge<L>,     round_totals<L>,   finish<T>};
  });
}

}  // namespace myops::MYOPS_ISA
