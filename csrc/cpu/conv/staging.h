// Where the direct kernels find the windows of a box: in the tensor itself, or in a copy that is
// padded, widened or quantized. A table has the offset of each step of k within a window.
#pragma once

#include <vector>

#include "core/correlation.h"
#include "cpu/conv/boxes.h"
#include "cpu/conv/walks.h"
#include "cpu/gemm/source.h"

namespace myops::cpu {

// The input along one axis. It is held in phases, each with elements that lie `spacing` apart: a
// single phase of all elements, or one for each tap that the stride tells apart.
struct InputAxis : Slide {
  int64_t stride = 0;  // in the tensor, from one coordinate to the next
  int64_t spacing = taps == 1 ? step : 1;

  int64_t phases() const { return smaller(spacing, reach()); }
  int64_t held_step() const { return spacing == 1 ? step : 1; }
  int64_t held(int64_t count) const {
    return (count - 1) * held_step() + ceil_div(reach(), spacing);
  }

  int64_t start(Range pixels) const { return first + pixels.first * step; }
  // Of the elements that a phase holds for these pixels: those that are not padding.
  Range inside(Range pixels, int64_t phase = 0) const {
    const auto before = [&](int64_t end) {
      return smaller(ceil_div(larger(end - start(pixels) - phase, 0), spacing), held(pixels.count));
    };
    return {before(0), before(size) - before(0)};
  }
};

struct InputAxes {
  explicit InputAxes(const Correlation&);

  // Of the result, as boxes count them.
  int64_t lines() const { return images.pixels * deep.pixels * high.pixels; }
  Range pixels_of(const Box& box) const {
    return {box.lines.first * wide.pixels + box.cols.first, box.size()};
  }

  InputAxis images, deep, high, wide;
  bool is_flat;  // the pixels of a pointwise layer have become one line
  int64_t origin = 0;
};

class Staging {
 public:
  // With vectors along the pixels, the copy has a plane for each channel, in which the windows of a
  // line follow each other. Otherwise it keeps the input's layout.
  enum Vectors { kAlongFilters, kAlongPixels };

  Staging(const Correlation&, const GemmConfig&, Vectors, const Boxes&, int64_t most_groups);

  // Whether a copy of the smallest box has a size that can be counted and held.
  static bool can_hold(const Correlation&);
  // Whether this one is larger than the box's im2col, as with a large dilation.
  bool is_wasteful() const;

  int64_t bytes() const { return bytes_; }
  int64_t pixel_bytes() const { return layout_.pixel * axes_.wide.held_step(); }
  int64_t group_bytes() const { return config_.steps(conv_.input.channels) * layout_.step; }
  // Whether a window's steps follow each other, and all windows lie a stride apart.
  bool is_a_matrix() const { return axes_.is_flat && layout_.step == config_.a_step_bytes; }
  std::vector<int32_t> step_offsets() const;

  // Writes the address of each line's every `lanes`th window, in the first of these groups.
  void find_windows(const char** to, int lanes, const Box&, Range groups, char* room) const;

  // One of `shares` parts of what a box reads.
  void plan(Walks&, const Box&, Range groups, int64_t share, int64_t shares) const;

 private:
  // In bytes. A row has its planes, and those their phases, so no stride follows a box's height.
  struct Layout {
    int64_t step, row, plane, phase, pixel;
  };

  Layout lay_out() const;
  int64_t most_rows() const;
  void stage(char* to, const char* corner, Range slab, Range lines, Range cols,
             int64_t channels) const;
  void copy(char* to, const Matrices& from, int64_t pixels, int64_t channels) const;
  void copy_gated(char* to, const Matrices& from, int64_t pixels) const;
  void quantize(char* to, const Matrices& from, int64_t pixels) const;

  const Correlation& conv_;
  const Convolution& job_;
  const GemmConfig& config_;
  const Boxes& boxes_;
  const InputAxes axes_;
  const int64_t size_, most_channels_;
  const bool is_along_pixels_, copies_, is_planar_;
  const Layout layout_;
  const int64_t bytes_;
};

}  // namespace myops::cpu
