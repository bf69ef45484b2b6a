// The microkernel of products in 16-bit integers: pairs summed exactly over a group, and then
// scaled and added up in float32.
#include "cpu/ukernels/pack_int16.h"
#include "cpu/ukernels/quantized_tiles.h"

namespace myops::MYOPS_ISA {
namespace {

using namespace int16;
using namespace quantized;

// sum + the two products in each lane. It wraps, since a column whose scale is 0 may hold anything.
MYOPS_INLINE I add_products(I sum, I a, I b) {
#if defined(MYOPS_MODELLED) && (defined(__AVX512VNNI__) || defined(__AVXVNNI__))
  return model::dot_pairs(sum, a, b);
#elif defined(__AVX512VNNI__)  // left the choice, GCC moves the sums about
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#elif defined(__AVX512F__)
  return I(Pairs(sum) + Pairs(_mm512_madd_epi16(__m512i(a), __m512i(b))));
#elif defined(__AVX2__)
  return I(Pairs(sum) + Pairs(_mm256_madd_epi16(__m256i(a), __m256i(b))));
#elif defined(__SSE2__)
  return I(Pairs(sum) + Pairs(_mm_madd_epi16(__m128i(a), __m128i(b))));
#else
  const auto low = [](I pairs) MYOPS_LAMBDA { return I(Pairs(pairs) << 16) >> 16; };
  return I(Pairs(sum) + Pairs(low(a) * low(b)) + Pairs((a >> 16) * (b >> 16)));
#endif
}

// Rounding both operands leaves a sum about 19,000 off, whatever its size, and random signs give
// sums of 10,000 times that. Far smaller ones mean operands of unlike scale, or terms that cancel.
// A row's sums are trusted if most reach this, and if one does in units of the largest scale,
// whose column would else spoil the row's norm.
constexpr float kLeastTrustedSum = 0x1p24f;

// Below this, a scale of B times a sum is finite. Scales are compared by their bits.
constexpr int32_t kMostScaleBits = (127 + 95) << 23;

// In a wide tile, every other vector's columns vote. Those of zeros have no say.
constexpr int kVoterStep = N == kQuantizedCols ? 2 : 1;

// Whether a row may not be trusted, or a scale of B is out of range. `scaled` has the sums times
// their columns' scales.
template <int Rows, int Width>
MYOPS_INLINE bool has_doubts(const V (&scaled)[Rows][Width], const V (&scales)[Width]) {
  static_assert(Rows <= 6);
  I peak{};
  MYOPS_UNROLLED_FOR (v, Width) peak = max(peak, I(scales[v]));
  const int32_t largest = largest_lane(peak);
  const V least_largest = splat<V>(bit_cast<float>(largest)) * kLeastTrustedSum;
  // The first two count small sums, in a byte for each of three rows, and the voters in the top
  // byte. The third counts lanes with a large one, in five bits for each row.
  I tallies[4] = {};
  MYOPS_UNROLLED_FOR (i, (Width + kVoterStep - 1) / kVoterStep)
    tallies[0] = scales[i * kVoterStep] == 0 ? tallies[0] : tallies[0] + (1 << 24);
  uint32_t ones = 0;
  MYOPS_UNROLLED_FOR (r, Rows) {
    V most;
    MYOPS_UNROLLED_FOR (v, Width) {
      const V size = fabs(scaled[r][v]);
      most = v == 0 ? size : max(most, size);
      I& small = tallies[r / 3];
      if (v % kVoterStep == 0)
        small = size < scales[v] * kLeastTrustedSum ? small + (1 << 8 * (r % 3)) : small;
    }
    tallies[2] = most >= least_largest ? tallies[2] + (1 << 5 * r) : tallies[2];
    ones += 1 << 5 * r;
  }
  const I counts = fold_each<4>(tallies, [](I a, I b) MYOPS_LAMBDA { return a + b; });
  const uint32_t to_top_bit = (128 - (counts[0] >> 24) / 2) * 0x010101;
  return (((counts[0] + to_top_bit) | (counts[N / 4] + to_top_bit)) & 0x808080) |
         (~(counts[N / 2] + 15 * ones) & 16 * ones) | (largest >= kMostScaleBits);
}

// A group of a tile, with its scaled sums in memory, for the rare cases.
struct RareGroup {
  const V* scaled;
  int rows, width, pairs;
  const char* const* steps;  // of each row
  const char* group;
  int64_t panel_bytes;

