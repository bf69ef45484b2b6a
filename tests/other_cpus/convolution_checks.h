// Checks convolution and pooling through their drivers, against their definitions.
#pragma once

#include "cpu/conv/convolution.h"
#include "cpu/pooling/pooling.h"
#include "row_checks.h"

namespace {

template <class T>
struct Images : Sample<T> {
  Volume volume;

  Images(int64_t count, int64_t channels, int64_t side, bool has_channels_last, double scale = 1)
      : Sample<T>(count * channels * side * side) {
    for (size_t i = 0; i < this->stored.size(); ++i)
      MYOPS_ISA::store_as(&this->stored[i], Computed<T>((*this)[i] * scale));
    const int64_t pixel = has_channels_last ? channels : 1;
    volume = {
        this->data(),
        {count, channels, 1, side, side},
        {channels * side * side, has_channels_last ? 1 : side * side, 0, side * pixel, pixel}};
  }

  int64_t at(int64_t image, int64_t channel, int64_t y, int64_t x) const {
    return image * volume.strides[0] + channel * volume.strides[1] + y * volume.strides[3] +
           x * volume.strides[4];
  }
};

// 3 x 3 with padding: the result, and the gradients of the input and the weight.
template <class T>
void check_convolution(int64_t groups, int64_t channels, int64_t filters, int64_t side,
                       int64_t stride, bool is_last) {
  const int64_t results = (side - 1) / stride + 1;
  Images<T> x(2, groups * channels, side, is_last),
      weight(groups * filters, channels, 3, is_last, 0.1),
      g(2, groups * filters, results, is_last, 0.1), out(2, groups * filters, results, is_last),
      of_x(2, groups * channels, side, is_last), of_weight(groups * filters, channels, 3, is_last);
  const auto operands = [&](const Images<T>& a, const Images<T>& b, const Images<T>& c) {
    return ConvolutionOperands{
        x.kDType, a.volume, b.volume, c.volume, {{}, {stride, 1, 1}, {stride, 1, 1}}, groups};
  };
  cpu::convolve({operands(x, weight, out)});
  cpu::convolve({operands(g, weight, of_x), /*is_transposed=*/true});
  cpu::find_weight_gradient({operands(x, of_weight, g)});
  // The references are in double, since emulated long doubles are slow.
  const auto doubles = [](const Images<T>& own) {
    std::vector<double> values(own.stored.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = own[i];
    return values;
  };
  const std::vector<double> xs = doubles(x), ws = doubles(weight), gs = doubles(g);
  std::vector<double> sums[] = {std::vector<double>(gs.size()), std::vector<double>(xs.size()),
                                std::vector<double>(ws.size())};
  for (int64_t place = 0; place < 2 * results * results; ++place) {
    const int64_t image = place / results / results, row = place / results % results,
                  col = place % results;
    for (int64_t term = 0; term < groups * filters * channels * 9; ++term) {
      const int64_t filter = term / 9 / channels, channel = term / 9 % channels;
      const int64_t y = row * stride - 1 + term / 3 % 3, z = col * stride - 1 + term % 3;
      if (y < 0 || y >= side || z < 0 || z >= side) continue;
      const int64_t i = x.at(image, filter / filters * channels + channel, y, z),
                    w = weight.at(filter, channel, term / 3 % 3, term % 3),
                    o = out.at(image, filter, row, col);
      sums[0][o] += xs[i] * ws[w], sums[1][i] += gs[o] * ws[w], sums[2][w] += xs[i] * gs[o];
    }
  }
  const Images<T>* const ours[] = {&out, &of_x, &of_weight};
  for (int which = 0; which < 3; ++which) {
    for (size_t i = 0; i < sums[which].size(); ++i)
      ours[which]->expect_near(i, sums[which][i], "convolution");
  }
}

// 2 x 2 windows of an odd side.
template <class T>
void check_pooling(int64_t channels, int64_t side, bool is_last) {
  const int64_t results = side / 2;
  Images<T> x(1, channels, side, is_last), out(1, channels, results, is_last);
  std::vector<int64_t> indices(out.stored.size());
  const MaxPooling::Side each{side, results, 2, {2, 0, 1}};
  cpu::pool({x.kDType, is_last ? 1 : channels, is_last ? channels : 1, each, each, x.data(),
             out.data(), indices.data()});
  for (int64_t i = 0; i < channels * results * results; ++i) {
    const int64_t channel = i / results / results, row = i / results % results, col = i % results,
                  o = out.at(0, channel, row, col);
    bool is_largest = out[o] == x[x.at(0, channel, indices[o] / side, indices[o] % side)];
    for (int tap = 0; tap < 4; ++tap)
      is_largest &= out[o] >= x[x.at(0, channel, 2 * row + tap / 2, 2 * col + tap % 2)];
    expect(is_largest && indices[o] / side / 2 == row && indices[o] % side / 2 == col, "max_pool2d",
           i);
  }
}

template <class T>
void check_images() {
  for (const bool is_last : {false, true}) {
    for (const int64_t stride : {1, 2}) {
      check_convolution<T>(2, 9, 19, 9, stride, is_last);
      check_convolution<T>(19, 1, 1, 9, stride, is_last);
      check_convolution<T>(2, 1, 1, 49, stride, is_last);
    }
    check_convolution<T>(1, 19, 21, 9, 1, is_last);  // by Winograd
    check_convolution<T>(1, 5, 3, 32, 1, is_last);   // with vectors along the pixels
    check_pooling<T>(19, 37, is_last);
  }
}

inline void check_convolutions_and_pooling() {
  check_images<float>(), check_images<double>(), check_images<BFloat16>();
}

}  // namespace
