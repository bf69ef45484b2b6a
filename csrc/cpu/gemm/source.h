// Where an operand of a GEMM comes from. Either one is lines x depth: A's rows, or B's columns.
#pragma once

#include <algorithm>

#include "core/range.h"
#include "cpu/ukernels/config.h"

namespace myops {

// Room for a packed block. If it has panels, each holds `row_bytes` of every step.
struct PackedBlock {
  char* data;
  int64_t row_bytes, panel_bytes = 0;
};

namespace cpu {

enum class Side { A, B };

// Such room, with the packers that fill it.
struct Target : PackedBlock {
  const GemmConfig& config;
  Side side;

  // A line of B must start a panel.
  Target from(int64_t line, int64_t k) const {
    Target moved = *this;
    moved.data += side == Side::A
                      ? line * row_bytes + config.a_bytes(k)
                      : (line >> __builtin_ctz(config.nr)) * panel_bytes + config.b_bytes(k);
    return moved;
  }

  // Returns the packers' summary. A balance starts where the values of A do.
  int pack(const Matrices& values, int64_t lines, int64_t depth,
           const BFloat16* balance = nullptr) const;
};

// Some lines over some values of k, which start a step.
struct Patch {
  int64_t batch;
  Range lines, depth;
};

// One side of TileOperands.
struct InPlace {
  const char* data = nullptr;
  int64_t stride = 0, col_bytes = 0;
};

// Memory that holds an operand's values, as `count` matrices.
struct Sample {
  Matrices stack = {};
  int64_t count = 0, rows = 0, cols = 0;
};

// A new source needs only `stage`. The rest makes it faster.
class Source {
 public:
  // Returns the packers' summary. Unless overridden, it hands them what `stage` gives.
  virtual int pack(const Target& to, const Patch&) const;
  // A walk over what `pack` or `in_place` will read, shared among some calls of a kernel.
  virtual Prefetch prefetch(const Patch&, uint32_t /*calls*/) const { return {}; }

  // Whether it lies in the panels that this row's kernels read.
  virtual bool is_packed_for(const GemmConfig&) const { return false; }
  // Likewise for rows of A, which the step before has packed.
  virtual bool is_quantized() const { return false; }
  // Rows of A or a panel of B, where the plan packs nothing, and the summary of all of those.
  virtual InPlace in_place(Side, const Patch&) const { return {}; }
  virtual int summary() const { return kAnyValues; }

  virtual Sample sample() const { return {}; }  // for lifting_config

  Matrices strided;  // has data if strides describe the operand

 protected:
  static constexpr int64_t kStagedLines = 64, kStagedDepth = kRunLength;  // under L1 in float32

  // The values of a patch of at most that size, which it may copy to `room`.
  virtual Matrices stage(Side, char* /*room*/, const Patch&) const { return {}; }
  ~Source() = default;

  const BFloat16* balance_ = nullptr;  // of the weight that this input meets
};

// A stack of matrices. With several terms, k runs through those of each in turn, in whole steps.
class StridedSource final : public Source {
 public:
  explicit StridedSource(const Sample& whole, int64_t terms = 1) : whole_(whole), terms_(terms) {
    strided = whole.stack;
  }

  int pack(const Target& to, const Patch&) const override;
  Prefetch prefetch(const Patch&, uint32_t calls) const override;
  InPlace in_place(Side, const Patch&) const override;
  Sample sample() const override { return whole_; }

 private:
  Sample whole_;
  int64_t terms_;
};

// A layer's input that is not read as it lies: its weight has a balance, or its rows are gathered.
class InputSource final : public Source {
 public:
  InputSource(const Matrices& input, const int64_t* gathered, const BFloat16* balance)
      : input_(input), gathered_(gathered) {
    balance_ = balance;
    if (!gathered) strided = input;
  }

  int pack(const Target& to, const Patch&) const override;

 private:
  Matrices input_;
  const int64_t* gathered_;
};

// A weight's columns, `lines` of them for each batch. Floats and tables can be packed again.
class WeightSource final : public Source {
 public:
  WeightSource(const Weight& weight, int64_t lines) : weight_(weight), lines_(lines) {}

  Prefetch prefetch(const Patch&, uint32_t calls) const override;
  bool is_packed_for(const GemmConfig&) const override;
  InPlace in_place(Side, const Patch&) const override;
  int summary() const override { return weight_.summary; }

 private:
  Matrices stage(Side, char* room, const Patch&) const override;

  const Weight& weight_;
  int64_t lines_;
};

// A weight with its input features from `first` on as the lines, decoded a block at a time. The
// product is then the gradient of a layer's input.
class TransposedWeightSource final : public Source {
 public:
  TransposedWeightSource(const Weight& weight, int64_t first, DType dtype)
      : weight_(weight), first_(first), dtype_(dtype) {}

  // The lines must start a block of kBlockFeatures.
  int pack(const Target& to, const Patch&) const override;
  Prefetch prefetch(const Patch&, uint32_t calls) const override;

 private:
  const Weight& weight_;
  int64_t first_;
  DType dtype_;
};

// Over `bytes` of each of some panels.
Prefetch walk_panels(const char* first, int64_t bytes, int64_t panels, int64_t panel_bytes,
                     uint32_t calls);

}  // namespace cpu
}  // namespace myops
