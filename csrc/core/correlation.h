// The form that algorithms take a convolution in: windows that slide forwards over an input.
#pragma once

#include <functional>

#include "core/im2col.h"

namespace myops {

// out[group][pixel][filter] = post_ops(the sum over k of input[group][pixel] *
// weight[group][filter])
struct Correlation {
  const Convolution& job;  // for its groups and its post-ops
  Im2col input;            // whose axes are the images and space
  Im2col weight;           // whose "pixels" are a group's filters, along the last axis
  Lattice pixels;          // in `out`, with the axes of `input`
  int64_t origin;          // of the first pixel in `out`

  int64_t filters() const { return weight.pixels(); }

  bool is_depthwise() const { return filters() == 1 && input.is_depthwise(); }

  int64_t first_image() const { return input.axes[kImages].first; }
  Correlation of_images(Range images) const {
    Correlation part = *this;
    part.input.axes[kImages] = input.axes[kImages].part(images);
    part.input.origin += images.first * input.axes[kImages].pixel_stride;
    part.pixels.axes[kImages] = pixels.axes[kImages].part(images);
    part.origin += images.first * pixels.axes[kImages].pixel_stride;
    return part;
  }
};

// Where some channels of the input lie. The second part may have none.
struct InputPart {
  const Volume* volume;
  Range channels;
};

inline std::array<InputPart, 2> parts_of_input(const Convolution& job) {
  const int64_t later = job.joined.data ? job.joined.sizes[1] : 0,
                first = job.input.sizes[1] - later;
  return {{{&job.input, {0, first}}, {&job.joined, {first, later}}}};
}

using CorrelationVisitor = std::function<void(const Correlation&)>;

// A convolution is one correlation, and a transposed one has one for each phase of its stride. If
// those miss some results, `clear` comes first, with all of them.
void each_correlation(const Convolution& job, const CorrelationVisitor& correlate,
                      const CorrelationVisitor& clear);

}  // namespace myops
