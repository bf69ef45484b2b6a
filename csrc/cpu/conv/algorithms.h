// The ways to compute a convolution. Each sum is added up in an order of cpu/ukernels/order.h.
#pragma once

#include "core/correlation.h"
#include "cpu/conv/im2col_source.h"
#include "cpu/gemm/drivers.h"

namespace myops::cpu {

// convolution.cpp lists them.
struct Algorithm {
  bool (*supports)(const Correlation&);
  void (*run)(const Correlation&);
};

extern const Algorithm kDirectNhwc, kDepthwiseNchw, kDepthwiseNhwc, kIm2colGemm;

// For a GEMM with a batch for each group, whose rows are the pixels or else the filters. It refers
// to `room`.
Epilogue epilogue_of(const Correlation&, Placement& room, bool pixels_are_rows);

int depthwise_threads(const Im2col& input, int64_t channels);

// The first returns false, with nothing written, for any other shape.
bool weight_gradient_depthwise(const WeightGradient& job);
void weight_gradient_by_gemm(const WeightGradient& job);

}  // namespace myops::cpu
