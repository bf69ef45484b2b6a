// Copies the pieces a band of the result at a time, so that narrow ones meet in the cache.
#include "cpu/join.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {
namespace {

constexpr int64_t kBandBytes = 16 << 10;
constexpr int64_t kLeastBandRows = 16;  // lets a transposed piece use whole cache lines
constexpr int64_t kLongRunBytes = 1 << 10;
constexpr int64_t kBytesPerThread = 128 << 10;

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  Range share(int64_t index, int64_t shares) const {
    const auto at = [&](int64_t i) {
      return begin + size() / shares * i + std::min(i, size() % shares);
    };
    return {at(index), at(index + 1)};
  }
};

class Copier {
 public:
  explicit Copier(const Join& job)
      : job_(job), copy_(MYOPS_FOR_THIS_CPU(copy_kernel)(job.element_bytes)) {}

  // Copies one of `shares` parts of the piece's rows in `outer`.
  void operator()(const Piece& piece, Range outer, int64_t share, int64_t shares) const {
    const JoinStrides &to = job_.out, &from = piece.strides;
    char* target = piece.to + outer.begin * to.outer;
    char* source = piece.from + outer.begin * from.outer;
    const bool is_thin = job_.inner == 1;
    if (is_thin || piece.length == 1 ||
        (from.along == job_.inner * from.inner && to.along == job_.inner * to.inner)) {
      const int64_t to_step = is_thin ? to.along : to.inner,
                    from_step = is_thin ? from.along : from.inner;
      Range cols{0, piece.length * job_.inner};
      if (shares > 1) cols = cols.share(share, shares);

      if (outer.size() == 1 && to_step == job_.element_bytes && from_step == to_step) {
        std::memcpy(target + cols.begin * to_step, source + cols.begin * to_step,
                    cols.size() * to_step);
        return;
      }
      return copy_({target + cols.begin * to_step, to.outer, to_step},
                   {source + cols.begin * from_step, from.outer, from_step}, outer.size(),
                   cols.size());
    }
    const Range rows = Range{0, piece.length}.share(share, shares);
    for (int64_t i = 0; i < outer.size(); ++i) {
      copy_({target + i * to.outer + rows.begin * to.along, to.along, to.inner},
            {source + i * from.outer + rows.begin * from.along, from.along, from.inner},
            rows.size(), job_.inner);
    }
  }

 private:
  const Join& job_;
  const CopyKernel copy_;
};

// Long contiguous runs are quickest in the result's own order.
int64_t band_rows(const Join& job, int64_t row_bytes) {
  const auto is_contiguous = [&](const Piece& piece) {
    return (job.inner > 1 ? piece.strides.inner : piece.strides.along) == job.element_bytes;
  };
  const bool has_long_runs = row_bytes / static_cast<int64_t>(job.pieces.size()) >= kLongRunBytes &&
                             std::all_of(job.pieces.begin(), job.pieces.end(), is_contiguous);
  return has_long_runs ? 1 : std::max(kLeastBandRows, kBandBytes / row_bytes);
}

// A few columns, as from torch.stack along the last dimension, are shuffled in registers.
bool interleave(const Join& job) {
  const int64_t size = job.element_bytes, count = job.pieces.size();
  if (job.inner != 1 || count > kMostInterleaved || job.out.outer != count * size) return false;
  const InterleaveKernel kernel = MYOPS_FOR_THIS_CPU(interleave_kernel)(size, count);
  char* const out = job.pieces[0].to;
  for (int64_t i = 0; i < count; ++i) {
    const Piece& piece = job.pieces[i];
    if (piece.length != 1 || piece.strides.outer != size || piece.to != out + i * size)
      return false;
  }
  if (kernel == nullptr) return false;
  parallel_ranges(job.outer, threads_for(1.0 * job.outer * count * size, kBytesPerThread), 64,
                  [&](int64_t begin, int64_t end, int) {
                    const char* columns[kMostInterleaved];
                    for (int64_t i = 0; i < count; ++i)
                      columns[i] = job.pieces[i].from + begin * size;
                    kernel(out + begin * count * size, columns, end - begin);
                  });
  return true;
}

}  // namespace

void join(const Join& job) {
  if (interleave(job)) return;
  const Copier copy(job);
  const int64_t pieces = job.pieces.size();
  int64_t row_bytes = 0;
  for (const Piece& piece : job.pieces) row_bytes += piece.length * job.inner * job.element_bytes;
  const int threads = threads_for(static_cast<double>(row_bytes) * job.outer, kBytesPerThread);
  const int64_t band = band_rows(job, row_bytes);

  // Threads share out the bands if there are enough, else the pieces, else each piece.
  const bool by_bands = job.outer >= 4 * threads * std::max(band, kLeastBandRows),
             by_pieces = !by_bands && pieces >= 16 * threads;
  const int64_t shares = by_pieces && threads > 1 ? 4 * threads : threads;
  parallel_tasks(shares, threads, [&](int64_t share, int) {
    const Range outer = by_bands ? Range{0, job.outer}.share(share, shares) : Range{0, job.outer};
    const Range own = by_pieces ? Range{0, pieces}.share(share, shares) : Range{0, pieces};
    const bool splits_pieces = !by_bands && !by_pieces;
    for (int64_t row = outer.begin; row < outer.end; row += band) {
      for (int64_t i = own.begin; i < own.end; ++i) {
        copy(job.pieces[i], {row, std::min(row + band, outer.end)}, splits_pieces ? share : 0,
             splits_pieces ? shares : 1);
      }
    }
  });
}

}  // namespace myops::cpu
