// Attention's gradients for a block of queries. With weights P = exp(S - logsumexp), the result O
// and its gradient G:  dV = P' G,  dS = P (G V' - G . O),  dQ = scale dS K,  dK = scale dS' Q.
#include "cpu/attention/panel.h"

namespace myops::MYOPS_ISA {
namespace {

template <class L>
struct BackwardScratch {
  static constexpr int kLength = staged_length(kQueryBlock);
  Grid<L> keys, values, query_rows, gradient_rows;    // a row for each key or query
  Grid<L> queries, gradients, sums, weights, slopes;  // panels
  double* totals;
  L *logsumexp, *inner;
  PanelMask<L> mask;

  MYOPS_INLINE BackwardScratch(Arena& arena, int64_t size)
      : keys(grid(arena, kKeyBlock, staged_length(size))),
        values(grid(arena, kKeyBlock, staged_length(size))),
        query_rows(grid(arena, kQueryBlock, staged_length(size))),
        gradient_rows(grid(arena, kQueryBlock, staged_length(size))),
        queries(grid(arena, padded(size), kLength)),
        gradients(grid(arena, padded(size), kLength)),
        sums(grid(arena, padded(size), kLength)),
        weights(grid(arena, kKeyBlock, kLength)),
        slopes(grid(arena, kKeyBlock, kLength)),
        totals(arena.take<double>(padded(size) * kLength)),
        logsumexp(arena.take<L>(kQueryBlock)),
        inner(arena.take<L>(kQueryBlock)),
        mask(arena, kQueryBlock) {}

