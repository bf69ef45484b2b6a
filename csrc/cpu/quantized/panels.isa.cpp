// Quantizes a panel of a weight, and reads it back. Lanes are output features, and no rounding
// is fused, so every instruction set writes the same bytes.
#include "cpu/gemm/pack.h"
#include "cpu/quantized/dtypes.h"
#include "cpu/quantized/kernels.h"
#include "cpu/quantized/rotation.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
using Quads = Vec<uint32_t>;
constexpr int N = kCount<V>, kMostValues = Grouping{8}.values();

// Smaller scales would be subnormal, or make the products so.
constexpr float kLeastScale = 0x1p-110f;

// Where value `i` of a line lies in its lane: the first four take the low half of each byte.
constexpr int shift_of(int i) {
  return i % 4 * 8 + i / 4 * 4;
}

// The nearest of the 16 levels, and its number.
struct Nibble {
  V level = splat<V>(-Grouping{4}.zero()), code{};

  explicit Nibble(V x) {
    unroll<15>([&](auto i) MYOPS_LAMBDA {
      constexpr float kLow = kNibbleLevels[i] - Grouping{4}.zero(),
                      kHigh = kNibbleLevels[i + 1] - Grouping{4}.zero();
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

template <int Bits>
bool quantize_group(char* lines, BFloat16* scales, V* values, int count) {
  constexpr Grouping kGrouping{Bits};
  auto is_allowed = V{} == 0;
  for (int i = 0; i < count; ++i) is_allowed &= fabs(values[i]) <= QuantizedHeader::kLargestWeight;
  if (!all(is_allowed)) return false;
  if (kGrouping.rotates(count)) {
    rotate_lanes<kRotated>(values);
    for (int i = 0; i < count; ++i) values[i] *= 1.0f / kRotated;
  }
  V extreme{};
  for (int i = 0; i < count; ++i) extreme = fabs(values[i]) > fabs(extreme) ? values[i] : extreme;
  const V wanted = Bits == 8 ? fabs(extreme) / 127 : fitted_scale(values, count, extreme);
  store_as(scales, fabs(wanted) < kLeastScale ? V{} : wanted);
  const V scale = load_as<V>(scales), inverse = scale == 0 ? V{} : 1 / scale;
  for (int first = 0; first < count;
       first += kGrouping.line_values(), lines += kQuantizedLineBytes) {
    Quads line{};
    unroll<kGrouping.line_values()>([&](auto i) MYOPS_LAMBDA {
      const V x = values[first + i] * inverse;  // zero past the end
      const V code = Bits == 8 ? at_most(x + 128, 255) : Nibble(x).code;
      line |= (bits_of(code + kSumOrigin) - kSumOriginBits) << shift_of(i);
    });
    store(lines, line);
  }
  return true;
}

template <class T>
bool quantize(char* panel, Grouping grouping, const Matrices& plain, int cols, int64_t k) {
  for (int64_t group = 0, first = 0; first < k; ++group, first += grouping.values()) {
    const int count = smaller(grouping.values(), k - first);
    if (group % 2 == 0) std::memset(panel + grouping.scales_of(group), 0, kQuantizedLineBytes);
    for (int col = 0; col < kQuantizedCols; col += N) {
      V values[kMostValues] = {};
      if (col < cols) {
        widen_block<T>(reinterpret_cast<float*>(values), N, plain.from(0, col, first).transposed(),
                       count, smaller(N, cols - col));
      }
      if (!(grouping.bits == 8
                ? quantize_group<8>
                : quantize_group<4>)(panel + grouping.lines_of(group) + col * sizeof(uint32_t),
                                     reinterpret_cast<BFloat16*>(panel +
                                                                 grouping.scales_of(group)) +
                                         col,
                                     values, count))
        return false;
    }
  }
  return true;
}

template <int Bits, class T>
void restore(T* to, const char* panel, int col, int64_t k) {
  constexpr Grouping kGrouping{Bits};
  for (int64_t group = 0, first = 0; first < k; ++group, first += kGrouping.values()) {
    const int count = smaller(kGrouping.values(), k - first);
    const char* line = panel + kGrouping.lines_of(group) + col * sizeof(uint32_t);
    int8_t levels[kMostValues] = {};
    for (int i = 0; i < count; i += kGrouping.line_values(), line += kQuantizedLineBytes) {
      const auto quad = load<uint32_t>(line);
      if (Bits == 8) store(levels + i, quad ^ 0x80808080);
      for (int j = 0; Bits == 4 && j < kGrouping.line_values(); ++j)
        levels[i + j] = kNibbleLevels[quad >> shift_of(j) & 15] - kGrouping.zero();
    }
    const float scale =
        load_as<float>(reinterpret_cast<const BFloat16*>(panel + kGrouping.scales_of(group)) + col);
    V values[kMostValues / N];
    unroll<kMostValues / N>([&](auto v) MYOPS_LAMBDA { values[v] = load_as<V>(levels + v * N); });
    if (kGrouping.rotates(count)) rotate_group(values);
    each_vector<V>(count, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
      store_as(to + first + at, values[at / N] * scale, partial...);
    });
  }
}

}  // namespace

bool quantize_panel(char* panel, Grouping grouping, const Matrices& plain, int cols, int64_t k) {
  return visit_narrow_float(plain.dtype, [&](auto tag) {
    return quantize<typename decltype(tag)::type>(panel, grouping, plain, cols, k);
  });
}

void restore_columns(const Matrices& plain, const char* panel, Grouping grouping, int first,
                     int cols, int64_t k) {
  visit_narrow_float(plain.dtype, [&](auto tag) {
    for (int i = 0; i < cols; ++i) {
      auto* const to = &plain.at<typename decltype(tag)::type>(0, i, 0);
      grouping.bits == 8 ? restore<8>(to, panel, first + i, k)
                         : restore<4>(to, panel, first + i, k);
    }
  });
}

}  // namespace myops::MYOPS_ISA
