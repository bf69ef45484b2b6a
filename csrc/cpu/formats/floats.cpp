// A weight that keeps its values, in the panels of this processor's fastest kernel. With kr = 2 a
// step has 32 bits for each column: k in the high half, and k + 1 or zero in the low.
#include <cstring>

#include "cpu/formats/format.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/ukernels/config.h"

namespace myops::cpu {
namespace {

// Kernels read whole vectors, also in the last step of a narrow panel.
constexpr int64_t kSlackBytes = 256;

Weight weight_of(DType dtype, int64_t n, int64_t k, int nr, int kr, int summary) {
  Weight weight{Format::Floats, dtype, n, k, nr, kr, kr * element_size(dtype)};
  weight.col_bytes = (kr == 1 ? k : (k + 1) / 2) * weight.step_bytes, weight.stored_cols = n;
  weight.bytes = Weight::kHeaderBytes + n * weight.col_bytes + kSlackBytes,
  weight.summary = summary;
  return weight;
}

Weight lay_out(DType dtype, int64_t n, int64_t k) {
  const GemmConfig& config = *fastest_config(dtype);
  return weight_of(dtype, n, k, config.nr, config.kr, 0);
}

Weight lay_out_rows(DType dtype, int64_t n, int64_t k) {
  return weight_of(dtype, n, k, 1, 1, 0);
}

std::optional<Weight> read_header(const char* bytes) {
  FloatsHeader header;
  std::memcpy(&header, bytes, sizeof header);
  const bool has_known_steps = header.has_pairs <= (header.dtype == DType::BFloat16);
  if (!has_known_steps || header.nr == 0 || !is_countable(header.n, header.k)) return {};
  return weight_of(header.dtype, header.n, header.k, header.nr, 1 + header.has_pairs,
                   header.summary);
}

// Between a block of the weight and the start of `plain`.
template <bool ToWeight>
void copy(const Matrices& plain, const Weight& weight, Range cols, Range depth) {
  const int64_t size = element_size(weight.dtype);
  const CopyKernel kernel = MYOPS_FOR_THIS_CPU(copy_kernel)(size);
  for (int64_t col = cols.first, width; col < cols.end(); col += width) {
    width = smaller(weight.nr - col % weight.nr, cols.end() - col);
    for (int half = 0; half < smaller(weight.kr, depth.count); ++half) {
      const Matrices inside = elements_from(weight, col, depth.first + half);
      Block to{plain.from(0, col - cols.first, half).data, plain.row_stride * size,
               weight.kr * plain.col_stride * size},
          from{inside.data, inside.row_stride * size, inside.col_stride * size};
      if (ToWeight) std::swap(to, from);
      const int64_t steps = ceil_div(depth.count - half, weight.kr);
      // The kernel wants the target's contiguous side along the rows.
      to.col_stride <= to.row_stride
          ? kernel(to, from, width, steps)
          : kernel({to.data, to.col_stride, to.row_stride},
                   {from.data, from.col_stride, from.row_stride}, steps, width);
    }
  }
}

bool encode(Weight& to, const Matrices& from) {
  const auto summarize = to.nr == 1 ? nullptr : fastest_config(to.dtype)->summarize;
  std::atomic<int> summary{summarize ? UINT16_MAX : 0};
  each_panel(to, [&](Range cols) {
    const int64_t steps = ceil_div(to.k, to.kr), row_bytes = cols.count * to.step_bytes;
    char* const panel = to.panel(cols.first);
    std::memset(panel + (steps - 1) * row_bytes, 0, row_bytes);  // an odd k fills only half of it
    copy</*ToWeight=*/true>(from.from(0, cols.first, 0), to, cols, {0, to.k});
    if (summarize) lower_to(summary, summarize(panel, row_bytes, steps, cols.count * to.kr));
  });
  FloatsHeader header;
  header.has_pairs = to.kr == 2, header.dtype = to.dtype, header.nr = to.nr;
  header.n = to.n, header.k = to.k, header.summary = to.summary = summary;
  std::memcpy(to.data, &header, sizeof header);
  std::memset(to.panel(to.n), 0, kSlackBytes);
  return true;
}

}  // namespace

const FormatTraits kFloatsFormat{Format::Floats, 0,      FloatsHeader{}.magic, 0,      lay_out,
                                 read_header,    encode, copy_block,           nullptr};
const FormatTraits kFloatRowsFormat{
    Format::Floats, 0,      FloatsHeader{}.magic, 0,      lay_out_rows,
    read_header,    encode, copy_block,           nullptr};

void copy_block(const Matrices& to, const Weight& from, Range cols, Range depth) {
  copy</*ToWeight=*/false>(to, from, cols, depth);
}

Matrices elements_from(const Weight& weight, int64_t col, int64_t k) {
  const auto [data, stride] = weight.step_at(col, k);
  const int size = element_size(weight.dtype);
  return {data + (~k & (weight.kr - 1)) * size, weight.dtype, false, 0, weight.kr, stride / size};
}

}  // namespace myops::cpu
