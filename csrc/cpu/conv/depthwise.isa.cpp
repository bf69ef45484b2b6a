// Depthwise convolution with vectors along the channels.
#include "cpu/conv/depthwise_tile.h"
#include "cpu/epilogue/piecewise.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T, int Taps, int Step>
void convolve_band(const DepthwiseBand& given, Prefetch (&walks)[2]) {
  using L = WideLane<T>;
  using V = Vec<L>;
  const DepthwiseBand b = given;
  for (int64_t row = 0; row < b.high.pixels; ++row) {
    const int64_t top = b.high.first + row * b.high.step;
    int64_t first_tap = 0, end_tap = b.high.taps;
    while (first_tap < end_tap && top + first_tap * b.high.dilation < 0) ++first_tap;
    while (first_tap < end_tap && top + (end_tap - 1) * b.high.dilation >= b.high.size) --end_tap;
    for (int64_t col = 0; col < b.wide.pixels; col += kPixels) {
      const int64_t left = b.wide.first + col * b.wide.step, pixels = b.wide.pixels - col;
      const int64_t corner =
          (top + first_tap * b.high.dilation) * b.row_stride + left * b.pixel_stride;
      for (int64_t done = 0; done < b.channels; done += kCount<V>) {
        const int64_t channel = smaller(done, b.channels - kCount<V>);
        const T* x = as<T>(b.input) + corner + channel;
        const L* weights = as<L>(b.weights) + first_tap * b.wide.taps * b.weight_stride + channel;
        fetch_quotas(walks);
        V sums[kPixels] = {}, earlier[kPixels];
        bool has_earlier = false;
        for (int64_t tap = first_tap, chain = b.wide.taps; tap < end_tap;
             ++tap, chain += b.wide.taps) {
          if (Taps == 0 && chain > kRunLength) {
            unroll<kPixels>([&](auto i) MYOPS_LAMBDA {
              earlier[i] = has_earlier ? earlier[i] + sums[i] : sums[i], sums[i] = V{};
            });
            has_earlier = true, chain = b.wide.taps;
          }
          add_row<Taps, Step>(sums, x, b.pixel_stride, -left, b.wide.size - left, weights,
                              b.weight_stride, b.wide);
          x += b.high.dilation * b.row_stride, weights += b.wide.taps * b.weight_stride;
        }
        if (has_earlier) unroll<kPixels>([&](auto i) MYOPS_LAMBDA { sums[i] += earlier[i]; });
        if (b.bias) {
          const V scale = load<V>(as<L>(b.scale) + channel),
                  bias = load<V>(as<L>(b.bias) + channel);
          unroll<kPixels>([&](auto pixel)
                              MYOPS_LAMBDA { sums[pixel] = mul_add(sums[pixel], scale, bias); });
          with_piecewise(b.activation, [&](auto kind) MYOPS_LAMBDA {
            unroll<kPixels>([&](auto pixel) MYOPS_LAMBDA {
              sums[pixel] = piecewise<kind>(sums[pixel], splat<V>(b.activation.slope));
            });
          });
        }
        const auto write = [&](auto* out) MYOPS_LAMBDA {
          out += row * b.out_row_stride + col * b.out_pixel_stride + channel;
          unroll<kPixels>([&](auto pixel) MYOPS_LAMBDA {
            if (pixel < pixels) store_as(out, sums[pixel]);
            out += b.out_pixel_stride;
          });
        };
        kIsHalfWidth<T> && !b.is_out_wide ? write(as<T>(b.out)) : write(as<L>(b.out));
      }
    }
  }
}

constexpr int kMostGradientTaps = 9;  // at once: their offsets fill the general registers

template <class L, int Taps>
void add_gradient_taps(const DepthwiseGradientBand& b, int64_t first_tap, int64_t channel) {
  using V = Vec<L>;
  const int64_t channels = b.channels, step = b.wide.step * channels;
  int64_t offsets[Taps];
  unroll<Taps>([&](auto i) MYOPS_LAMBDA {
    const int64_t tap = first_tap + i;
    offsets[i] =
        (tap / b.wide.taps * b.high.dilation * b.input_cols + tap % b.wide.taps * b.wide.dilation) *
        channels;
  });
  V sums[Taps] = {};
  const auto flush = [&]() MYOPS_LAMBDA {
    unroll<Taps>([&](auto i) MYOPS_LAMBDA {
      L* const total = as<L>(b.sums) + (first_tap + i) * channels + channel;
      store(total, load<V>(total) + sums[i]);
      sums[i] = V{};
    });
  };
  const L* gradient = as<L>(b.gradient) + channel;
  int64_t room = kShortRunLength;
  for (int64_t row = 0; row < b.high.pixels; ++row) {
    const L* x = as<L>(b.input) + row * b.high.step * b.input_cols * channels + channel;
    for (int64_t left = b.wide.pixels; left > 0;) {
      const int64_t count = smaller(left, room);
      for (const L* end = gradient + count * channels; gradient != end;
           gradient += channels, x += step) {
        const V factor = load<V>(gradient);
        unroll<Taps>([&](auto i) MYOPS_LAMBDA {
          sums[i] = accumulate(load<V>(x + offsets[i]), factor, sums[i]);
        });
      }
      left -= count, room -= count;
      if (room == 0) flush(), room = kShortRunLength;
    }
  }
  flush();
}

template <class L>
void add_gradient(const DepthwiseGradientBand& b) {
  const int64_t taps = b.high.taps * b.wide.taps,
                at_once = ceil_div(taps, ceil_div(taps, kMostGradientTaps));
  for (int64_t channel = 0; channel < b.channels; channel += kLanes<L>) {
    for (int64_t tap = 0; tap < taps; tap += at_once) {
      with_constant<kMostGradientTaps>(smaller(at_once, taps - tap), [&](auto count) {
        add_gradient_taps<L, count>(b, tap, channel);
      });
    }
  }
}

}  // namespace

DepthwiseKernel depthwise_kernel(DType input, const Slide& high, const Slide& wide) {
  return visit_float(input, [&](auto tag) {
    return with_known_taps(wide, high.taps, [](auto taps, auto step) -> DepthwiseKernel {
      return convolve_band<typename decltype(tag)::type, taps, step>;
    });
  });
}

void add_depthwise_gradient(DType wide, const DepthwiseGradientBand& band) {
  wide == DType::Float ? add_gradient<float>(band) : add_gradient<double>(band);
}

}  // namespace myops::MYOPS_ISA
