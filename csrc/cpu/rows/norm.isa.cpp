// layer_norm and its gradients, RMSNorm and group_norm.
#include "cpu/rows/moments.h"

namespace myops::MYOPS_ISA {
namespace {

// Measures the rows, and writes their mean and rstd. A normalized value is then d * gain + rest.
template <class T, Direction Way, bool Centres>
struct Normalizer {
  using L = Computed<T>;
  using V = Vec<L>;

  const T* x;
  T* out;
  const L* weight;
  const L* bias;
  Walk<L, Way> walk;
  Moments<T, L, Centres> moments;
  L* gain;
  L* rest;

  MYOPS_INLINE Normalizer(const Bundle& bundle, const RowOperands& operands, int64_t pooled = 1)
      : x(as<T>(operands.inputs[0])),
        out(as<T>(operands.out)),
        weight(as<L>(operands.weight)),
        bias(as<L>(operands.bias)),
        walk(bundle),
        moments(walk, 1),
        gain(walk.template array<L>()),
        rest(walk.template array<L>()) {
    const double eps = operands.eps;
    moments.measure(walk, x, pooled, &eps);
    walk.each_row([&](int64_t row) MYOPS_LAMBDA {
      const Doubles variance = load<Doubles>(moments.variance + row);
      const Doubles offset = load<Doubles>(moments.offset + row);
      const Doubles scale = load_as<Doubles>(moments.scale + row);
      // A constant row's scale does not matter, and might take eps out of the range.
      const Doubles factor = variance == 0 ? splat<Doubles>(1) : scale;
      const Doubles slope = 1 / sqrt(variance + eps * factor * factor);
      store_as(gain + row, slope);
      if constexpr (Centres) {
        store_as(rest + row, -offset * slope);
        store_as(as<L>(operands.rstd) + row, slope * factor);
        store_as(as<L>(operands.mean) + row,
                 (load_as<Doubles>(moments.shift + row) + offset) / scale);
      }
    });
  }

  static MYOPS_INLINE V normalized(V x, V scale, V shift, V gain, V rest) {
    const V d = Moments<T, L, Centres>::shifted(x, scale, shift);
    return Centres ? mul_add(d, gain, rest) : d * gain;
  }

