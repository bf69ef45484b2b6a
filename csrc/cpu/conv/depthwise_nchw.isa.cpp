// Depthwise convolution with vectors along the rows. A tile's pixels lie below each other.
#include "cpu/conv/depthwise_tile.h"

namespace myops::MYOPS_ISA {
namespace {

// Returns the first row that is there.
template <class T>
MYOPS_INLINE int64_t stage_rows(const DepthwisePlane& p) {
  using L = WideLane<T>;
  using V = Vec<L>;
  const auto [first, count] = p.high.read_inside();
  L* to = as<L>(p.staged) + larger(-p.wide.first, 0);
  for (int64_t row = first; row < first + count; ++row, to += p.staged_stride) {
    const T* const from = as<T>(p.input) + row * p.row_stride;
    each_whole_vector<V>(p.wide.size,
                         [=](int64_t x) MYOPS_LAMBDA { store(to + x, load_as<V>(from + x)); });
  }
  return first;
}

template <class T, int Taps, int Step, int LaneStep>
void convolve_plane(const DepthwisePlane& given, Prefetch (&walks)[2]) {
  using L = WideLane<T>;
  using V = Vec<L>;
  constexpr int N = kCount<V>;
  const DepthwisePlane p = given;
  const int64_t first_row = stage_rows<T>(p), cols = p.wide.pixels;
  alignas(kLineBytes) L weights[kRunLength * N];
  for (int64_t x = 0, at = 0; x < p.wide.taps; ++x) {
    for (int64_t y = 0; y < p.high.taps; ++y, at += N)
      store(weights + at, splat<V>(load_as<L>(as<T>(p.weights) + y * p.weight_strides[0] +
                                              x * p.weight_strides[1])));
  }
  const V bias = splat<V>(p.bias ? load_as<L>(as<T>(p.bias)) : L(-0.0));
  for (int64_t row = 0; row < p.high.pixels; row += kPixels) {
    const int64_t top = p.high.first + row * p.high.step,
                  rows = smaller(kPixels, p.high.pixels - row);
    const int64_t end = smaller(p.high.size - top, p.high.extent(rows));
    for (int64_t done = 0; done < cols; done += N) {
      const int64_t col = smaller(done, cols - N);
      const L* x = as<L>(p.staged) + (top - first_row) * p.staged_stride + larger(p.wide.first, 0) +
                   col * LaneStep;
      fetch_quotas(walks);
      V sums[kPixels] = {};
      for (int64_t tap = 0; tap < p.wide.taps; ++tap, x += p.wide.dilation)
        add_row<Taps, Step, LaneStep>(sums, x, p.staged_stride, -top, end,
                                      weights + tap * p.high.taps * N, N, p.high);
      T* out = as<T>(p.out) + row * cols + col;
      unroll<kPixels>([&](auto i) MYOPS_LAMBDA {
        if (i < rows) store_as(out, sums[i] + bias);
        out += cols;
      });
    }
  }
}

}  // namespace

PlaneKernel plane_kernel(DType dtype, const Slide& high, const Slide& wide) {
  return visit_float(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return with_known_taps(high, wide.taps, [&](auto taps, auto step) -> PlaneKernel {
      if constexpr (taps > 0) {
        if (step == wide.step) return convolve_plane<T, taps, step, step>;
      }
      return wide.step == 1 ? convolve_plane<T, 0, 0, 1> : convolve_plane<T, 0, 0, 2>;
    });
  });
}

}  // namespace myops::MYOPS_ISA
