// Depthwise convolution of contiguous images that are wide enough to fill vectors. A task is a band
// of rows in one channel.
#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/convolution/correlation.h"
#include "cpu/convolution/depthwise.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kLeastCols = 24;         // narrower rows would leave a third of the lanes idle
constexpr int64_t kMostStagedCols = 8192;  // a band of these still fits L2
constexpr int64_t kBandBytes = 24 << 10;   // of its staged input, for L1

// Enough for the last vector of results, whose second load has a lane to spare.
int64_t staged_cols(const Slide& wide) {
  const int64_t reach = std::max<int64_t>(wide.first, 0) + wide.places * wide.step + wide.reach();
  return padded(std::max(reach, wide.size - std::min<int64_t>(wide.first, 0)));
}

bool suits_planes(const Correlation& own) {
  const Convolution& job = own.job;
  const Slide &high = own.input.axes[kHigh], &wide = own.input.axes[kWide];
  const Slide* places = own.places.axes;
  // The order of the taps is not that of the other kernels.
  return !job.is_batch_invariant && !job.residual && job.activation == Activation::None &&
         is_depthwise(own.input, own.filters()) && own.input.taps() <= kRunLength &&
         job.input.strides[4] == 1 && places[kWide].place_stride == 1 &&
         places[kHigh].place_stride == wide.places && wide.step <= 2 &&
         std::min(wide.places, wide.size) >= kLeastCols && staged_cols(wide) <= kMostStagedCols &&
         high.places >= kDepthwisePixels && high.extent(kDepthwisePixels) <= kRunLength;
}

}  // namespace

bool correlate_planes(const Correlation& own) {
  if (!suits_planes(own)) return false;
  const Convolution& job = own.job;
  const Slide &high = own.input.axes[kHigh], &wide = own.input.axes[kWide];
  const int64_t size = element_size(job.dtype), pitch = staged_cols(wide),
                row_bytes = pitch * element_size(computed(job.dtype));
  const int64_t rows = std::max<int64_t>(kBandBytes / row_bytes / high.step / kDepthwisePixels, 1) *
                       kDepthwisePixels;
  const int64_t bands = ceil_div(high.places, rows),
                staged_bytes = std::min(high.extent(rows), high.size) * row_bytes;
  const int64_t tiles = ceil_div(std::min(rows, high.places), kDepthwisePixels) *
                        ceil_div(wide.places * element_size(computed(job.dtype)), kLineBytes);
  const PlaneKernel kernel = MYOPS_FOR_THIS_CPU(plane_kernel)(job.dtype, high, wide);
  const int threads = depthwise_threads(own.input, job.groups);
  const Scratch scratch(threads, staged_bytes);
  const auto plane_at = [&](int64_t task, int worker) {
    const int64_t plane = task / bands, image = plane / job.groups, channel = plane % job.groups,
                  row = task % bands * rows;
    return DepthwisePlane{
        job.input.data + size * (image * job.input.strides[0] + channel * job.input.strides[1]),
        job.input.strides[3],
        high.part({row, std::min(rows, high.places - row)}),
        wide,
        own.weight.data + size * (own.weight.origin + channel * own.weight.group_stride),
        job.bias ? job.bias + size * channel : nullptr,
        {own.weight.axes[kHigh - 1].tap_stride, own.weight.axes[kWide - 1].tap_stride},
        job.out.data + size * (own.origin + image * job.out.strides[0] +
                               channel * job.out.strides[1] + row * wide.places),
        scratch.of(worker),
        pitch};
  };
  parallel_ranges(
      job.input.sizes[0] * job.groups * bands, threads, 1,
      [&](int64_t begin, int64_t end, int worker) {
        std::memset(scratch.of(worker), 0, staged_bytes);
        DepthwisePlane next = plane_at(begin, worker);
        for (int64_t task = begin; task < end; ++task) {
          const DepthwisePlane plane =
              std::exchange(next, plane_at(std::min(task + 1, end - 1), worker));
          const Range read = next.high.read_inside();
          Prefetch walks[] = {
              Prefetch::of({next.input + size * read.first * next.row_stride, size * wide.size,
                            read.count, size * next.row_stride},
                           tiles),
              Prefetch::of({next.out, size * wide.places * next.high.places, 1, 0}, tiles)};
          kernel(plane, walks);
        }
      });
  return true;
}

}  // namespace myops::cpu
