// The contract between the portable elementwise driver and one instruction set's kernels.
#pragma once

#include "core/pointwise.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

using LookUpKernel = void (*)(const uint16_t* table, uint16_t* to, const uint16_t* from,
                              int64_t count);

// The rows of one call, and the bytes from each to the next.
struct MapRows {
  int64_t count = 1, out_stride = 0, strides[kMaxInputs] = {};
};

inline constexpr MapRows kOneRow;

// Maps rows of `count` contiguous elements. An input whose bit is set in `constants` has a single
// value of the computed type for a row. `out` may be an input.
struct MapKernel {
  void (*run)(void* out, const void* const* inputs, unsigned constants, int64_t count,
              const MapRows& rows) = nullptr;
  int lanes = 0;
  // A costly kernel takes one row, of a multiple of `lanes`. Others take at least `lanes`.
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

// Makes dense rows from contiguous columns.
using InterleaveKernel = void (*)(char* to, const char* const* columns, int64_t rows);
constexpr int kMostInterleaved = 4;

// One compile unit per kind of dtype.
MYOPS_DECLARE_PER_ISA(MapKernel float_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(MapKernel half_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(MapKernel integer_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(MapKernel complex_kernel(Function, DType))
MYOPS_DECLARE_PER_ISA(std::remove_pointer_t<LookUpKernel> load_entries)
MYOPS_DECLARE_PER_ISA(std::remove_pointer_t<LookUpKernel> gather_entries)
MYOPS_DECLARE_PER_ISA(ConvertKernel convert_kernel(DType to, DType from))
MYOPS_DECLARE_PER_ISA(CopyKernel copy_kernel(int element_bytes))
MYOPS_DECLARE_PER_ISA(InterleaveKernel interleave_kernel(int element_bytes,
                                                         int columns))  // or null
// `out` starts a cache line.
MYOPS_DECLARE_PER_ISA(void stream_pieces(const MapKernel&, int element_bytes, char* out,
                                         const void* const* inputs, int arity, unsigned constants,
                                         int64_t pieces))
MYOPS_DECLARE_PER_ISA(bool contains_zero(const void* integers, int element_bytes, int64_t count))

}  // namespace myops
