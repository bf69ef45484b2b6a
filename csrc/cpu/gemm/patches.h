// The windows of a convolution as a factor of a product. Only packing ever unfolds them, a block
// at a time.
#pragma once

#include <optional>

#include "cpu/gemm/kernels.h"

namespace myops {

enum { kImages, kDeep, kHigh, kWide, kAxes };

struct Range {
  int64_t first, count;
};

// Along one axis, a window has `places` positions and `taps` elements. Strides count elements.
struct Slide {
  int64_t places = 1, place_stride = 0;
  int64_t taps = 1, tap_stride = 0;
  // A tap lies at first + place * step + tap * dilation, and is zero outside [0, size).
  int64_t first = 0, step = 1, dilation = 1, size = 1;

  MYOPS_INLINE int64_t reach() const { return (taps - 1) * dilation + 1; }
  // Of the coordinates that some places read.
  MYOPS_INLINE int64_t extent(int64_t count) const { return (count - 1) * step + reach(); }
  MYOPS_INLINE Range read() const { return {first, extent(places)}; }
  MYOPS_INLINE Range read_inside() const {
    const int64_t begin = smaller(larger(first, 0), size);
    return {begin, smaller(larger(first + extent(places), begin), size) - begin};
  }
  MYOPS_INLINE Slide part(Range own) const {
    Slide slide = *this;
    slide.first += own.first * step, slide.places = own.count;
    return slide;
  }
  MYOPS_INLINE bool is_padded() const { return first < 0 || first + extent(places) > size; }
  MYOPS_INLINE bool has(int64_t coordinate) const { return coordinate >= 0 && coordinate < size; }
};

// An axis of `count` places without taps or padding.
MYOPS_INLINE Slide plain_slide(int64_t count, int64_t stride) {
  return {.places = count, .place_stride = stride, .size = count};
}

// Counts through the places or the taps of all axes, the last fastest.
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

using PlaceCounter = Odometer<&Slide::places, &Slide::place_stride>;
using TapCounter = Odometer<&Slide::taps, &Slide::tap_stride>;

struct Lattice {
  Slide axes[kAxes];

  int64_t places() const;
  int64_t taps() const;
  // Joins axes that continue each other, which lengthens the lines along the last.
  void simplify();
  bool is_one_line() const { return axes[kAxes - 1].places == places(); }

  // Calls body(places done, place, length) for each line's share of `range`.
  template <class Body>
  MYOPS_INLINE void each_line(Range range, Body body) const {
    PlaceCounter place(axes, range.first);
    for (int64_t done = 0, length; done < range.count; done += length, place.advance(length)) {
      length = smaller(place.left_in_line(), range.count - done);
      body(done, place, length);
    }
  }
};

// A matrix of places by terms, where a term is one tap of one channel.
struct Patches : Lattice {
  const char* data = nullptr;
  DType dtype = DType::Float;
  int64_t span = 0;    // elements from `data` that may be read, whether they are wanted or not
  int64_t origin = 0;  // of the first place's first term, which may lie in the padding
  int64_t channels = 1, channel_stride = 0;
  bool has_taps_innermost = false;  // otherwise the terms run through the channels of each tap
  int64_t group_stride = 0;

  int64_t terms() const { return taps() * channels; }
  // With the groups as its batches, if strides can describe it. It must have been simplified.
  std::optional<Matrices> as_matrices() const;
};

// Room for a block of wide values. If it has panels, each holds `row_bytes` of every row.
struct PackedBlock {
  char* data;
  int64_t row_bytes, panel_bytes = 0;
};

// Both pad their rows to whole vectors.
struct UnfoldKernels {
  using Kernel = void (*)(const PackedBlock& to, const Patches&, Range places, Range terms);
  Kernel row_per_place, row_per_term;
};

MYOPS_DECLARE_PER_ISA(const UnfoldKernels* unfold_kernels(DType))

namespace cpu {

// A factor whose batches run through the groups, and then through chunks of places. Places past
// the last are zero.
struct Unfolded {
  Patches patches;
  bool has_row_per_place;
  int64_t groups = 1, chunk_places = 0;

  void pack(const PackedBlock& to, int64_t batch, Range rows, Range cols) const;

  // Most of what a block reads beyond the blocks of earlier places.
  Footprint footprint(int64_t batch, Range rows, Range cols) const;
};

}  // namespace cpu
}  // namespace myops
