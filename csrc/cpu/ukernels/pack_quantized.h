// The packer that quantizes a layer's input, each group of each row by itself.
#pragma once

#include "cpu/formats/group_math.h"
#include "cpu/ukernels/vectors.h"

namespace myops::MYOPS_ISA::quantizing {

// A step of a packed row: signed bytes, padded with zeros to a whole group.
template <const Grouping& G>
struct PackedGroup {
  int8_t values[G.values];
  int32_t start;  // kSumOriginBits, less what the weights' stored zero adds to the sum
  float scale;    // NaN if a value is not finite
};

using V = Vec<float>;
using I = Vec<int32_t>;
constexpr int N = kCount<V>;

// Values are divided by this first, so that no sum of them overflows.
constexpr float kHeadroom = 2 * kRotated;
// Below it, 127 over the reach would overflow.
constexpr float kLeastReach = 0x1p-120f;

// Quantizes groups N at a time.
template <const Grouping& G>
class Groups {
 public:
  static constexpr int kValues = G.values, kVectors = kValues / N;

  template <class T>
  MYOPS_INLINE void add(PackedGroup<G>* to, const T* from, const BFloat16* balance, bool is_whole) {
    V values[kVectors];
    unroll<kVectors>([&](auto v)
                         MYOPS_LAMBDA { values[v] = load_as<V>(from + v * N) * (1 / kHeadroom); });
    if (balance)
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA { values[v] *= load_widened<V>(balance + v * N); });
    if constexpr (G.is_rotated) {
      if (is_whole) rotate_group(values);
    }
    I largest{};
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
      const V x = values_[count_][v] = values[v];
      largest = max(largest, size_of(x));
      // With two neighbours' sum at most 128, their products with weights of up to 255 cannot
      // saturate vpmaddubsw. Every processor follows that, so that all give the same result.
      if (G.exceeds_int8()) largest = max(largest, size_of(x + shuffle<SwapBlocks<1>>(x, x)));
    });
    terms_[count_] = largest, targets_[count_] = to;
    if (++count_ == N) flush();
  }

  void flush() {
    const I largest = fold_each<N>(terms_, [](I a, I b) MYOPS_LAMBDA { return max(a, b); });
    const V reach = V(max(largest, I(splat<V>(kLeastReach)))), inverse = 127 / reach;
    const V scale = is_finite(reach) ? reach * (kHeadroom / 127) : splat<V>(NAN);
    for (int group = 0; group < count_; ++group) {
      int8_t* const bytes = targets_[group]->values;
      Vec<uint32_t> sum{};
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
        const V rounded = values_[group][v] * inverse[group] + kSumOrigin;
        store_as(bytes + v * N, I(rounded));
        sum += bits_of(rounded);
      });
      terms_[group] = I(sum);
    }
    const auto sums =
        fold_each<N>(terms_, [](I a, I b) MYOPS_LAMBDA { return I(bits_of(a) + bits_of(b)); });
    constexpr uint32_t kOrigin = kSumOriginBits;
    const I start = I(kOrigin - G.zero * (bits_of(sums) - kValues * kOrigin));
    for (int group = 0; group < count_; ++group)
      targets_[group]->start = start[group], targets_[group]->scale = scale[group];
    count_ = 0;
  }

 private:
  V values_[N][kVectors];
  I terms_[N] = {};
  int count_ = 0;
  PackedGroup<G>* targets_[N];
};

template <const Grouping& G>
void pack_balanced(char* to, int64_t row_bytes, const Matrices& from, int64_t rows, int64_t depth,
                   const BFloat16* balance) {
  Groups<G> groups;
  visit_narrow_float(from.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    for (int64_t row = 0; row < rows; ++row) {
      auto* group = as<PackedGroup<G>>(to + row * row_bytes);
      for (int64_t first = 0; first < depth; first += G.values) {
        const T* source = &from.at<T>(0, row, first);
        const bool is_whole = first + G.values <= depth;
        T staged[G.values];
        if (from.col_stride != 1 || !is_whole) {
          for (int i = 0; i < G.values; ++i)
            staged[i] = first + i < depth ? source[i * from.col_stride] : T{};
          source = staged;
        }
        groups.add(group++, source, balance ? balance + first : nullptr, is_whole);
      }
    }
  });
  groups.flush();
}

template <const Grouping& G>
int pack_a(char* to, int64_t row_bytes, const Matrices& from, int64_t rows, int64_t depth) {
  pack_balanced<G>(to, row_bytes, from, rows, depth, nullptr);
  return kAnyValues;
}

}  // namespace myops::MYOPS_ISA::quantizing
