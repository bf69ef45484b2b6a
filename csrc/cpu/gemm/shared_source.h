// An operand that the workers of one job pack together, where each would else pack the same lines.
#pragma once

#include <thread>

#include "cpu/gemm/drivers.h"

namespace myops::cpu {

class SharedSource final : public Source {
 public:
  SharedSource(const Gemm& gemm, const GemmConfig& config, Side side, int threads)
      : from_(side == Side::A ? *gemm.a : *gemm.parts[0].b),
        lines_(side == Side::A ? gemm.m : gemm.parts[0].n),
        depth_(gemm.depth(config)),
        batches_(gemm.batches),
        batch_bytes_(gemm.packed_bytes(config, side)),
        target_{side == Side::A
                    ? PackedBlock{nullptr, config.a_row_bytes(depth_)}
                    : PackedBlock{nullptr, config.tile_row_bytes(), config.b_bytes(depth_)},
                config, side} {
    const int64_t pieces = ceil_div(2 * threads, batches_);  // of a batch, so that all end together
    piece_lines_ = side == Side::A ? std::min(padded(ceil_div(lines_, pieces)), kStagedLines)
                                   : gemm.unit_width(config.nr);
    // Padding would run into the next piece of a row, unless one packer's call ends that piece.
    const bool splits_depth = side == Side::B || (from_.strided.data && gemm.terms == 1);
    const int64_t parts = splits_depth ? ceil_div(pieces, ceil_div(lines_, piece_lines_)) : 1;
    piece_depth_ = round_up(ceil_div(depth_, parts), config.least_kc);
  }

  int64_t bytes() const { return batches_ * batch_bytes_; }
  void place_at(char* memory) { target_.data = memory; }

  // Packs pieces until none is left, and waits for those that other workers have taken.
  void complete() {
    const int64_t across = ceil_div(lines_, piece_lines_), along = ceil_div(depth_, piece_depth_);
    const int64_t pieces = batches_ * across * along;
    for (int64_t piece; taken_ < pieces && (piece = taken_++) < pieces; ++done_) {
      const int64_t line = piece / along % across * piece_lines_, k = piece % along * piece_depth_;
      const Patch patch{piece / along / across,
                        {line, std::min(piece_lines_, lines_ - line)},
                        {k, std::min(piece_depth_, depth_ - k)}};
      lower_to(summary_, from_.pack(target_of(patch), patch));
    }
    while (done_ < pieces) std::this_thread::yield();
  }

  InPlace in_place(Side, const Patch& patch) const override {
    return {target_of(patch).data, target_.row_bytes};
  }
  int summary() const override { return summary_; }

  Prefetch prefetch(const Patch& patch, uint32_t calls) const override {
    if (target_.side == Side::A) return {};  // the tiles fetch their rows themselves
    return walk_panels(target_of(patch).data, target_.config.b_bytes(patch.depth.count),
                       ceil_div(patch.lines.count, target_.config.nr), target_.panel_bytes, calls);
  }

 private:
  Target target_of(const Patch& patch) const {
    Target target = target_.from(patch.lines.first, patch.depth.first);
    target.data += patch.batch * batch_bytes_;
    return target;
  }

  const Source& from_;
  const int64_t lines_, depth_, batches_, batch_bytes_;
  Target target_;
  int64_t piece_lines_, piece_depth_;
  std::atomic<int> summary_{kAnyValues};
  std::atomic<int64_t> taken_{0}, done_{0};
};

}  // namespace myops::cpu
