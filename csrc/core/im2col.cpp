#include "core/im2col.h"

#include <algorithm>

namespace myops {

int64_t Lattice::pixels() const {
  return axes[0].pixels * axes[1].pixels * axes[2].pixels * axes[3].pixels;
}

int64_t Lattice::taps() const {
  return axes[0].taps * axes[1].taps * axes[2].taps * axes[3].taps;
}

void Lattice::simplify() {
  const auto is_plain = [](const Slide& axis) { return axis.taps == 1 && !axis.is_padded(); };
  int kept = kAxes;
  for (int next = kAxes - 1; next >= 0; --next) {
    const Slide outer = axes[next];
    if (is_plain(outer) && outer.pixels == 1) continue;
    if (kept < kAxes && is_plain(outer) && is_plain(axes[kept]) &&
        outer.pixel_stride == axes[kept].pixels * axes[kept].pixel_stride) {
      axes[kept] = plain_slide(outer.pixels * axes[kept].pixels, axes[kept].pixel_stride);
    } else {
      axes[--kept] = outer;
    }
  }
  std::fill(axes, axes + kept, Slide{});
}

std::optional<Matrices> Im2col::as_matrices() const {
  int64_t count = 1, stride = 1, pixel_stride = 1, lines = 0;
  bool is_regular = true;
  const auto continue_k = [&](int64_t more, int64_t their_stride) {
    if (more == 1) return;
    if (count == 1) stride = their_stride;
    is_regular &= their_stride == count * stride;
    count *= more;
  };
  if (!has_taps_innermost) continue_k(channels, channel_stride);
  for (int i = kAxes - 1; i >= 0; --i) {
    continue_k(axes[i].taps, axes[i].tap_stride);
    is_regular &= !axes[i].is_padded();
    if (axes[i].pixels > 1) ++lines, pixel_stride = axes[i].pixel_stride;
  }
  if (has_taps_innermost) continue_k(channels, channel_stride);
  if (!is_regular || lines > 1 || stride < 0) return {};
  char* const first = const_cast<char*>(data) + origin * element_size(dtype);
  return Matrices{first, dtype, false, group_stride, pixel_stride, stride};
}

Im2col elements_of(const Volume& volume, DType dtype, int64_t groups) {
  Im2col im2col;
  im2col.data = volume.data, im2col.dtype = dtype, im2col.span = 1;
  for (int dim = 0; dim < 2 + kSpatialDims; ++dim)
    im2col.span += (volume.sizes[dim] - 1) * volume.strides[dim];
  im2col.channels = volume.sizes[1] / groups, im2col.channel_stride = volume.strides[1];
  im2col.group_stride = im2col.channels * im2col.channel_stride;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int dim = axis == 0 ? 0 : axis + 1;
    im2col.axes[axis] = plain_slide(volume.sizes[dim], volume.strides[dim]);
  }
  return im2col;
}

Im2col windows_of(const ConvolutionOperands& operands) {
  Im2col im2col = elements_of(operands.input, operands.dtype, operands.groups);
  for (int dim = 0; dim < kSpatialDims; ++dim) {
    const auto [step, padding, dilation] = operands.windows[dim];
    const int64_t stride = operands.input.strides[2 + dim];
    im2col.axes[1 + dim] = {.pixels = operands.out.sizes[2 + dim],
                            .pixel_stride = step * stride,
                            .taps = operands.weight.sizes[2 + dim],
                            .tap_stride = dilation * stride,
                            .first = -padding,
                            .step = step,
                            .dilation = dilation,
                            .size = operands.input.sizes[2 + dim]};
    im2col.origin -= padding * stride;
  }
  return im2col;
}

}  // namespace myops
