// Takes a convolution apart into correlations, and picks their kernels.
#include "cpu/convolution/convolution.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "cpu/convolution/correlation.h"
#include "cpu/gemm/packed.h"

namespace myops::cpu {
namespace {

void correlate(Correlation correlation) {
  // This order reads a contiguous weight from end to end, and suits a contiguous input.
  const Convolution& job = correlation.job;
  correlation.input.has_taps_innermost = correlation.weight.has_taps_innermost =
      !job.is_batch_invariant && !job.packed && job.weight.strides[1] != 1 &&
      job.out.strides[1] != 1;
  const bool is_done = job.is_folded
                           ? correlate_by_lines(correlation)
                           : correlate_planes(correlation) || correlate_depthwise(correlation);
  if (!is_done) correlate_by_products(correlation);
}

// All of the weight's taps. A transposed weight has its channels first, and then its filters.
Patches filters_of(const Convolution& job) {
  const Volume& weight = job.weight;
  const int filter_dim = job.is_transposed, channel_dim = !job.is_transposed;
  Patches patches = elements_of(weight, job.dtype, 1);
  patches.channels = job.input.sizes[1] / job.groups,
  patches.channel_stride = weight.strides[channel_dim];
  patches.group_stride = weight.sizes[0] / job.groups * weight.strides[0];
  for (int dim = 0; dim < kSpatialDims; ++dim) {
    const int64_t taps = weight.sizes[2 + dim];
    patches.axes[dim] = {.taps = taps, .tap_stride = weight.strides[2 + dim], .size = taps};
  }
  patches.axes[kAxes - 1] = plain_slide(job.out.sizes[1] / job.groups, weight.strides[filter_dim]);
  return patches;
}

void convolve_forwards(const Convolution& job) {
  Correlation own{job, windows_of(job), filters_of(job), elements_of(job.out, job.dtype, 1), 0};

  correlate(own);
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

void narrow_to(Correlation& own, int dim, const Phase& phase) {
  const Convolution& job = own.job;
  const int64_t input_stride = job.input.strides[2 + dim], out_stride = job.out.strides[2 + dim],
                weight_stride = job.weight.strides[2 + dim];
  own.input.axes[1 + dim] = {.places = phase.results.count,
                             .place_stride = input_stride,
                             .taps = phase.taps,
                             .tap_stride = phase.input_step * input_stride,
                             .first = phase.first_input,
                             .dilation = phase.input_step,
                             .size = job.input.sizes[2 + dim]};
  own.input.origin += phase.first_input * input_stride;
  own.weight.axes[dim] = {
      .taps = phase.taps, .tap_stride = -phase.tap_step * weight_stride, .size = phase.taps};
  own.weight.origin += phase.last_tap * weight_stride;
  own.places.axes[1 + dim] = plain_slide(phase.results.count, job.windows[dim].stride * out_stride);
  own.origin += phase.results.first * out_stride;
}

// Gives every result what follows from a sum of no terms.
void finish_empty_sums(const Correlation& whole) {
  constexpr int64_t kRows = 16, kCols = 128;  // for the stack
  const bool is_transposed = whole.job.out.strides[1] != 1;
  Correlation::Epilogue epilogue;
  PlannedProduct p = whole.product(epilogue, is_transposed);
  p.k = 0;
  const int64_t blocks = ceil_div(p.m, kRows);
  parallel_tasks(p.batches * blocks, p.threads(), [&](int64_t task, int) {
    const int64_t row = task % blocks * kRows;
    alignas(kLineBytes) double sums[kRows * kCols] = {};
    for (int64_t col = 0; col < p.n; col += kCols) {
      if (p.fusion) std::fill(std::begin(sums), std::end(sums), 0);
      p.finish(task / blocks, row, col, reinterpret_cast<char*>(sums), kCols,
               std::min(kRows, p.m - row), std::min(kCols, p.n - col));
    }
  });
}

void convolve_transposed(const Convolution& job) {
  const Correlation whole{job, elements_of(job.input, job.dtype, job.groups), filters_of(job),
                          elements_of(job.out, job.dtype, 1), 0};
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
  if (!reaches_all) finish_empty_sums(whole);
  for (const Phase& deep : phases[0]) {
    for (const Phase& high : phases[1]) {
      for (const Phase& wide : phases[2]) {
        Correlation own = whole;
        narrow_to(own, 0, deep), narrow_to(own, 1, high), narrow_to(own, 2, wide);
        correlate(own);
      }
    }
  }
}

}  // namespace

bool is_better_packed(const Convolution& job, const PackedHeader& weight) {
  if (job.is_transposed || job.groups > 1 || weight.n == 1 || weight.format != Format::Steps ||
      !can_multiply(weight))
    return false;
  // Panels have their vectors along the filters, so a contiguous input and result are transposed on
  // the way. A result costs three times as much as a term there, and a weight twice to unpack.
  const double places = elements_of(job.out, job.dtype, 1).places();
  return job.out.strides[1] == 1 || places * (weight.k + 3 * weight.n) < 2.0 * weight.k * weight.n;
}

void convolve(const Convolution& job) {
  job.is_transposed ? convolve_transposed(job) : convolve_forwards(job);
}

void find_weight_gradient(const WeightGradient& job) {
  if (!weight_gradient_depthwise(job)) weight_gradient_by_products(job);
}

}  // namespace myops::cpu
