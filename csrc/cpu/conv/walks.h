// What a task will read or write next, for its microkernels to fetch while they work.
#pragma once

#include "core/convolution.h"
#include "cpu/ukernels/prefetch.h"

namespace myops::cpu {

// Some elements of one image of a volume, in its first plane.
struct Region {
  int64_t image;
  Range channels, rows, cols;
};

class Walks {
 public:
  Walks() {}  // which leaves the array as it is

  // One that was made for a single call.
  void add(const Prefetch& walk) {
    if (count_ < kMostWalks && walk.quota > 0) walks_[count_++] = walk, pairs_ += walk.quota;
  }

  void add(const Footprint& memory) {
    if (memory.bytes > 0) add(Prefetch::of(memory, 1));
  }

  void add(const Volume& volume, DType dtype, const Region& region) {
    const auto [image, channels, rows, cols] = region;
    const int64_t *strides = volume.strides, size = element_size(dtype);
    const int64_t plane = strides[1] * size, row = strides[3] * size, pixel = strides[4] * size;
    const char* const first = volume.data + image * strides[0] * size + channels.first * plane +
                              rows.first * row + cols.first * pixel;
    if (plane == size && channels.count * size == pixel)
      return add(Footprint{first, cols.count * pixel, rows.count, row});
    const int64_t joined = row == cols.count * pixel ? rows.count : 1, pixels = joined * cols.count;
    for (int64_t y = 0; y < rows.count; y += joined) {
      if (plane == size) add(Footprint{first + y * row, channels.count * size, pixels, pixel});
      if (pixel == size) add(Footprint{first + y * row, pixels * size, channels.count, plane});
    }
  }

  // Shares the walks among the next calls, each of which has time for `most` pairs of lines.
  void spread_over(int64_t calls, int64_t most) {
    quota_ = smaller(ceil_div(pairs_, larger(calls - count_, 1)), most);
  }

  // For the next call.
  Prefetch& next() {
    for (; started_ < count_ && pairs_left_ <= 0; ++started_)
      current_ = walks_[started_], pairs_left_ = current_.quota;
    current_.quota = smaller(quota_, pairs_left_), pairs_left_ -= current_.quota;
    return current_;
  }

 private:
  static constexpr int kMostWalks = 24;  // further ones are left to the hardware

  union {
    Prefetch walks_[kMostWalks];
  };
  Prefetch current_;
  int count_ = 0, started_ = 0;
  int64_t pairs_ = 0, quota_ = 0, pairs_left_ = 0;
};

}  // namespace myops::cpu
