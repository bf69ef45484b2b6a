// layer_norm and its gradients, RMSNorm and group_norm.
#include "cuda/rows/long_sums.cuh"
#include "cuda/rows/row.cuh"

namespace myops::cuda {
namespace {

// What the host works out for all rows.
struct Norm : Rows {
  double half_share;   // 1 / (2 length)
  double root_of_eps;  // of its size
  double constant_rstd;
};

// The power of two that brings `size` near 1, as far as a normal number can.
template <class L>
MYOPS_DEVICE L scale_for(L size) {
  const L bounded = at_most(at_least(size, kLeastNormal<L>), 1 / kLeastNormal<L>);
  const auto exponent = bits_of(bounded) >> kMantissaBits<L>;
  return bit_cast<L>((2 * kExponentBias<L> - exponent) << kMantissaBits<L>);
}

// A normalized value is (x * scale - shift - offset) * gain. The scale keeps the squares in range.
// The shift is the mean as a first pass finds it, and the offset what that missed.
template <class L, bool Centres>
struct Moments {
  L scale, shift = 0, offset = 0, gain, rstd;

  template <class Own, class Input>
  MYOPS_DEVICE Moments(const Norm& norm, Own& row, const Input& x) {
    const L half_share = norm.half_share, root_of_eps = norm.root_of_eps;
    using First = Array<L, 1 + Centres>;  // the largest size, and half the mean
    const auto look = [&] {
      L own = 0;
      const auto look_at = [&](L x) {
        own = std::fmax(own, fabs(x));
        return Array<L, 1>{x * half_share};
      };
      const L half_mean = row.template sums<1>(look_at, x).of[0];
      return resize<First>(Array<L, 2>{own, half_mean});
    };
    const First first =
        row.find(First{}, look, [](int i, L a, L b) { return i ? a + b : std::fmax(a, b); });
    const L largest = first.of[0], count = norm.length;
    scale = scale_for(std::fmax(largest, root_of_eps));
    L variance;
    if constexpr (Centres) {
      shift = is_finite(first.of[1]) ? first.of[1] * (2 * scale) : 0;
      const auto terms = [&](L x) { return Array<L, 2>{distance(x), distance(x) * distance(x)}; };
      const Array<L, 2> sums = row.template find_sums<2>(terms, x);
      offset = sums.of[0] / count;
      variance = squares_about_mean(sums.of[0], sums.of[1], count) / count;
    } else {
      variance = row.find_sum([&](L x) { return distance(x) * distance(x); }, x) / count;
    }
    gain = 1 / sqrt(variance + static_cast<L>(norm.job.eps * scale * scale));
    rstd = gain * scale;
    // A constant row's scale may have taken eps out of the range.
    if (variance == 0 && largest > root_of_eps) gain = rstd = norm.constant_rstd;
  }

  MYOPS_DEVICE L distance(L x) const { return Centres ? mul_add(x, scale, -shift) : x * scale; }
  MYOPS_DEVICE L normalized(L x) const { return (distance(x) - offset) * gain; }
  MYOPS_DEVICE L mean() const { return (shift + offset) / scale; }
};

template <class T, int N, RowFunction F, bool HasRuns = false>
MYOPS_KERNEL_FOR_BLOCKS((N == 4 ? 3 : kLeastBlocks<T, N>))
norm_forward(const __grid_constant__ Norm norm) {
  using L = Computed<T>;
  constexpr bool kIsGroup = F == RowFunction::GroupNorm;
  const RowJob& job = norm.job;
  Row<T, N, HasRuns> row(norm);
  const auto x = row.read(0);
  const Moments<L, F != RowFunction::RmsNorm> moments(norm, row, x);
  if (!row.is_known()) return;
  if (row.leads()) {
    store_value(job.mean, row.row, moments.mean());
    store_value(job.rstd, row.row, moments.rstd);
  }
  const int64_t first_channel = kIsGroup ? row.row * job.channels_per_group % job.channels : 0;
  const int64_t pixels = kIsGroup ? norm.length / job.channels_per_group : 1;
  const auto write = [&](int64_t at, auto pack) {
    constexpr int kWidth = kWidthOf<decltype(pack)>;
    [[maybe_unused]] const int64_t channel = !kIsGroup ? 0 : HasRuns ? at % norm.run : at / pixels;
    const auto parameter = [&](const Values& values, L absent) {
      if (values.data == nullptr) return repeated<kWidth>(absent);
      if constexpr (kIsGroup) {
        const int of_channel = kWidth == 1 ? 1 : smaller((channel + 1) * pixels - at, kWidth);
        const int64_t index = first_channel + channel;
        const L own = load_parameter<T, 1>(values, index).of[0];
        const L next = load_parameter<T, 1>(values, index + (of_channel < kWidth)).of[0];
        Array<L, kWidth> spread;
#pragma unroll
        for (int i = 0; i < kWidth; ++i) spread.of[i] = i < of_channel ? own : next;
        return spread;
      } else {
        return load_parameter<T, kWidth>(values, at);
      }
    };
    const auto affine = [&](L x, L weight, L bias) {
      return mul_add(moments.normalized(x), weight, bias);
    };
    row.write(at, mapped(affine, pack, parameter(job.weight, 1), parameter(job.bias, -0.0)));
  };
  row.each(write, x);
}

// A row's normalized input, from its given mean and rstd. The mean is rounded, maybe to 16 bits,
// so the values are centred once more.
template <class L>
struct alignas(kWidestAccess) Normalizer {
  L half_mean, twice_rstd, centring;

