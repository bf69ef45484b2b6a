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
    __builtin_prefetch(to, 1), __builtin_prefetch(&to->scale, 1);
    V values[kVectors];
    unroll<kVectors>([&](auto v)
                         MYOPS_LAMBDA { values[v] = load_as<V>(from + v * N) * (1 / kHeadroom); });
    if (balance)
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA { values[v] *= load_widened<V>(balance + v * N); });
    if constexpr (G.is_rotated) {
      if (is_whole) rotate_group(values);
    }
    const int place = count_;
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA { values_[place][v] = values[v]; });
    if constexpr (!G.is_rotated) terms_[place] = reach_of(values);
    targets_[place] = to, count_ = place + 1;
    if (place + 1 == N) flush();
  }

  void flush() {
    const int count = count_;
    // In one chain with the rotation, this would overlap too little from group to group.
    for (int group = 0; G.is_rotated && group < count; ++group)
      terms_[group] = reach_of(values_[group]);
    const I largest = fold_each<N>(terms_, [](I a, I b) MYOPS_LAMBDA { return max(a, b); });
    const V reach = V(max(largest, I(splat<V>(kLeastReach))));
    alignas(kLineBytes) float inverse[N], scale[N];
    store(inverse, 127 / reach);
    store(scale, is_finite(reach) ? reach * (kHeadroom / 127) : splat<V>(NAN));
    for (int group = 0; group < count; ++group) {
      PackedGroup<G>* const to = targets_[group];
      const V factor = splat<V>(inverse[group]);
      I rounded[kVectors];
      Vec<uint32_t> sum{};
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
        sum += bits_of(rounded[v] = I(values_[group][v] * factor + kSumOrigin));
      });
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA { store_as(to->values + v * N, rounded[v]); });
      terms_[group] = I(sum), to->scale = scale[group];
    }
    const auto sums =
        fold_each<N>(terms_, [](I a, I b) MYOPS_LAMBDA { return I(bits_of(a) + bits_of(b)); });
    constexpr uint32_t kOrigin = kSumOriginBits;
    alignas(kLineBytes) int32_t start[N];
    store(start, kOrigin - G.zero * (bits_of(sums) - kValues * kOrigin));
    for (int group = 0; group < count; ++group) targets_[group]->start = start[group];
    count_ = 0;
  }

 private:
  // The largest size, in some lane. With two neighbours' sum at most 128, their products with
  // weights of up to 255 cannot saturate vpmaddubsw. Every processor follows that, so that all
  // agree.
  static MYOPS_INLINE I reach_of(const V* values) {
    I largest{};
    unroll<kVectors / 2>([&](auto pair) MYOPS_LAMBDA {
      const V a = values[2 * pair], b = values[2 * pair + 1];
      I size = max(size_of(a), size_of(b));
      if constexpr (G.exceeds_int8())
        size =
            max(size, size_of(shuffle<UnzipBlocks<4, 0>>(a, b) + shuffle<UnzipBlocks<4, 1>>(a, b)));
      largest = pair == 0 ? size : max(largest, size);
    });
    return largest;
  }

  V values_[N][kVectors];
  I terms_[N] = {};
  int count_ = 0;
  PackedGroup<G>* targets_[N];
};

template <const Grouping& G>
void pack_balanced(char* to, int64_t row_bytes, const Matrices& from, int64_t rows, int64_t depth,
                   const BFloat16* balance) {
  constexpr int kRowsAhead = 4;
  Groups<G> groups;
  visit_narrow_float(from.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    for (int64_t row = 0; row < rows; ++row) {
      auto* group = as<PackedGroup<G>>(to + row * row_bytes);
      for (int64_t first = 0; first < depth; first += G.values) {
        const T* source = &from.at<T>(0, row, first);
        const bool is_whole = first + G.values <= depth;
        // A layer hands its result over in narrow columns, which the hardware does not follow.
        const auto* const below =
            reinterpret_cast<const char*>(source + kRowsAhead * from.row_stride);
        for (int at = 0; depth <= 2 * kRotated && at < G.values * int{sizeof(T)}; at += kLineBytes)
          __builtin_prefetch(below + at);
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