  bool needs_floats(int row, float of_row) const {
    I votes{}, peak{};
    V most{};
    for (int v = 0; v < width; ++v) {
      const V scales = load<V>(group + v / kPanelVectors * panel_bytes +
                               v % kPanelVectors * kVectorBytes),
              size = fabs(scaled[row * width + v]);
      peak = max(peak, I(scales)), most = max(most, size);
      if (v % kVoterStep == 0) votes += (scales != 0) - 2 * (size < scales * kLeastTrustedSum);
    }
    const int32_t largest = largest_lane(peak);
    if (largest >= kMostScaleBits || !is_finite(of_row)) return true;
    return of_row != 0 && (sum_lanes(votes) > 0 ||
                           largest_lane(most) < bit_cast<float>(largest) * kLeastTrustedSum);
  }

  void add_infinities(float* totals, const char* step) const {
    for (int k = 0; k < 2 * pairs; ++k) {
      const int sign = as<int16_t>(step)[k];
      for (int col = 0; sign != 0 && col < width * N; ++col) {
        const char* const line =
            group + col / kQuantizedCols * panel_bytes + (1 + k / 2) * kQuantizedLineBytes;
        totals[col] +=
            sign * as<int16_t>(line)[col % kQuantizedCols * 2 + k % 2] * kInfinity<float>;
      }
    }
  }

