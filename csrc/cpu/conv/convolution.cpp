// Picks an algorithm for each correlation of a convolution.
#include "cpu/conv/convolution.h"

#include <utility>

#include "cpu/conv/algorithms.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// For the algorithms that take an input in one piece.
void join_and_correlate(const Correlation& conv);
const Algorithm kJoining{[](const Correlation& conv) { return conv.job.joined.data != nullptr; },
                         join_and_correlate};

// The first that supports a correlation takes it. Each declines the shapes at which it is slower.
constexpr const Algorithm* kAlgorithms[] = {&kWinograd,      &kJoining,      &kDepthwiseNchw,
                                            &kDepthwiseNhwc, &kDirectPlanar, &kDirect,
                                            &kIm2colGemm};

void correlate_from(const Algorithm* const* algorithm, const Correlation& conv) {
  while (!(*algorithm)->supports(conv)) ++algorithm;
  (*algorithm)->run(conv);
}

void correlate(const Correlation& conv) {
  correlate_from(kAlgorithms, conv);
}

void join_and_correlate(const Correlation& conv) {
  Convolution job = conv.job;
  Volume& whole = job.input;
  const int64_t size = element_size(job.dtype), images = conv.input.axes[kImages].pixels;
  int64_t stride = 1;
  for (int dim : {1, 4, 3, 2, 0})
    whole.strides[dim] = std::exchange(stride, stride * whole.sizes[dim]);
  const Scratch scratch(0, 0, images * whole.strides[0] * size, Scratch::kAroundOthers);
  whole.data = scratch.shared(), whole.sizes[0] = job.out.sizes[0] = images, job.joined = {};
  const CopyKernel copy = MYOPS_FOR_THIS_CPU(copy_kernel)(size);
  for (int64_t row = 0; row < images * whole.sizes[3]; ++row) {
    char* to = whole.data + row * whole.strides[3] * size;
    for (const auto& [part, channels] : parts_of_input(conv.job)) {
      const int64_t offset = (conv.first_image() + row / whole.sizes[3]) * part->strides[0] +
                             row % whole.sizes[3] * part->strides[3];
      copy({to + channels.first * size, whole.strides[4] * size, size},
           {part->data + offset * size, part->strides[4] * size, part->strides[1] * size},
           whole.sizes[4], channels.count);
    }
  }
  Im2col input = windows_of(job);
  input.has_taps_innermost = conv.input.has_taps_innermost;
  Correlation joined{job, input, conv.weight, conv.pixels, conv.origin};
  correlate_after(kJoining, joined);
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

// ATen adds up the terms of each tap, or of each line of pixels, apart. Where that makes its chains
// much shorter than a run, ours must be short too to be as accurate. That costs about 7%.
int run_length_of(const Correlation& conv) {
  const bool is_plain_product = conv.job.groups == 1 && conv.input.taps() == 1;
  const bool is_shallow = conv.input.depth() <= (conv.job.is_transposed ? 4 : 1) * kRunLength;
  return !is_plain_product && is_shallow ? kShortRunLength : kRunLength;
}

void correlate_after(const Algorithm& algorithm, const Correlation& conv) {
  correlate_from(std::find(std::begin(kAlgorithms), std::end(kAlgorithms), &algorithm) + 1, conv);
}

void convolve(const Convolution& job) {
  each_correlation(job, correlate, clear);
}

void find_weight_gradient(const WeightGradient& job) {
  if (!weight_gradient_depthwise(job)) weight_gradient_by_gemm(job);
}

}  // namespace myops::cpu
