#include "cpu/conv/bands.h"

namespace myops::cpu {

constexpr int64_t kStagedBytes = 96 << 10;   // of a band's input: with its sums, it stays in L2
constexpr int64_t kMostWindowPixels = 4096;  // which even the smallest band stages

void widen(char* to, int64_t row_bytes, const Im2col& from, bool has_row_per_pixel, Range rows,
           Range cols) {
  Im2colSource(from, has_row_per_pixel)
      .simplest()
      .pack({{to, row_bytes}, plain_config(from.dtype), Side::A}, {0, rows, cols});
}

void stage(char* to, int64_t pixel_bytes, const Volume& volume, DType dtype,
           const Bands::Band& band, Range rows, Range cols) {
  Im2col image = elements_of(volume, dtype, 1);
  image.origin = band.image * volume.strides[0];
  image.axes[kImages] = {};
  for (const auto& [axis, range] : {std::pair{kHigh, rows}, std::pair{kWide, cols}}) {
    image.axes[axis].first = range.first, image.axes[axis].pixels = range.count;
    image.origin += range.first * image.axes[axis].pixel_stride;
  }
  if (rows.count && cols.count)
    widen(to, pixel_bytes, image, true, {0, rows.count * cols.count}, band.channels);
}

bool can_stage(const Im2col& input) {
  return input.axes[kHigh].reach() * input.axes[kWide].reach() <= kMostWindowPixels;
}

// Small images take more channels at a time, which spreads the cost of starting a band.
Bands staged_bands(const Im2col& input, int64_t channels, int64_t least_block) {
  const Slide &high = input.axes[kHigh], &wide = input.axes[kWide];
  const int64_t values = kStagedBytes / element_size(computed(input.dtype));
  const int64_t fitting = values / 4 / high.read().count / wide.read().count & -kLeastBlockChannels;
  const int64_t block =
      std::min(std::clamp(fitting, least_block, kMostBlockChannels), padded(channels));
  return {input, channels, block, values / block};
}

int depthwise_threads(const Im2col& input, int64_t channels) {
  constexpr int64_t kTapsPerResult = 16;        // cost as much as reading and writing it
  constexpr double kWorkPerThread = 128 << 10;  // repays waking a thread
  return threads_for(1.0 * input.pixels() * channels * (input.taps() + kTapsPerResult),
                     kWorkPerThread);
}

}  // namespace myops::cpu
