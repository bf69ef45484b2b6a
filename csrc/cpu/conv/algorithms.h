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

extern const Algorithm kWinograd, kDepthwiseNchw, kDepthwiseNhwc, kDirectPlanar, kDirect,
    kIm2colGemm;

// By the first of the algorithms after this one that supports it.
void correlate_after(const Algorithm&, const Correlation&);

// For a GEMM with a batch for each group, whose rows are the pixels or else the filters. It refers
// to `room`.
Epilogue epilogue_of(const Correlation&, Placement& room, bool pixels_are_rows);

int run_length_of(const Correlation&);

// From this depth on, vectors along the filters are the quickest for a contiguous result too.
constexpr int64_t kDeepSum = 768;

// Whether im2col's GEMM would take a row of the config table that outruns the direct kernels.
bool has_quicker_row(const Correlation&);

int depthwise_threads(const Im2col& input, int64_t channels);

// The first returns false, with nothing written, for any other shape.
bool weight_gradient_depthwise(const WeightGradient& job);
void weight_gradient_by_gemm(const WeightGradient& job);

}  // namespace myops::cpu
