// The microkernel of quantized products: unsigned weights times signed bytes of the input, summed
// exactly over a group, and then scaled and added up in float32.
#include "cpu/ukernels/dot_bytes.h"
#include "cpu/ukernels/pack_quantized.h"
#include "cpu/ukernels/quantized_tiles.h"
#include "cpu/ukernels/tile.h"

namespace myops::MYOPS_ISA {
namespace {

using namespace quantized;

using Floats = Vec<float>;

constexpr int kRows = kVectorRegisters == 32 ? 6 : kVectors > 2 ? 2 : kDot ? 6 : 5;

template <const Grouping& G, int Rows, int Panels, int Fetches, bool IsIndirect = false>
__attribute__((noinline)) void multiply_tile(int64_t depth, const TileOperands& operands,
                                             const Accumulators& acc, Lead ahead) {
  using Group = quantizing::PackedGroup<G>;
  constexpr int kWidth = Panels * kPanelVectors;
  constexpr bool kCentres = kDot == cpu::kNeonDot && G.exceeds_int8();  // Arm's bytes are signed
  const char* const panels = operands.b;
  const int64_t panel_bytes = kQuantizedCols * operands.b_col_bytes, row_bytes = operands.a_stride;
  const auto each_sum = [](auto body) MYOPS_LAMBDA {
    unroll<Rows>([&](auto r)
                     MYOPS_LAMBDA { unroll<kWidth>([&](auto v) MYOPS_LAMBDA { body(r, v); }); });
  };
  char* totals = acc.to;
  const auto offset_of = [](int r, int v)
                             MYOPS_LAMBDA { return (r * kVectors + v) * kVectorBytes; };
  const char* const earlier = acc.earlier;
  each_sum([&](auto r, auto v) MYOPS_LAMBDA {
    store(totals + offset_of(r, v), earlier ? load<Floats>(earlier + offset_of(r, v)) : Floats{});
  });

  // A pointer reaches three rows with x86's addressing modes.
  constexpr int kPointers = (Rows + 2) / 3;
  const char* input[kPointers];
  unroll<kPointers>([&](auto i) MYOPS_LAMBDA { input[i] = operands.a + 3 * i * row_bytes; });
  const IndirectLines<Rows> indirect(operands, operands.a, IsIndirect);
  int64_t in_row = 0;
  const auto input_at = [&](int r, int64_t offset) MYOPS_LAMBDA {
    return (IsIndirect ? indirect.lines[r] + in_row : input[r / 3] + r % 3 * row_bytes) + offset;
  };
  const auto advance = [&](int64_t bytes) MYOPS_LAMBDA {
    if (IsIndirect) asm("" : "+r"(in_row += bytes));  // or GCC moves a pointer for each row
    unroll<kPointers>([&](auto i) MYOPS_LAMBDA { input[i] += bytes; });
  };
  for (int64_t group = 0, left = ceil_div(depth, G.line_values()); left > 0;
       ++group, left -= G.lines()) {
    if (IsIndirect) in_row = operands.steps[group];
    Quads tile[Rows][kWidth];
    each_sum([&](auto r, auto v) MYOPS_LAMBDA {
      tile[r][v] = splat<Quads>(kCentres ? kSumOriginBits
                                         : load<int32_t>(input_at(r, sizeof(Group::values))));
    });

    const char* line = panels + G.lines_of(group);
    const int64_t lines = smaller(G.lines(), left);
    for (const char* end = line + lines * kQuantizedLineBytes; line != end;) {
      unroll<Fetches>([&](auto p)
                          MYOPS_LAMBDA { __builtin_prefetch(ahead.at + p * panel_bytes, 0, 2); });
      unroll<8 / G.bits>([&](auto half) MYOPS_LAMBDA {
        const auto weights_at = [&](int v) MYOPS_LAMBDA {
          const Quads stored = load<Quads>(line + v / kPanelVectors * panel_bytes +
                                           v % kPanelVectors * kVectorBytes);
          if constexpr (G.has_level_table) return levels_of(stored >> 4 * half & 0x0f0f0f0f);
          return kCentres ? stored ^ static_cast<int32_t>(0x80808080) : stored;
        };
        Quads weights[kWidth];
        unroll<Rows>([&](auto r) MYOPS_LAMBDA {
          const Quads x = splat<Quads>(load<int32_t>(input_at(r, 4 * half)));
          unroll<kWidth>([&](auto v) MYOPS_LAMBDA {
            if (r == 0) weights[v] = weights_at(v);
            tile[r][v] = kept_in_order(add_products(tile[r][v], weights[v], x));
          });
        });
        // Both halves' weights do not fit the registers, so the line is read again.
        if constexpr (G.has_level_table && Rows > 3) asm volatile("" : "+r"(line));
      });
      line += kQuantizedLineBytes, ahead.at += ahead.step;
      advance(G.line_values());
    }
    advance(sizeof(Group) - lines * G.line_values());

    // Beside a full tile, GCC would copy the totals from place to place to keep them in registers.
    if constexpr (2 * Rows * kWidth > kVectorRegisters - 8) asm volatile("" : "+r"(totals));
    const char* const scales = panels + G.scales_of(group);
    unroll<kWidth>([&](auto v) MYOPS_LAMBDA {
      const Floats scale = load_as<Floats>(reinterpret_cast<const BFloat16*>(
          scales + v / kPanelVectors * panel_bytes + v % kPanelVectors * kVectorBytes / 2));
      const Floats origin = scale * -kSumOrigin;  // exact
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        const Floats sum = Floats(tile[r][v]);
        const Floats scaled = kHasFma ? mul_add(sum, scale, origin) : (sum - kSumOrigin) * scale;
        const float of_row = load<float>(input_at(r, -int64_t{sizeof(float)}));
        char* const total = totals + offset_of(r, v);
        store(total, mul_add(scaled, splat<Floats>(of_row), load<Floats>(total)));
      });
    });
  }
}

