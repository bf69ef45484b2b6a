// Picks an algorithm for each correlation of a convolution.
#include "cpu/conv/convolution.h"

#include "cpu/conv/algorithms.h"

namespace myops::cpu {
namespace {

// The first that supports a correlation takes it. Each declines the shapes at which it is slower.
constexpr const Algorithm* kAlgorithms[] = {&kDirectNhwc, &kDepthwiseNchw, &kDepthwiseNhwc,
                                            &kIm2colGemm};

void correlate(const Correlation& conv) {
  if (conv.job.packed && conv.job.packed->format != Format::Floats) return kIm2colGemm.run(conv);
  for (const Algorithm* algorithm : kAlgorithms) {
    if (algorithm->supports(conv)) return algorithm->run(conv);
  }
}

void clear(const Correlation& conv) {
  Placement room;
  const int64_t groups = conv.job.groups, pixels = conv.pixels.pixels(), filters = conv.filters();
  conv.job.out.strides[1] == 1
      ? epilogue_of(conv, room, true).apply_to_zeros(groups, pixels, filters)
      : epilogue_of(conv, room, false).apply_to_zeros(groups, filters, pixels);
}

}  // namespace

Epilogue epilogue_of(const Correlation& conv, Placement& room, bool pixels_are_rows) {
  const Convolution& job = conv.job;
  room = {conv.pixels, pixels_are_rows};
  room.simplify();
  const auto oriented = [&](Matrices matrices, int64_t pixel_stride, int64_t filter_stride) {
    matrices.batch_stride = conv.filters() * filter_stride;
    matrices.row_stride = pixel_stride, matrices.col_stride = filter_stride;
    return pixels_are_rows ? matrices : matrices.transposed();
  };
  const auto like_out = [&](char* data) {
    return oriented({data ? data + conv.origin * element_size(job.dtype) : nullptr, job.dtype},
                    room.axes[kAxes - 1].pixel_stride, job.out.strides[1]);
  };
  PostOps post_ops = job.post_ops;
  post_ops.scale = oriented(post_ops.scale, 0, 1), post_ops.bias = oriented(post_ops.bias, 0, 1);
  post_ops.residual = like_out(post_ops.residual.data);
  return {like_out(job.out.data), post_ops, room.is_one_line() ? nullptr : &room};
}

void convolve(const Convolution& job) {
  each_correlation(job, correlate, clear);
}

void find_weight_gradient(const WeightGradient& job) {
  if (!weight_gradient_depthwise(job)) weight_gradient_by_gemm(job);
}

}  // namespace myops::cpu
