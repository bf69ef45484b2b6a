// layer_norm and its gradients, RMSNorm and group_norm.
#include "cpu/rows/moments.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T, Direction Way, RowFunction Function>
void normalize(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  constexpr bool kCentres = Function != RowFunction::RmsNorm;
  using Measured = Moments<T, L, kCentres>;
  const T* const x = reinterpret_cast<const T*>(operands.inputs[0]);
  T* const out = reinterpret_cast<T*>(operands.out);
  const L *const weight = reinterpret_cast<const L*>(operands.weight),
                 *const bias = reinterpret_cast<const L*>(operands.bias);
  L *const mean = reinterpret_cast<L*>(operands.mean), *const rstd =
                                                           reinterpret_cast<L*>(operands.rstd);
  const double eps = operands.eps;
  Walk<L, Way> walk(bundle);
  const Measured moments(walk, 1);
  moments.measure(walk, x, Function == RowFunction::GroupNorm ? operands.group : 1, &eps);

  // The normalized value is d * gain + rest.
  L *const gain = walk.template array<L>(), *const rest = walk.template array<L>();
  walk.each_row([&](int64_t row) MYOPS_LAMBDA {
    const Doubles variance = load<Doubles>(moments.variance + row),
                  offset = load<Doubles>(moments.offset + row),
                  scale = load_as<Doubles>(moments.scale + row);
    // A constant row's scale does not matter, and might take eps out of the range.
    const Doubles factor = variance == 0 ? splat<Doubles>(1) : scale;
    Doubles slope = 1 / sqrt(variance + eps * factor * factor), intercept = -offset * slope;
    store_as(rstd + row, slope * factor);
    store_as(mean + row, (load_as<Doubles>(moments.shift + row) + offset) / scale);
    if constexpr (Function == RowFunction::GroupNorm) {
      const auto of_channel = [&](const L* values) MYOPS_LAMBDA {
        const int64_t left = bundle.rows - row;
        return left < kCount<Doubles> ? load_as<Doubles>(values + row, left)
                                      : load_as<Doubles>(values + row);
      };
      if (weight) slope *= of_channel(weight), intercept *= of_channel(weight);
      if (bias) intercept += of_channel(bias);
    }
    store_as(gain + row, slope);
    store_as(rest + row, intercept);
  });

  const auto write = [&](auto affine) MYOPS_LAMBDA {
    const auto body = [=](auto at, V scale, V shift, V gain, V rest) MYOPS_LAMBDA {
      const V d = Measured::shifted(at.read(x), scale, shift);
      at.write(out, affine(at, kCentres ? mul_add(d, gain, rest) : d * gain));
    };
    walk.each(body, moments.scale, moments.shift, gain, rest);
  };
  if constexpr (Function == RowFunction::GroupNorm) {
    write([](auto, V y) MYOPS_LAMBDA { return y; });
  } else if (kCentres && weight && bias) {
    write([=](auto at, V y)
              MYOPS_LAMBDA { return mul_add(y, at.at_position(weight), at.at_position(bias)); });
  } else {
    write([=](auto at, V y) MYOPS_LAMBDA {
      return weight ? y * at.at_position(weight) : kCentres && bias ? y + at.at_position(bias) : y;
    });
  }
}

// With the normalized input y and g = gradient * weight: rstd (g - mean of g - y mean of g y).
// The given mean is rounded, maybe to 16 bits, so y is centred once more.
template <class T>
void layer_norm_backward(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  const T *const gradient = reinterpret_cast<const T*>(operands.inputs[0]),
                 *const x = reinterpret_cast<const T*>(operands.inputs[1]);
  T* const out = reinterpret_cast<T*>(operands.out);
  const L *const weight = reinterpret_cast<const L*>(operands.weight),
                 *const mean = reinterpret_cast<const L*>(operands.mean),
                 *const rstd = reinterpret_cast<const L*>(operands.rstd);
  Walk<L, Direction::Along> walk(bundle);
  // Halved, the distance from the mean cannot overflow.
  const auto normalized = [=](auto at, V mean, V rstd) MYOPS_LAMBDA {
    return mul_add(at.read(x), splat<V>(0.5), L{-0.5} * mean) * (rstd + rstd);
  };
  const auto weighted = [=](auto at) MYOPS_LAMBDA {
    return weight ? at.read(gradient) * at.at_position(weight) : at.read(gradient);
  };
  double *const of_y = walk.totals(), *const of_g = walk.totals(), *const of_gy = walk.totals();
  const auto add = [=](auto at, V* sums, V mean, V rstd) MYOPS_LAMBDA {
    const V y = at.inside(normalized(at, mean, rstd)), g = at.inside(weighted(at));
    sums[0] += y, sums[1] += g, sums[2] = mul_add(g, y, sums[2]);
  };
  walk.sum({of_y, of_g, of_gy}, add, mean, rstd);

  L *const centre = walk.template array<L>(), *const slope = walk.template array<L>(),
           *const intercept = walk.template array<L>();
  const double count = bundle.length;
  walk.each_row([=](int64_t row) {
    const Doubles y = load<Doubles>(of_y + row) / count, g = load<Doubles>(of_g + row) / count;
    const Doubles gy = load<Doubles>(of_gy + row) / count - y * g;
    store_as(centre + row, y);
    store_as(slope + row, -gy);
    store_as(intercept + row, y * gy - g);
  });
  const auto write = [=](auto at, V mean, V rstd, V slope, V intercept) MYOPS_LAMBDA {
    at.write(out, mul_add(normalized(at, mean, rstd), slope, weighted(at) + intercept) * rstd);
  };
  if (out) walk.each(write, mean, rstd, slope, intercept);
  if (!operands.gradients) return;

  // The same elements, while the caches have them, as rows that run down the bundle.
  const Walk<L, Direction::Across> down(
      Bundle{bundle.length, bundle.rows, bundle.stride, bundle.readable, nullptr});
  down.add_to({operands.gradients, operands.gradients + 2 * padded(bundle.length)},
              [=](auto at, V* sums) MYOPS_LAMBDA {
                const V y = normalized(at, at.at_position(mean), at.at_position(rstd));
                sums[0] = mul_add(at.read(gradient), y - at.at_position(centre), sums[0]);
                sums[1] += at.read(gradient);
              });
}

}  // namespace

RowKernel norm_kernel(RowFunction function, DType dtype, Direction direction) {
  return visit_rows(dtype, direction, [=](auto tag, auto way) -> RowKernel {
    using T = typename decltype(tag)::type;
    constexpr Direction kAlong = Direction::Along;
    if (function == RowFunction::GroupNorm) return normalize<T, way, RowFunction::GroupNorm>;
    if (function == RowFunction::RmsNorm) return normalize<T, kAlong, RowFunction::RmsNorm>;
    if (function == RowFunction::LayerNorm) return normalize<T, kAlong, RowFunction::LayerNorm>;
    return layer_norm_backward<T>;
  });
}

}  // namespace myops::MYOPS_ISA
