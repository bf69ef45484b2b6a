// A few sums of each row, where the rows may be too few to fill the GPU. They are then split among
// blocks, and a second launch adds the splits in a fixed order.
#pragma once

#include "core/range.h"
#include "cuda/rows/walk.cuh"

namespace myops::cuda {

// Of rows that lie side by side, a thread reads this many at once. More would spill their sums.
template <class T>
constexpr int kPackedColumns = kPacked<T> < 4 ? kPacked<T> : 4;

// A thread's K sums for each of C such rows, of `terms(read(position), row)`.
template <class L, int C, int K, class Read, class Terms>
MYOPS_DEVICE Array<L, C * K> column_sums(const Member& member, Range positions, Read read,
                                         Terms terms) {
  constexpr int kInFlight = C == 1 ? 8 : 4;
  const int64_t end = member.has_row ? positions.end() : 0;
  LongSum<L> totals[C * K] = {};
  for (int64_t at = positions.first + member.index; at < end; at += kInFlight * member.size) {
    const auto is_there = [&](int i) { return at + i * member.size < end; };
    decltype(read(at)) lines[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) lines[i] = read(is_there(i) ? at + i * member.size : at);
#pragma unroll
    for (int i = 0; i < kInFlight * C; ++i) {
      if (!is_there(i / C)) continue;
      const Array<L, K> added = terms(lines[i / C], i % C);
#pragma unroll
      for (int k = 0; k < K; ++k) totals[i % C * K + k].add(added.of[k]);
    }
  }
  Array<L, C * K> result;
#pragma unroll
  for (int i = 0; i < C * K; ++i) result.of[i] = totals[i].total();
  return result;
}

// `source.sums(member, positions)` gives a thread's sums of `kColumns` rows, which it reads `kPack`
// elements at a time. `sink(row, sums)` takes one row's.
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
  static constexpr int kColumns = 1;
  const Array<L, K>* partial;
  int64_t rows;

  MYOPS_DEVICE Array<L, K> sums(const Member& member, Range splits) const {
    const auto read = [&](int64_t split) { return partial[split * rows + member.row]; };
    return column_sums<L, 1, K>(member, splits, read, [](Array<L, K> sums, int) { return sums; });
  }
};

template <class Source, class Sink>
MYOPS_KERNEL_FOR_BLOCKS(2)
sum_rows(const __grid_constant__ LongSums<Source, Sink> job) {
  constexpr int C = Source::kColumns, K = kWidthOf<typename Sink::Sums>;
  const uint32_t split = blockIdx.x / job.blocks_per_split;
  const Member member(job.teams, blockIdx.x - split * job.blocks_per_split);
  const int64_t begin = split * job.split_length;
  const auto all = member.summed(
      job.source.sums(member, {begin, smaller(job.split_length, job.length - begin)}));
  if (!member.has_row || member.index != 0) return;
#pragma unroll
  for (int c = 0; c < C; ++c) {
    typename Sink::Sums sums;
#pragma unroll
    for (int k = 0; k < K; ++k) sums.of[k] = all.of[c * K + k];
    if (job.partial == nullptr)
      job.sink(member.row * C + c, sums);
    else
      job.partial[(split * job.teams.rows + member.row) * C + c] = sums;
  }
}

template <class Source, class Sink>
void launch_sums(LongSums<Source, Sink> job, Queue& queue) {
  job.blocks_per_split = job.teams.blocks();
  launch(sum_rows<Source, Sink>, job.teams.blocks() * ceil_div(job.length, job.split_length), queue,
         job, job.teams.shared_bytes(Source::kColumns * sizeof(typename Sink::Sums)));
}

template <class Source, class Sink>
void sum_each_row(const Source& source, const Sink& sink, int64_t rows, int64_t side_by_side,
                  int64_t length, Queue& queue) {
  using Sums = typename Sink::Sums;
  constexpr int N = Source::kPack, C = Source::kColumns;
  constexpr int64_t kLeastRounds = 4;  // of a split, to repay the second launch
  const Teams teams = teams_for(rows / C, side_by_side / C, length, N);
  const int64_t round = teams.size * packs_per_round(N) * N;
  const int64_t wanted = larger(kBlocksToFillGpu / teams.blocks(), 1);
  const int64_t split_length =
      round * larger(kLeastRounds, ceil_div(ceil_div(length, round), wanted));
  const int64_t splits = ceil_div(length, split_length);
  Sums* const partial =
      splits > 1 ? reinterpret_cast<Sums*>(queue.scratch(splits * rows * sizeof(Sums))) : nullptr;
  launch_sums<Source, Sink>({source, sink, teams, length, split_length, partial}, queue);
  if (splits == 1) return;
  launch_sums<PartialSums<typename Source::L, kWidthOf<Sums>>, Sink>(
      {{partial, rows}, sink, teams_for(rows, rows, splits, 1), splits, splits, nullptr}, queue);
}

}  // namespace myops::cuda
