// The order in which the terms of a floating-point sum are added.
//
// A run is a chain of multiply-adds along k, from zero. The runs of a segment are added one after
// the other, and segments with their rounding errors kept. Packed linear layers and batch-invariant
// products add in this order. The others:
//
//   - The skinny `dot` and `inner_product` lay their runs across the lanes of a vector, a tiny
//     complex product rounds each term, and addbmm may start a run with each matrix.
//   - A shallow convolution has short runs, as do Winograd's sums over the channels. Depthwise
//     convolution has the chains of conv/depthwise.h.
//   - Groups of quantized values are summed exactly, and then added up as one chain.
//
// A sum of any length thus takes at most 128 + 31 + 1 roundings of half an epsilon. These two
// numbers decide bits, so they never follow the processor.
#pragma once

namespace myops {

constexpr int kRunLength = 128;      // real multiply-adds, of which a complex term has two per part
constexpr int kShortRunLength = 32;  // for the shallow sums of some convolutions
constexpr int kRunsPerSegment = 32;
constexpr int kSegmentLength = kRunLength * kRunsPerSegment;
constexpr long kNoSegments = 1l << 62;

}  // namespace myops
