// The microkernel of quantized products: unsigned weights times signed bytes of the input, summed
// exactly over a group, and then scaled and added up in float32.
#include "cpu/gemm/wide.h"
#include "cpu/quantized/kernels.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

using Quads = Vec<int32_t>;  // of bytes, or their sums
using Floats = Vec<float>;
using Shorts = Vec<int16_t>;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
constexpr bool kHasDot = true;

// sum + the four products in each lane
MYOPS_INLINE Quads add_products(Quads sum, Quads weights, Quads input) {
#if defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sum, int8x16_t(weights), int8x16_t(input));
#elif defined(MYOPS_MODELLED)
  return model::dot_bytes(sum, weights, input);
#elif defined(__AVX512VNNI__)  // left the choice, GCC moves the sums about
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(input));
  return sum;
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(weights), "x"(input));
  return sum;
#endif
}
#else
constexpr bool kHasDot = false;

// Of neighbouring bytes. quantize_rows keeps them within 16 bits.
MYOPS_INLINE Shorts paired_products(Quads weights, Quads input) {
#if defined(__AVX512F__)
  return Shorts(_mm512_maddubs_epi16(__m512i(weights), __m512i(input)));
#elif defined(__AVX2__)
  return Shorts(_mm256_maddubs_epi16(__m256i(weights), __m256i(input)));
#else
  using Unsigned = Vec<uint16_t>;
  const Unsigned w = Unsigned(weights), x = Unsigned(input);
  return Shorts((w & 0xff) * Unsigned(Shorts(x << 8) >> 8) + (w >> 8) * Unsigned(Shorts(x) >> 8));
#endif
}

MYOPS_INLINE Quads sum_of_pairs(Shorts pairs) {
#if defined(__AVX512F__)
  return Quads(_mm512_madd_epi16(__m512i(pairs), __m512i(splat<Shorts>(1))));
#elif defined(__AVX2__)
  return Quads(_mm256_madd_epi16(__m256i(pairs), _mm256_set1_epi16(1)));
#else
  return (Quads(Bits<Quads>(pairs) << 16) >> 16) + (Quads(pairs) >> 16);
#endif
}

MYOPS_INLINE Quads add_products(Quads sum, Quads weights, Quads input) {
  return sum + sum_of_pairs(paired_products(weights, input));
}
#endif

MYOPS_INLINE Quads levels_of(Quads nibbles) {
  using Bytes = Vec<uint8_t>;
  [[maybe_unused]] const auto table =
      lanes_from<Bytes>([](int lane) MYOPS_LAMBDA { return kNibbleLevels[lane % 16]; });
#if defined(__AVX512F__)
  return Quads(_mm512_shuffle_epi8(__m512i(table), __m512i(nibbles)));
#elif defined(__AVX2__)
  return Quads(_mm256_shuffle_epi8(__m256i(table), __m256i(nibbles)));
#elif defined(__aarch64__)
  return Quads(vqtbl1q_u8(table, uint8x16_t(nibbles)));
#else
  // SSE2 cannot look bytes up, so the levels are a sum of ramps: one where their step changes.
  Vec<uint16_t> levels{};
  unroll<15>([&](auto i) MYOPS_LAMBDA {
    constexpr int kBefore = i > 0 ? kNibbleLevels[i] - kNibbleLevels[i > 0 ? i - 1 : 0] : 0;
    constexpr uint16_t kChange = kNibbleLevels[i + 1] - kNibbleLevels[i] - kBefore;
    levels += Vec<uint16_t>(_mm_subs_epu8(__m128i(nibbles), _mm_set1_epi8(i))) * kChange;
  });
  return Quads(levels);
#endif
}

