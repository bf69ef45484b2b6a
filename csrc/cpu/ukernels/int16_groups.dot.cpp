// The microkernel of products in 16-bit integers: pairs summed exactly over a group, and then
// scaled and added up in float32.
#include "cpu/ukernels/pack_int16.h"
#include "cpu/ukernels/quantized_tiles.h"

namespace myops::MYOPS_ISA {
namespace {

using namespace int16;
using namespace quantized;

// sum + the two products in each lane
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
  return sum + I(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return sum + I(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
  return sum + I(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  return sum + (I(Pairs(a) << 16) >> 16) * (I(Pairs(b) << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}

// Rounding both operands leaves a sum about 19,000 off, whatever its size, and random signs give
// sums of 10,000 times that. Far smaller ones mean operands of unlike scale, or terms that cancel.
constexpr int32_t kLeastTrustedSum = 1 << 24;

// Zero, or normal and so small that its product with a sum is finite.
MYOPS_INLINE bool is_ordinary(uint32_t scale) {
  return scale == 0 || scale - 0x00800000 < bit_cast<uint32_t>(0x1p95f) - 0x00800000;
}

// A bit for each row in which most columns have a sum that is too small to trust. Columns of
// zeros have no say, and of a wide tile every other vector has.
template <int Rows, int Width>
MYOPS_INLINE unsigned doubtful_rows(const I (&sums)[Rows][Width], const V (&scales)[Width]) {
  constexpr int kStep = N == kQuantizedCols ? 2 : 1, kTallies = (Rows + 2) / 3;
  I tallies[kTallies] = {};  // with a byte for each of three rows, and one for all voters
  unroll<(Width + kStep - 1) / kStep>([&](auto i) MYOPS_LAMBDA {
    const I least = scales[i * kStep] == 0 ? I{} : splat<I>(kLeastTrustedSum);
    tallies[0] += least;
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      const I sum = sums[r][i * kStep];
      I& tally = tallies[r / 3];
      tally = (sum < 0 ? -sum : sum) < least ? tally + (1 << 8 * (r % 3)) : tally;
    });
  });
  static_assert(kLeastTrustedSum == 1 << 24, "it also counts in the top byte");
  uint32_t counts[kTallies];
  unroll<kTallies>([&](auto i) MYOPS_LAMBDA { counts[i] = sum_lanes(tallies[i]); });
  unsigned rows = 0;
  unroll<Rows>([&](auto r) MYOPS_LAMBDA {
    rows |= unsigned(2 * (counts[r / 3] >> 8 * (r % 3) & 0xff) > counts[0] >> 24) << r;
  });
  return rows;
}

// Adds the terms of the infinities in a group of a row to its totals, for one panel.
MYOPS_OUTLINE void add_infinities(float* totals, const char* step, const char* group, int pairs) {
  const auto* const weights = as<int16_t>(group + kQuantizedLineBytes);
  for (int k = 0; k < 2 * pairs; ++k) {
    const int sign = as<int16_t>(step)[k];
    for (int col = 0; sign != 0 && col < kQuantizedCols; ++col)
      totals[col] += sign * weights[(k / 2 * kQuantizedCols + col) * 2 + k % 2] * kInfinity<float>;
  }
}

// fetch(lines, panel_bytes) comes before that many lines of each panel.
template <int Rows, int Panels, class Fetch>
MYOPS_INLINE void multiply_tile(int64_t depth, const TileOperands& operands,
                                const Accumulators& acc, Fetch fetch) {
  constexpr int kWidth = Panels * kPanelVectors, kDense = kWidth * kVectorBytes;
  constexpr int kTurnLines = Rows * kWidth > 8 ? 4 : 2;
  const bool is_weight = operands.b_col_bytes != 0;
  const int64_t panel_bytes =
                    is_weight ? kQuantizedCols * operands.b_col_bytes : kInt16PanelStepBytes,
                row_bytes = operands.a_stride;
  const auto each_sum = [](auto body) MYOPS_LAMBDA {
    unroll<Rows>([&](auto r)
                     MYOPS_LAMBDA { unroll<kWidth>([&](auto v) MYOPS_LAMBDA { body(r, v); }); });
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
  for (int64_t k = 0; k < depth; k += kInt16Group) {
    I sums[Rows][kWidth];
    each_sum([&](auto r, auto v) MYOPS_LAMBDA { sums[r][v] = I{}; });
    // A pointer reaches three rows with x86's addressing modes.
    constexpr int kPointers = (Rows + 2) / 3;
    const char *input[kPointers], *line = group + kQuantizedLineBytes;
    unroll<kPointers>([&](auto i) MYOPS_LAMBDA { input[i] = steps + 3 * i * row_bytes; });
    const auto add_lines = [&](auto count) MYOPS_LAMBDA {
      unroll<count>([&](auto i) MYOPS_LAMBDA {
        I columns[kWidth];
        unroll<Rows>([&](auto r) MYOPS_LAMBDA {
          const I x = splat<I>(load<int32_t>(input[r / 3] + r % 3 * row_bytes + 4 * i));
          unroll<kWidth>([&](auto v) MYOPS_LAMBDA {
            if (r == 0)
              columns[v] = kept_in_order(load<I>(vector_in(line, v) + i * kQuantizedLineBytes));
            sums[r][v] = kept_in_order(add_products(sums[r][v], x, columns[v]));
          });
        });
      });
      line += count * kQuantizedLineBytes;
      unroll<kPointers>([&](auto i) MYOPS_LAMBDA { input[i] += 4 * count; });
    };
    const int pairs = smaller(kInt16Pairs, (depth - k + 1) / 2);
    for (const char* end = line + (pairs & -kTurnLines) * kQuantizedLineBytes; line != end;) {
      fetch(std::integral_constant<int, kTurnLines>{}, panel_bytes);
      add_lines(std::integral_constant<int, kTurnLines>{});
    }
    for (int left = pairs & (kTurnLines - 1); left > 0; --left)
      add_lines(std::integral_constant<int, 1>{});

    V of_cols[kWidth];
    unroll<kWidth>([&](auto v) MYOPS_LAMBDA { of_cols[v] = load<V>(vector_in(group, v)); });
    uint32_t of_rows[Rows];
    unsigned skipped = 0;  // a bit for each row whose terms are added below
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      of_rows[r] = load<uint32_t>(steps + r * row_bytes + offsetof(Int16Step, scale));
      skipped |= unsigned(of_rows[r] == bit_cast<uint32_t>(kInfinity<float>)) << r;
    });
    if constexpr (!Fetch::kIsGemv) {
      if (operands.in_floats) {
        skipped = doubtful_rows(sums, of_cols);
        Pairs lowest = splat<Pairs>(UINT32_MAX), highest{};
        unroll<kWidth>([&](auto v) MYOPS_LAMBDA {
          lowest = min(lowest, Pairs(of_cols[v]) - 1), highest = max(highest, Pairs(of_cols[v]));
        });
        unroll<Rows>([&](auto r) MYOPS_LAMBDA {
          skipped = (skipped & ~(unsigned(of_rows[r] == 0) << r)) |
                    unsigned(!is_ordinary(of_rows[r])) << r;
        });
        if (any(lowest < 0x007fffff || highest >= bit_cast<uint32_t>(0x1p95f))) {
          skipped = (1 << Rows) - 1;
          unroll<kWidth>([&](auto v) MYOPS_LAMBDA { of_cols[v] = V{}; });
        }
      }
    }
    const bool ends = k + kInt16Group >= depth && !acc.bias;
    char* const to = ends ? acc.to : between_groups;
    const int64_t to_stride = ends ? acc.to_stride : kDense;
    each_sum([&](auto r, auto v) MYOPS_LAMBDA {
      const V of_row = V(splat<Pairs>(skipped >> r & 1 ? 0 : of_rows[r]));
      store(to + r * to_stride + v * kVectorBytes,
            mul_add(convert<float>(sums[r][v]) * of_cols[v], of_row,
                    load<V>(earlier + r * earlier_stride + v * kVectorBytes)));
    });
    if (__builtin_expect(skipped, 0)) {
      if (operands.in_floats) operands.in_floats->add(to, to_stride, skipped, k);
      for (int i = 0; !operands.in_floats && i < Rows * Panels; ++i) {
        if (skipped >> i / Panels & 1)
          add_infinities(as<float>(to + i / Panels * to_stride) + i % Panels * kQuantizedCols,
                         steps + i / Panels * row_bytes, group + i % Panels * panel_bytes, pairs);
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
      unroll<Panels>([&](auto p) MYOPS_LAMBDA { __builtin_prefetch(at + p * panel_bytes, 0, 2); });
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

  template <int Rows, int Panels>
  static MYOPS_OUTLINE void multiply_beside(int64_t depth, const TileOperands& operands,
                                            const Accumulators& acc, Prefetch& walk) {
    if (walk.quota > 0) walk.pairs_per_turn = 1 + walk.quota * 8 / uint32_t(depth + 1);
    multiply_tile<Rows, Panels>(depth, operands, acc, FetchWalk{walk, walk.quota});
  }
};

void gemm(int rows, int cols, int64_t depth, const TileOperands& operands, const Accumulators& acc,
          Prefetch& walk) {
  with_constant<Tiles::kRows>(rows, [&](auto r) {
    with_constant<kPanels>(ceil_div(cols, kQuantizedCols), [&](auto panels) {
      Tiles::multiply_beside<r, panels>(depth, operands, acc, walk);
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
  config.gemm = gemm;
  return config;
}();

}  // namespace

extern const GemmConfig* const kInt16GroupConfigs[] = {&kRow, nullptr};

}  // namespace myops::MYOPS_ISA
