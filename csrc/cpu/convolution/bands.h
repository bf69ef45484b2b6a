// How a depthwise convolution is cut into bands, and how these get their channels side by side.
#pragma once

#include <algorithm>

#include "cpu/convolution/correlation.h"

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
    rows = cols < wide.places ? 1 : fitting(high, most_pixels / wide.extent(cols));
  }

  int64_t input_pixels() const { return high.extent(rows) * wide.extent(cols); }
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

// Whether the smallest band's input is small enough to copy.
bool can_stage(const Patches& input);
Bands staged_bands(const Patches& input, int64_t channels, int64_t least_block);

// Packs a block as it would be for a product.
void widen(char* to, int64_t row_bytes, Unfolded from, Range rows, Range cols);

// to[row][col][channel], with zeros outside the volume.
void stage(char* to, int64_t pixel_bytes, const Volume& volume, DType dtype,
           const Bands::Band& band, Range rows, Range cols);

}  // namespace myops::cpu
