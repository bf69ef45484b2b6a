#include "cpu/convolution/correlation.h"

namespace myops::cpu {

Patches elements_of(const Volume& volume, DType dtype, int64_t groups) {
  Patches patches;
  patches.data = volume.data, patches.dtype = dtype, patches.span = 1;
  for (int dim = 0; dim < 2 + kSpatialDims; ++dim)
    patches.span += (volume.sizes[dim] - 1) * volume.strides[dim];
  patches.channels = volume.sizes[1] / groups, patches.channel_stride = volume.strides[1];
  patches.group_stride = patches.channels * patches.channel_stride;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int dim = axis == 0 ? 0 : axis + 1;
    patches.axes[axis] = plain_slide(volume.sizes[dim], volume.strides[dim]);
  }
  return patches;
}

Patches windows_of(const ConvolutionOperands& operands) {
  Patches patches = elements_of(operands.input, operands.dtype, operands.groups);
  for (int dim = 0; dim < kSpatialDims; ++dim) {
    const auto [step, padding, dilation] = operands.windows[dim];
    const int64_t stride = operands.input.strides[2 + dim];
    patches.axes[1 + dim] = {.places = operands.out.sizes[2 + dim],
                             .place_stride = step * stride,
                             .taps = operands.weight.sizes[2 + dim],
                             .tap_stride = dilation * stride,
                             .first = -padding,
                             .step = step,
                             .dilation = dilation,
                             .size = operands.input.sizes[2 + dim]};
    patches.origin -= padding * stride;
  }
  return patches;
}

bool is_depthwise(const Patches& input, int64_t filters) {
  const Slide& deep = input.axes[kDeep];
  return input.channels == 1 && filters == 1 && deep.size == 1 && deep.places == 1 &&
         deep.taps == 1 && !deep.is_padded();
}

int depthwise_threads(const Patches& input, int64_t channels) {
  constexpr int64_t kTapsPerResult = 16;        // cost as much as reading and writing it
  constexpr double kWorkPerThread = 128 << 10;  // repays waking a thread
  return threads_for(1.0 * input.places() * channels * (input.taps() + kTapsPerResult),
                     kWorkPerThread);
}

PlannedProduct Correlation::product(Epilogue& room, bool is_transposed) const {
  const DType dtype = job.dtype;
  room.placement = {places, !is_transposed};
  room.placement.simplify();
  const int64_t filter_stride = job.out.strides[1];
  const auto like_out = [&](char* data) {
    return Matrices{data ? data + origin * element_size(dtype) : nullptr,
                    dtype,
                    false,
                    filters() * filter_stride,
                    room.placement.axes[kAxes - 1].place_stride,
                    filter_stride};
  };
  Product plain;
  plain.out = like_out(job.out.data);
  const auto per_filter = [&](char* data) {
    return Matrices{data, job.is_folded ? computed(dtype) : dtype, false, filters(), 0, 1};
  };
  plain.self = job.bias ? per_filter(job.bias) : plain.out;
  plain.beta = job.bias ? kOne : Number{};
  plain.a.dtype = plain.b.dtype = dtype;
  plain.batches = job.groups, plain.m = places.places(), plain.n = filters(),
  plain.k = input.terms();
  plain.is_batch_invariant = job.is_batch_invariant;
  PlannedProduct p(is_transposed ? plain.transposed() : plain, /*conj_sums=*/false);
  const Matrices residual = like_out(job.residual);
  if (!room.placement.is_one_line()) p.placement = &room.placement;
  p.fuse(room.fusion,
         {job.activation, is_transposed ? residual.transposed() : residual,
          job.is_folded ? Joining::AddedFirst : Joining::Added, per_filter(job.scale)});
  return p;
}

}  // namespace myops::cpu