  MYOPS_OUTLINE void add(char* to, int64_t to_stride, const char* earlier, int64_t earlier_stride,
                         FloatTerms* in_floats, int64_t k) const {
    unsigned skipped = 0;  // a bit for each row
    for (int row = 0; row < rows; ++row) {
      const char* const step = steps[row];
      const float of_row = as<Int16Step>(step)->scale;
      const bool skips = in_floats ? needs_floats(row, of_row) : of_row == kInfinity<float>;
      for (int v = 0; v < width; ++v) {
        const V total = load<V>(earlier + row * earlier_stride + v * kVectorBytes);
        store(to + row * to_stride + v * kVectorBytes,
              skips ? total : mul_add(scaled[row * width + v], splat<V>(of_row), total));
      }
      if (skips && !in_floats) add_infinities(as<float>(to + row * to_stride), step);
      skipped |= skips << row;
    }
    if (skipped && in_floats) in_floats->add(to, to_stride, skipped, k);
  }
};

// fetch(lines, panel_bytes) comes before that many lines of each panel.
template <int Rows, int Panels, bool IsIndirect = false, class Fetch>
MYOPS_INLINE void multiply_tile(int64_t depth, const TileOperands& operands,
                                const Accumulators& acc, Fetch fetch) {
  constexpr int kWidth = Panels * kPanelVectors, kDense = kWidth * kVectorBytes;
  constexpr int kTurnLines = Rows * kWidth > 8 ? 4 : 2;
  const bool is_weight = operands.b_col_bytes != 0;
  const int64_t panel_bytes =
                    is_weight ? kQuantizedCols * operands.b_col_bytes : kInt16PanelStepBytes,
                row_bytes = operands.a_stride;
  const auto each_sum = [](auto body) MYOPS_LAMBDA {
    MYOPS_UNROLLED_FOR (r, Rows) {
      MYOPS_UNROLLED_FOR (v, kWidth) body(r, v);
    }
  };
  const auto vector_in = [&](const char* line, int v) MYOPS_LAMBDA {
    return line + v / kPanelVectors * panel_bytes + v % kPanelVectors * kVectorBytes;
  };
  if (!acc.is_near) {
    each_sum([&](auto r, auto v) MYOPS_LAMBDA {
      if (v % kPanelVectors == 0) __builtin_prefetch(acc.to + r * acc.to_stride + v * kVectorBytes);
    });
  }
  alignas(kLineBytes) static constexpr char kZeros[kDense] = {};
  alignas(kLineBytes) char between_groups[Rows * kDense];
  const char* earlier = acc.earlier ? acc.earlier : kZeros;
  int64_t earlier_stride = acc.earlier ? kCols * sizeof(float) : 0;
  const char *steps = operands.a, *group = operands.b;
  const IndirectLines<Rows> indirect(operands, operands.a, IsIndirect);
  for (int64_t k = 0; k < depth; k += kInt16Group) {
    const int64_t offset = IsIndirect ? operands.steps[k / kInt16Group] : 0;
    const auto step_of = [&](int r) MYOPS_LAMBDA {
      return IsIndirect ? indirect.lines[r] + offset : steps + r * row_bytes;
    };
    int64_t in_row = offset;
    I sums[Rows][kWidth];
    each_sum([&](auto r, auto v) MYOPS_LAMBDA { sums[r][v] = I{}; });
    // A pointer reaches three rows with x86's addressing modes.
    constexpr int kPointers = (Rows + 2) / 3;
    const char *input[kPointers], *line = group + kQuantizedLineBytes;
    MYOPS_UNROLLED_FOR (i, kPointers) input[i] = steps + 3 * i * row_bytes;
    const auto add_lines = [&](auto count) MYOPS_LAMBDA {
      constexpr int kCount = count;
      MYOPS_UNROLLED_FOR (i, kCount) {
        I columns[kWidth];
        MYOPS_UNROLLED_FOR (r, Rows) {
          const char* const pairs =
              IsIndirect ? indirect.lines[r] + in_row : input[r / 3] + r % 3 * row_bytes;
          const I x = splat<I>(load<int32_t>(pairs + 4 * i));
          MYOPS_UNROLLED_FOR (v, kWidth) {
            if (r == 0)
              columns[v] = kept_in_order(load<I>(vector_in(line, v) + i * kQuantizedLineBytes));
            sums[r][v] = kept_in_order(add_products(sums[r][v], x, columns[v]));
          }
        }
      }
      line += count * kQuantizedLineBytes;
      if (IsIndirect) asm("" : "+r"(in_row += 4 * count));  // or GCC moves a pointer for each row
      MYOPS_UNROLLED_FOR (i, kPointers) input[i] += 4 * count;
    };
    const int pairs = smaller(kInt16Pairs, (depth - k + 1) / 2);
    const char* const end = line + (pairs & -kTurnLines) * kQuantizedLineBytes;
    while (line != end) {
      fetch(std::integral_constant<int, kTurnLines>{}, panel_bytes);
      add_lines(std::integral_constant<int, kTurnLines>{});
    }
    for (int left = pairs & (kTurnLines - 1); left > 0; --left)
      add_lines(std::integral_constant<int, 1>{});

    V of_cols[kWidth];
    MYOPS_UNROLLED_FOR (v, kWidth) of_cols[v] = load<V>(vector_in(group, v));
    V scaled[Rows][kWidth];
    each_sum([&](auto r, auto v)
                 MYOPS_LAMBDA { scaled[r][v] = convert<float>(sums[r][v]) * of_cols[v]; });
    const auto scale_of = [&](int r) MYOPS_LAMBDA { return step_of(r) + sizeof(Int16Step::pairs); };
    bool is_rare = false;
    if (!Fetch::kIsGemv && operands.in_floats) {
      if constexpr (!Fetch::kIsGemv) is_rare = has_doubts(scaled, of_cols);
    } else {
      uint32_t carried = 0;  // into the sign, from an exponent that is not finite
      MYOPS_UNROLLED_FOR (r, Rows) carried |= load<uint32_t>(scale_of(r)) + (1 << 23);
      is_rare = carried >> 31;
    }
    const bool ends = k + kInt16Group >= depth && !acc.bias;
    char* to = ends ? acc.to : between_groups;
    const int64_t to_stride = ends ? acc.to_stride : kDense;
    if (__builtin_expect(is_rare, 0)) {
      V held[Rows * kWidth];
      each_sum([&](auto r, auto v) MYOPS_LAMBDA { held[r * kWidth + v] = scaled[r][v]; });
      const char* of_rows[Rows];
      MYOPS_UNROLLED_FOR (r, Rows) of_rows[r] = step_of(r);
      RareGroup{held, Rows, kWidth, pairs, of_rows, group, panel_bytes}.add(
          to, to_stride, earlier, earlier_stride, operands.in_floats, k);
    } else {
      MYOPS_UNROLLED_FOR (r, Rows) {
        const float of_row = load<float>(scale_of(r));
        MYOPS_UNROLLED_FOR (v, kWidth)
          store(to + v * kVectorBytes,
                mul_add(scaled[r][v], splat<V>(of_row), load<V>(earlier + v * kVectorBytes)));
        to += to_stride, earlier += earlier_stride;
      }
    }
    earlier = between_groups, earlier_stride = kDense;
    steps += sizeof(Int16Step), group += (is_weight ? 1 : kPanels) * kInt16PanelStepBytes;
  }
  if (!acc.bias) return;
  each_sum([&](auto r, auto v) MYOPS_LAMBDA {
    store(acc.to + r * acc.to_stride + v * kVectorBytes,
          load<V>(between_groups + r * kDense + v * kVectorBytes) +
              load<V>(acc.bias + r * acc.bias_stride + v * kVectorBytes));
  });
}

struct FetchWalk {
  static constexpr bool kIsGemv = false;
  Prefetch& walk;
  int pairs;

