#include "cpu/gemm/source.h"

#include <algorithm>
#include <thread>

#include "cpu/formats/format.h"
#include "cpu/gemm/tuning.h"

namespace myops::cpu {
namespace {

int pack_matrix(const GemmConfig& config, Side side, const PackedBlock& to, const Matrices& from,
                int64_t lines, int64_t depth) {
  if (side == Side::A) return config.pack_a(to.data, to.row_bytes, from, lines, depth);
  int summary = kAnyValues;
  char* panel = to.data;
  for (int64_t line = 0; line < lines; line += config.nr, panel += to.panel_bytes) {
    summary = std::min(summary, config.pack_b(panel, to.row_bytes, from.from(0, line, 0),
                                              smaller(config.nr, lines - line), depth));
  }
  return summary;
}

// Over `bytes` of each of some panels.
Prefetch walk_panels(const char* first, int64_t bytes, int64_t panels, int64_t panel_bytes,
                     uint32_t calls) {
  const int pairs = ceil_div(bytes, kPairBytes), streams = tuning::weight_streams();
  if (streams == 1 || calls == 1)
    return Prefetch::of_pairs(first, pairs, kPairBytes, panels, panel_bytes, calls);
  if (panels > 1) return Prefetch::of_pairs(first, panels, panel_bytes, pairs, kPairBytes, calls);
  const int part = ceil_div(pairs, streams);
  return Prefetch::of_pairs(first, streams, part * kPairBytes, part, kPairBytes, calls);
}

}  // namespace

int Source::pack_staged(const GemmConfig& config, Side side, const PackedBlock& to,
                        const Patch& patch, Stage stage) const {
  alignas(kLineBytes) char room[kStagedLines * kStagedDepth * sizeof(double)];
  int summary = kAnyValues;
  // Blocks end where a weight's panels do, so that those need no copy.
  for (int64_t line = 0, lines; line < patch.lines.count; line += lines) {
    const int64_t first = patch.lines.first + line;
    lines = std::min(config.nr - first % config.nr, patch.lines.count - line);
    for (int64_t k = 0; k < patch.depth.count; k += kStagedDepth) {
      const Range depth{patch.depth.first + k, std::min(kStagedDepth, patch.depth.count - k)};
      const Matrices values = stage(*this, side, room, {patch.batch, {first, lines}, depth});
      summary = std::min(summary, pack_matrix(config, side, to.from(config, side, line, k), values,
                                              lines, depth.count));
    }
  }
  return summary;
}

int StridedSource::pack(const GemmConfig& config, Side side, const PackedBlock& to,
                        const Patch& patch) const {
  const auto [batch, lines, depth] = patch;
  const int64_t term_depth = config.steps(k_) * config.kr;
  int64_t term = terms_ == 1 ? 0 : depth.first / term_depth, k = depth.first - term * term_depth;
  int summary = kAnyValues;
  for (int64_t done = 0; done < depth.count; done += term_depth - k, ++term, k = 0) {
    summary = std::min(summary, pack_matrix(config, side, to.from(config, side, 0, done),
                                            strided.from(batch + term, lines.first, k), lines.count,
                                            std::min(depth.count - done, k_ - k)));
  }
  return summary;
}

Prefetch StridedSource::prefetch(const Patch& patch, uint32_t calls) const {
  const bool is_along_lines = strided.row_stride == 1;
  if (!is_along_lines && strided.col_stride != 1) return {};
  const int64_t term = terms_ == 1 ? 0 : patch.depth.first / k_, k = patch.depth.first - term * k_;
  const int64_t depth = std::min(patch.depth.count, k_ - k), size = element_size(strided.dtype);
  const int64_t stride = size * (is_along_lines ? strided.col_stride : strided.row_stride);
  const char* start = strided.from(patch.batch + term, patch.lines.first, k).data;
  const int64_t misalignment =
      stride % kLineBytes ? kLineBytes - 1 : reinterpret_cast<uintptr_t>(start) % kLineBytes;
  const auto [length, runs] =
      is_along_lines ? Range{patch.lines.count, depth} : Range{depth, patch.lines.count};
  if (length * size == stride) return Prefetch::of({start, stride, runs, stride}, calls);
  return Prefetch::of_pairs(start, ceil_div(size * length + misalignment, kPairBytes), kPairBytes,
                            runs, stride, calls);
}

InPlace StridedSource::in_place(const GemmConfig& config, Side side, const Patch& patch) const {
  // Kernels read whole vectors.
  if (side == Side::B && (patch.lines.count & (config.vector_cols - 1))) return {};
  return {strided.from(patch.batch, patch.lines.first, patch.depth.first).data,
          (side == Side::A ? strided.row_stride : strided.col_stride) * config.acc_bytes};
}

bool WeightSource::is_packed_for(const GemmConfig& config) const {
  // No group may start in one panel and end in the next.
  return config.reads(*weight_) &&
         (lines_ == weight_->n || lines_ % weight_->nr == 0 || weight_->nr % lines_ == 0);
}

InPlace WeightSource::locate(int64_t col, int64_t k) const {
  const Weight& weight = *weight_;
  const int64_t skipped = lines_ == weight.n ? 0 : col % weight.nr;
  const int64_t stride = weight.width_at(col - skipped) * weight.step_bytes;
  return {weight.panel(col - skipped) + (k >> __builtin_ctz(weight.kr)) * stride +
              skipped * weight.step_bytes,
          stride, weight.col_bytes};
}

InPlace WeightSource::in_place(const GemmConfig&, Side, const Patch& patch) const {
  return locate(patch.batch * lines_ + patch.lines.first, patch.depth.first);
}

int WeightSource::pack(const GemmConfig& config, Side side, const PackedBlock& to,
                       const Patch& patch) const {
  const auto stage = [](const Source& source, Side, char* room, const Patch& block) {
    const auto& self = static_cast<const WeightSource&>(source);
    const Range cols{block.batch * self.lines_ + block.lines.first, block.lines.count};
    if (const auto view = view_block(*self.weight_, cols, block.depth)) return *view;
    const Matrices copy{room, self.weight_->dtype, false, 0, 1, kStagedLines};
    copy_block(copy, *self.weight_, cols, block.depth);
    return copy;
  };
  return pack_staged(config, side, to, patch, stage);
}

Prefetch WeightSource::prefetch(const Patch& patch, uint32_t calls) const {
  const InPlace first = locate(patch.batch * lines_ + patch.lines.first, patch.depth.first);
  const int64_t steps = (patch.depth.count + weight_->kr - 1) >> __builtin_ctz(weight_->kr);
  const uint32_t nr = weight_->nr, panels = (uint32_t(patch.lines.count) + nr - 1) / nr;
  return walk_panels(first.data, steps * first.stride, panels, nr * weight_->col_bytes, calls);
}

SharedSource::SharedSource(const Source& from, const GemmConfig& config, Side side, int64_t batches,
                           int64_t lines, int64_t depth, bool splits_depth, int threads)
    : from_(from), config_(config), side_(side), batches_(batches), lines_(lines), depth_(depth) {
  const int64_t pieces = ceil_div(2 * threads, batches);  // of a batch, so that all finish together
  if (side == Side::A) {
    block_ = {nullptr, packed_row_bytes(config, depth)};
    batch_bytes_ = lines * block_.row_bytes;
    piece_lines_ = std::min(padded(ceil_div(lines, pieces)), kStagedLines);
  } else {
    block_ = {nullptr, config.tile_row_bytes(), config.b_bytes(depth)};
    batch_bytes_ = ceil_div(lines, config.nr) * block_.panel_bytes;
    piece_lines_ = config.nr;
  }
  const int64_t parts = splits_depth ? ceil_div(pieces, ceil_div(lines, piece_lines_)) : 1;
  piece_depth_ = round_up(ceil_div(depth, parts), config.least_kc);
}

void SharedSource::complete() {
  const int64_t across = ceil_div(lines_, piece_lines_), along = ceil_div(depth_, piece_depth_);
  const int64_t pieces = batches_ * across * along;
  while (done_.load(std::memory_order_acquire) < pieces) {
    const int64_t piece = taken_.load(std::memory_order_relaxed) < pieces ? taken_++ : pieces;
    if (piece >= pieces) {
      std::this_thread::yield();
      continue;
    }
    const int64_t line = piece / along % across * piece_lines_, k = piece % along * piece_depth_;
    const Patch patch{piece / along / across,
                      {line, std::min(piece_lines_, lines_ - line)},
                      {k, std::min(piece_depth_, depth_ - k)}};
    lower_to(summary_, from_.pack(config_, side_, block_at(patch), patch));
    ++done_;
  }
}

PackedBlock SharedSource::block_at(const Patch& patch) const {
  PackedBlock block = block_.from(config_, side_, patch.lines.first, patch.depth.first);
  block.data += patch.batch * batch_bytes_;
  return block;
}

InPlace SharedSource::in_place(const GemmConfig&, Side, const Patch& patch) const {
  return {block_at(patch).data, block_.row_bytes};
}

Prefetch SharedSource::prefetch(const Patch& patch, uint32_t calls) const {
  if (side_ == Side::A) return {};  // the tiles fetch their rows themselves
  return walk_panels(block_at(patch).data, config_.b_bytes(patch.depth.count),
                     ceil_div(patch.lines.count, config_.nr), block_.panel_bytes, calls);
}

}  // namespace myops::cpu
