// Quantizes a layer's input, each group of each row by itself.
#include "cpu/quantized/dtypes.h"
#include "cpu/quantized/kernels.h"
#include "cpu/quantized/rotation.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
using I = Vec<int32_t>;
constexpr int N = kCount<V>;

// Values are divided by this first, so that no sum of them overflows.
constexpr float kHeadroom = 2 * kRotated;
// Below it, 127 over the reach would overflow.
constexpr float kLeastReach = 0x1p-120f;

// Sizes are compared by their bits, among which those of a NaN are the largest.
MYOPS_INLINE I size_of(V x) {
  return I(x) & INT32_MAX;
}

// Lane i is combine() over the lanes of terms[i]: the reductions of N groups share their shuffles.
template <int Block = N / 2, class Combine>
MYOPS_INLINE I fold_each(I* terms, Combine combine) {
  if constexpr (Block == 0) {
    return terms[0];
  } else {
    unroll<Block>([&](auto i) MYOPS_LAMBDA {
      const I a = terms[i], b = terms[i + Block];
      terms[i] = combine(shuffle<AlternateBlocks<Block, 0>>(a, b),
                         shuffle<AlternateBlocks<Block, 1>>(a, b));
    });
    return fold_each<Block / 2>(terms, combine);
  }
}

// Quantizes groups N at a time. Their bytes and scales follow each other.
template <int Bits>
class Groups {
 public:
  static constexpr Grouping kGrouping{Bits};
  static constexpr int kValues = kGrouping.values(), kVectors = kValues / N;

  explicit Groups(const QuantizedRows& to) : bytes_(to.values), scales_(to.scales) {}

  template <class T>
  MYOPS_INLINE void add(const T* from, bool rotates) {
    V values[kVectors];
    unroll<kVectors>([&](auto v)
                         MYOPS_LAMBDA { values[v] = load_as<V>(from + v * N) * (1 / kHeadroom); });
    if constexpr (Bits == 8) {
      if (rotates) rotate_group(values);
    }
    I largest{};
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
      const V x = values_[count_][v] = values[v];
      largest = max(largest, size_of(x));
      // With two neighbours' sum at most 128, their products with weights of up to 255 cannot
      // saturate vpmaddubsw. Every processor follows that, so that all give the same result.
      if (Bits == 8) largest = max(largest, size_of(x + shuffle<SwapBlocks<1>>(x, x)));
    });
    terms_[count_] = largest;
    if (++count_ == N) flush();
  }

  void flush() {
    const I largest = fold_each(terms_, [](I a, I b) MYOPS_LAMBDA { return max(a, b); });
    const V reach = V(max(largest, I(splat<V>(kLeastReach)))), inverse = 127 / reach;
    const V scale = is_finite(reach) ? reach * (kHeadroom / 127) : splat<V>(NAN);
    for (int group = 0; group < count_; ++group, bytes_ += kValues) {
      Vec<uint32_t> sum{};
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
        const V rounded = values_[group][v] * inverse[group] + kSumOrigin;
        store_as(bytes_ + v * N, I(rounded));
        sum += bits_of(rounded);
      });
      terms_[group] = I(sum);
    }
    const auto sums =
        fold_each(terms_, [](I a, I b) MYOPS_LAMBDA { return I(bits_of(a) + bits_of(b)); });
    constexpr uint32_t kOrigin = kSumOriginBits;
    const I start = I(kOrigin - kGrouping.zero() * (bits_of(sums) - kValues * kOrigin));
    for (int group = 0; group < count_; ++group) *scales_++ = {start[group], scale[group]};
    count_ = 0;
  }

 private:
  V values_[N][kVectors];
  I terms_[N] = {};
  int count_ = 0;
  int8_t* bytes_;
  GroupScale* scales_;
};

template <int Bits, class T>
void quantize(const QuantizedRows& to, const Matrices& from, int64_t rows, int64_t k) {
  constexpr int kValues = Grouping{Bits}.values();
  Groups<Bits> groups(to);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < k; first += kValues) {
      const T* source = &from.at<T>(0, row, first);
      T staged[kValues];
      if (from.col_stride != 1 || first + kValues > k) {
        for (int i = 0; i < kValues; ++i)
          staged[i] = first + i < k ? source[i * from.col_stride] : T{};
        source = staged;
      }
      groups.add(source, Grouping{Bits}.rotates(k - first));
    }
  }
  groups.flush();
}

}  // namespace

void quantize_rows(const QuantizedRows& to, Grouping grouping, const Matrices& from, int64_t rows,
                   int64_t k) {
  visit_narrow_float(from.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    grouping.bits == 8 ? quantize<8, T>(to, from, rows, k) : quantize<4, T>(to, from, rows, k);
  });
}

}  // namespace myops::MYOPS_ISA
