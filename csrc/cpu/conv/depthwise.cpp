// Depthwise convolution. A task is a band of results in a block of channels. Its input is read in
// pixel if the channels are contiguous, and otherwise transposed first.
#include "cpu/conv/depthwise.h"

#include <algorithm>

#include "cpu/conv/bands.h"
#include "cpu/formats/format.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// Nothing if these elements lie far apart.
Footprint footprint(const Volume& volume, DType dtype, const Bands::Band& band, Range rows,
                    Range cols) {
  const int64_t *strides = volume.strides, size = element_size(dtype),
                channels = band.channels.count;
  const char* const first =
      volume.data + size * (band.image * strides[0] + band.channels.first * strides[1] +
                            rows.first * strides[3] + cols.first * strides[4]);
  if (rows.count == 0 || cols.count == 0) return {};
  const int64_t pixels = rows.count * cols.count;
  if (rows.count > 1 && strides[3] != cols.count * strides[4]) return {};
  if (strides[1] == 1) return {first, channels * size, pixels, strides[4] * size};
  return strides[4] == 1 ? Footprint{first, pixels * size, channels, strides[1] * size}
                         : Footprint{};
}

bool needs_staging(const Convolution& job) {
  return job.input.strides[1] != 1 || job.groups < kLeastBlockChannels;
}