  // Halved, the distance from the mean cannot overflow.
  MYOPS_DEVICE L operator()(L x) const {
    return mul_add(mul_add(x, L{0.5}, -half_mean), twice_rstd, centring);
  }
};

template <class L>
struct Backward : Rows {
  Normalizer<L>* normalizers;  // for the parameters' gradients, if they are wanted
};

// With the normalized input y and g = gradient * weight: rstd (g - mean of g - y mean of g y).
template <class T, int N>
MYOPS_KERNEL_FOR_BLOCKS(N == 1 ? 1 : 2)
norm_backward(const __grid_constant__ Backward<Computed<T>> p) {
  using L = Computed<T>;
  const RowJob& job = p.job;
  Row<T, N> row(p);
  const auto x = row.read(1);
  const auto weighted = [&](int64_t at, auto gradient) {
    if (job.weight.data == nullptr) return gradient;
    return mapped([](L g, L w) { return g * w; }, gradient,
                  load_parameter<T, kWidthOf<decltype(gradient)>>(job.weight, at));
  };
  const auto g = row.changed(weighted, row.read(0));
  const int64_t own = row.has_row ? row.row : 0;
  const L rstd = load_parameter<T, 1>(job.rstd, own).of[0], count = job.length;
  Normalizer<L> y{load_parameter<T, 1>(job.mean, own).of[0] / 2, 2 * rstd, 0};
  const auto terms = [y](L g, L x) { return Array<L, 3>{y(x), g, g * y(x)}; };
  const Array<L, 3> sums = row.template find_sums<3>(terms, g, x);
  if (!row.is_known()) return;
  y.centring = -sums.of[0] / count;
  if (p.normalizers && row.leads()) p.normalizers[row.row] = y;
  if (job.out == nullptr) return;
  const L mean_of_g = sums.of[1] / count;
  const L slope = mul_add(y.centring, mean_of_g, sums.of[2] / count);
  row.write_each([=](L g, L x) { return mul_add(-y(x), slope, g - mean_of_g) * rstd; }, g, x);
}

// Its rows are the columns of the job.
template <class T, int C>
struct GradientTerms {
  using L = Computed<T>;
  static constexpr int kPack = 1, kColumns = C;
  const T *gradient, *x;
  const Normalizer<L>* normalizers;
  int64_t columns;

  struct Line {
    Array<L, C> g, y;
  };

  MYOPS_DEVICE auto sums(const Member& member, Range positions) const {
    const auto read = [&](int64_t at) {
      const int64_t offset = at * columns + member.row * C;
      return Line{load_pack<C>(gradient + offset),
                  mapped(normalizers[at], load_pack<C>(x + offset))};
    };
    const auto terms = [](const Line& line, int c) {
      return Array<L, 2>{line.g.of[c] * line.y.of[c], line.g.of[c]};
    };
    return column_sums<L, C, 2>(member, positions, read, terms);
  }
};

template <class L>
struct GradientSink {
  using Sums = Array<L, 2>;
  Values of_weight, of_bias;

  MYOPS_DEVICE void operator()(int64_t column, Sums sums) const {
    store_value(of_weight, column, sums.of[0]);
    store_value(of_bias, column, sums.of[1]);
  }
};

template <class T, int N>
void run_backward(const Rows& rows, Queue& queue) {
  using L = Computed<T>;
  const RowJob& job = rows.job;
  Backward<L> p{rows, nullptr};
  if (job.weight_gradient.data || job.bias_gradient.data)
    p.normalizers =
        reinterpret_cast<Normalizer<L>*>(queue.scratch(job.outer * sizeof(Normalizer<L>)));
  launch_stages(norm_backward<T, N>, 1, p, queue);
  if (p.normalizers == nullptr) return;
  const auto input = [&](int i) { return reinterpret_cast<const T*>(job.inputs[i]); };
  const auto sum = [&](auto columns) {
    sum_each_row(
        GradientTerms<T, decltype(columns)::value>{input(0), input(1), p.normalizers, job.length},
        GradientSink<L>{job.weight_gradient, job.bias_gradient}, job.length, job.length, job.outer,
        queue);
  };
  N > 1 && job.length % kPackedColumns<T> == 0 ? sum(Width<kPackedColumns<T>>{}) : sum(Width<1>{});
}

}  // namespace

void normalize(const RowJob& job, Queue& queue) {
  using F = RowFunction;
  with_rows_of(job, [&](auto tag, auto elements, const Rows& rows) {
    using T = typename decltype(tag)::type;
    constexpr int N = decltype(elements)::value;
    if (job.function == F::LayerNormBackward) return run_backward<T, N>(rows, queue);
    void (*kernel)(Norm) = norm_forward<T, N, F::LayerNorm>;
    if (job.function == F::RmsNorm) kernel = norm_forward<T, N, F::RmsNorm>;
    if (job.function == F::GroupNorm) kernel = norm_forward<T, N, F::GroupNorm>;
    if (rows.run > 1) kernel = norm_forward<T, 1, F::GroupNorm, true>;
    const Norm norm{rows, 0.5 / rows.length, std::sqrt(std::fabs(job.eps)), 1 / std::sqrt(job.eps)};
    launch_stages(kernel, 2, norm, queue);
  });
}

}  // namespace myops::cuda
