// Winograd's minimal filtering, from Lavin and Gray (2016). F(2, 3) interpolates at 0, 1, -1 and
// infinity, and F(4, 3) also at 2 and -2. Each transform is applied along one side, then the other.
#include "cpu/conv/winograd.h"

#include "math/simd/mul_add.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
constexpr int N = kCount<V>;

MYOPS_INLINE V plus_times(V sum, float factor, V x) {
  return mul_add(splat<V>(factor), x, sum);
}

template <int Results>
struct Filtering;

template <>
struct Filtering<2> {
  static MYOPS_INLINE void weights(V (&to)[4], const V (&g)[3]) {
    const V ends = (g[0] + g[2]) * 0.5f;
    to[0] = g[0], to[3] = g[2];
    to[1] = plus_times(ends, 0.5f, g[1]), to[2] = plus_times(ends, -0.5f, g[1]);
  }

  static MYOPS_INLINE void input(V (&to)[4], const V (&d)[4]) {
    to[0] = d[0] - d[2], to[1] = d[1] + d[2], to[2] = d[2] - d[1], to[3] = d[3] - d[1];
  }

  static MYOPS_INLINE void output(V (&to)[2], const V (&m)[4]) {
    to[0] = m[0] + (m[1] + m[2]), to[1] = (m[1] - m[2]) + m[3];
  }
};

template <>
struct Filtering<4> {
  static MYOPS_INLINE void weights(V (&to)[6], const V (&g)[3]) {
    const V near = (g[0] + g[2]) * (-1.0f / 6), far = plus_times(g[0], 4, g[2]) * (1.0f / 24);
    to[0] = g[0] * 0.25f, to[5] = g[2];
    to[1] = plus_times(near, -1.0f / 6, g[1]), to[2] = plus_times(near, 1.0f / 6, g[1]);
    to[3] = plus_times(far, 1.0f / 12, g[1]), to[4] = plus_times(far, -1.0f / 12, g[1]);
  }

  static MYOPS_INLINE void input(V (&to)[6], const V (&d)[6]) {
    const V even = plus_times(d[4], -4, d[2]), odd = plus_times(d[3], -4, d[1]);
    const V far_even = d[4] - d[2], far_odd = d[3] - d[1];
    to[0] = plus_times(far_even, 4, d[0] - d[2]), to[5] = plus_times(d[5] - d[3], -4, far_odd);
    to[1] = even + odd, to[2] = even - odd;
    to[3] = plus_times(far_even, 2, far_odd), to[4] = plus_times(far_even, -2, far_odd);
  }

  static MYOPS_INLINE void output(V (&to)[4], const V (&m)[6]) {
    const V even = m[1] + m[2], odd = m[1] - m[2], far_even = m[3] + m[4], far_odd = m[3] - m[4];
    to[0] = m[0] + even + far_even, to[1] = plus_times(odd, 2, far_odd);
    to[2] = plus_times(even, 4, far_even), to[3] = plus_times(odd, 8, far_odd) + m[5];
  }
};

// Reads and writes row by row.
template <int To, int From, void (&Transform)(V (&)[To], const V (&)[From]), class Read,
          class Write>
MYOPS_INLINE void along_both_sides(Read read, Write write) {
  V halfway[From][To];
  unroll<From>([&](auto y) MYOPS_LAMBDA {
    V row[From];
    unroll<From>([&](auto x) MYOPS_LAMBDA { row[x] = read(y, x); });
    Transform(halfway[y], row);
  });
  unroll<To>([&](auto x) MYOPS_LAMBDA {
    V column[From], finished[To];
    unroll<From>([&](auto y) MYOPS_LAMBDA { column[y] = halfway[y][x]; });
    Transform(finished, column);
    unroll<To>([&](auto y) MYOPS_LAMBDA { write(y, x, finished[y]); });
  });
}

// Or GCC keeps every multiple of the stride, on the stack.
template <class T>
MYOPS_INLINE T* then_advanced(T*& pointer, int64_t stride) {
  T* const before = pointer;
  pointer += stride;
  asm("" : "+r"(pointer));
  return before;
}