class Forward {
 public:
  explicit Forward(const Correlation& conv)
      : conv_(conv),
        job_(conv.job),
        config_(plain_config(job_.dtype)),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/true)),
        stages_(needs_staging(job_)),
        writes_directly_(!stages_ && job_.out.strides[1] == 1 && !job_.post_ops.residual.data &&
                         job_.post_ops.activation < Activation::Gelu),
        bands_(cut()),
        row_bytes_(bands_.block * config_.acc_bytes),
        rows_at_once_(writes_directly_ ? bands_.rows
                                       : std::clamp<int64_t>(kAccBytes / row_bytes_ / bands_.cols,
                                                             1, bands_.rows)),
        kernel_(MYOPS_FOR_THIS_CPU(depthwise_kernel)(stages_ ? computed(job_.dtype) : job_.dtype,
                                                     bands_.high, bands_.wide)) {}

  void run() const {
    const int64_t taps = conv_.input.taps(), count = bands_.per_block();
    const int64_t weight_bytes = (taps + 2) * row_bytes_,
                  input_bytes = stages_ ? bands_.input_pixels() * row_bytes_ : 0;
    const Scratch scratch(threads_,
                          weight_bytes + input_bytes +
                              (writes_directly_ ? 0 : rows_at_once_ * bands_.cols * row_bytes_));
    parallel_ranges(bands_.blocks() * count, threads_, 1,
                    [&](int64_t begin, int64_t end, int worker) {
                      char* const weights = scratch.of(worker);
                      Bands::Band next = bands_.at(begin / count, begin % count);
                      for (int64_t task = begin; task < end; ++task) {
                        const Bands::Band band = next;
                        if (task + 1 < end)
                          next = bands_.at((task + 1) / count, (task + 1) % count);
                        if (task == begin || task % count == 0)
                          stage_weights(weights, band.channels);
                        convolve(band, next, weights, weights + weight_bytes,
                                 weights + weight_bytes + input_bytes);
                      }
                    });
  }

 private:
  static constexpr int64_t kAccBytes = 16 << 10;  // are finished from L1

  Bands cut() const {
    if (stages_) return staged_bands(conv_.input, job_.groups, kLeastBlockChannels);
    // Even blocks of whole pixels, as far as their weights stay near. Bands only serve the threads.
    // A thread stages the weights of its block, which takes 64 pixels to repay.
    const int64_t most =
        std::clamp<int64_t>(job_.groups * conv_.pixels.pixels() / 64 / threads_, 32, 512);
    int64_t block = padded(ceil_div(job_.groups, ceil_div(job_.groups, most)));
    while ((job_.groups - 1) % block + 1 < kLeastBlockChannels)
      block += kLeastBlockChannels;  // the last needs a vector
    const Slide &high = conv_.input.axes[kHigh], &wide = conv_.input.axes[kWide];
    constexpr int64_t kMostCols = 256;
    return {conv_.input, job_.groups, block,
            high.reach() * wide.extent(std::min(wide.pixels, kMostCols))};
  }

  void stage_weights(char* to, Range channels) const {
    Im2col weight = conv_.weight;
    weight.axes[kWide] = plain_slide(job_.groups, weight.group_stride);
    const int64_t taps = weight.taps();
    if (!job_.packed) widen(to, row_bytes_, weight, false, {0, taps}, channels);
    // A panel has each tap's channels side by side already.
    for (int64_t tap = 0; job_.packed && tap < taps; ++tap) {
      const int64_t k = weight.origin + TapCounter(weight.axes, tap).offset, nr = job_.packed->nr;
      for (int64_t done = 0, count; done < channels.count; done += count) {
        count = std::min(nr - (channels.first + done) % nr, channels.count - done);
        config_.pack_a(to + tap * row_bytes_ + done * config_.acc_bytes, 0,
                       elements_from(*job_.packed, channels.first + done, k).transposed(), 1,
                       count);
      }
    }
    if (!writes_directly_) return;
    stage_vector(to + taps * row_bytes_, job_.post_ops.scale, 1, channels);
    stage_vector(to + (taps + 1) * row_bytes_, job_.post_ops.bias, -0.0, channels);
  }

  void stage_vector(char* to, Matrices vector, double neutral, Range channels) const {
    vector.col_stride = 1;
    if (vector.data)
      plain_config(vector.dtype)
          .pack_a(to, 0, vector.from(0, 0, channels.first), 1, channels.count);
    else if (job_.dtype == DType::Double)
      std::fill_n(reinterpret_cast<double*>(to), channels.count, neutral);
    else
      std::fill_n(reinterpret_cast<float*>(to), channels.count, neutral);
  }

  // The hardware would only fetch while the tiles wait.
  void plan_walks(Prefetch (&walks)[2], const Bands::Band& band, const Bands::Band& next) const {
    const int64_t tiles = band.rows.count * ceil_div(band.cols.count, kDepthwisePixels) *
                          ceil_div(band.channels.count, config_.vector_cols);
    Range rows = bands_.high.part(next.rows).read_inside();
    if (next.rows.first > band.rows.first && bands_.high.dilation == 1 &&
        bands_.cols == bands_.wide.pixels) {
      const int64_t fresh = std::min(rows.count, next.rows.count * bands_.high.step);
      rows = {rows.first + rows.count - fresh, fresh};
    }
    walks[0] = Prefetch::of(
        footprint(job_.input, job_.dtype, next, rows, bands_.wide.part(next.cols).read_inside()),
        tiles);
    walks[1] = has_gaps_ ? Prefetch{}
                         : Prefetch::of(footprint(job_.out, job_.dtype, next, next.rows, next.cols),
                                        tiles);
  }

  void convolve(const Bands::Band& band, const Bands::Band& next, const char* weights, char* input,
                char* acc) const {
    Prefetch walks[2];
    if (is_large_) plan_walks(walks, band, next);
    const int64_t size = element_size(job_.dtype), block = bands_.block;
    DepthwiseBand b{};
    b.high = bands_.high.part(band.rows), b.wide = bands_.wide.part(band.cols);
    b.weights = weights, b.weight_stride = block;
    if (stages_) {
      const Range rows = b.high.read_inside(), cols = b.wide.read_inside();
      stage(input, row_bytes_, job_.input, job_.dtype, band, rows, cols);
      b.high.first -= rows.first, b.high.size = rows.count;
      b.wide.first -= cols.first, b.wide.size = cols.count;
      b.input = input, b.row_stride = cols.count * block, b.pixel_stride = block;
      b.channels = round_up(band.channels.count, config_.vector_cols);
    } else {
      const int64_t* strides = job_.input.strides;
      b.input = job_.input.data + size * (band.image * strides[0] + band.channels.first);
      b.row_stride = strides[3], b.pixel_stride = strides[4], b.channels = band.channels.count;
    }
    const int64_t first_pixel =
        (band.image * bands_.high.pixels + band.rows.first) * bands_.wide.pixels + band.cols.first;
    if (writes_directly_) {
      const Slide* pixels = conv_.pixels.axes;
      b.scale = weights + conv_.input.taps() * row_bytes_, b.bias = b.scale + row_bytes_;
      b.activation = job_.post_ops.activation;
      b.out = job_.out.data + size * (conv_.origin + PixelCounter(pixels, first_pixel).offset +
                                      band.channels.first);
      b.out_row_stride = pixels[kHigh].pixel_stride,
      b.out_pixel_stride = pixels[kWide].pixel_stride;
      return kernel_(b, walks);
    }
    b.out = acc, b.out_row_stride = band.cols.count * block, b.out_pixel_stride = block,
    b.is_out_wide = true;
    for (int64_t row = 0; row < band.rows.count; row += rows_at_once_) {
      b.high.pixels = std::min(rows_at_once_, band.rows.count - row);
      kernel_(b, walks);
      epilogue_.apply({0,
                       {first_pixel + row * band.cols.count, b.high.pixels * band.cols.count},
                       band.channels,
                       acc,
                       block});
      b.high.first += rows_at_once_ * b.high.step;
    }
  }

  const Correlation& conv_;
  const Convolution& job_;
  const GemmConfig& config_;
  Placement placement_;
  const Epilogue epilogue_;  // whose columns are taken to run through the groups
  const bool stages_, writes_directly_;
  const int threads_ = depthwise_threads(conv_.input, job_.groups);
  const Bands bands_;
  const int64_t row_bytes_, rows_at_once_;
  const DepthwiseKernel kernel_;
  const bool has_gaps_ =
      bands_.high.pixels < job_.out.sizes[3] || bands_.wide.pixels < job_.out.sizes[4];
  // So that it cannot all be in L2 already.
  const bool is_large_ =
      (conv_.input.span + conv_.pixels.pixels() * job_.groups) * element_size(job_.dtype) >
      this_cpu.l2_bytes;
};

bool supports(const Correlation& conv) {
  // With fewer channels, vectors along the pixels are quicker.
  if (conv.job.groups < kLeastBlockChannels / 2) return false;
  return conv.is_depthwise() && conv.input.axes[kWide].taps <= kRunLength &&
         (!needs_staging(conv.job) || can_stage(conv.input));
}

}  // namespace

const Algorithm kDepthwiseNhwc{supports, [](const Correlation& conv) { Forward(conv).run(); }};

}  // namespace myops::cpu
