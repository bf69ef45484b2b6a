// The contract between the drivers of rows and reductions and one instruction set's kernels.
//
// A kernel takes a bundle of rows. No bit of a row's result depends on the other rows.
#pragma once

#include "core/arithmetic.h"
#include "core/rows.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// Which way vectors lie: along a contiguous row, or across rows whose starts are contiguous.
enum class Direction : uint8_t { Along, Across };

// Counts elements.
struct Bundle {
  int64_t rows, length;
  int64_t stride;    // to the next row if vectors lie along them, else to the next position
  int64_t readable;  // from the first element on: a partial vector may be read whole within this
  char* scratch;     // `scratch_bytes(rows)`, then what the kernel asks for
};

MYOPS_INLINE constexpr int64_t scratch_bytes(int64_t rows) {
  constexpr int kMostArrays = 14;
  return kMostArrays * padded(rows) * sizeof(double);
}

// A bundle's share of a RowJob. All but the first two are in the computed dtype.
struct RowOperands {
  char* out;
  const char* inputs[2];
  const char *weight, *bias;
  char *mean, *rstd;  // `padded` long
  char* gradients;  // of the weight and the bias, each padded(length) long: sums to add to, or null
  double eps;
  int64_t channels_per_group;
};

// The softmax of 16-bit floats asks for rows * length floats.
using RowKernel = void (*)(const Bundle&, const RowOperands&);

// A summary of some elements of each row is kSummaryArrays arrays of padded(rows) doubles.
constexpr int kSummaryArrays = 3;

constexpr int kMostFewTerms = 16;

struct ReductionKernels {
  // Of the elements times `scale`.
  void (*summarize)(const Bundle&, const char* data, double scale, double* summary);
  void (*merge)(int64_t rows, double* total, double count, const double* further, double added);
  // Leaves the job's sums or means in the first array, and its squares in the second. Returns
  // whether all are finite.
  bool (*finish)(int64_t rows, double* total, const Reduction&);
  // Null, or all three at once, for sums of at most kMostFewTerms across rows: writes them to
  // contiguous elements of the same dtype.
  bool (*add_few)(const Bundle&, const char* data, double divisor, char* out);
};

MYOPS_DECLARE_PER_ISA(RowKernel softmax_kernel(RowFunction, DType, Direction))
MYOPS_DECLARE_PER_ISA(RowKernel norm_kernel(RowFunction, DType, Direction))
MYOPS_DECLARE_PER_ISA(ReductionKernels reduction_kernels(DType, Direction, bool has_squares))

}  // namespace myops
