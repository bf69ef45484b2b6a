// Where an operand of a GEMM comes from. Either one is lines x depth: A's rows, or B's columns.
#pragma once

#include "core/range.h"
#include "cpu/ukernels/config.h"

namespace myops {

enum class Side { A, B };

// Room for a packed block. If it has panels, each holds `row_bytes` of every step.
struct PackedBlock {
  char* data;
  int64_t row_bytes, panel_bytes = 0;

  // A line of B must start a panel.
  MYOPS_INLINE PackedBlock from(const GemmConfig& config, Side side, int64_t line,
                                int64_t k) const {
    return {
        data + (side == Side::A ? line * row_bytes + config.a_bytes(k)
                                : (line ? line / config.nr * panel_bytes : 0) + config.b_bytes(k)),
        row_bytes, panel_bytes};
  }
};

namespace cpu {

// Some lines over some values of k, which start a step.
struct Patch {
  int64_t batch;
  Range lines, depth;
};

// What a kernel needs of an operand that is not packed: its TileOperands.
struct InPlace {
  const char* data = nullptr;
  int64_t stride = 0, col_bytes = 0;
};

// Memory that holds an operand's values, as `count` matrices.
struct Sample {
  Matrices stack = {};
  int64_t count = 0, rows = 0, cols = 0;
};

class Source {
 public:
  // Returns the packer's summary.
  virtual int pack(const GemmConfig&, Side, const PackedBlock& to, const Patch&) const = 0;

  // A walk over what `pack` or `in_place` will read, for `calls` kernels.
  virtual Prefetch prefetch(const Patch&, uint32_t calls) const = 0;

  // For rows of A or a panel of B, where the plan packs nothing. No data if this one must be
  // packed.
  virtual InPlace in_place(const GemmConfig&, Side, const Patch&) const { return {}; }
  virtual int summary() const { return kAnyValues; }  // of what is read in place

  // Whether it lies in the panels that this row's kernels read.
  virtual bool is_packed_for(const GemmConfig&) const { return false; }

  virtual Sample sample() const { return {}; }

  // Has data if strides describe the operand.
  Matrices strided;

 protected:
  ~Source() = default;

  // Packs a block at a time through `stage(room, patch)`, which returns where its values are.
  using Stage = Matrices (*)(const Source&, Side, char* room, const Patch&);
  static constexpr int64_t kStagedLines = 64, kStagedDepth = kRunLength;  // under L1 in float32
  int pack_staged(const GemmConfig&, Side, const PackedBlock& to, const Patch&, Stage) const;
};

// A stack of matrices. With several terms, k runs through those of each in turn, in whole steps.
class StridedSource final : public Source {
 public:
  StridedSource(const Matrices& stack, int64_t count, int64_t lines, int64_t k, int64_t terms = 1)
      : count_(count), lines_(lines), k_(k), terms_(terms) {
    strided = stack;
  }

  int pack(const GemmConfig&, Side, const PackedBlock& to, const Patch&) const override;
  Prefetch prefetch(const Patch&, uint32_t calls) const override;
  InPlace in_place(const GemmConfig&, Side, const Patch&) const override;
  Sample sample() const override { return {strided, count_, lines_, k_}; }

 private:
  int64_t count_, lines_, k_, terms_;
};

// A weight's columns, `lines` of them for each batch. Only Floats can be packed again.
class WeightSource final : public Source {
 public:
  WeightSource(const Weight& weight, int64_t lines) : weight_(&weight), lines_(lines) {}

  int pack(const GemmConfig&, Side, const PackedBlock& to, const Patch&) const override;
  Prefetch prefetch(const Patch&, uint32_t calls) const override;
  InPlace in_place(const GemmConfig&, Side, const Patch&) const override;
  int summary() const override { return weight_->summary; }
  bool is_packed_for(const GemmConfig&) const override;

 private:
  InPlace locate(int64_t col, int64_t k) const;

  const Weight* weight_;
  int64_t lines_;
};

// An operand that the workers of one job pack together, where each would else pack the same lines.
class SharedSource final : public Source {
 public:
  // `splits_depth` if a part of a row of A can be packed without touching the rest.
  SharedSource(const Source& from, const GemmConfig&, Side, int64_t batches, int64_t lines,
               int64_t depth, bool splits_depth, int threads);

  int64_t bytes() const { return batches_ * batch_bytes_; }
  void place_at(char* memory) { block_.data = memory; }

  // Packs pieces until none is left, and waits for those that other workers have taken.
  void complete();

  int pack(const GemmConfig& config, Side side, const PackedBlock& to,
           const Patch& patch) const override {
    return from_.pack(config, side, to, patch);
  }
  Prefetch prefetch(const Patch&, uint32_t calls) const override;
  InPlace in_place(const GemmConfig&, Side, const Patch&) const override;
  int summary() const override { return summary_; }

 private:
  PackedBlock block_at(const Patch&) const;

  const Source& from_;
  const GemmConfig& config_;
  const Side side_;
  const int64_t batches_, lines_, depth_;
  PackedBlock block_;
  int64_t batch_bytes_, piece_lines_, piece_depth_;
  std::atomic<int> summary_{kAnyValues};
  alignas(kLineBytes) std::atomic<int64_t> taken_{0}, done_{0};
};

// The spare line takes a row's padding, and an odd count spreads rows over the cache's sets.
inline int64_t packed_row_bytes(const GemmConfig& config, int64_t depth) {
  return ((ceil_div(config.a_bytes(depth), kLineBytes) + 1) | 1) * kLineBytes;
}

}  // namespace cpu
}  // namespace myops