  MYOPS_INLINE void operator()(int, int64_t) {
    if (pairs > 0) pairs = fetch_turn(walk, pairs);
  }
};

template <int Panels>
struct FetchLead : Lead {
  static constexpr bool kIsGemv = true;

  template <class Lines>
  MYOPS_INLINE void operator()(Lines, int64_t panel_bytes) {
    unroll<Lines::value>([&](auto) MYOPS_LAMBDA {
      MYOPS_UNROLLED_FOR (p, Panels) __builtin_prefetch(at + p * panel_bytes, 0, 2);
      at += step;
    });
  }
};

struct Tiles {
  static constexpr int kRows = kVectorRegisters == 32 || kVectors == 2 ? 6 : 2;
  static constexpr int kLineStep = kInt16PanelStepBytes / kInt16Pairs;

  template <int Rows, int Panels>
  static MYOPS_OUTLINE void multiply(int64_t depth, const TileOperands& operands,
                                     const Accumulators& acc, Lead ahead) {
    multiply_tile<Rows, Panels>(depth, operands, acc, FetchLead<Panels>{ahead});
  }

  template <int Rows, int Panels, bool IsIndirect>
  static MYOPS_OUTLINE void multiply_beside(int64_t depth, const TileOperands& operands,
                                            const Accumulators& acc, Prefetch& walk) {
    if (walk.quota > 0) walk.pairs_per_turn = 1 + walk.quota * 8 / uint32_t(depth + 1);
    multiply_tile<Rows, Panels, IsIndirect>(depth, operands, acc, FetchWalk{walk, walk.quota});
  }
};

template <bool IsIndirect>
void gemm(int rows, int cols, int64_t depth, const TileOperands& operands, const Accumulators& acc,
          Prefetch& walk) {
  with_constant<Tiles::kRows>(rows, [&](auto r) {
    with_constant<kPanels>(ceil_div(cols, kQuantizedCols), [&](auto panels) {
      Tiles::multiply_beside<r, panels, IsIndirect>(depth, operands, acc, walk);
    });
  });
}

constexpr GemmConfig kRow = [] {
  GemmConfig config =
      config_for_tiles<Tiles>(kDot ? "int16, by dot products" : "int16", Format::Int16);
  config.kr = config.least_kc = kInt16Group;
  config.a_step_bytes = sizeof(Int16Step), config.b_step_bytes = kPanels * kInt16PanelStepBytes;
  config.pack_a = int16::pack_a, config.pack_balanced_a = int16::pack_rows<true>;
  config.pack_b = int16::pack_b<kPanels>, config.pack_a_cost = 16;
  config.gemm = gemm<false>, config.gemm_indirect_a = gemm<true>;
  return config;
}();

}  // namespace

extern const GemmConfig* const kInt16GroupConfigs[] = {&kRow, nullptr};

}  // namespace myops::MYOPS_ISA