  // Writes affine(place, normalized value, values of `arrays`...).
  template <class Affine, class... Arrays>
  MYOPS_INLINE void write(Affine affine, const Arrays*... arrays) const {
    const auto body = [&](auto at, V scale, V shift, V gain, V rest, auto... values) MYOPS_LAMBDA {
      at.write(out, affine(at, normalized(at.read(x), scale, shift, gain, rest), values...));
    };
    walk.each(body, moments.scale, moments.shift, gain, rest, arrays...);
  }
};

template <class T, bool Centres>
void layer_norm(const Bundle& bundle, const RowOperands& operands) {
  const Normalizer<T, Direction::Along, Centres> rows(bundle, operands);
  const auto *weight = rows.weight, *bias = rows.bias;
  if (Centres && weight && bias) {
    return rows.write([=](auto at, auto y) MYOPS_LAMBDA {
      return mul_add(y, at.at_position(weight), at.at_position(bias));
    });
  }
  rows.write([=](auto at, auto y) MYOPS_LAMBDA {
    return weight ? y * at.at_position(weight) : Centres && bias ? y + at.at_position(bias) : y;
  });
}

// A row is a group, with one channel after the other.
template <class T>
void group_norm(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  const Normalizer<T, Direction::Along, true> groups(bundle, operands);
  const int64_t channels = operands.channels_per_group, pixels = bundle.length / channels;
  if (pixels == 1) {
    return groups.write([&](auto at, V y) MYOPS_LAMBDA {
      return mul_add(y, at.read_kept(groups.weight), at.read_kept(groups.bias));
    });
  }
  for (int64_t row = 0; row < bundle.rows; ++row) {
    const int64_t start = row * bundle.length;
    const Walk<L, Direction::Along> walk(
        Bundle{channels, pixels, pixels, bundle.readable - start, nullptr});
    const T* const x = groups.x + start;
    T* const out = groups.out + start;
    const V scale = splat<V>(groups.moments.scale[row]),
            shift = splat<V>(groups.moments.shift[row]);
    const V gain = splat<V>(groups.gain[row]), rest = splat<V>(groups.rest[row]);
    const auto write = [&](auto at, V weight, V bias) MYOPS_LAMBDA {
      at.write(out, mul_add(groups.normalized(at.read(x), scale, shift, gain, rest), weight, bias));
    };
    walk.each(write, groups.weight + row * channels, groups.bias + row * channels);
  }
}

// A row is a channel, and those of a group lie side by side.
template <class T>
void group_norm_channels_last(const Bundle& bundle, const RowOperands& operands) {
  const Normalizer<T, Direction::Across, true> channels(bundle, operands,
                                                        operands.channels_per_group);
  channels.write([](auto, auto y, auto weight, auto bias)
                     MYOPS_LAMBDA { return mul_add(y, weight, bias); },
                 channels.weight, channels.bias);
}

// With the normalized input y and g = gradient * weight: rstd (g - mean of g - y mean of g y).
// The given mean is rounded, maybe to 16 bits, so y is centred once more.
template <class T>
void layer_norm_backward(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  const T* const gradient = as<T>(operands.inputs[0]);
  const T* const x = as<T>(operands.inputs[1]);
  const L* const weight = as<L>(operands.weight);
  T* const out = as<T>(operands.out);
  Walk<L, Direction::Along> walk(bundle);
  // Each pass fetches for the next, unless the hardware runs that far ahead by itself, or the
  // rows and their parameters' sums would push each other out of L2.
  const bool fetches = !cpu::this_cpu.prefetches_across_pages() &&
                       16 * bundle.length * int64_t{sizeof(L)} <= cpu::this_cpu.l2_bytes;
  // Halved, the distance from the mean cannot overflow.
  const auto half_distance = [=](auto at, V mean) MYOPS_LAMBDA {
    return mul_add(at.read(x), splat<V>(0.5), L{-0.5} * mean);
  };
  double* const of_y = walk.totals();
  double* const of_g = walk.totals();
  double* const of_gy = walk.totals();
  const auto add = [=](auto at, V* sums, V mean, V rstd) MYOPS_LAMBDA {
    const V y = at.inside(half_distance(at, mean) * (rstd + rstd));
    const V g = at.inside(at.read(gradient)) * at.at_position(weight);
    if (fetches && out) at.fetch(out);
    sums[0] += y, sums[1] += g, sums[2] = mul_add(g, y, sums[2]);
  };
  walk.sum({of_y, of_g, of_gy}, add, as<L>(operands.mean), as<L>(operands.rstd));

  L* const centring = walk.template array<L>();
  L* const slope = walk.template array<L>();
  L* const intercept = walk.template array<L>();
  const double share = -1.0 / bundle.length;
  walk.each_row([=](int64_t row) {
    const Doubles y = load<Doubles>(of_y + row) * share, g = load<Doubles>(of_g + row) * share;
    store_as(centring + row, y);
    store_as(intercept + row, g);
    store_as(slope + row, load<Doubles>(of_gy + row) * share + y * g);
  });
  L* const of_weight = as<L>(operands.gradients);
  L* const of_bias = of_weight ? of_weight + padded(bundle.length) : nullptr;
  const auto write = [=](auto at, V mean, V rstd, V centring, V slope, V intercept) MYOPS_LAMBDA {
    const V y = mul_add(half_distance(at, mean), rstd + rstd, centring), g = at.read(gradient);
    if (out) at.write(out, mul_add(y, slope, mul_add(g, at.at_position(weight), intercept)) * rstd);
    if (fetches) at.fetch_next(x), at.fetch_next(gradient);
    if (!of_weight) return;
    store(of_weight + at.position, mul_add(g, y, load<V>(of_weight + at.position)));
    store(of_bias + at.position, g + load<V>(of_bias + at.position));
  };
  walk.each(write, as<L>(operands.mean), as<L>(operands.rstd), centring, slope, intercept);
}

}  // namespace

RowKernel norm_kernel(RowFunction function, DType dtype, Direction direction) {
  return visit_float(dtype, [=](auto tag) -> RowKernel {
    using T = typename decltype(tag)::type;
    if (function == RowFunction::LayerNorm) return layer_norm<T, true>;
    if (function == RowFunction::RmsNorm) return layer_norm<T, false>;
    if (function == RowFunction::LayerNormBackward) return layer_norm_backward<T>;
    return direction == Direction::Along ? group_norm<T> : group_norm_channels_last<T>;
  });
}

}  // namespace myops::MYOPS_ISA