  static MYOPS_INLINE Grid<L> grid(Arena& arena, int64_t rows, int64_t stride) {
    return {arena.take<L>(rows * stride), stride};
  }
};

// Any other bits would be magnified by the exponential, since logsumexp has the forward's.
template <class L>
MYOPS_INLINE void score_as_forward(const GemmConfig& config, const BackwardScratch<L>& room,
                                   const Attention& job, int64_t keys, int64_t lanes) {
  if (!sums_across_lanes(job))
    return product<false>(config, room.weights, Onto<L>{false}, room.keys, room.queries, keys,
                          lanes, job.size, chain_of(job));
  const DType dtype = computed(job.dtype);
  const Grid<L> rows{room.slopes.data, kKeyBlock + padded(1)};
  config.skinny(dtype).dot(lanes, keys, job.size, room.query_rows.data, room.query_rows.stride,
                           room.keys.matrix().transposed(), rows.data, rows.stride);
  pack_panel<L>(room.weights, lanes, keys, 1, [&](int64_t i) { return rows[i]; });
}

// Scores become weights, and their gradients dS. That is 0 for a hidden key, whatever its value.
template <class L>
MYOPS_OUTLINE void differentiate(const BackwardScratch<L>& room, int64_t keys, int64_t lanes) {
  using V = Vec<L>;
  constexpr int kLength = BackwardScratch<L>::kLength;
  for (int64_t lane = 0; lane < lanes; lane += kCount<V>) {
    const V logsumexp = load<V>(room.logsumexp + lane), inner = load<V>(room.inner + lane);
    L *const weights = room.weights.data + lane, *const slopes = room.slopes.data + lane;
    // The block has room for a whole number of turns.
    for (int64_t at = 0; at < keys * kLength; at += 2 * kLength) {
      V weight[2];
      unroll<2>([&](auto i) MYOPS_LAMBDA {
        weight[i] =
            decay<0, kWeightMargin>(at_most(load<V>(weights + at + i * kLength) - logsumexp, 0));
      });
      unroll<2>([&](auto i) MYOPS_LAMBDA {
        const V slope = weight[i] * (load<V>(slopes + at + i * kLength) - inner);
        store(weights + at + i * kLength, weight[i]);
        store(slopes + at + i * kLength, weight[i] == 0 ? V{} : slope);
      });
    }
  }
}

template <class T, class L>
MYOPS_INLINE void prepare(const BackwardScratch<L>& room, const Queries& queries,
                          const AttentionGradients& gradients) {
  using V = Vec<L>;
  const Attention& job = queries.job;
  for (int64_t i = 0; i < queries.count; ++i) {
    const Query& query = queries.each[i];
    const auto row = [&](const Heads& heads) MYOPS_LAMBDA {
      return as<T>(heads.row(queries.batch, query.head, query.position));
    };
    const T *const from = row(job.query), *const gradient = row(gradients.out),
                   *const out = row(job.out);
    const L scale = job.scale;
    V inner{};
    each_vector<V>(job.size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      const V g = load_as<V>(gradient + at, count...);
      store(room.query_rows[i] + at, load_as<V>(from + at, count...) * scale);
      store(room.gradient_rows[i] + at, g);
      inner = mul_add(g, load_as<V>(out + at, count...), inner);
    });
    room.inner[i] = sum_lanes(inner);
    room.logsumexp[i] = load<L>(row(job.logsumexp));
  }
  for (int64_t i = queries.count; i < padded(queries.count); ++i)
    room.inner[i] = room.inner[i - 1], room.logsumexp[i] = room.logsumexp[i - 1];
  const int64_t size = round_up(job.size, kCount<V>);
  pack_panel<L>(room.queries, queries.count, size, 1,
                [&](int64_t i) { return room.query_rows[i]; });
  pack_panel<L>(room.gradients, queries.count, size, 1,
                [&](int64_t i) { return room.gradient_rows[i]; });
}

template <class T>
void run(const Queries& queries, const AttentionGradients& gradients, const KeyGradients& of_keys,
         bool writes_queries, char* scratch) {
  using L = Computed<T>;
  using V = Vec<L>;
  const Attention& job = queries.job;
  const int64_t lanes = queries.count, size = job.size;
  const View all = View(queries.each, lanes).within(of_keys.first, of_keys.last);
  if (all.keys() == 0 && !writes_queries) return;
  Arena arena(scratch);
  const BackwardScratch<L> room(arena, size);
  const GemmConfig &config = cpu::plain_config(computed(job.dtype)),
                   &widening = cpu::plain_config(job.dtype);
  prepare<T>(room, queries, gradients);
  // Short chains are about as accurate as the sums across lanes that a few queries get elsewhere.
  const int chain = job.queries <= kMostFewQueries ? kShortChain / 2 : chain_of(job);
  const int64_t sum_count = padded(size) * room.sums.stride;
  const bool carries = writes_queries && all.keys() > kSegmentLength;
  if (writes_queries) std::memset(room.sums.data, 0, sum_count * sizeof(L));
  if (carries) std::memset(room.totals, 0, sum_count * sizeof(double));

  for (int64_t block = all.begin, done = 0; block < all.end; block += kKeyBlock) {
    const View view = all.within(block, block + kKeyBlock);
    if (!room.mask.prepare(job, queries.each, lanes, view)) continue;
    const int64_t keys = view.keys();
    pack_rows(widening, room.keys, queries.rows_of(job.key, block), keys, size);
    pack_rows(widening, room.values, queries.rows_of(job.value, block), keys, size);
    score_as_forward(config, room, job, keys, lanes);
    room.mask.apply(room.weights, queries.each, lanes, view);
    product<false>(config, room.slopes, Onto<L>{false}, room.values, room.gradients, keys, lanes,
                   size, chain);
    differentiate(room, keys, lanes);
    if (of_keys.key) {
      const auto sums_in = [&](char* data) {
        return Grid<L>{as<L>(data), padded(size)}.from(block - of_keys.first);
      };
      product<false>(config, sums_in(of_keys.value), Onto<L>{true}, room.weights,
                     room.gradient_rows, keys, size, lanes);
      product<false>(config, sums_in(of_keys.key), Onto<L>{true}, room.slopes, room.query_rows,
                     keys, size, lanes);
    }
    if (!writes_queries) continue;
    // A key that is not finite has ruined dS for the queries that see it, and must spare the
    // others.
    if (view.has_mask || view.plain_begin > view.begin || view.plain_end < view.end) {
      for (int64_t key = 0; key < keys; ++key) {
        for (L* at = room.keys[key]; at < room.keys[key] + size; at += kCount<V>)
          store(at, is_finite(load<V>(at)) ? load<V>(at) : V{});
      }
    }
    product<true>(config, room.sums, Onto<L>{true}, room.keys, room.slopes, size, lanes, keys);
    if (carries && ++done % kRunsPerSegment == 0)
      carry_to_doubles(room.totals, room.sums.data, computed(job.dtype), sum_count, false);
  }

  if (!writes_queries) return;
  if (carries) carry_to_doubles(room.totals, room.sums.data, computed(job.dtype), sum_count, true);
  pack_rows(config, room.query_rows, room.sums.matrix().transposed(), lanes, size);
  for (int64_t i = 0; i < lanes; ++i) {
    const Query& query = queries.each[i];
    T* const to = as<T>(gradients.query.row(queries.batch, query.head, query.position));
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      store_as(to + at, load<V>(room.query_rows[i] + at) * static_cast<L>(job.scale), count...);
    });
  }
}

template <class L>
int64_t scratch_bytes(int64_t size) {
  Arena arena;
  BackwardScratch<L>(arena, size);
  return arena.used();
}

}  // namespace

BackwardKernels backward_kernels(DType dtype) {
  return visit_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return BackwardKernels{run<T>, scratch_bytes<Computed<T>>};
  });
}

}  // namespace myops::MYOPS_ISA
