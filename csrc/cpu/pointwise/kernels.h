// The contract between the portable elementwise driver and one instruction set's kernels.
#pragma once

#include "core/pointwise.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

using LookUpKernel = void (*)(const uint16_t* table, uint16_t* to, const uint16_t* from,
                              int64_t count);

// Maps `count` contiguous elements, a multiple of `lanes`. An input whose bit is set in `constants`
// is a single value of the computed type. `out` may be an input.
struct MapKernel {
  void (*run)(void* out, const void* const* inputs, unsigned constants, int64_t count) = nullptr;
  int lanes = 0;
  bool costly = false;
  // Where set, a quicker way to the results of `run`, for any count.
  LookUpKernel look_up = nullptr;
  const uint16_t* entries = nullptr;
};

// Short, so that one piece's stores overlap the next one's loads, and a multiple of any `lanes`.
constexpr int kStreamedPieceBytes = 256;

using ConvertKernel = void (*)(void* to, const void* from, int64_t count);

// Strides in bytes.
struct Block {
  char* data;
  int64_t row_stride, col_stride;
};

using CopyKernel = void (*)(Block to, Block from, int64_t rows, int64_t cols);

// One compile unit per kind of dtype.
MYOPS_DECLARE_PER_ISA(MapKernel float_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(MapKernel half_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(MapKernel integer_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(MapKernel complex_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(std::remove_pointer_t<LookUpKernel> load_entries)
MYOPS_DECLARE_PER_ISA(std::remove_pointer_t<LookUpKernel> gather_entries)
MYOPS_DECLARE_PER_ISA(ConvertKernel convert_kernel(DType to, DType from))
MYOPS_DECLARE_PER_ISA(CopyKernel copy_kernel(int element_bytes))
// `out` starts a cache line.
MYOPS_DECLARE_PER_ISA(void stream_pieces(const MapKernel&, int element_bytes, char* out,
                                         const void* const* inputs, int arity, unsigned constants,
                                         int64_t pieces))
MYOPS_DECLARE_PER_ISA(bool contains_zero(const void* integers, int element_bytes, int64_t count))

}  // namespace myops
