// What the elementwise kernels are told. Operand 0 is the output.
#pragma once

#include "core/pointwise.h"

namespace myops::cuda {

constexpr int kOperands = kMaxInputs + 1;
constexpr int kKernelDims = 25;
constexpr int kTileSide = 32;

struct DeviceOperand {
  char* data;  // null for a constant
  DType dtype;
  bool conj, neg;
  bool is_transposed;
  uint64_t constant[2];  // of the computed type
};

// Division of numbers below 2^31 by a multiplication (Granlund and Montgomery, 1994).
struct Divider {
  uint32_t divisor = 1, multiplier = 1, shift = 0;

  Divider() = default;
  explicit Divider(uint32_t by) : divisor(by) {
    while ((uint64_t{1} << shift) < by) ++shift;
    multiplier = (((uint64_t{1} << shift) - by) << 32) / by + 1;
  }

  MYOPS_INLINE uint32_t quotient(uint32_t n) const {
    return (static_cast<uint32_t>(uint64_t{n} * multiplier >> 32) + n) >> shift;
  }
};

// Every index and byte offset is below 2^31.
struct StridedMap {
  DeviceOperand operands[kOperands];
  DType result;
  int dims;
  uint32_t count;
  Divider sizes[kKernelDims];
  uint32_t strides[kKernelDims][kOperands];
  Divider tiles[2];  // along dimensions 0 and 1
  // For the packed kernel, where `count` and dimension 0 count packs. A row's first pack begins
  // `skipped` elements before it.
  int row_length, skipped;
};

struct MapKernels {
  void (*packed)(StridedMap) = nullptr;
  void (*strided)(StridedMap) = nullptr;
  void (*tiled)(StridedMap) = nullptr;
  int strided_per_thread = 1;
};

// One compile unit per kind of dtype. 16-bit floats have only packed kernels.
MapKernels float_kernels(Function function, DType dtype);
MapKernels half_kernels(Function function, DType dtype);
MapKernels integer_kernels(Function function, DType dtype);
MapKernels complex_kernels(Function function, DType dtype);

}  // namespace myops::cuda
