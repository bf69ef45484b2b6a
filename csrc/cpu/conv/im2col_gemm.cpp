// Convolutions as GEMMs, whose packing step unfolds the windows.
#include <algorithm>
#include <memory>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/weight_source.h"
#include "cpu/gemm/gemm.h"

namespace myops::cpu {
namespace {

// Whether vectors run along the pixels, rather than the filters. They follow the result's layout,
// unless that would leave most lanes empty. The choice changes no bit.
bool has_vectors_along_pixels(const Correlation& conv, const GemmConfig& config,
                              const Source& weight) {
  const int64_t lanes = config.vector_cols, pixels = conv.pixels.pixels(), filters = conv.filters();
  const bool has_channels_last = conv.job.out.strides[1] == 1;
  // Panels have their vectors along the filters, so a contiguous input and result are transposed on
  // the way. A result costs three times as much as an input there, and a weight twice to repack.
  const double k = conv.input.depth();
  if (weight.is_packed_for(config) && conv.job.groups == 1 && filters > 1 &&
      (has_channels_last || pixels * (k + 3 * filters) < 2 * k * filters))
    return false;
  if (has_channels_last)
    return 4 * filters <= lanes && pixels > lanes && conv.input.channel_stride != 1;
  return pixels > lanes || filters < pixels;
}

// Null unless the caller allows 16-bit integers. With few filters, rounding a pixel for each of its
// windows would take what they gain.
const GemmConfig* rounding_config(const Correlation& conv) {
  if (!conv.job.may_use_int16 || (conv.filters() < 128 && conv.input.taps() > 1)) return nullptr;
  return int16_config(conv.pixels.pixels(), conv.filters(), conv.input.depth(), conv.job.dtype);
}

int gradient_run_length(int64_t pixels) {
  if (pixels <= kRunLength) return kShortRunLength / 2;
  return pixels <= kSegmentLength ? kShortRunLength : kRunLength;
}

// A weight's gradient is small and deep. Chunks of its depth give the threads enough to share,
// and since the shape alone decides them, no bit depends on the threads.
int64_t chunks_for(int64_t pixels, int64_t acc_bytes) {
  constexpr int64_t kLeastChunkPixels = 1024;  // adding up the chunks then costs under 2%
  constexpr int64_t kMostBytes = 2 << 20;      // of all chunks' sums
  return std::clamp<int64_t>(std::min(pixels / kLeastChunkPixels, kMostBytes / acc_bytes), 1,
                             kRunsPerSegment);
}

void correlate_with(const Correlation& conv, const Source& weight) {
  const Convolution& job = conv.job;
  const int64_t k = conv.input.depth();
  const bool is_quantized = job.is_quantized();
  const GemmConfig* const rounding = rounding_config(conv);
  const GemmConfig& config = rounding ? *rounding
                             : is_quantized || (job.packed && k % 2 == 0)
                                 ? config_for(*job.packed, job.dtype)
                                 : unpadded_config(job.dtype, k);
  // In integers that choice changes bits, and ATen's format of the result can follow the threads.
  const bool pixels_are_rows =
      rounding ? job.input.strides[1] == 1
               : is_quantized || !has_vectors_along_pixels(conv, config, weight);
  const Im2colSource windows(conv.input, /*lines_are_pixels=*/true, job.groups, 0,
                             is_quantized ? job.packed->balance : nullptr);
  const Source *a = &windows.simplest(), *b = &weight;
  int64_t m = conv.pixels.pixels(), n = conv.filters();
  if (!pixels_are_rows) std::swap(a, b), std::swap(m, n);
  Placement placement;
  const Epilogue epilogue = epilogue_of(conv, placement, pixels_are_rows);
  const Gemm::Part part{b, &epilogue, n};
  Gemm gemm{a, &part, m, k, job.groups};
  gemm.run_length = run_length_of(conv);
  gemm.shape = pixels_are_rows ? Shape::PixelsAreRows : Shape::PixelsAreColumns;
  const bool is_plain = gemm.run_length == kRunLength && a->strided.data && b->strided.data &&
                        placement.is_one_line() && !epilogue.has_post_ops();
  if (!is_plain || rounding || conv.pixels.pixels() > tuning::kSmallSide)
    return multiply(gemm, config, job.dtype);
  multiply(Product{epilogue.out, epilogue.self, a->strided, b->strided.transposed(), job.groups, 1,
                   m, n, gemm.k, kOne, epilogue.scaling.beta, Summand::Product,
                   job.order != SumOrder::FollowsBatch});
}

void correlate(const Correlation& conv) {
  with_weight_source(conv, [&](const Source& weight) { correlate_with(conv, weight); });
}

}  // namespace

const Algorithm kIm2colGemm{[](const Correlation&) { return true; }, correlate};

bool has_quicker_row(const Correlation& conv) {
  const Convolution& job = conv.job;
  const int64_t k = conv.input.depth(), filters = conv.filters();
  if (rounding_config(conv)) return true;
  // Pairs of bfloat16 take half the time, which repays unfolding unless the layer is thin.
  if (filters >= 32 && k >= 64 && unpadded_config(job.dtype, k).kr > 1) return true;
  if (!this_cpu.is_slow_on_subnormals()) return false;
  bool lifts = false;
  with_weight_source(conv, [&](const Source& weight) {
    const Im2colSource windows(conv.input, /*lines_are_pixels=*/true, job.groups);
    const Gemm::Part part{&weight, nullptr, filters};
    lifts = lifting_config({&windows, &part, conv.pixels.pixels(), k, job.groups}, job.dtype);
  });
  return lifts;
}

void weight_gradient_by_gemm(const WeightGradient& job) {
  const DType dtype = job.dtype, acc_dtype = computed(dtype);
  const int acc_bytes = element_size(acc_dtype);
  Im2col windows = windows_of(job);
  windows.has_taps_innermost = job.weight.strides[1] != 1;
  const int64_t filters = job.out.sizes[1] / job.groups, depth = windows.depth();
  const int64_t pixels = windows.pixels(), elements = job.groups * filters * depth;
  const int64_t chunks = chunks_for(pixels, elements * acc_bytes), k = ceil_div(pixels, chunks);
  const Im2colSource gradient(elements_of(job.out, dtype, job.groups), false, job.groups,
                              chunks > 1 ? k : 0),
      input(windows, false, job.groups, chunks > 1 ? k : 0);
  const Matrices weight{job.weight.data, dtype, false, filters * depth, depth, 1};
  Matrices out = weight;
  std::unique_ptr<char[]> slabs;
  if (chunks > 1) {
    slabs.reset(new char[chunks * elements * acc_bytes + kLineBytes]);
    out.data = slabs.get(), out.dtype = acc_dtype;
  }
  const Source *a = &gradient.simplest(), *b = &input.simplest();
  int64_t m = filters, n = depth;
  // Contiguous images are transposed as they are packed for B, so that is the smaller operand.
  if ((job.input.strides[1] != 1 || job.input.sizes[1] == 1) && depth > filters)
    std::swap(a, b), std::swap(m, n), out = out.transposed();
  const Epilogue epilogue(out, {});
  const Gemm::Part part{b, &epilogue, n};
  Gemm gemm{a, &part, m, k, job.groups * chunks};
  gemm.run_length = gradient_run_length(pixels);
  const GemmConfig* const rounding = job.may_use_int16 ? int16_config(m, n, k, dtype) : nullptr;
  multiply(gemm, rounding ? *rounding : unpadded_config(dtype, k), dtype);
  if (chunks == 1) return;
  const std::unique_ptr<char[]> total(new char[padded(elements) * acc_bytes]);
  MYOPS_FOR_THIS_CPU(add_slabs)(dtype, total.get(), slabs.get(), chunks, elements);
  Epilogue(weight, {}).apply({0, {0, 1}, {0, elements}, total.get(), 0});
}

}  // namespace myops::cpu
