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

// Smaller scales would be subnormal, or make the products so.
constexpr float kLeastScale = 0x1p-110f;
// A scale times 2^24 must be finite.
constexpr float kLargestWeight = 0x1p100f;

// Where value `i` of a line lies in its lane: the first four take the low half of each byte.
constexpr int shift_of(int i) {
  return i % 4 * 8 + i / 4 * 4;
}

// The nearest of the 16 levels, and its number.
struct Nibble {
  V level = splat<V>(-kInt4Groups.zero), code{};

  explicit Nibble(V x) {
    unroll<15>([&](auto i) MYOPS_LAMBDA {
      constexpr float kLow = kNibbleLevels[i] - kInt4Groups.zero,
                      kHigh = kNibbleLevels[i + 1] - kInt4Groups.zero;
      const auto is_above = x > (kLow + kHigh) / 2;
      level = is_above ? splat<V>(kHigh) : level;
      code = is_above ? splat<V>(i + 1) : code;
    });
  }
};

// The extreme value comes near the lowest level, which has no opposite. Each candidate's scale is
// fitted by least squares. Large weights count for more: clipping them costs a model more than
// their share of the squared error.
V fitted_scale(const V* values, int count, V extreme) {
  const V inverse = fabs(extreme) < kLeastScale ? V{} : -1 / extreme;
  V best_gain{}, best{};
  for (float reach : {64, 56, 60, 68, 72}) {
    V products{}, squares{};
    for (int i = 0; i < count; ++i) {
      const V x = values[i] * inverse, level = Nibble(x * reach).level, weighted = fabs(x) * level;
      products += weighted * x, squares += weighted * level;
    }
    const V scale = products / max(squares, splat<V>(1)), gain = scale * products;
    best = gain > best_gain ? scale : best;
    best_gain = max(gain, best_gain);
  }
  return -extreme * best;
}

template <const Grouping& G>
bool quantize_group(char* lines, BFloat16* scales, V* values, int count) {
  auto is_allowed = V{} == 0;
  for (int i = 0; i < count; ++i) is_allowed &= fabs(values[i]) <= kLargestWeight;
  if (!all(is_allowed)) return false;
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
  return true;
}

template <const Grouping& G, class T>
bool quantize_panel(char* panel, const Matrices& plain, int cols, int64_t k) {
  for (int64_t group = 0, first = 0; first < k; ++group, first += G.values) {
    const int count = smaller(G.values, k - first);
    if (group % 2 == 0) std::memset(panel + G.scales_of(group), 0, kQuantizedLineBytes);
    for (int col = 0; col < kQuantizedCols; col += N) {
      V values[kMostValues] = {};
      if (col < cols) {
        widen_block<T>(reinterpret_cast<float*>(values), N, plain.from(0, col, first).transposed(),
                       count, smaller(N, cols - col));
      }
      if (!quantize_group<G>(panel + G.lines_of(group) + col * sizeof(uint32_t),
                             as<BFloat16>(panel + G.scales_of(group)) + col, values, count))
        return false;
    }
  }
  return true;
}

template <const Grouping& G, class T>
void restore_column(const Matrices& plain, const char* panel, int col, int64_t k) {
  T* const to = as<T>(plain.data);
  for (int64_t group = 0, first = 0; first < k; ++group, first += G.values) {
    const int count = smaller(G.values, k - first);
    const char* line = panel + G.lines_of(group) + col * sizeof(uint32_t);
    int8_t levels[kMostValues] = {};
    for (int i = 0; i < count; i += G.line_values(), line += kQuantizedLineBytes) {
      const auto quad = load<uint32_t>(line);
      if (!G.has_level_table) store(levels + i, quad ^ 0x80808080);
      for (int j = 0; G.has_level_table && j < G.line_values(); ++j)
        levels[i + j] = kNibbleLevels[quad >> shift_of(j) & 15] - G.zero;
    }
    const float scale = load_as<float>(as<BFloat16>(panel + G.scales_of(group)) + col);
    V values[kMostValues / N];
    unroll<kMostValues / N>([&](auto v) MYOPS_LAMBDA { values[v] = load_as<V>(levels + v * N); });
    if (G.is_rotated && count == G.values) rotate_group(values);
    each_vector<V>(count, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
      store_as(to + first + at, values[at / N] * scale, partial...);
    });
  }
}

}  // namespace

GroupedCodec grouped_codec(Format format, DType dtype) {
  return visit_narrow_float(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return format == Format::Int8
               ? GroupedCodec{quantize_panel<kInt8Groups, T>, restore_column<kInt8Groups, T>}
               : GroupedCodec{quantize_panel<kInt4Groups, T>, restore_column<kInt4Groups, T>};
  });
}

}  // namespace myops::MYOPS_ISA
