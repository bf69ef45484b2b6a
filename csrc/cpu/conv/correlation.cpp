#include "cpu/conv/correlation.h"

namespace myops::cpu {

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

bool is_depthwise(const Im2col& input, int64_t filters) {
  const Slide& deep = input.axes[kDeep];
  return input.channels == 1 && filters == 1 && deep.size == 1 && deep.pixels == 1 &&
         deep.taps == 1 && !deep.is_padded();
}

int depthwise_threads(const Im2col& input, int64_t channels) {
  constexpr int64_t kTapsPerResult = 16;        // cost as much as reading and writing it
  constexpr double kWorkPerThread = 128 << 10;  // repays waking a thread
  return threads_for(1.0 * input.pixels() * channels * (input.taps() + kTapsPerResult),
                     kWorkPerThread);
}

Epilogue Correlation::epilogue(Placement& room, bool pixels_are_rows) const {
  room = {pixels, pixels_are_rows};
  room.simplify();
  const auto oriented = [&](Matrices matrices, int64_t pixel_stride, int64_t filter_stride) {
    matrices.batch_stride = filters() * filter_stride;
    matrices.row_stride = pixel_stride, matrices.col_stride = filter_stride;
    return pixels_are_rows ? matrices : matrices.transposed();
  };
  const auto like_out = [&](char* data) {
    return oriented({data ? data + origin * element_size(job.dtype) : nullptr, job.dtype},
                    room.axes[kAxes - 1].pixel_stride, job.out.strides[1]);
  };
  PostOps post_ops = job.post_ops;
  post_ops.scale = oriented(post_ops.scale, 0, 1), post_ops.bias = oriented(post_ops.bias, 0, 1);
  post_ops.residual = like_out(post_ops.residual.data);
  return {like_out(job.out.data), post_ops, room.is_one_line() ? nullptr : &room};
}

}  // namespace myops::cpu
