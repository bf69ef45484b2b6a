// A correlation's weight as the B of a GEMM, with a batch for each group.
#pragma once

#include "core/correlation.h"
#include "cpu/conv/im2col_source.h"
#include "cpu/formats/format.h"

namespace myops::cpu {

// The packed weight of a transposed convolution. Its columns are the input's channels, and its own
// k runs through the filters of each tap.
class TransposedTapsSource final : public Source {
 public:
  explicit TransposedTapsSource(const Correlation& conv) : conv_(conv) {}

 private:
  Matrices stage(Side, char* room, const Patch& patch) const override {
    const Im2col& weight = conv_.weight;
    const Matrices block{room, weight.dtype, false, 0, kStagedDepth, 1};
    TapCounter tap(weight.axes, patch.depth.first / weight.channels);
    int64_t channel = patch.depth.first % weight.channels;
    for (int64_t done = 0, count; done < patch.depth.count;
         done += count, channel = 0, tap.advance(1)) {
      count = std::min(weight.channels - channel, patch.depth.count - done);
      copy_block(block.from(0, 0, done).transposed(), *conv_.job.packed,
                 {patch.batch * weight.channels + channel, count},
                 {weight.origin + tap.offset + patch.lines.first, patch.lines.count});
    }
    return block;
  }

  const Correlation& conv_;
};

template <class Body>
void with_weight_source(const Correlation& conv, const Body& body) {
  const Convolution& job = conv.job;
  if (!job.packed) return body(Im2colSource(conv.weight, true, job.groups).simplest());
  if (job.is_transposed) return body(TransposedTapsSource(conv));
  body(WeightSource(*job.packed, conv.filters()));
}

}  // namespace myops::cpu
