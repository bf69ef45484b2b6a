// Exact products of signed bytes on VNNI. It wants one factor unsigned, so B is packed with 128
// added, and each row's sums start from what makes up for that.
#include "cpu/ukernels/dot_bytes.h"
#include "cpu/ukernels/pack_pairs.h"

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<uint32_t>;
constexpr uint32_t kOffsets = 0x80808080;

struct DotQuads {
  using Operand = uint32_t;
  using Sum = uint32_t;
  static constexpr int kValues = 4;
  static MYOPS_INLINE V apply(V a, V b, V sum) {
    return V(add_products(Quads(sum), Quads(b), Quads(a)));
  }
};

int pack_offset(char* to, int64_t row_bytes, const Matrices& from, int64_t lines, int64_t depth) {
  pack_pairs<uint8_t, false, 4>(to, row_bytes, from, lines, depth);
  for (int64_t step = 0; 4 * step < depth; ++step) {
    for (int64_t col = 0; col < lines; col += kCount<V>) {
      uint32_t* const at = as<uint32_t>(to) + step * kPanelStride<uint32_t> + col;
      store(at, load<V>(at) ^ kOffsets);
    }
  }
  return kAnyValues;
}

void multiply(int rows, int cols, int64_t depth, const TileOperands& operands,
              const Accumulators& acc, Prefetch& prefetch) {
  V excess[kTileRows] = {}, start[kTileRows * kTileVectors];
  for (int64_t k = 0; k < depth; k += sizeof(V)) {
    unroll<kTileRows>([&](int row) MYOPS_LAMBDA {
      const V a = load<V>(operands.a + smaller(row, rows - 1) * operands.a_stride + k);
      excess[row] = DotQuads::apply(a, splat<V>(kOffsets), excess[row]);
    });
  }
  unroll<kTileRows>([&](int row) MYOPS_LAMBDA {
    const V of_row = splat<V>(sum_lanes(excess[row]));
    unroll<kTileVectors>([&](int v) MYOPS_LAMBDA {
      const int at = row * kTileVectors + v;
      start[at] =
          (acc.earlier && row < rows ? load<V>(acc.earlier + at * sizeof(V)) : V{}) - of_row;
    });
  });
  Accumulators rest = acc;
  rest.earlier = reinterpret_cast<char*>(start);
  gemm<DotQuads>(rows, cols, depth, operands, rest, prefetch);
}

constexpr GemmConfig kRow = [] {
  GemmConfig config = config_of<int8_t, DotQuads>("byte quads", Operation::ByteProduct);
  config.needs |= kVectorBytes == 64 ? cpu::kAvx512Vnni : cpu::kAvxVnni;
  config.pack_a = pack_pairs<uint8_t, true, 4>, config.pack_b = pack_offset;
  config.gemm = multiply;
  return config;
}();

}  // namespace

extern const GemmConfig* const kByteQuadConfigs[] = {&kRow, nullptr};

}  // namespace myops::MYOPS_ISA

#endif
