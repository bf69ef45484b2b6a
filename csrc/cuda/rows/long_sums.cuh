// A few sums of each row, where the rows may be too few to fill the GPU. They are then split among
// blocks, and a second launch adds the splits in a fixed order.
#pragma once

#include "cuda/rows/walk.cuh"

namespace myops::cuda {

// `source.sums(member, walk)` gives a thread's sums, and `sink(row, sums)` takes a row's.
template <class Source, class Sink>
struct LongSums {
  Source source;
  Sink sink;
  Teams teams;
  int64_t length, split_length;
  typename Sink::Sums* partial;  // [split][row]; null if there is one split
  uint32_t blocks_per_split = 0;
};

template <class L, int K>
struct PartialSums {
  using Lane = L;
  const Array<L, K>* partial;
  int64_t rows;

  MYOPS_DEVICE Array<L, K> sums(const Member& member, const Walk<L, 1>& walk) const {
    Array<L, K> totals;
#pragma unroll
    for (int k = 0; k < K; ++k) {
      const auto own = walk.input(
          [&, k](int64_t split) { return Array<L, 1>{partial[split * rows + member.row].of[k]}; });
      totals.of[k] = walk.template sums<1>([](L x) { return Array<L, 1>{x}; }, own).of[0];
    }
    return totals;
  }
};

template <int N, class Source, class Sink>
MYOPS_KERNEL_FOR_BLOCKS(2)
sum_rows(const __grid_constant__ LongSums<Source, Sink> job) {
  const uint32_t split = blockIdx.x / job.blocks_per_split;
  const Member member(job.teams, blockIdx.x - split * job.blocks_per_split);
  const int64_t begin = split * job.split_length;
  const Walk<typename Source::Lane, N> walk(member, begin,
                                            smaller(begin + job.split_length, job.length));
  const typename Sink::Sums sums = member.summed(job.source.sums(member, walk));
  if (!member.has_row || member.index != 0) return;
  if (job.partial == nullptr) return job.sink(member.row, sums);
  job.partial[split * job.teams.rows + member.row] = sums;
}

template <int N, class Source, class Sink>
void launch_sums(LongSums<Source, Sink> job, Queue& queue) {
  job.blocks_per_split = job.teams.blocks();
  launch(sum_rows<N, Source, Sink>, job.teams.blocks() * ceil_div(job.length, job.split_length),
         queue, job, job.teams.shared_bytes(sizeof(typename Sink::Sums)));
}

template <int N, class Source, class Sink>
void sum_each_row(const Source& source, const Sink& sink, int64_t rows, int64_t side_by_side,
                  int64_t length, Queue& queue) {
  using L = typename Source::Lane;
  using Sums = typename Sink::Sums;
  constexpr int64_t kLeastRounds = 4;  // of a split, to repay the second launch
  const Teams teams = teams_for(rows, side_by_side, length, N);
  const int64_t round = teams.size * packs_per_round(N) * N;
  const int64_t wanted = larger(kBlocksToFillGpu / teams.blocks(), 1);
  const int64_t split_length =
      round * larger(kLeastRounds, ceil_div(ceil_div(length, round), wanted));
  const int64_t splits = ceil_div(length, split_length);
  Sums* const partial =
      splits > 1 ? reinterpret_cast<Sums*>(queue.scratch(splits * rows * sizeof(Sums))) : nullptr;
  launch_sums<N, Source, Sink>({source, sink, teams, length, split_length, partial}, queue);
  if (splits == 1) return;
  launch_sums<1, PartialSums<L, sizeof(Sums) / sizeof(L)>, Sink>(
      {{partial, rows}, sink, teams_for(rows, rows, splits, 1), splits, splits, nullptr}, queue);
}

}  // namespace myops::cuda
