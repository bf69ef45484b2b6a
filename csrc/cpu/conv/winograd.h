// The contract of Winograd's transforms, F(m x m, 3 x 3). A tile has m x m results, and its
// transform (m + 2)^2 positions. All values are float32, and strides count them.
#pragma once

#include "core/range.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// rows[position][row][lane], in whole vectors.
struct Positions {
  float* data;
  int64_t stride, row_stride;
};

// Tiles that follow each other along a line of an image, whose channels are contiguous.
struct TileLine {
  const float* corner;  // of the first tile's input, which may lie in the padding
  int64_t row_stride, pixel_stride;
  Range rows, cols;  // that are not padding, counted from the corner
  int64_t tiles, channels;
};

struct WinogradKernels {
  int results;  // m

  // A row for each channel. `taps` has the first channel's filters, in whole vectors.
  void (*transform_weights)(const Positions& to, const float* const (&taps)[9],
                            int64_t channel_stride, int64_t channels, int64_t filters);
  // A row for each tile.
  void (*transform_input)(const Positions& to, const TileLine&);
  // to[row][col][filter], for the tiles that cover `rows` x `cols` results. It returns whether
  // all are finite.
  bool (*transform_output)(float* to, int64_t pixel_stride, int rows, int64_t cols,
                           const Positions& from, int64_t filters);
};

MYOPS_DECLARE_PER_ISA(const WinogradKernels* winograd_kernels(int results))

}  // namespace myops
