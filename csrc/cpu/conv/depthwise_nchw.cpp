// Depthwise convolution of contiguous images that are wide enough to fill vectors. A task is a band
// of rows in one channel.
#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/depthwise.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kLeastCols = 24;         // narrower rows would leave a third of the lanes idle
constexpr int64_t kMostStagedCols = 8192;  // a band of these still fits L2
constexpr int64_t kBandBytes = 24 << 10;   // of its staged input, for L1

// Enough for the last vector of results, whose second load has a lane to spare.
int64_t staged_cols(const Slide& wide) {
  const int64_t reach = std::max<int64_t>(wide.first, 0) + wide.pixels * wide.step + wide.reach();
  return padded(std::max(reach, wide.size - std::min<int64_t>(wide.first, 0)));
}

bool supports(const Correlation& conv) {
  const Convolution& job = conv.job;
  const Slide &high = conv.input.axes[kHigh], &wide = conv.input.axes[kWide];
  const Slide* pixels = conv.pixels.axes;
  const auto& [scale, bias, residual, activation, residual_op] = job.post_ops;
  const bool is_bias_alone = !scale.data && !residual.data && activation == Activation::None &&
                             (!bias.data || bias.dtype == job.dtype);
  // The order of the taps is not that of the other kernels.
  return job.order == SumOrder::FollowsBatch && !job.packed && is_bias_alone &&
         conv.is_depthwise() && conv.input.taps() <= kRunLength && job.input.strides[4] == 1 &&
         pixels[kWide].pixel_stride == 1 && pixels[kHigh].pixel_stride == wide.pixels &&
         wide.step <= 2 && std::min(wide.pixels, wide.size) >= kLeastCols &&
         staged_cols(wide) <= kMostStagedCols && high.pixels >= kDepthwisePixels &&
         high.extent(kDepthwisePixels) <= kRunLength;
}

void correlate(const Correlation& conv) {
  const Convolution& job = conv.job;
  char* const bias = job.post_ops.bias.data;
  const Slide &high = conv.input.axes[kHigh], &wide = conv.input.axes[kWide];
  const int64_t size = element_size(job.dtype), pitch = staged_cols(wide),
                row_bytes = pitch * element_size(computed(job.dtype));
  const int64_t rows = std::max<int64_t>(kBandBytes / row_bytes / high.step / kDepthwisePixels, 1) *
                       kDepthwisePixels;
  const int64_t bands = ceil_div(high.pixels, rows),
                staged_bytes = std::min(high.extent(rows), high.size) * row_bytes;
  const int64_t tiles = ceil_div(std::min(rows, high.pixels), kDepthwisePixels) *
                        ceil_div(wide.pixels * element_size(computed(job.dtype)), kLineBytes);
  const PlaneKernel kernel = MYOPS_FOR_THIS_CPU(plane_kernel)(job.dtype, high, wide);
  const int threads = depthwise_threads(conv.input, job.groups);
  const Scratch scratch(threads, staged_bytes);
  const auto plane_at = [&](int64_t task, int worker) {
    const int64_t plane = task / bands, image = plane / job.groups, channel = plane % job.groups,
                  row = task % bands * rows;
    return DepthwisePlane{
        job.input.data + size * (image * job.input.strides[0] + channel * job.input.strides[1]),
        job.input.strides[3],
        high.part({row, std::min(rows, high.pixels - row)}),
        wide,
        conv.weight.data + size * (conv.weight.origin + channel * conv.weight.group_stride),
        bias ? bias + size * channel : nullptr,
        {conv.weight.axes[kHigh - 1].tap_stride, conv.weight.axes[kWide - 1].tap_stride},
        job.out.data + size * (conv.origin + image * job.out.strides[0] +
                               channel * job.out.strides[1] + row * wide.pixels),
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
              Prefetch::of({next.out, size * wide.pixels * next.high.pixels, 1, 0}, tiles)};
          kernel(plane, walks);
        }
      });
}

}  // namespace

const Algorithm kDepthwiseNchw{supports, correlate};

}  // namespace myops::cpu
