#include "core/correlation.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace myops {
namespace {

// All of the weight's taps. A transposed weight has its channels first, and then its filters.
Im2col filters_of(const Convolution& job) {
  const Volume& weight = job.weight;
  const int filter_dim = job.is_transposed, channel_dim = !job.is_transposed;
  Im2col im2col = elements_of(weight, job.dtype, 1);
  im2col.channels = job.input.sizes[1] / job.groups,
  im2col.channel_stride = weight.strides[channel_dim];
  im2col.group_stride = weight.sizes[0] / job.groups * weight.strides[0];
  for (int dim = 0; dim < kSpatialDims; ++dim) {
    const int64_t taps = weight.sizes[2 + dim];
    im2col.axes[dim] = {.taps = taps, .tap_stride = weight.strides[2 + dim], .size = taps};
  }
  im2col.axes[kAxes - 1] = plain_slide(job.out.sizes[1] / job.groups, weight.strides[filter_dim]);
  return im2col;
}

// Along one dimension of a transposed convolution: results that lie a stride apart, and the taps
// that reach them. From one tap to the next, the input moves forwards and the weight backwards.
struct Phase {
  Range results;
  int64_t last_tap, taps, tap_step;
  int64_t first_input, input_step;  // of the first result's last tap, and to the next tap
};

// Where the taps outnumber the input, most would meet padding. The phase is then cut into pieces,
// each with the taps that reach it.
void add_trimmed(std::vector<Phase>& phases, const Phase& whole, int64_t stride, int64_t inputs) {
  const int64_t step = whole.input_step;
  if (whole.taps < 2 * ceil_div(inputs, step)) return phases.push_back(whole);
  for (int64_t done = 0, count; done < whole.results.count; done += count) {
    count = std::min(ceil_div(inputs, 2), whole.results.count - done);
    const int64_t first = whole.first_input + done;
    const int64_t skipped = ceil_div(std::max<int64_t>(1 - count - first, 0), step);
    const int64_t end = std::min(whole.taps, ceil_div(std::max<int64_t>(inputs - first, 0), step));
    if (skipped >= end) continue;
    phases.push_back({{whole.results.first + done * stride, count},
                      whole.last_tap - skipped * whole.tap_step,
                      end - skipped,
                      whole.tap_step,
                      first + skipped * step,
                      step});
  }
}

// Results that no tap reaches may be in none.
std::vector<Phase> phases_of(const Window& window, int64_t taps, int64_t inputs, int64_t results) {
  const auto [stride, padding, dilation] = window;
  const int64_t common = std::gcd(stride, dilation), tap_step = stride / common;
  std::vector<Phase> phases;
  for (int64_t tap = 0; tap < std::min(taps, tap_step); ++tap) {
    const int64_t first = ((tap * dilation - padding) % stride + stride) % stride;
    if (first >= results) continue;
    const int64_t count = ceil_div(taps - tap, tap_step), last = tap + (count - 1) * tap_step;
    const Phase whole{{first, ceil_div(results - first, stride)},
                      last,
                      count,
                      tap_step,
                      (first + padding - last * dilation) / stride,
                      dilation / common};
    add_trimmed(phases, whole, stride, inputs);
  }
  return phases;
}

void narrow_to(Correlation& part, int dim, const Phase& phase) {
  const Convolution& job = part.job;
  const int64_t input_stride = job.input.strides[2 + dim], out_stride = job.out.strides[2 + dim],
                weight_stride = job.weight.strides[2 + dim];
  part.input.axes[1 + dim] = {.pixels = phase.results.count,
                              .pixel_stride = input_stride,
                              .taps = phase.taps,
                              .tap_stride = phase.input_step * input_stride,
                              .first = phase.first_input,
                              .dilation = phase.input_step,
                              .size = job.input.sizes[2 + dim]};
  part.input.origin += phase.first_input * input_stride;
  part.weight.axes[dim] = {
      .taps = phase.taps, .tap_stride = -phase.tap_step * weight_stride, .size = phase.taps};
  part.weight.origin += phase.last_tap * weight_stride;
  part.pixels.axes[1 + dim] =
      plain_slide(phase.results.count, job.windows[dim].stride * out_stride);
  part.origin += phase.results.first * out_stride;
}

}  // namespace

void each_correlation(const Convolution& job, const CorrelationVisitor& correlate,
                      const CorrelationVisitor& clear) {
  Im2col input =
             job.is_transposed ? elements_of(job.input, job.dtype, job.groups) : windows_of(job),
         weight = filters_of(job);
  // This order reads a contiguous weight from end to end, and suits a contiguous input.
  input.has_taps_innermost = weight.has_taps_innermost =
      job.order == SumOrder::FollowsBatch && job.weight.strides[1] != 1 && job.out.strides[1] != 1;
  const Correlation whole{job, input, weight, elements_of(job.out, job.dtype, 1), 0};
  if (!job.is_transposed) return correlate(whole);
  std::vector<Phase> phases[kSpatialDims];
  bool reaches_all = true;
  for (int dim = 0; dim < kSpatialDims; ++dim) {
    const int64_t results = job.out.sizes[2 + dim];
    phases[dim] =
        phases_of(job.windows[dim], job.weight.sizes[2 + dim], job.input.sizes[2 + dim], results);
    int64_t reached = 0;
    for (const Phase& phase : phases[dim]) reached += phase.results.count;
    reaches_all &= reached == results;
  }
  if (!reaches_all) clear(whole);
  for (const Phase& deep : phases[0]) {
    for (const Phase& high : phases[1]) {
      for (const Phase& wide : phases[2]) {
        Correlation part = whole;
        narrow_to(part, 0, deep), narrow_to(part, 1, high), narrow_to(part, 2, wide);
        correlate(part);
      }
    }
  }
}

}  // namespace myops
