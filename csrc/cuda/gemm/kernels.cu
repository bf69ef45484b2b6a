// Our own product kernels, for every dtype and any strides.
#include <algorithm>

#include "cuda/gemm/gemm.h"
#include "cuda/gemm/sums.cuh"

namespace myops::cuda {
namespace {

constexpr int kStepDepth = 16;
constexpr int kTileSide = 64, kThreadSide = 4, kThreadsAcross = kTileSide / kThreadSide;
constexpr int64_t kMostSplits = 256, kLeastStepsPerSplit = 4;
// The root of kMostSplits, for the shortest chains of roundings.
constexpr int kSplitsPerGroup = 16;

// Steps in one chain of multiply-adds: with two roundings a term if complex, 64 epsilons of error.
constexpr int kStepsPerChain = 4;

// A step of one factor, as [k][line]. The padding spreads a line's k over the banks.
template <class W>
struct alignas(kWidestAccess) Panel {
  W values[kStepDepth][kTileSide + 4];
};

// `x` has the tile's lines as rows. Threads run along whichever way is contiguous.
template <class T>
__device__ inline void load_panel(Panel<Wide<T>>& panel, const Matrices& x, int64_t batch,
                                  int64_t first_line, int64_t lines, int64_t first_k,
                                  int64_t depth) {
  const bool along_k = x.col_stride == 1;
#pragma unroll
  for (int pass = 0; pass < kStepDepth * kTileSide / kBlockThreads; ++pass) {
    const int i = pass * kBlockThreads + threadIdx.x;
    const int k = along_k ? i % kStepDepth : i / kTileSide,
              line = along_k ? i / kStepDepth : i % kTileSide;
    const bool is_inside = first_line + line < lines && first_k + k < depth;
    panel.values[k][line] =
        is_inside ? element_of<T>(x, batch, first_line + line, first_k + k) : Wide<T>{};
  }
}

// A block sums a 64 x 64 tile, each thread 4 x 4 of it in registers.
template <class T, Summand S>
MYOPS_KERNEL sum_tiles(const __grid_constant__ SplitProduct job) {
  using W = Wide<T>;
  const Product& p = job.p;
  auto& panels = shared_memory<Panel<W>[2]>();
  Share share(job);
  const int64_t tiles_across = ceil_div(p.n, kTileSide), tiles_down = ceil_div(p.m, kTileSide);
  const int64_t batch = share.block / tiles_across / tiles_down;
  const int64_t first_row = share.block / tiles_across % tiles_down * kTileSide,
                first_col = share.block % tiles_across * kTileSide;
  const int row = threadIdx.x / kThreadsAcross * kThreadSide,
            col = threadIdx.x % kThreadsAcross * kThreadSide;

  W sums[kThreadSide][kThreadSide] = {};
  LongSum<W> totals[kThreadSide * kThreadSide] = {};
  for (; share.steps > 0; share.advance(job)) {
    const int64_t first_k = share.step_in_term * kStepDepth;
    load_panel<T>(panels[0], p.a, batch + share.term, first_row, p.m, first_k, p.k);
    load_panel<T>(panels[1], p.b.transposed(), batch + share.term, first_col, p.n, first_k, p.k);
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < kStepDepth; ++k) {
#pragma unroll
      for (int i = 0; i < kThreadSide * kThreadSide; ++i) {
        W& sum = sums[i / kThreadSide][i % kThreadSide];
        sum = plus_summand<S>(sum, panels[0].values[k][row + i / kThreadSide],
                              panels[1].values[k][col + i % kThreadSide]);
      }
    }
    __syncthreads();
    if (share.steps % kStepsPerChain != 1) continue;  // the last step ends a chain
#pragma unroll
    for (int i = 0; i < kThreadSide * kThreadSide; ++i) {
      totals[i].add(sums[i / kThreadSide][i % kThreadSide]);
      sums[i / kThreadSide][i % kThreadSide] = W{};
    }
  }
#pragma unroll
  for (int i = 0; i < kThreadSide * kThreadSide; ++i) {
    const Place at{batch, first_row + row + i / kThreadSide, first_col + col + i % kThreadSide};
    if (at.row < p.m && at.col < p.n) deliver<T>(job, share.split, at, totals[i].total());
  }
}

// A team per result, whose members take turns with the steps: for tiny matrices. For 16-bit floats
// ptxas would spill to fit a fifth block.
template <class T, Summand S>
MYOPS_KERNEL_FOR_BLOCKS(kIsHalfWidth<T> ? 4 : 0)
sum_by_team(const __grid_constant__ SplitProduct job) {
  const Product& p = job.p;
  const Share share(job);
  const Member member(job.teams, share.block);
  const Place at = place_of(p, member.row);
  LongSum<Wide<T>> sum{};
  share.each_step_of(member, job, [&](int64_t term, int64_t step_in_term) {
    const int64_t first_k = step_in_term * kStepDepth;
    const int depth = smaller(kStepDepth, p.k - first_k);
    const T* a = &p.a.at<T>(at.batch + term, at.row, first_k);
    const T* b = &p.b.at<T>(at.batch + term, first_k, at.col);
    Wide<T> step{};
#pragma unroll 4
    for (int k = 0; k < depth; ++k) {
      step = plus_summand<S>(step, to_wide(a[k * p.a.col_stride], p.a.conj),
                             to_wide(b[k * p.b.row_stride], p.b.conj));
    }
    sum.add(step);
  });
  const Wide<T> total = member.summed(Array<Wide<T>, 1>{sum.total()}).of[0];
  if (member.has_row && member.index == 0) deliver<T>(job, share.split, at, total);
}

// More would take too many registers for their sums.
template <class T>
constexpr int kResultsPerPack = std::min<int>(kWidestAccess / sizeof(T), 8);
constexpr int kColumnsPerStep = 8;

// A column-major matrix times a vector: a team per pack of results.
template <class T>
MYOPS_KERNEL_OF(T)
sum_columns(const __grid_constant__ SplitProduct job) {
  using W = Wide<T>;
  constexpr int N = kResultsPerPack<T>;
  const Product& p = job.p;
  const Share share(job);
  const Member member(job.teams, share.block);
  const Place at = place_of(p, member.row * N);
  LongSum<W> sums[N] = {};
  share.each_step_of(member, job, [&](int64_t term, int64_t step_in_term) {
    // A branch would make each load wait for the last, so the last column is read again.
    const int64_t first_k = step_in_term * kColumnsPerStep;
    const int last = smaller(kColumnsPerStep, p.k - first_k) - 1;
    const T* const columns = &p.a.at<T>(at.batch + term, at.row, first_k);
    const T* const factors = &p.b.at<T>(at.batch + term, first_k, 0);
    Pack<T, N> a[kColumnsPerStep];
    T b[kColumnsPerStep];
#pragma unroll
    for (int i = 0; i < kColumnsPerStep; ++i) {
      const int k = i < last ? i : last;
      a[i] = *reinterpret_cast<const Pack<T, N>*>(columns + k * p.a.col_stride);
      b[i] = factors[k * p.b.row_stride];
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      W step{};
#pragma unroll
      for (int i = 0; i < kColumnsPerStep; ++i) {
        const W more =
            plus_product(step, to_wide(a[i].values[j], p.a.conj), to_wide(b[i], p.b.conj));
        step = i <= last ? more : step;
      }
      sums[j].add(step);
    }
  });
  Array<W, N> totals;
#pragma unroll
  for (int j = 0; j < N; ++j) totals.of[j] = sums[j].total();
  totals = member.summed(totals);
  if (!member.has_row || member.index != 0) return;
#pragma unroll
  for (int j = 0; j < N; ++j) deliver<T>(job, share.split, {at.batch, at.row + j, 0}, totals.of[j]);
}

constexpr int kPacksPerStep = 4;

// A warp or more per row of a matrix times a vector, reading N elements at a time.
template <class T, int N>
MYOPS_KERNEL sum_by_warp(const __grid_constant__ SplitProduct job) {
  const Product& p = job.p;
  Share share(job);
  const Member member(job.teams, share.block);
  const Place at = place_of(p, member.row);
  LongSum<Wide<T>> sum{};
  for (; member.has_row && share.steps > 0; share.advance(job)) {
    const auto depth_of = [&](int i) {
      return ((share.step_in_term * kPacksPerStep + i) * member.size + member.index) * N;
    };
    const T* const row = &p.a.at<T>(at.batch + share.term, at.row, 0);
    const T* const column = &p.b.at<T>(at.batch + share.term, 0, 0);
    Pack<T, N> a[kPacksPerStep], b[kPacksPerStep];
#pragma unroll
    for (int i = 0; i < kPacksPerStep; ++i) {
      const int64_t k = depth_of(i) < p.k ? depth_of(i) : 0;
      a[i] = *reinterpret_cast<const Pack<T, N>*>(row + k);
      b[i] = *reinterpret_cast<const Pack<T, N>*>(column + (N > 1 ? k : k * p.b.row_stride));
    }
    Wide<T> step{};
#pragma unroll
    for (int i = 0; i < kPacksPerStep; ++i) {
      Wide<T> more = step;
#pragma unroll
      for (int j = 0; j < N; ++j)
        more = plus_product(more, to_wide(a[i].values[j], p.a.conj),
                            to_wide(b[i].values[j], p.b.conj));
      step = depth_of(i) < p.k ? more : step;
    }
    sum.add(step);
  }
  const Wide<T> total = member.summed(Array<Wide<T>, 1>{sum.total()}).of[0];
  if (member.has_row && member.index == 0) deliver<T>(job, share.split, at, total);
}

template <class T>
MYOPS_KERNEL add_splits(const __grid_constant__ SplitProduct job) {
  const int64_t index = thread_index();
  if (index >= job.results()) return;
  const Wide<T>* partial = reinterpret_cast<const Wide<T>*>(job.partial_sums) + index;
  const auto group_from = [&](int first) {
    const int end = smaller(first + kSplitsPerGroup, job.splits);
    Wide<T> group = partial[first * job.results()];
#pragma unroll 8
    for (int split = first + 1; split < end; ++split)
      group = plus(group, partial[split * job.results()]);
    return group;
  };
  Wide<T> sum = group_from(0);
  for (int first = kSplitsPerGroup; first < job.splits; first += kSplitsPerGroup)
    sum = plus(sum, group_from(first));
  finish<T>(job, place_of(job.p, index), sum);
}

struct Choice {
  void (*kernel)(SplitProduct);
  int64_t blocks, step_depth;
  size_t shared_bytes = 0;
  Teams teams = {};
  int64_t least_steps = kLeastStepsPerSplit, wanted_blocks = kBlocksToFillGpu;
};

bool has_rows_in_packs(const Product& p, int elements) {
  const int64_t strides = p.k | p.a.row_stride | p.a.batch_stride | p.b.batch_stride;
  return p.b.row_stride == 1 && strides % elements == 0 && is_aligned(p.a.data, kWidestAccess) &&
         is_aligned(p.b.data, kWidestAccess);
}

bool has_columns_in_packs(const Product& p, int elements) {
  return p.a.row_stride == 1 && (p.m | p.a.col_stride | p.a.batch_stride) % elements == 0 &&
         is_aligned(p.a.data, elements * element_size(p.a.dtype));
}

// No more members than there are steps.
Teams teams_for(const Product& p, int64_t rows, int64_t side_by_side, int step_depth) {
  return Teams::of(rows, side_by_side, p.terms * ceil_div(p.k, step_depth) / 2 + 1);
}

template <class T, Summand S>
Choice choose(const Product& p) {
  const int64_t results = p.batches * p.m * p.n;
  const bool is_by_vector = S == Summand::Product && p.n == 1 && p.k >= kWarpThreads;
  if (is_by_vector && p.a.col_stride == 1) {
    constexpr int N = kWidestAccess / sizeof(T);
    const int elements = has_rows_in_packs(p, N) ? N : 1;
    // The warps that too few rows would leave idle join in, as far as the depth has work for them.
    const int64_t spare = kBlockThreads / power_of_two_for(results, kBlockThreads);
    const int64_t busy = smaller(spare, p.k / (kPacksPerStep * elements));
    const Teams teams = Teams::of(results, 1, larger(busy, kWarpThreads));
    return {elements == N ? sum_by_warp<T, N> : sum_by_warp<T, 1>, teams.blocks(),
            kPacksPerStep * teams.size * elements, teams.shared_bytes(sizeof(Wide<T>)), teams};
  }
  if (constexpr int N = kResultsPerPack<T>; is_by_vector && has_columns_in_packs(p, N)) {
    // A block takes 32 results, and has so many loads in flight that one on each multiprocessor
    // keeps memory busy. Fewer steps than these take less time than a second launch.
    constexpr int kWantedBlocks = kBlocksToFillGpu / 8, kLeastSteps = 16;
    const Teams teams = teams_for(p, results / N, smaller(p.m, kWarpThreads) / N, kColumnsPerStep);
    return {sum_columns<T>,  teams.blocks(),
            kColumnsPerStep, teams.shared_bytes(N * sizeof(Wide<T>)),
            teams,           kLeastSteps * teams.size,
            kWantedBlocks};
  }
  if (p.k == 0 || p.n == 1 || p.m * p.n <= 256) {
    const Teams teams = teams_for(p, results, results, kStepDepth);
    return {sum_by_team<T, S>,
            teams.blocks(),
            kStepDepth,
            teams.shared_bytes(sizeof(Wide<T>)),
            teams,
            kLeastStepsPerSplit * teams.size};
  }
  return {sum_tiles<T, S>, p.batches * ceil_div(p.m, kTileSide) * ceil_div(p.n, kTileSide),
          kStepDepth, sizeof(Panel<Wide<T>>[2])};
}

template <class T>
void run(const Product& p, Queue& queue) {
  Choice choice = choose<T, Summand::Product>(p);
  if constexpr (!kIsComplex<T>) {
    if (p.summand == Summand::SquaredDifference) choice = choose<T, Summand::SquaredDifference>(p);
  }
  SplitProduct job{p, Blend(p.alpha, p.beta), choice.teams};
  job.blocks_per_split = choice.blocks;
  job.steps_per_term = ceil_div(p.k, choice.step_depth);
  const int64_t steps = std::max<int64_t>(1, p.terms * job.steps_per_term);
  const int64_t most = queue.may_split(p.a.dtype) ? kMostSplits : 1;
  const int64_t wanted = std::clamp<int64_t>(choice.wanted_blocks / choice.blocks, 1, most);
  job.steps_per_split = larger(choice.least_steps, ceil_div(steps, wanted));
  job.splits = ceil_div(steps, job.steps_per_split);
  if (job.splits > 1)
    job.partial_sums = queue.scratch(job.splits * job.results() * sizeof(Wide<T>));
  launch(choice.kernel, choice.blocks * job.splits, queue, job, choice.shared_bytes);
  if (job.splits > 1) launch(add_splits<T>, ceil_div(job.results(), kBlockThreads), queue, job);
}

}  // namespace

void multiply_with_own_kernels(const Product& p, Queue& queue) {
  visit_factor(p.a.dtype, [&](auto tag) { run<typename decltype(tag)::type>(p, queue); });
}

void finish_sums(const Product& p, char* sums, Queue& queue) {
  SplitProduct job{p, Blend(p.alpha, p.beta)};
  job.partial_sums = sums;
  visit_factor(p.a.dtype, [&](auto tag) {
    launch(add_splits<typename decltype(tag)::type>, ceil_div(job.results(), kBlockThreads), queue,
           job);
  });
}

}  // namespace myops::cuda
