// Our own product kernels, for every dtype and any strides.
#include <algorithm>

#include "cuda/gemm/gemm.h"
#include "cuda/gemm/sums.cuh"

namespace myops::cuda {
namespace {

constexpr int kStepDepth = 16;
constexpr int kTileSide = 64, kThreadSide = 4, kThreadsAcross = kTileSide / kThreadSide;
constexpr int kRowsPerBlock = kBlockThreads / kWarpThreads;
constexpr int64_t kBlocksToFillGpu = 1024, kMostSplits = 256, kLeastStepsPerSplit = 4;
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

// A thread per result: for tiny matrices, and for a column-major matrix times a vector. For 16-bit
// floats ptxas would spill to fit a fifth block.
template <class T, Summand S>
__global__ void __launch_bounds__(kBlockThreads, kIsHalfWidth<T> ? 4 : 0)
    sum_by_thread(const __grid_constant__ SplitProduct job) {
  const Product& p = job.p;
  Share share(job);
  const int64_t index = share.block * kBlockThreads + threadIdx.x;
  if (index >= job.results()) return;
  const Place at = place_of(p, index);
  LongSum<Wide<T>> sum{};
  for (; share.steps > 0; share.advance(job)) {
    const int64_t first_k = share.step_in_term * kStepDepth;
    const int depth = smaller(kStepDepth, p.k - first_k);
    const T* a = &p.a.at<T>(at.batch + share.term, at.row, first_k);
    const T* b = &p.b.at<T>(at.batch + share.term, first_k, at.col);
    Wide<T> step{};
#pragma unroll 4
    for (int k = 0; k < depth; ++k) {
      step = plus_summand<S>(step, to_wide(a[k * p.a.col_stride], p.a.conj),
                             to_wide(b[k * p.b.row_stride], p.b.conj));
    }
    sum.add(step);
  }
  deliver<T>(job, share.split, at, sum.total());
}

template <class W>
__device__ inline W sum_over_warp(W value) {
  if constexpr (kIsComplex<W>) {
    return {sum_over_warp(value.re), sum_over_warp(value.im)};
  } else {
#pragma unroll
    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2)
      value += __shfl_xor_sync(~0u, value, distance);
    return value;
  }
}

constexpr int kPacksPerStep = 4;

// A warp per row of a matrix times a vector, reading N elements at a time.
template <class T, int N>
MYOPS_KERNEL sum_by_warp(const __grid_constant__ SplitProduct job) {
  const Product& p = job.p;
  Share share(job);
  const int64_t index = share.block * kRowsPerBlock + threadIdx.x / kWarpThreads;
  if (index >= job.results()) return;
  const Place at = place_of(p, index);
  const int lane = threadIdx.x % kWarpThreads;
  LongSum<Wide<T>> sum{};
  for (; share.steps > 0; share.advance(job)) {
    Pack<T, N> a[kPacksPerStep] = {}, b[kPacksPerStep] = {};
#pragma unroll
    for (int i = 0; i < kPacksPerStep; ++i) {
      const int64_t k = ((share.step_in_term * kPacksPerStep + i) * kWarpThreads + lane) * N;
      if (k >= p.k) continue;
      a[i] = *reinterpret_cast<const Pack<T, N>*>(&p.a.at<T>(at.batch + share.term, at.row, k));
      b[i] = *reinterpret_cast<const Pack<T, N>*>(&p.b.at<T>(at.batch + share.term, k, 0));
    }
    Wide<T> step{};
#pragma unroll
    for (int i = 0; i < kPacksPerStep * N; ++i) {
      step = plus_product(step, to_wide(a[i / N].values[i % N], p.a.conj),
                          to_wide(b[i / N].values[i % N], p.b.conj));
    }
    sum.add(step);
  }
  const Wide<T> total = sum_over_warp(sum.total());
  if (lane == 0) deliver<T>(job, share.split, at, total);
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
};

bool is_read_in_packs(const Product& p, int elements) {
  const int64_t strides = p.k | p.a.row_stride | p.a.batch_stride | p.b.batch_stride;
  return p.b.row_stride == 1 && strides % elements == 0 && is_aligned(p.a.data, kWidestAccess) &&
         is_aligned(p.b.data, kWidestAccess);
}

template <class T, Summand S>
Choice choose(const Product& p) {
  const int64_t results = p.batches * p.m * p.n;
  if (S == Summand::Product && p.n == 1 && p.a.col_stride == 1 && p.k >= kWarpThreads) {
    constexpr int N = kWidestAccess / sizeof(T), kDepth = kPacksPerStep * kWarpThreads;
    if (is_read_in_packs(p, N))
      return {sum_by_warp<T, N>, ceil_div(results, kRowsPerBlock), kDepth * N};
    return {sum_by_warp<T, 1>, ceil_div(results, kRowsPerBlock), kDepth};
  }
  if (p.k == 0 || p.n == 1 || p.m * p.n <= 256)
    return {sum_by_thread<T, S>, ceil_div(results, kBlockThreads), kStepDepth};
  return {sum_tiles<T, S>, p.batches * ceil_div(p.m, kTileSide) * ceil_div(p.n, kTileSide),
          kStepDepth, sizeof(Panel<Wide<T>>[2])};
}

template <class T>
void run(const Product& p, Queue& queue) {
  Choice choice = choose<T, Summand::Product>(p);
  if constexpr (!kIsComplex<T>) {
    if (p.summand == Summand::SquaredDifference) choice = choose<T, Summand::SquaredDifference>(p);
  }
  SplitProduct job{p, Blend(p.alpha, p.beta)};
  job.blocks_per_split = choice.blocks;
  job.steps_per_term = ceil_div(p.k, choice.step_depth);
  const int64_t steps = std::max<int64_t>(1, p.terms * job.steps_per_term);
  const int64_t wanted = std::clamp<int64_t>(kBlocksToFillGpu / choice.blocks, 1, kMostSplits);
  job.steps_per_split = std::max(kLeastStepsPerSplit, ceil_div(steps, wanted));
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
