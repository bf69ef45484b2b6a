// Quantizes a panel of a weight, and reads it back. Lanes are output features, and no rounding
// is fused, so every instruction set writes the same bytes.
#include "cpu/formats/format.h"
#include "cpu/formats/group_math.h"
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
using Quads = Vec<uint32_t>;
constexpr int N = kCount<V>, kMostValues = kInt8Groups.values;

// Where value `i` of a line lies in its lane: the first four take the low half of each byte.
constexpr int shift_of(int i) {
  return i % 4 * 8 + i / 4 * 4;
}

constexpr float nibble_level(int code) {
  return kNibbleLevels[code] - kInt4Groups.zero;
}

// The nearest of the 16 levels, and its number. They are symmetric but for the lowest.
struct Nibble {
  V level{}, code{};

  explicit Nibble(V x) {
    const V size = x < 0 ? -x : at_most(x, nibble_level(15));
    unroll<8>([&](auto i) MYOPS_LAMBDA {
      constexpr float kLow = -nibble_level(8 - i), kHigh = -nibble_level(7 - i);
      const auto is_above = size > (kLow + kHigh) / 2;
      level = is_above ? splat<V>(kHigh) : level;
      code = is_above ? splat<V>(i + 1) : code;
    });
    level = x < 0 ? -level : level, code = x < 0 ? 8 - code : 8 + code;
  }
};

// The extreme value comes near the lowest level, which has no opposite, or else near the highest.
// Each candidate's scale is fitted by least squares. Large weights count for more: clipping them
// costs a model more than their share of the squared error. More candidates gain nothing.
V fitted_scale(const V* values, int count, V extreme) {
  const V inverse = fabs(extreme) < kLeastScale ? V{} : -1 / extreme;
  constexpr float kTypicalSize = 0.4f;  // beside the extreme one of 32
  V best_gain{}, best{};
  for (float reach : {64, 56, 58, 60, 62, 66, 68, 71, 74, -48, -52, -56}) {
    V products{}, squares{};
    for (int i = 0; i < count; ++i) {
      const V x = values[i] * inverse, level = Nibble(x * reach).level;
      const V weighted = (fabs(x) + kTypicalSize) * level;
      products += weighted * x, squares += weighted * level;
    }
    const V scale = products / max(squares, splat<V>(1)), gain = scale * products;
    best = gain > best_gain ? scale : best;
    best_gain = max(gain, best_gain);
  }
  return -extreme * best;
}

template <const Grouping& G>
void quantize_group(char* lines, BFloat16* scales, V* values, int count) {
  if (G.is_rotated && count == G.values) {
    rotate_lanes<kRotated>(values);
    for (int i = 0; i < count; ++i) values[i] *= 1.0f / kRotated;
  }
  V extreme{};
  for (int i = 0; i < count; ++i) extreme = fabs(values[i]) > fabs(extreme) ? values[i] : extreme;
  const V wanted =
      G.has_level_table ? fitted_scale(values, count, extreme) : fabs(extreme) / float{G.zero - 1};
  store_as(scales, fabs(wanted) < kLeastScale ? V{} : wanted);
  const V scale = load_as<V>(scales), inverse = scale == 0 ? V{} : 1 / scale;
  for (int first = 0; first < count; first += G.line_values(), lines += kQuantizedLineBytes) {
    Quads line{};
    unroll<G.line_values()>([&](auto i) MYOPS_LAMBDA {
      const V x = values[first + i] * inverse;  // zero past the end
      const V code =
          G.has_level_table ? Nibble(x).code : at_most(x + float{G.zero}, 2 * G.zero - 1);
      line |= (bits_of(code + kSumOrigin) - kSumOriginBits) << shift_of(i);
    });
    store(lines, line);
  }
}

template <const Grouping& G, class T>
void quantize_panel(const Weight& to, Range cols, const Matrices& plain, const float* inverse) {
  char* const panel = to.panel(cols.first);
  for (int64_t group = 0, first = 0; first < to.k; ++group, first += G.values) {
    const int count = smaller(G.values, to.k - first);
    if (group % 2 == 0) std::memset(panel + G.scales_of(group), 0, kQuantizedLineBytes);
    for (int col = 0; col < kQuantizedCols; col += N) {
      V values[kMostValues] = {};
      if (col < cols.count) {
        widen_block<T>(reinterpret_cast<float*>(values), N, plain.from(0, col, first).transposed(),
                       count, smaller(N, cols.count - col));
      }
      for (int i = 0; i < count; ++i) values[i] *= inverse[first + i];
      quantize_group<G>(panel + G.lines_of(group) + col * sizeof(uint32_t),
                        as<BFloat16>(panel + G.scales_of(group)) + col, values, count);
    }
  }
}