// Positions are numbered in the order in which the first two transforms write them, which is
// column by column. The third reads them in that order too, so its sides are swapped.
template <int Results>
void transform_weights(const Positions& to, const float* const (&given)[9], int64_t channel_stride,
                       int64_t channels, int64_t filters) {
  const auto [data, stride, row_stride] = to;
  const float* taps[9];
  unroll<9>([&](auto i) MYOPS_LAMBDA { taps[i] = given[i]; });
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t filter = 0; filter < filters; filter += N) {
      const int64_t offset = channel * channel_stride + filter;
      float* position = data + channel * row_stride + filter;
      along_both_sides<Results + 2, 3, Filtering<Results>::weights>(
          [&](int y, int x) MYOPS_LAMBDA { return load<V>(taps[3 * y + x] + offset); },
          [&, stride = stride](int, int, V value)
              MYOPS_LAMBDA { store(then_advanced(position, stride), value); });
    }
  }
}

template <int Results>
void transform_input(const Positions& to, const TileLine& given) {
  constexpr int kSide = Results + 2;
  const TileLine line = given;
  const Positions target = to;
  const auto bits_inside = [](Range inside, int64_t first) {
    const int64_t begin = smaller(larger(inside.first - first, 0), kSide),
                  end = smaller(larger(inside.end() - first, 0), kSide);
    return (1u << end) - (1u << begin);
  };
  constexpr unsigned kAll = (1 << kSide) - 1;
  const unsigned rows = bits_inside(line.rows, 0);
  for (int64_t tile = 0; tile < line.tiles; ++tile) {
    const unsigned cols = bits_inside(line.cols, tile * Results);
    const auto transform = [&](auto is_inside, int64_t channel, auto... partial) MYOPS_LAMBDA {
      const float *row = line.corner + tile * Results * line.pixel_stride + channel, *pixel = row;
      float* position = target.data + tile * target.row_stride + channel;
      along_both_sides<kSide, kSide, Filtering<Results>::input>(
          [&](int y, int x) MYOPS_LAMBDA {
            if (x == 0) pixel = then_advanced(row, line.row_stride);
            const float* const from = then_advanced(pixel, line.pixel_stride);
            return is_inside(y, x) ? load_as<V>(from, partial...) : V{};
          },
          [&](int, int, V value)
              MYOPS_LAMBDA { store(then_advanced(position, target.stride), value); });
    };
    const auto always = [](int, int) MYOPS_LAMBDA { return true; };
    const auto by_bits = [=](int y, int x) MYOPS_LAMBDA { return rows >> y & 1 && cols >> x & 1; };
    int64_t channel = 0;
    for (; channel + N <= line.channels; channel += N)
      (rows & cols) == kAll ? transform(always, channel) : transform(by_bits, channel);
    if (channel < line.channels) transform(by_bits, channel, line.channels - channel);
  }
}

template <int Results>
bool transform_output(float* to, int64_t pixel_stride, int rows, int64_t cols,
                      const Positions& given, int64_t filters) {
  const Positions from = given;
  const int64_t line_stride = cols * pixel_stride;
  Vec<int32_t> largest{};  // a NaN has the largest bits
  for (int64_t col = 0; col < cols; col += Results) {
    const auto transform = [&](auto is_inside, int64_t filter) MYOPS_LAMBDA {
      const float* position = from.data + col / Results * from.row_stride + filter;
      float* const corner = to + col * pixel_stride + filter;
      V total{};
      along_both_sides<Results, Results + 2, Filtering<Results>::output>(
          [&](int, int) MYOPS_LAMBDA { return load<V>(then_advanced(position, from.stride)); },
          [&](int x, int y, V value) MYOPS_LAMBDA {
            total = x + y == 0 ? value : total + value;
            if (is_inside(y, x)) store(corner + y * line_stride + x * pixel_stride, value);
          });
      const auto is_filter = lane_numbers<Vec<int32_t>>() < int32_t(filters - filter);
      largest = max(largest, Vec<int32_t>(total) & INT32_MAX & is_filter);
    };
    const int width = smaller(Results, cols - col);
    for (int64_t filter = 0; filter < filters; filter += N) {
      rows == Results&& width == Results
          ? transform([](int, int) MYOPS_LAMBDA { return true; }, filter)
          : transform([=](int y, int x) MYOPS_LAMBDA { return y < rows && x < width; }, filter);
    }
  }
  return largest_lane(largest) < bit_cast<int32_t>(std::numeric_limits<float>::infinity());
}

template <int Results>
constexpr WinogradKernels kKernels{Results, transform_weights<Results>, transform_input<Results>,
                                   transform_output<Results>};

}  // namespace

const WinogradKernels* winograd_kernels(int results) {
  return results == 2 ? &kKernels<2> : &kKernels<4>;
}

}  // namespace myops::MYOPS_ISA
