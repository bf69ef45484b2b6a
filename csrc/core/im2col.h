// The output pixels of a convolution and the taps of their windows, described as a matrix.
#pragma once

#include <optional>

#include "core/convolution.h"
#include "core/range.h"

namespace myops {

enum { kImages, kDeep, kHigh, kWide, kAxes };

// Along one axis, a window has `pixels` positions and `taps` elements. Strides count elements.
struct Slide {
  int64_t pixels = 1, pixel_stride = 0;
  int64_t taps = 1, tap_stride = 0;
  // A tap lies at first + pixel * step + tap * dilation, and is zero outside [0, size).
  int64_t first = 0, step = 1, dilation = 1, size = 1;

  MYOPS_INLINE int64_t reach() const { return (taps - 1) * dilation + 1; }
  // Of the coordinates that some pixels read.
  MYOPS_INLINE int64_t extent(int64_t count) const { return (count - 1) * step + reach(); }
  MYOPS_INLINE Range read() const { return {first, extent(pixels)}; }
  MYOPS_INLINE Range read_inside() const {
    const int64_t begin = smaller(larger(first, 0), size);
    return {begin, smaller(larger(first + extent(pixels), begin), size) - begin};
  }
  MYOPS_INLINE Slide part(Range range) const {
    Slide slide = *this;
    slide.first += range.first * step, slide.pixels = range.count;
    return slide;
  }
  MYOPS_INLINE bool is_padded() const { return first < 0 || first + extent(pixels) > size; }
  MYOPS_INLINE bool has(int64_t coordinate) const { return coordinate >= 0 && coordinate < size; }
};

// An axis of `count` pixels without taps or padding.
MYOPS_INLINE Slide plain_slide(int64_t count, int64_t stride) {
  return {.pixels = count, .pixel_stride = stride, .size = count};
}

// Counts through the pixels or the taps of all axes, the last fastest.
template <int64_t Slide::* Count, int64_t Slide::* Stride>
struct Odometer {
  const Slide* axes;
  int64_t at[kAxes] = {}, offset = 0;

  MYOPS_INLINE Odometer(const Slide* axes, int64_t index) : axes(axes) {
    for (int axis = kAxes - 1; index > 0; --axis) {
      const int64_t count = axes[axis].*Count, turns = index < count ? 0 : index / count;
      at[axis] = index - turns * count, index = turns;
      offset += at[axis] * axes[axis].*Stride;
    }
  }

  MYOPS_INLINE int64_t left_in_line() const { return axes[kAxes - 1].*Count - at[kAxes - 1]; }

  // By no more than is left in the line. After the last index comes the first.
  MYOPS_INLINE void advance(int64_t steps) {
    for (int axis = kAxes - 1; axis >= 0; --axis, steps = 1) {
      at[axis] += steps, offset += steps * axes[axis].*Stride;
      if (at[axis] < axes[axis].*Count) return;
      offset -= at[axis] * axes[axis].*Stride, at[axis] = 0;
    }
  }
};

using PixelCounter = Odometer<&Slide::pixels, &Slide::pixel_stride>;
using TapCounter = Odometer<&Slide::taps, &Slide::tap_stride>;

struct Lattice {
  Slide axes[kAxes];

  int64_t pixels() const;
  int64_t taps() const;
  // Joins axes that continue each other, which lengthens the lines along the last.
  void simplify();
  bool is_one_line() const { return axes[kAxes - 1].pixels == pixels(); }

  // Calls body(pixels done, pixel, length) for each line's share of `range`.
  template <class Body>
  MYOPS_INLINE void each_line(Range range, Body body) const {
    PixelCounter pixel(axes, range.first);
    for (int64_t done = 0, length; done < range.count; done += length, pixel.advance(length)) {
      length = smaller(pixel.left_in_line(), range.count - done);
      body(done, pixel, length);
    }
  }
};

// A matrix of pixels by k, which runs through the taps and the channels.
struct Im2col : Lattice {
  const char* data = nullptr;
  DType dtype = DType::Float;
  int64_t span = 0;    // elements from `data` that may be read, whether they are wanted or not
  int64_t origin = 0;  // of the first pixel's first k, which may lie in the padding
  int64_t channels = 1, channel_stride = 0;
  bool has_taps_innermost = false;  // otherwise k runs through the channels of each tap
  int64_t group_stride = 0;

  int64_t depth() const { return taps() * channels; }
  // With one channel in each group, in up to two dimensions.
  bool is_depthwise() const {
    const Slide& deep = axes[kDeep];
    return channels == 1 && deep.size == 1 && deep.pixels == 1 && deep.taps == 1 &&
           !deep.is_padded();
  }
  // With the groups as its batches, if strides can describe it. It must have been simplified.
  std::optional<Matrices> as_matrices() const;
};

// The windows over `input` whose pixels are those of `out`.
Im2col windows_of(const ConvolutionOperands& operands);

// The elements of a volume, with `groups` groups of channels.
Im2col elements_of(const Volume& volume, DType dtype, int64_t groups);

}  // namespace myops
