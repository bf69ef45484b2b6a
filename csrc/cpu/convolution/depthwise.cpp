// Depthwise convolution. A task is a band of results in a block of channels. Its input is read in
// place if the channels are contiguous, and otherwise transposed first.
#include "cpu/convolution/depthwise.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/carry.h"
#include "cpu/convolution/correlation.h"
#include "cpu/gemm/kernel_table.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int kImages = 0, kDeep = 1, kHigh = 2, kWide = 3;
constexpr int64_t kWorkPerThread = 64 << 10;  // multiply-adds and transposed elements
constexpr int64_t kStagedBytes = 96 << 10;    // of a band's input: with its sums, it stays in L2
constexpr int64_t kMostWindowPixels = 4096;   // which even the smallest band stages
constexpr int64_t kLeastBlockChannels = 16, kMostBlockChannels = 64;  // if they are staged

// How the work is cut. It follows from the shape alone.
class Bands {
 public:
  struct Band {
    Range channels, rows, cols;
    int64_t image;
  };

  // `most_pixels` bounds the input that a band reads.
  Bands(const Patches& input, int64_t channels, int64_t block, int64_t most_pixels)
      : high(input.axes[kHigh]),
        wide(input.axes[kWide]),
        block(block),
        channels_(channels),
        images_(input.axes[kImages].places) {
    const auto fitting = [](const Slide& slide, int64_t room) {
      const int64_t most = std::max<int64_t>((room - slide.reach()) / slide.step + 1, 1);
      return ceil_div(slide.places, ceil_div(slide.places, most));
    };
    cols = fitting(wide, most_pixels / high.reach());
    rows = cols < wide.places ? 1 : fitting(high, most_pixels / extent(wide, cols));
  }

  static int64_t extent(const Slide& slide, int64_t places) {
    return (places - 1) * slide.step + slide.reach();
  }

  int64_t input_pixels() const { return extent(high, rows) * extent(wide, cols); }
  int64_t blocks() const { return ceil_div(channels_, block); }
  int64_t per_block() const {
    return images_ * ceil_div(high.places, rows) * ceil_div(wide.places, cols);
  }

  Band at(int64_t block_index, int64_t index) const {
    const auto next = [&index](int64_t size, int64_t step) {
      const int64_t parts = ceil_div(size, step), first = index % parts * step;
      index /= parts;
      return Range{first, std::min(step, size - first)};
    };
    const Range own_cols = next(wide.places, cols), own_rows = next(high.places, rows);
    return {{block_index * block, std::min(block, channels_ - block_index * block)},
            own_rows,
            own_cols,
            index};
  }

  const Slide high, wide;
  const int64_t block;
  int64_t rows, cols;

 private:
  const int64_t channels_, images_;
};

// The slide over some of its places.
Slide part_of(Slide slide, Range places) {
  slide.first += places.first * slide.step, slide.places = places.count;
  return slide;
}

// The coordinates that it reads.
Range reach_of(const Slide& slide) {
  return {slide.first, Bands::extent(slide, slide.places)};
}

// The same without the padding.
Range reach_inside(const Slide& slide) {
  const int64_t first = std::clamp<int64_t>(slide.first, 0, slide.size);
  return {first, std::clamp(slide.first + reach_of(slide).count, first, slide.size) - first};
}

// A factor of a product is packed in the same way.
void widen(char* to, int64_t row_bytes, Unfolded from, Range rows, Range cols) {
  from.patches.simplify();
  const auto plain = from.patches.as_matrices();
  if (!plain) return from.pack(to, row_bytes, 0, rows, cols);
  const Matrices whole = from.has_row_per_place ? *plain : plain->transposed();
  kernels_reading(Format::Steps, whole.dtype)
      ->pack_a(to, row_bytes, whole.from(0, rows.first, cols.first), rows.count, cols.count);
}