// GCC would reorder the additions of a step, and run out of registers.
MYOPS_INLINE Quads settled(Quads value) {
#if defined(__x86_64__) && !defined(MYOPS_MODELLED)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

constexpr int kPanelVectors = kQuantizedLineBytes / kVectorBytes;
// With a step's weights, a broadcast and, without the instruction, a product and a constant, the
// sums fill the registers.
constexpr int kVectors =
    kVectorRegisters / 8 > kPanelVectors ? kVectorRegisters / 8 : kPanelVectors;
constexpr int kRows = kVectorRegisters == 32 ? 6 : kVectors > 2 ? 2 : kHasDot ? 6 : 5;
constexpr int kPanels = kVectors / kPanelVectors, kCols = kPanels * kQuantizedCols;
// A single row waits for memory, which more streams keep busier.
constexpr int kRowPanels = 8 / kPanelVectors;
static_assert(kRows * kCols <= kMostQuantizedSums);

// Arm multiplies signed bytes only.
#if defined(__ARM_FEATURE_DOTPROD)
constexpr bool kCentresBytes = true;
#else
constexpr bool kCentresBytes = false;
#endif

template <int Bits, int Rows, int Panels, int Fetches>
__attribute__((noinline)) void multiply_tile(const QuantizedTile& job, float* sums) {
  constexpr Grouping kGrouping{Bits};
  constexpr int kWidth = Panels * kPanelVectors;
  constexpr bool kCentres = kCentresBytes && Bits == 8;
  const int64_t groups = job.input.groups, panel_bytes = job.panel_bytes;
  const int64_t row_bytes = groups * kGrouping.values(), ahead_step = job.ahead_step;
  const auto each_sum = [](auto body) MYOPS_LAMBDA {
    unroll<Rows>([&](auto r)
                     MYOPS_LAMBDA { unroll<kWidth>([&](auto v) MYOPS_LAMBDA { body(r, v); }); });
  };
  const auto total_of = [&](int r, int v)
                            MYOPS_LAMBDA { return sums + r * kCols + v * kLanes<float>; };
  each_sum([&](auto r, auto v) MYOPS_LAMBDA { store(total_of(r, v), Floats{}); });

  // Two pointers reach six rows with x86's addressing modes.
  const int8_t* input[] = {job.input.values, job.input.values + (Rows > 3 ? 3 * row_bytes : 0)};
  const char* ahead = job.ahead;
  for (int64_t group = 0; group < groups; ++group) {
    const GroupScale* const of_rows = job.input.scales + group;
    const auto start_of = [&](int r) MYOPS_LAMBDA {
      return splat<Quads>(kCentres ? kSumOriginBits : of_rows[r * groups].start);
    };
    Quads tile[Rows][kWidth];
    each_sum([&](auto r, auto v) MYOPS_LAMBDA { tile[r][v] = start_of(r); });

    const char* line = job.panels + kGrouping.lines_of(group);
    const int64_t lines = smaller(kGrouping.lines(), job.lines - group * kGrouping.lines());
    for (const char* end = line + lines * kQuantizedLineBytes; line != end;) {
      unroll<Fetches>([&](auto p)
                          MYOPS_LAMBDA { __builtin_prefetch(ahead + p * panel_bytes, 0, 2); });
      unroll<8 / Bits>([&](auto half) MYOPS_LAMBDA {
        const auto weights_at = [&](int v) MYOPS_LAMBDA {
          const Quads stored = load<Quads>(line + v / kPanelVectors * panel_bytes +
                                           v % kPanelVectors * kVectorBytes);
          if constexpr (Bits == 4) return levels_of(stored >> 4 * half & 0x0f0f0f0f);
          return kCentres ? stored ^ static_cast<int32_t>(0x80808080) : stored;
        };
        Quads weights[kWidth];
        unroll<Rows>([&](auto r) MYOPS_LAMBDA {
          const Quads x = splat<Quads>(load<int32_t>(input[r / 3] + r % 3 * row_bytes + 4 * half));
          unroll<kWidth>([&](auto v) MYOPS_LAMBDA {
            if (r == 0) weights[v] = weights_at(v);
            tile[r][v] = settled(add_products(tile[r][v], weights[v], x));
          });
        });
        // Both halves' weights do not fit the registers, so the line is read again.
        if constexpr (Bits == 4 && Rows > 3) asm volatile("" : "+r"(line));
      });
      line += kQuantizedLineBytes, ahead += ahead_step;
      input[0] += kGrouping.line_values(), input[1] += kGrouping.line_values();
    }

    // Beside a full tile, GCC would copy the totals from place to place to keep them in registers.
    if constexpr (2 * Rows * kWidth > kVectorRegisters - 8) asm volatile("" : "+r"(sums));
    const char* const scales = job.panels + kGrouping.scales_of(group);
    unroll<kWidth>([&](auto v) MYOPS_LAMBDA {
      const Floats scale = load_as<Floats>(reinterpret_cast<const BFloat16*>(
          scales + v / kPanelVectors * panel_bytes + v % kPanelVectors * kVectorBytes / 2));
      const Floats origin = scale * -kSumOrigin;  // exact
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        const Floats sum = Floats(tile[r][v]);
        const Floats scaled = kHasFma ? mul_add(sum, scale, origin) : (sum - kSumOrigin) * scale;
        store(total_of(r, v), mul_add(scaled, splat<Floats>(of_rows[r * groups].scale),
                                      load<Floats>(total_of(r, v))));
      });
    });
  }
}

template <int Bits>
void tile(int rows, int cols, const QuantizedTile& job, float* sums) {
  with_constant<kRows>(rows, [&](auto r) {
    with_constant<r == 1 ? kRowPanels : kPanels>(ceil_div(cols, kQuantizedCols), [&](auto panels) {
      job.fetches_abreast ? multiply_tile<Bits, r, panels, panels>(job, sums)
                          : multiply_tile<Bits, r, panels, r == 1 ? panels : 1>(job, sums);
    });
  });
}

}  // namespace

const QuantizedKernels* quantized_kernels(int bits) {
  static constexpr QuantizedKernels kKernels[] = {
      {kRows, kCols, kRowPanels * kQuantizedCols, tile<4>},
      {kRows, kCols, kRowPanels * kQuantizedCols, tile<8>}};
  return &kKernels[bits == 8];
}

}  // namespace myops::MYOPS_ISA
