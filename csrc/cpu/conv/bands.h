// How a depthwise convolution is cut into bands, and how these get their channels side by side.
#pragma once

#include <algorithm>

#include "cpu/conv/algorithms.h"

namespace myops::cpu {

constexpr int64_t kLeastBlockChannels = 16, kMostBlockChannels = 64;  // if they are staged

// How the work is cut. It follows from the shape alone.
class Bands {
 public:
  struct Band {
    Range channels, rows, cols;
    int64_t image;
  };

  // `most_pixels` bounds the input that a band reads.
  Bands(const Im2col& input, int64_t channels, int64_t block, int64_t most_pixels)
      : high(input.axes[kHigh]),
        wide(input.axes[kWide]),
        block(block),
        channels_(channels),
        images_(input.axes[kImages].pixels) {
    const auto fitting = [](const Slide& slide, int64_t room) {
      const int64_t most = std::max<int64_t>((room - slide.reach()) / slide.step + 1, 1);
      return ceil_div(slide.pixels, ceil_div(slide.pixels, most));
    };
    cols = fitting(wide, most_pixels / high.reach());
    rows = cols < wide.pixels ? 1 : fitting(high, most_pixels / wide.extent(cols));
  }

  int64_t input_pixels() const { return high.extent(rows) * wide.extent(cols); }
  int64_t blocks() const { return ceil_div(channels_, block); }
  int64_t per_block() const {
    return images_ * ceil_div(high.pixels, rows) * ceil_div(wide.pixels, cols);
  }

  Band at(int64_t block_index, int64_t index) const {
    const auto next = [&index](int64_t size, int64_t step) {
      const int64_t parts = ceil_div(size, step), first = index % parts * step;
      index /= parts;
      return Range{first, std::min(step, size - first)};
    };
    const Range band_cols = next(wide.pixels, cols), band_rows = next(high.pixels, rows);
    return {{block_index * block, std::min(block, channels_ - block_index * block)},
            band_rows,
            band_cols,
            index};
  }

  const Slide high, wide;
  const int64_t block;
  int64_t rows, cols;

 private:
  const int64_t channels_, images_;
};

// Whether the smallest band's input is small enough to copy.
bool can_stage(const Im2col& input);
Bands staged_bands(const Im2col& input, int64_t channels, int64_t least_block);

// Packs a block as it would be for a GEMM's A.
void widen(char* to, int64_t row_bytes, const Im2col& from, bool has_row_per_pixel, Range rows,
           Range cols);

// to[row][col][channel], with zeros outside the volume.
void stage(char* to, int64_t pixel_bytes, const Volume& volume, DType dtype,
           const Bands::Band& band, Range rows, Range cols);

}  // namespace myops::cpu
