// Depthwise convolution. A task is a band of results in a block of channels. Its input is read in
// place if the channels are contiguous, and otherwise transposed first.
#include "cpu/convolution/depthwise.h"

#include <algorithm>

#include "cpu/convolution/bands.h"
#include "cpu/gemm/kernel_table.h"
#include "cpu/scratch.h"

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

class Forward {
 public:
  Forward(const Correlation& own, bool stages)
      : own_(own),
        job_(own.job),
        p_(own.product(epilogue_, /*is_transposed=*/false)),
        stages_(stages),
        writes_directly_(!stages && job_.out.strides[1] == 1 && !p_.fusion),
        bands_(cut()),
        row_bytes_(bands_.block * p_.sum_bytes),
        rows_at_once_(writes_directly_ ? bands_.rows
                                       : std::clamp<int64_t>(kSumBytes / row_bytes_ / bands_.cols,
                                                             1, bands_.rows)),
        kernel_(MYOPS_FOR_THIS_CPU(depthwise_kernel)(stages ? computed(job_.dtype) : job_.dtype,
                                                     bands_.high, bands_.wide)) {}

  void run() const {
    const int64_t taps = own_.input.taps(), count = bands_.per_block();
    const int threads = depthwise_threads(own_.input, job_.groups);
    const int64_t weight_bytes = (taps + 1) * row_bytes_,
                  input_bytes = stages_ ? bands_.input_pixels() * row_bytes_ : 0;
    const Scratch scratch(threads,
                          weight_bytes + input_bytes +
                              (writes_directly_ ? 0 : rows_at_once_ * bands_.cols * row_bytes_));
    parallel_ranges(bands_.blocks() * count, threads, 1,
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
  static constexpr int64_t kSumBytes = 16 << 10;  // are finished from L1

  Bands cut() const {
    if (stages_) return staged_bands(own_.input, job_.groups, kLeastBlockChannels);
    // Even blocks of whole pixels, as far as their weights stay near. Bands only serve the threads.
    constexpr int64_t kMostChannels = 512;
    int64_t block = padded(ceil_div(job_.groups, ceil_div(job_.groups, kMostChannels)));
    while ((job_.groups - 1) % block + 1 < kLeastBlockChannels)
      block += kLeastBlockChannels;  // the last needs a vector
    const Slide &high = own_.input.axes[kHigh], &wide = own_.input.axes[kWide];
    constexpr int64_t kMostCols = 256;
    return {own_.input, job_.groups, block,
            high.reach() * wide.extent(std::min(wide.places, kMostCols))};
  }

  void stage_weights(char* to, Range channels) const {
    Patches weight = own_.weight;
    weight.axes[kWide] = plain_slide(job_.groups, weight.group_stride);
    widen(to, row_bytes_, {weight, false}, {0, weight.taps()}, channels);
    if (!job_.bias) return;
    kernels_reading(Format::Steps, job_.dtype)
        ->pack_a(to + weight.taps() * row_bytes_, 0, p_.self.from(0, 0, channels.first), 1,
                 channels.count);
  }

  // The hardware would only fetch while the tiles wait.
  void plan_walks(Prefetch (&walks)[2], const Bands::Band& band, const Bands::Band& next) const {
    const int64_t tiles = band.rows.count * ceil_div(band.cols.count, kDepthwisePixels) *
                          ceil_div(band.channels.count, vector_cols_);
    Range rows = bands_.high.part(next.rows).read_inside();
    if (next.rows.first > band.rows.first && bands_.high.dilation == 1 &&
        bands_.cols == bands_.wide.places) {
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
                char* sums) const {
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
      b.channels = round_up(band.channels.count, vector_cols_);
    } else {
      const int64_t* strides = job_.input.strides;
      b.input = job_.input.data + size * (band.image * strides[0] + band.channels.first);
      b.row_stride = strides[3], b.pixel_stride = strides[4], b.channels = band.channels.count;
    }
    const int64_t first_place =
        (band.image * bands_.high.places + band.rows.first) * bands_.wide.places + band.cols.first;
    if (writes_directly_) {
      const Slide* places = own_.places.axes;
      b.bias = job_.bias ? weights + own_.input.taps() * row_bytes_ : nullptr;
      b.out = job_.out.data +
              size * (own_.origin + PlaceCounter(places, first_place).offset + band.channels.first);
      b.out_row_stride = places[kHigh].place_stride,
      b.out_pixel_stride = places[kWide].place_stride;
      return kernel_(b, walks);
    }
    b.out = sums, b.out_row_stride = band.cols.count * block, b.out_pixel_stride = block,
    b.is_out_wide = true;
    for (int64_t row = 0; row < band.rows.count; row += rows_at_once_) {
      b.high.places = std::min(rows_at_once_, band.rows.count - row);
      kernel_(b, walks);
      p_.finish(0, first_place + row * band.cols.count, band.channels.first, sums, block,
                b.high.places * band.cols.count, band.channels.count);
      b.high.first += rows_at_once_ * b.high.step;
    }
  }

  const Correlation& own_;
  const Convolution& job_;
  Correlation::Epilogue epilogue_;
  const PlannedProduct p_;  // whose columns are taken to run through the groups
  const bool stages_, writes_directly_;
  const Bands bands_;
  const int64_t row_bytes_, rows_at_once_;
  const DepthwiseKernel kernel_;
  const int64_t vector_cols_ = kernels_reading(Format::Steps, job_.dtype)->vector_cols;
  const bool has_gaps_ =
      bands_.high.places < job_.out.sizes[3] || bands_.wide.places < job_.out.sizes[4];
  // So that it cannot all be in L2 already.
  const bool is_large_ = (own_.input.span + p_.m * job_.groups) * element_size(job_.dtype) >
                         cache_bytes(2);
};

}  // namespace

bool correlate_depthwise(const Correlation& own) {
  const int64_t channels = own.job.groups;
  const bool stages = own.job.input.strides[1] != 1 || channels < kLeastBlockChannels;
  if (!is_depthwise(own.input, own.filters()) || own.input.axes[kWide].taps > kRunLength ||
      (stages && !can_stage(own.input))) {
    return false;
  }
  Forward(own, stages).run();
  return true;
}

}  // namespace myops::cpu
