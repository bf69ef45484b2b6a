#include "cpu/conv/im2col_source.h"

#include <cstring>

namespace myops::cpu {

Im2colSource::Im2colSource(const Im2col& im2col, bool lines_are_pixels, int64_t groups,
                           int64_t chunk_pixels, const BFloat16* balance)
    : im2col_(im2col),
      lines_are_pixels_(lines_are_pixels),
      groups_(groups),
      chunk_pixels_(chunk_pixels) {
  balance_ = balance;
  im2col_.simplify();
  const auto matrices = chunk_pixels || balance ? std::nullopt : im2col_.as_matrices();
  if (!matrices) return;
  plain_.emplace(lines_are_pixels
                     ? Sample{*matrices, groups, im2col.pixels(), im2col.depth()}
                     : Sample{matrices->transposed(), groups, im2col.depth(), im2col.pixels()});
}

int Im2colSource::pack(const Target& to, const Patch& patch) const {
  if (to.config.conversion == Conversion::Other) return Source::pack(to, patch);
  unfold(to.side, to, patch);
  return kAnyValues;
}

Matrices Im2colSource::stage(Side side, char* room, const Patch& patch) const {
  const Matrices rows{
      room, computed(im2col_.dtype), false, 0, side == Side::A ? kStagedDepth : kStagedLines, 1};
  unfold(side, {room, rows.row_stride * element_size(rows.dtype)}, patch);
  return side == Side::A ? rows : rows.transposed();
}

void Im2colSource::unfold(Side side, const PackedBlock& to, const Patch& patch) const {
  Im2col group = im2col_;
  group.origin += patch.batch % groups_ * group.group_stride;
  const auto [rows, cols] =
      side == Side::A ? std::pair(patch.lines, patch.depth) : std::pair(patch.depth, patch.lines);
  const bool has_row_per_pixel = (side == Side::A) == lines_are_pixels_;
  Range pixels = has_row_per_pixel ? rows : cols;
  pixels.first += patch.batch / groups_ * chunk_pixels_;
  if (const int64_t left = group.pixels() - pixels.first; left < pixels.count) {
    const int64_t bytes = cols.count * element_size(computed(group.dtype));
    for (int64_t panel = 0; panel < (to.panel_bytes ? ceil_div(bytes, to.row_bytes) : 1); ++panel) {
      for (int64_t row = 0; row < rows.count; ++row)
        std::memset(to.data + panel * to.panel_bytes + row * to.row_bytes, 0,
                    to.panel_bytes ? to.row_bytes : round_up(bytes, kLineBytes));
    }
    if (left <= 0) return;
    pixels.count = left;
  }
  const Im2colKernels& kernels = *MYOPS_FOR_THIS_CPU(im2col_kernels)(group.dtype);
  has_row_per_pixel ? kernels.row_per_pixel(to, group, pixels, cols)
                    : kernels.row_per_k(to, group, pixels, rows);
}

Sample Im2colSource::sample() const {
  return {{const_cast<char*>(im2col_.data), im2col_.dtype, false, 0, 1, 1}, 1, 1, im2col_.span};
}

Prefetch Im2colSource::prefetch(const Patch& patch, uint32_t calls) const {
  const Im2col& p = im2col_;
  const Range depth = lines_are_pixels_ ? patch.depth : patch.lines;
  Range pixels = lines_are_pixels_ ? patch.lines : patch.depth;
  pixels.first += patch.batch / groups_ * chunk_pixels_;
  pixels.count = std::min(pixels.count, p.pixels() - pixels.first);
  if (pixels.count <= 0) return {};
  const int64_t taps = p.taps(), size = element_size(p.dtype),
                last_k = depth.first + depth.count - 1;
  Range channels{depth.first / taps, last_k / taps - depth.first / taps + 1};
  int64_t tap = taps - 1;
  if (!p.has_taps_innermost) {
    tap = last_k / p.channels;
    channels = {depth.count < p.channels ? depth.first % p.channels : 0,
                std::min(depth.count, p.channels)};
  }
  const PixelCounter pixel(p.axes, pixels.first);
  const char* const first =
      p.data + size * (p.origin + patch.batch % groups_ * p.group_stride + pixel.offset +
                       TapCounter(p.axes, tap).offset + channels.first * p.channel_stride);
  const int64_t step = p.axes[kAxes - 1].pixel_stride;
  if (p.channel_stride == 1)
    return Prefetch::of({first, channels.count * size, pixels.count, step * size}, calls);
  // Strides of up to 2 x 2 count as distance, but a jump to the next image must not.
  const int64_t distance =
      PixelCounter(p.axes, pixels.first + pixels.count - 1).offset - pixel.offset;
  const int64_t length = std::clamp(distance + 1, pixels.count, pixels.count * 4);
  return Prefetch::of({first, length * size, channels.count, p.channel_stride * size}, calls);
}

}  // namespace myops::cpu
