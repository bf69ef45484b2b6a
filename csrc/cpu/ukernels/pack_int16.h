// The packers that round an operand to 16-bit integers, each group of each line by itself.
#pragma once

#include "cpu/formats/int16_levels.h"
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA::int16 {

constexpr int kGroupVectors = kInt16Group / N;

// Between these peaks, the squares of a group neither overflow nor lose a value that has a level.
constexpr float kLeastPeak = 0x1p-46f, kMostPeak = 0x1p58f;

// Its square would be subnormal, which takes Intel's processors over 100 cycles.
MYOPS_INLINE V without_tiny(V x) {
  return size_of(x) < I(splat<V>(0x1p-63f)) ? V{} : x;
}

// Where the pairs of N lines go. Strides count pairs.
struct PairsTarget {
  uint32_t* data;
  int64_t line_stride, pair_stride;
};

// One group of up to N lines. Further lines and values count as zeros.
template <class T, bool IsBalanced>
struct Groups {
  Matrices from;
  int lines, count;
  const BFloat16* balance;
  int64_t next;  // elements further, where the groups lie that come after these

  // For values that are contiguous along k, and pairs that will be. Returns the scales.
  MYOPS_OUTLINE V round_along(uint32_t* to, int64_t line_stride) const {
    V values[N][kGroupVectors], squares[N];
    I peaks[N];
    for (int line = lines; line < N; ++line) squares[line] = V{}, peaks[line] = I{};
    const int vectors = ceil_div(count, 2 * N) * 2;
    for (int line = 0; line < lines; ++line) {
      const T* const row = &from.at<T>(0, line, 0);
      unroll<kInt16Group * sizeof(T) / kLineBytes>([&](auto i) MYOPS_LAMBDA {
        __builtin_prefetch(row + next + i * kLineBytes / sizeof(T));
      });
      V sum{};
      I peak{};
      const auto add = [&](int v, auto... lanes) MYOPS_LAMBDA {
        V x = load_as<V>(row + v * N, lanes...);
        if constexpr (IsBalanced) x *= load_as<V>(balance + v * N, lanes...);
        peak = max(peak, size_of(x));
        values[line][v] = x = without_tiny(x);
        sum = mul_add(x, x, sum);
      };
      if (count == kInt16Group) {
        unroll<kGroupVectors>(add);
      } else {
        values[line][vectors - 1] = V{};
        each_vector<V>(count,
                       [&](int64_t at, auto... lanes) MYOPS_LAMBDA { add(at / N, lanes...); });
      }
      squares[line] = sum, peaks[line] = peak;
    }
    const I peak = fold_each<N>(peaks, [](I a, I b) MYOPS_LAMBDA { return max(a, b); });
    const V scales =
        scale_for(fold_each<N>(squares, [](V a, V b) MYOPS_LAMBDA { return a + b; }), V(peak));
    alignas(kLineBytes) float inverses[N];
    store(inverses, inverse_of(scales));
    for (int line = 0; line < lines; ++line) {
      const V inverse = splat<V>(inverses[line]);
      unroll<kGroupVectors / 2>([&](auto i) MYOPS_LAMBDA {
        const auto rounded = [&](int v) MYOPS_LAMBDA {
          return Vec<uint16_t>(level_of(values[line][v], inverse));
        };
        if (2 * i < vectors)
          store(to + line * line_stride + i * N,
                shuffle<EvenLanes>(rounded(2 * i), rounded(2 * i + 1)));
      });
    }
    return with_rare_lines(scales, V(peak), {to, line_stride, 1});
  }

  // Likewise where the lines lie side by side. It adds the squares in the same order.
  MYOPS_OUTLINE V round_across(uint32_t* to, int64_t pair_stride) const {
    V values[kInt16Group], squares[N] = {};
    I peak{};
    const T* row = &from.at<T>(0, 0, 0);
    const int64_t k_stride = from.col_stride;
    const auto add = [&](int k, V& sum, auto... lanes) MYOPS_LAMBDA {
      __builtin_prefetch(reinterpret_cast<const char*>(row) + kLineBytes, 0, 2);
      V x = load_as<V>(row, lanes...);
      if constexpr (IsBalanced) x *= load_as<float>(balance + k);
      peak = max(peak, size_of(x));
      values[k] = x = without_tiny(x);
      sum = mul_add(x, x, sum), row += k_stride;
    };
    for (int first = 0; first < count; first += N) {
      if (lines == N && first + N <= count) {
        unroll<N>([&](auto i) MYOPS_LAMBDA { add(first + i, squares[i]); });
      } else {
        unroll<N>([&](auto i) MYOPS_LAMBDA {
          values[first + i] = V{};
          if (first + i < count) add(first + i, squares[i], lines);
        });
      }
    }
    const V scales = scale_for(folded<N / 2>(squares), V(peak)), inverse = inverse_of(scales);
#pragma GCC unroll 2
    for (int pair = 0; 2 * pair < count; ++pair)
      store(to + pair * pair_stride, pair_of(values[2 * pair], values[2 * pair + 1], inverse));
    return with_rare_lines(scales, V(peak), {to, 1, pair_stride});
  }

 private:
  template <int Span>
  static MYOPS_INLINE V folded(V* terms) {
    unroll<Span>([&](auto i) MYOPS_LAMBDA { terms[i] += terms[i + Span]; });
    if constexpr (Span > 1) return folded<Span / 2>(terms);
    return terms[0];
  }

  MYOPS_INLINE V with_rare_lines(V scales, V peaks, const PairsTarget& to) const {
    const I is_rare = I(peaks) != 0 && !(peaks >= kLeastPeak && peaks <= kMostPeak);
    return any(is_rare) ? round_rare_lines(scales, is_rare, to) : scales;
  }

  MYOPS_OUTLINE V round_rare_lines(V scales, I is_rare, const PairsTarget& to) const {
    for (int line = 0; line < lines; ++line) {
      if (!is_rare[line]) continue;
      float values[kInt16Group] = {};
      for (int k = 0; k < count; ++k) {
        values[k] = load_as<float>(&from.at<T>(0, line, k));
        if constexpr (IsBalanced) values[k] *= load_as<float>(balance + k);
      }
      const Int16Step step = round_any_group(values);
      for (int pair = 0; 2 * pair < count; ++pair)
        to.data[line * to.line_stride + pair * to.pair_stride] = step.pairs[pair];
      scales[line] = step.scale;
    }
    return scales;
  }
};

// Transposes the squares that cover `rows` x `cols` pairs, and writes only whole rows of those.
MYOPS_INLINE void transpose_pairs(uint32_t* to, int64_t to_stride, const uint32_t* from,
                                  int64_t from_stride, int rows, int cols) {
  for (int row = 0; row < rows; row += N) {
    for (int col = 0; col < cols; col += N) {
      Pairs square[N];
      unroll<N>([&](auto i) MYOPS_LAMBDA {
        square[i] = load<Pairs>(from + (col + i) * from_stride + row);
      });
      transpose(square);
      unroll<N>([&](auto i) MYOPS_LAMBDA {
        if (row + i < rows) store(to + (row + i) * to_stride + col, square[i]);
      });
    }
  }
}

// `stride` counts pairs, from row to row of A or from line to line of a panel.
template <bool IsA, class T, bool IsBalanced>
MYOPS_INLINE V round_groups(uint32_t* to, int64_t stride, Groups<T, IsBalanced> groups) {
  alignas(kLineBytes) uint32_t turned[N * kInt16Pairs];
  T gathered[N * kInt16Group];
  const int lines = groups.lines, pairs = (groups.count + 1) / 2;
  if (groups.from.col_stride != 1 && groups.from.row_stride == 1) {
    if (!IsA) return groups.round_across(to, stride);
    const V scales = groups.round_across(turned, N);
    transpose_pairs(to, stride, turned, N, lines, pairs);
    return scales;
  }
  if (groups.from.col_stride != 1) {
    for (int line = 0; line < lines; ++line) {
      for (int k = 0; k < groups.count; ++k)
        gathered[line * kInt16Group + k] = groups.from.template at<T>(0, line, k);
    }
    groups.from = {reinterpret_cast<char*>(gathered), groups.from.dtype, false, 0, kInt16Group, 1};
  }
  if (IsA) return groups.round_along(to, stride);
  if (lines < N) std::memset(turned, 0, sizeof turned);
  const V scales = groups.round_along(turned, kInt16Pairs);
  transpose_pairs(to, stride, turned, kInt16Pairs, pairs, N);
  return scales;
}

// Calls body(line, group, Groups), in the order of memory. The last of `room` lines may be absent.
template <bool IsBalanced, class Body>
MYOPS_INLINE void each_group(const Matrices& from, int64_t lines, int64_t room, int64_t depth,
                             const BFloat16* balance, Body body) {
  visit_narrow_float(from.dtype, [&](auto tag) {
    const int64_t blocks = ceil_div(room, N), groups = ceil_div(depth, kInt16Group);
    const bool is_along = from.col_stride == 1;
    for (int64_t outer = 0; outer < (is_along ? blocks : groups); ++outer) {
      for (int64_t inner = 0; inner < (is_along ? groups : blocks); ++inner) {
        const int64_t line = (is_along ? outer : inner) * N, group = is_along ? inner : outer,
                      k = group * kInt16Group;
        body(line, group,
             Groups<typename decltype(tag)::type, IsBalanced>{
                 from.from(0, line, k), int(larger(smaller(N, lines - line), 0)),
                 int(smaller(kInt16Group, depth - k)), IsBalanced ? balance + k : nullptr,
                 group + 1 < groups ? kInt16Group : N * from.row_stride - k});
      }
    }
  });
}

template <bool IsBalanced>
void pack_rows(char* to, int64_t row_bytes, const Matrices& from, int64_t rows, int64_t depth,
               const BFloat16* balance) {
  each_group<IsBalanced>(
      from, rows, rows, depth, balance, [&](int64_t row, int64_t group, auto groups) {
        char* const first = to + row * row_bytes + group * sizeof(Int16Step);
        const V scales =
            round_groups<true>(as<uint32_t>(first), row_bytes / sizeof(uint32_t), groups);
        for (int i = 0; i < groups.lines; ++i)
          as<Int16Step>(first + i * row_bytes)->scale = scales[i];
      });
}

inline int pack_a(char* to, int64_t row_bytes, const Matrices& from, int64_t rows, int64_t depth) {
  pack_rows<false>(to, row_bytes, from, rows, depth, nullptr);
  return kAnyValues;
}

// A step holds the group of each of its panels in turn.
template <int Panels>
int pack_b(char* to, int64_t, const Matrices& from, int64_t cols, int64_t depth) {
  each_group<false>(
      from, cols, round_up(cols, kQuantizedCols), depth, nullptr,
      [&](int64_t col, int64_t group, auto groups) {
        uint32_t* const scales =
            as<uint32_t>(to + (group * Panels + col / kQuantizedCols) * kInt16PanelStepBytes) +
            col % kQuantizedCols;
        store(scales, round_groups<false>(scales + kQuantizedCols, kQuantizedCols, groups));
      });
  return kAnyValues;
}

}  // namespace myops::MYOPS_ISA::int16
