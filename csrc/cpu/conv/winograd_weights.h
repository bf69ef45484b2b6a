// Winograd's transform of a weight in any layout or format, a block at a time.
#pragma once

#include "core/correlation.h"
#include "core/grouping.h"
#include "cpu/conv/walks.h"
#include "cpu/conv/winograd.h"
#include "cpu/gemm/source.h"

namespace myops::cpu {

class WinogradWeights {
 public:
  // Up to kBlockFeatures channels, at one tap of the depth.
  struct Block {
    int64_t group;
    Range filters, channels;
    int64_t plane;
  };

  // Of the room that `transform` needs: a tap's rows may start within a quantized group.
  static constexpr int64_t kTapFloats = (2 * kBlockFeatures + 1) * kQuantizedCols,
                           kRoomFloats = 9 * kTapFloats;

  WinogradWeights(const Correlation& conv, const Source& weight, const WinogradKernels& kernels)
      : conv_(conv),
        job_(conv.job),
        weight_(weight),
        kernels_(kernels),
        config_(plain_config(job_.dtype)) {}

  // For filters that one microkernel takes.
  void transform(Positions to, const Block&, float* room) const;
  void plan(Walks&, const Block&) const;

 private:
  using Taps = const float* [9];

  int64_t k_of(const Block& block, int tap) const {
    return (9 * block.plane + tap) * conv_.input.channels + block.channels.first;
  }
  Target rows_at(float* room) const {
    return {{reinterpret_cast<char*>(room), config_.tile_row_bytes()}, config_, Side::B};
  }

  // These find or make rows of filters, and return the stride from channel to channel.
  int64_t in_place(Taps&, const Block&) const;
  int64_t from_panels(Taps&, const Block&, float* room) const;
  int64_t from_quantized(Taps&, const Block&, float* room) const;
  int64_t from_strided(Taps&, const Block&, float* room) const;

  const Correlation& conv_;
  const Convolution& job_;
  const Source& weight_;
  const WinogradKernels& kernels_;
  const GemmConfig& config_;
};

}  // namespace myops::cpu
