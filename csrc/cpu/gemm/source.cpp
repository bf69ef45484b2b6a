#include "cpu/gemm/source.h"

#include "core/int16_groups.h"
#include "cpu/formats/format.h"
#include "cpu/gemm/tuning.h"

namespace myops::cpu {

int Target::pack(const Matrices& values, int64_t lines, int64_t depth,
                 const BFloat16* balance) const {
  if (balance)
    return config.pack_balanced_a(data, row_bytes, values, lines, depth, balance), kAnyValues;
  if (side == Side::A) return config.pack_a(data, row_bytes, values, lines, depth);
  int summary = kAnyValues;
  for (int64_t line = 0; line < lines; line += config.nr) {
    summary =
        std::min(summary, config.pack_b(from(line, 0).data, row_bytes, values.from(0, line, 0),
                                        smaller(config.nr, lines - line), depth));
  }
  return summary;
}

int Source::pack(const Target& to, const Patch& patch) const {
  alignas(kLineBytes) char room[kStagedLines * kStagedDepth * sizeof(double)];
  int summary = kAnyValues;
  // Blocks end where a weight's panels do, so that those need no copy.
  for (int64_t line = 0, lines; line < patch.lines.count; line += lines) {
    const int64_t first = patch.lines.first + line;
    lines = std::min(to.config.nr - first % to.config.nr, patch.lines.count - line);
    for (int64_t k = 0; k < patch.depth.count; k += kStagedDepth) {
      const Range depth{patch.depth.first + k, std::min(kStagedDepth, patch.depth.count - k)};
      const Matrices values = stage(to.side, room, {patch.batch, {first, lines}, depth});
      summary =
          std::min(summary, to.from(line, k).pack(values, lines, depth.count,
                                                  balance_ ? balance_ + depth.first : nullptr));
    }
  }
  return summary;
}

int StridedSource::pack(const Target& to, const Patch& patch) const {
  const auto [batch, lines, depth] = patch;
  const int64_t term_depth = to.config.steps(whole_.cols) * to.config.kr;
  int64_t term = terms_ == 1 ? 0 : depth.first / term_depth, k = depth.first - term * term_depth;
  int summary = kAnyValues;
  for (int64_t done = 0; done < depth.count; done += term_depth - k, ++term, k = 0) {
    const Matrices values = strided.from(batch + term, lines.first, k);
    const int64_t count = std::min(depth.count - done, whole_.cols - k);
    summary = std::min(summary, to.from(0, done).pack(values, lines.count, count));
  }
  return summary;
}

Prefetch StridedSource::prefetch(const Patch& patch, uint32_t calls) const {
  const int64_t term_depth = whole_.cols;
  const bool is_along_lines = strided.row_stride == 1;
  if (!is_along_lines && strided.col_stride != 1) return {};
  const int64_t term = terms_ == 1 ? 0 : patch.depth.first / term_depth,
                k = patch.depth.first - term * term_depth;
  const int64_t depth = std::min(patch.depth.count, term_depth - k),
                size = element_size(strided.dtype);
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

InPlace StridedSource::in_place(Side side, const Patch& patch) const {
  return {
      strided.from(patch.batch, patch.lines.first, patch.depth.first).data,
      (side == Side::A ? strided.row_stride : strided.col_stride) * element_size(strided.dtype)};
}

int InputSource::pack(const Target& to, const Patch& patch) const {
  const auto [batch, lines, depth] = patch;
  int summary = kAnyValues;
  for (int64_t done = 0, count; done < lines.count; done += count) {
    const int64_t line = lines.first + done, row = gathered_ ? gathered_[line] : line;
    count = gathered_ ? 1 : lines.count;
    const Matrices values = input_.from(0, row, depth.first);
    summary = std::min(summary, to.from(done, 0).pack(values, count, depth.count,
                                                      balance_ ? balance_ + depth.first : nullptr));
  }
  return summary;
}

bool WeightSource::is_packed_for(const GemmConfig& config) const {
  // No group may start in one panel and end in the next.
  return config.reads(weight_) &&
         (lines_ == weight_.n || lines_ % weight_.nr == 0 || weight_.nr % lines_ == 0);
}

InPlace WeightSource::in_place(Side, const Patch& patch) const {
  const Weight::Step step =
      weight_.step_at(patch.batch * lines_ + patch.lines.first, patch.depth.first);
  return {step.data, step.stride, weight_.col_bytes};
}

Matrices WeightSource::stage(Side, char* room, const Patch& patch) const {
  const Range cols{patch.batch * lines_ + patch.lines.first, patch.lines.count};
  if (weight_.nr == 1) {
    const Matrices rows{room, weight_.dtype, false, 0, kStagedDepth, 1};
    decode_block(rows, weight_, cols, patch.depth);
    return rows;
  }
  if (weight_.kr == 1 && cols.first % weight_.nr + cols.count <= weight_.nr)
    return elements_from(weight_, cols.first, patch.depth.first);
  const Matrices copy{room, weight_.dtype, false, 0, 1, kStagedLines};
  copy_block(copy, weight_, cols, patch.depth);
  return copy;
}

Prefetch WeightSource::prefetch(const Patch& patch, uint32_t calls) const {
  const InPlace first = in_place(Side::B, patch);
  const int64_t steps = (patch.depth.count + weight_.kr - 1) >> __builtin_ctz(weight_.kr);
  const uint32_t nr = weight_.nr, panels = (uint32_t(patch.lines.count) + nr - 1) / nr;
  return walk_panels(first.data, steps * first.stride, panels, nr * weight_.col_bytes, calls);
}

int TransposedWeightSource::pack(const Target& to, const Patch& patch) const {
  constexpr int64_t kDepth = kInt16Group;  // whole panels and steps of any format
  alignas(kLineBytes) char room[kDepth * kBlockFeatures * sizeof(double)];
  const Matrices block{room, dtype_, false, 0, kBlockFeatures, 1};
  int summary = kAnyValues;
  for (int64_t k = 0; k < patch.depth.count; k += kDepth) {
    const Range cols{patch.depth.first + k, smaller(kDepth, patch.depth.count - k)};
    for (int64_t line = 0; line < patch.lines.count; line += kBlockFeatures) {
      const Range features{first_ + patch.lines.first + line,
                           smaller(kBlockFeatures, patch.lines.count - line)};
      decode_block(block, weight_, cols, features);
      summary =
          std::min(summary, to.from(line, k).pack(block.transposed(), features.count, cols.count));
    }
  }
  return summary;
}

Prefetch TransposedWeightSource::prefetch(const Patch& patch, uint32_t calls) const {
  const Weight::Step first = weight_.step_at(patch.depth.first, first_ + patch.lines.first);
  return walk_panels(first.data, ceil_div(patch.lines.count, weight_.kr) * first.stride,
                     ceil_div(patch.depth.count, weight_.nr), weight_.nr * weight_.col_bytes,
                     calls);
}

Prefetch walk_panels(const char* first, int64_t bytes, int64_t panels, int64_t panel_bytes,
                     uint32_t calls) {
  const int pairs = ceil_div(bytes, kPairBytes), streams = tuning::weight_streams();
  if (streams == 1 || calls == 1)
    return Prefetch::of_pairs(first, pairs, kPairBytes, panels, panel_bytes, calls);
  if (panels > 1) return Prefetch::of_pairs(first, panels, panel_bytes, pairs, kPairBytes, calls);
  const int part = ceil_div(pairs, streams);
  return Prefetch::of_pairs(first, streams, part * kPairBytes, part, kPairBytes, calls);
}

}  // namespace myops::cpu
