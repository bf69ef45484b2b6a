// Rounds a panel of a weight to 16-bit integers, and reads it back.
#include "cpu/formats/format.h"
#include "cpu/formats/int16_levels.h"
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA {
namespace {

using namespace int16;

template <class T>
void quantize_panel(const Weight& to, Range cols, const Matrices& plain, const float* inverse) {
  for (int64_t first = 0; first < to.k; first += kInt16Group) {
    const int count = smaller(kInt16Group, to.k - first);
    uint32_t* const lines = as<uint32_t>(to.step_at(cols.first, first).data);
    for (int col = 0; col < kQuantizedCols; ++col) {
      float values[kInt16Group] = {};
      if (col < cols.count) widen_block<T>(values, 0, plain.from(0, col, first), 1, count);
      for (int k = 0; k < count; ++k) values[k] *= inverse[first + k];
      const Int16Step step = round_any_group(values);
      store(lines + col, step.scale);
      for (int pair = 0; 2 * pair < count; ++pair)
        lines[(1 + pair) * kQuantizedCols + col] = step.pairs[pair];
    }
  }
}

template <class T>
void restore(const Matrices& to, const Weight& from, Range cols, Range depth) {
  const int skipped = cols.first % kQuantizedCols, end = skipped + cols.count;
  for (int64_t done = 0; done < depth.count; done += 2 * N) {
    const int64_t k = depth.first + done;
    const int count = smaller(2 * N, depth.count - done);
    const char* const group = from.step_at(cols.first - skipped, k).data;
    const uint32_t* const lines = as<uint32_t>(group) + (1 + k % kInt16Group / 2) * kQuantizedCols;
    V balance[2];
    unroll<2>([&](auto v) MYOPS_LAMBDA {
      balance[v] = from.balance ? load_widened<V>(from.balance + k + v * N) : splat<V>(1);
    });
    for (int col = skipped & -N; col < end; col += N) {
      Pairs square[N];
      unroll<N>([&](auto i) MYOPS_LAMBDA {
        square[i] = 2 * i < count ? load<Pairs>(lines + i * kQuantizedCols + col) : Pairs{};
      });
      transpose(square);
      for (int i = larger(skipped - col, 0); i < smaller(end - col, N); ++i) {
        const float scale = load<float>(group + (col + i) * sizeof(float));
        unroll<2>([&](auto v) MYOPS_LAMBDA {
          const V levels = load_as<V>(reinterpret_cast<const int16_t*>(&square[i]) + v * N);
          store_up_to(&to.at<T>(0, col + i - skipped, done + v * N), levels * scale * balance[v],
                      count - v * N);
        });
      }
    }
  }
}

void restore_panel(float* to, const Weight& from, int64_t first_col, Range depth) {
  const char* group = nullptr;
  for (int64_t k = depth.first; k < depth.end(); k += 2, to += 2 * kQuantizedCols) {
    if (!group || k % kInt16Group == 0) group = from.step_at(first_col, k).data;
    const char* const line = group + (1 + k % kInt16Group / 2) * kQuantizedLineBytes;
    unroll<kQuantizedCols / N * 2>([&](auto i) MYOPS_LAMBDA {
      constexpr int kHalf = i % 2, kCol = i / 2 * N;
      const I levels = I(load<Pairs>(line + kCol * sizeof(float)) << 16 * (1 - kHalf)) >> 16;
      const float factor = from.balance ? load_as<float>(from.balance + k + kHalf) : 1;
      store(to + kHalf * kQuantizedCols + kCol,
            convert<float>(levels) * load<V>(group + kCol * sizeof(float)) * factor);
    });
  }
}

}  // namespace

GroupedCodec int16_codec(DType dtype) {
  return visit_narrow_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return GroupedCodec{quantize_panel<T>, restore<T>, restore_panel};
  });
}

}  // namespace myops::MYOPS_ISA