// It takes the walk for one run, which it is in a weight. That can fetch a line for each line of a
// panel, so more takes a walk in each panel.
template <const Grouping& G, bool IsIndirect = false>
void gemm(int rows, int cols, int64_t depth, const TileOperands& operands, const Accumulators& acc,
          Prefetch& walk) {
  const uint32_t lines = ceil_div(depth, G.line_values()), bytes = walk.quota * kPairBytes;
  with_constant<kRows>(rows, [&](auto r) {
    with_constant<kPanels>(ceil_div(cols, kQuantizedCols), [&](auto panels) {
      const bool is_in_each = !IsIndirect && bytes >= kQuantizedCols * operands.b_col_bytes;
      const Lead ahead{bytes ? walk.line : operands.b,
                       ((is_in_each ? bytes / panels : bytes) + lines - 1) / lines};
      if (bytes) walk.line += ahead.step * lines;
      (is_in_each ? multiply_tile<G, r, panels, panels>
                  : multiply_tile<G, r, panels, 1, IsIndirect>)(depth, operands, acc, ahead);
    });
  });
}

template <const Grouping& G>
struct Tiles {
  static constexpr int kRows = MYOPS_ISA::kRows;
  static constexpr int kLineStep = kQuantizedLineBytes + kQuantizedLineBytes / 2 / G.lines();

  template <int Rows, int Panels>
  static void multiply(int64_t depth, const TileOperands& operands, const Accumulators& acc,
                       Lead ahead) {
    multiply_tile<G, Rows, Panels, Panels>(depth, operands, acc, ahead);
  }
};

template <const Grouping& G>
constexpr GemmConfig kRow = [] {
  GemmConfig config =
      config_for_tiles<Tiles<G>>(kDot ? "quantized, by dot products" : "quantized", G.format);
  config.kr = G.values, config.least_kc = 2 * G.values;  // which share a line of scales
  config.a_step_bytes = sizeof(quantizing::PackedGroup<G>);
  config.b_step_bytes = kCols * G.step_bytes();
  config.pack_a = quantizing::pack_a<G>, config.pack_balanced_a = quantizing::pack_balanced<G>;
  config.pack_a_cost = kDot ? 128 : 64;
  config.gemm = gemm<G>, config.has_dense_accumulators = true;
  if constexpr (G.bits == 8) config.gemm_indirect_a = gemm<G, true>;
  return config;
}();

}  // namespace

extern const GemmConfig* const kQuantizedConfigs[] = {&kRow<kInt8Groups>, &kRow<kInt4Groups>,
                                                      nullptr};

}  // namespace myops::MYOPS_ISA
