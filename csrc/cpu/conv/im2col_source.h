// The windows of a convolution as an operand of a GEMM. Only packing ever unfolds them, a block at
// a time.
#pragma once

#include "core/im2col.h"
#include "cpu/gemm/source.h"

namespace myops {

// Both widen their values, and pad their rows to whole vectors.
struct Im2colKernels {
  using Kernel = void (*)(const PackedBlock& to, const Im2col&, Range pixels, Range depth);
  Kernel row_per_pixel, row_per_k;
};

MYOPS_DECLARE_PER_ISA(const Im2colKernels* im2col_kernels(DType))

namespace cpu {

// Its batches run through the groups, and then through chunks of pixels. Pixels past the last are
// zero. In a weight's gradient the pixels are the GEMM's k, and else its lines.
class Im2colSource final : public Source {
 public:
  Im2colSource(const Im2col& im2col, bool lines_are_pixels, int64_t groups = 1,
               int64_t chunk_pixels = 0, const BFloat16* balance = nullptr);

  // Itself, or the same values as matrices where strides can describe them.
  const Source& simplest() const { return plain_ ? *plain_ : static_cast<const Source&>(*this); }

  int pack(const Target& to, const Patch&) const override;
  // Most of what a block reads beyond the blocks of earlier pixels.
  Prefetch prefetch(const Patch&, uint32_t calls) const override;
  Sample sample() const override;

 private:
  Matrices stage(Side, char* room, const Patch&) const override;
  void unfold(Side, const PackedBlock& to, const Patch&) const;

  Im2col im2col_;
  bool lines_are_pixels_;
  int64_t groups_, chunk_pixels_;
  std::optional<StridedSource> plain_;
};

}  // namespace cpu
}  // namespace myops