// The signed levels of N columns over a block of `count` input features, whose lines follow each
// other.
template <const Grouping& G>
MYOPS_INLINE void read_levels(int8_t (*to)[kBlockFeatures], const char* panel, int col,
                              int64_t first, int count) {
  using I = Vec<int32_t>;
  const char* const lines = panel + G.lines_of(first / G.values) + col * sizeof(uint32_t);
  for (int done = 0; done < kBlockFeatures; done += 4 * N) {
    I square[N];
    unroll<N>([&](auto i) MYOPS_LAMBDA {
      const int at = done + 4 * i;
      const I stored =
          at < count ? load<I>(lines + at / G.line_values() * kQuantizedLineBytes) : I{};
      const I levels = G.has_level_table ? levels_of(stored >> i % 2 * 4 & 0x0f0f0f0f) : stored;
      square[i] = I(Vec<uint8_t>(levels) - uint8_t{G.zero});
    });
    transpose(square);
    unroll<N>([&](auto i) MYOPS_LAMBDA { store(to[i] + done, square[i]); });
  }
}

// One block of input features, of columns [begin, end) among the N from `col` on.
template <const Grouping& G, bool IsWhole, class T>
MYOPS_INLINE void restore_block(T* to, int64_t to_stride, const Weight& from, const char* panel,
                                int col, int begin, int end, Range depth) {
  constexpr int kVectors = kBlockFeatures / N, kGroups = kBlockFeatures / G.values;
  alignas(kLineBytes) int8_t levels[N][kBlockFeatures];
  read_levels<G>(levels, panel, col, depth.first,
                 IsWhole ? kBlockFeatures : smaller(from.k - depth.first, kBlockFeatures));
  alignas(kLineBytes) float scales[kGroups][N];
  for (int i = 0; i < kGroups; ++i)
    store(scales[i],
          load_as<V>(as<BFloat16>(panel + G.scales_of(depth.first / G.values + i)) + col));
  V balance[kVectors];
  unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
    balance[v] = from.balance ? load_widened<V>(from.balance + depth.first + v * N) : splat<V>(1);
  });
  const bool is_rotated = G.is_rotated && (IsWhole || depth.first + G.values <= from.k);
  for (int i = begin; i < end; ++i, to += to_stride) {
    V values[kVectors];
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA { values[v] = load_as<V>(levels[i] + v * N); });
    if (is_rotated) rotate_group(values);
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
      store_up_to(to + v * N, values[v] * scales[v * N / G.values][i] * balance[v],
                  IsWhole ? N : depth.count - v * N);
    });
  }
}

template <const Grouping& G, class T>
void restore(const Matrices& to, const Weight& from, Range cols, Range depth) {
  const int skipped = cols.first % kQuantizedCols, end = skipped + cols.count;
  const char* const panel = from.panel(cols.first - skipped);
  for (int64_t done = 0; done < depth.count; done += kBlockFeatures) {
    const Range block{depth.first + done, smaller(kBlockFeatures, depth.count - done)};
    for (int col = skipped & -N; col < end; col += N) {
      const int begin = larger(skipped - col, 0), last = smaller(end - col, N);
      T* const rows = &to.at<T>(0, col + begin - skipped, done);
      block.count == kBlockFeatures
          ? restore_block<G, true>(rows, to.row_stride, from, panel, col, begin, last, block)
          : restore_block<G, false>(rows, to.row_stride, from, panel, col, begin, last, block);
    }
  }
}

template <const Grouping& G>
void restore_panel(float* to, const Weight& from, int64_t first_col, Range depth) {
  using I = Vec<int32_t>;
  const char* const panel = from.panel(first_col);
  for (int64_t first = depth.first; first < depth.end();
       first += G.values, to += G.values * kQuantizedCols) {
    const int count = smaller(G.values, from.k - first);
    for (int col = 0; col < kQuantizedCols; col += N) {
      const char* line = panel + G.lines_of(first / G.values) + col * sizeof(uint32_t);
      V values[G.values];
      for (int at = 0; at < count; at += G.line_values(), line += kQuantizedLineBytes) {
        unroll<G.line_values()>([&](auto i) MYOPS_LAMBDA {
          const I stored = load<I>(line);
          const I levels = G.has_level_table ? levels_of(stored >> i / 4 * 4 & 0x0f0f0f0f) : stored;
          values[at + i] = convert<float>((levels >> i % 4 * 8 & 0xff) - G.zero);
        });
      }
      if constexpr (G.is_rotated) {
        if (count == G.values) rotate_lanes<kRotated>(values);
      }
      const V scale = load_as<V>(as<BFloat16>(panel + G.scales_of(first / G.values)) + col);
      for (int i = 0; i < count; ++i) {
        const float factor = from.balance ? load_as<float>(from.balance + first + i) : 1;
        store(to + i * kQuantizedCols + col, values[i] * scale * factor);
      }
    }
  }
}

}  // namespace

GroupedCodec grouped_codec(Format format, DType dtype) {
  return visit_narrow_float(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return format == Format::Int8
               ? GroupedCodec{quantize_panel<kInt8Groups, T>, restore<kInt8Groups, T>,
                              restore_panel<kInt8Groups>}
               : GroupedCodec{quantize_panel<kInt4Groups, T>, restore<kInt4Groups, T>,
                              restore_panel<kInt4Groups>};
  });
}

}  // namespace myops::MYOPS_ISA