// to[row][col][channel], with zeros outside the volume.
void stage(char* to, int64_t pixel_bytes, const Volume& volume, DType dtype,
           const Bands::Band& band, Range rows, Range cols) {
  Patches own = elements_of(volume, dtype, 1);
  own.origin = band.image * volume.strides[0];
  own.axes[kImages] = {};
  for (const auto& [axis, range] : {std::pair{kHigh, rows}, std::pair{kWide, cols}}) {
    own.axes[axis].first = range.first, own.axes[axis].places = range.count;
    own.origin += range.first * own.axes[axis].place_stride;
  }
  if (rows.count && cols.count)
    widen(to, pixel_bytes, {own, true}, {0, rows.count * cols.count}, band.channels);
}

bool suits_depthwise(const Patches& input, int64_t filters) {
  const Slide& deep = input.axes[kDeep];
  return input.channels == 1 && filters == 1 && deep.size == 1 && deep.places == 1 &&
         deep.taps == 1 && !deep.is_padded();
}

bool can_stage(const Patches& input) {
  return input.axes[kHigh].reach() * input.axes[kWide].reach() <= kMostWindowPixels;
}

// Small images take more channels at a time, which spreads the cost of starting a band.
Bands staged_bands(const Patches& input, int64_t channels, int64_t least_block) {
  const Slide &high = input.axes[kHigh], &wide = input.axes[kWide];
  const int64_t values = kStagedBytes / element_size(computed(input.dtype));
  const int64_t fitting =
      values / 4 / reach_of(high).count / reach_of(wide).count & -kLeastBlockChannels;
  const int64_t block =
      std::min(std::clamp(fitting, least_block, kMostBlockChannels), padded(channels));
  return {input, channels, block, values / block};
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
                                                     bands_.wide)) {}

  void run() const {
    const int64_t taps = own_.input.taps(), count = bands_.per_block();
    const int threads = threads_for(1.0 * p_.m * job_.groups * (taps + 16), kWorkPerThread);
    const int64_t weight_bytes = (taps + 1) * row_bytes_,
                  input_bytes = stages_ ? bands_.input_pixels() * row_bytes_ : 0;
    const Scratch scratch(threads,
                          weight_bytes + input_bytes +
                              (writes_directly_ ? 0 : rows_at_once_ * bands_.cols * row_bytes_));
    parallel_ranges(
        bands_.blocks() * count, threads, 1, [&](int64_t begin, int64_t end, int worker) {
          char* const weights = scratch.of(worker);
          for (int64_t task = begin; task < end; ++task) {
            const Bands::Band band = bands_.at(task / count, task % count);
            if (task == begin || task % count == 0) stage_weights(weights, band.channels);
            convolve(band, weights, weights + weight_bytes, weights + weight_bytes + input_bytes);
          }
        });
  }

 private:
  static constexpr int64_t kSumBytes = 16 << 10;  // are finished from L1

  Bands cut() const {
    if (stages_) return staged_bands(own_.input, job_.groups, kLeastBlockChannels);
    // Even blocks of whole pixels, as far as their weights stay near. Bands only serve the threads.
    constexpr int64_t kMostChannels = 512;
    const int64_t block = padded(ceil_div(job_.groups, ceil_div(job_.groups, kMostChannels)));
    const Slide &high = own_.input.axes[kHigh], &wide = own_.input.axes[kWide];
    constexpr int64_t kMostCols = 256;
    return {own_.input, job_.groups, block,
            high.reach() * Bands::extent(wide, std::min(wide.places, kMostCols))};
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

  void convolve(const Bands::Band& band, const char* weights, char* input, char* sums) const {
    const int64_t size = element_size(job_.dtype), block = bands_.block;
    DepthwiseBand b{};
    b.high = part_of(bands_.high, band.rows), b.wide = part_of(bands_.wide, band.cols);
    b.weights = weights, b.weight_stride = block;
    if (stages_) {
      const Range rows = reach_inside(b.high), cols = reach_inside(b.wide);
      stage(input, row_bytes_, job_.input, job_.dtype, band, rows, cols);
      b.high.first -= rows.first, b.high.size = rows.count;
      b.wide.first -= cols.first, b.wide.size = cols.count;
      b.input = input, b.row_stride = cols.count * block, b.pixel_stride = block;
      b.channels =
          round_up(band.channels.count, kernels_reading(Format::Steps, job_.dtype)->vector_cols);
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
      return kernel_(b);
    }
    b.out = sums, b.out_row_stride = band.cols.count * block, b.out_pixel_stride = block,
    b.is_out_wide = true;
    for (int64_t row = 0; row < band.rows.count; row += rows_at_once_) {
      b.high.places = std::min(rows_at_once_, band.rows.count - row);
      kernel_(b);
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
};

}  // namespace

bool correlate_depthwise(const Correlation& own) {
  const int64_t channels = own.job.groups;
  const bool stages = own.job.input.strides[1] != 1 || channels < kLeastBlockChannels;
  // A longer chain would leave the one order. A few contiguous channels fill vectors better along
  // the places.
  if (!suits_depthwise(own.input, own.filters()) || own.input.taps() > kRunLength ||
      own.job.packed || 2 * channels < kLeastBlockChannels || (stages && !can_stage(own.input))) {
    return false;
  }
  Forward(own, stages).run();
  return true;
}

bool weight_gradient_depthwise(const WeightGradient& job) {
  const Patches input = windows_of(job);
  if (!suits_depthwise(input, job.out.sizes[1] / job.groups) || !can_stage(input)) return false;
  const DType wide = computed(job.dtype);
  const Bands bands = staged_bands(
      input, job.groups, job.input.strides[1] == 1 ? kMostBlockChannels : kLeastBlockChannels);
  const int64_t taps = input.taps(), size = element_size(wide), block = bands.block,
                count = bands.per_block();
  // Enough tasks for any number of threads, in a split that does not depend on it.
  const int64_t chunks = std::clamp<int64_t>(kRunsPerSegment / bands.blocks(), 1, count);
  const int64_t sum_bytes = taps * block * size, input_bytes = bands.input_pixels() * block * size;
  const int64_t total_bytes = taps * block * sizeof(double);
  std::vector<char> sums(bands.blocks() * chunks * sum_bytes);
  const int threads = threads_for(1.0 * input.places() * job.groups * (taps + 16), kWorkPerThread);
  const Scratch scratch(
      threads, total_bytes + sum_bytes + input_bytes + bands.rows * bands.cols * block * size);
  parallel_tasks(bands.blocks() * chunks, threads, [&](int64_t task, int worker) {
    char *const totals = scratch.of(worker), *const own = totals + total_bytes,
                *const x = own + sum_bytes, *const gradient = x + input_bytes;
    std::memset(totals, 0, total_bytes + sum_bytes);
    const int64_t chunk = task % chunks, end = (chunk + 1) * count / chunks;
    for (int64_t index = chunk * count / chunks; index < end; ++index) {
      const Bands::Band band = bands.at(task / chunks, index);
      const Slide high = part_of(bands.high, band.rows), line = part_of(bands.wide, band.cols);
      if (band.channels.count < block)
        std::memset(x, 0, input_bytes + bands.rows * bands.cols * block * size);
      stage(x, block * size, job.input, job.dtype, band, reach_of(high), reach_of(line));
      stage(gradient, block * size, job.out, job.dtype, band, band.rows, band.cols);
      MYOPS_FOR_THIS_CPU(add_depthwise_gradient)(
          wide, {x, gradient, reach_of(line).count, high, line, block, own});
      MYOPS_FOR_THIS_CPU(carry)(reinterpret_cast<double*>(totals), own, wide, taps * block,
                                index + 1 == end);
    }
    std::memcpy(sums.data() + task * sum_bytes, own, sum_bytes);
  });
  const Matrices weight{job.weight.data, job.dtype, false, 0, 1, taps};
  for (int64_t i = 0; i < bands.blocks(); ++i) {
    char* const own = sums.data() + i * chunks * sum_bytes;
    MYOPS_FOR_THIS_CPU(sum_kernels)(wide)->add_slabs(own, own, chunks, taps * block);
    const Matrices to = weight.from(0, 0, i * block);
    MYOPS_FOR_THIS_CPU(finish_kernel)(job.dtype, job.dtype)(
        {kOne, {}, false}, to, to, own, block, taps, std::min(block, job.groups - i * block));
  }
  return true;
}

}  // namespace myops::cpu
