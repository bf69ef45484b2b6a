// Bringing operands of any layout and dtype to the contiguous kernels, through small buffers.
#pragma once

#include "cpu/pointwise/kernels.h"

namespace myops::cpu {

MapKernel kernel_for(Function function, DType dtype);

// Runs a kernel on any rows of any length. What does not fill a vector takes the same code, padded.
void run_kernel(const MapKernel& kernel, int element_bytes, char* out, const void* const* inputs,
                int arity, unsigned constants, int64_t count, const MapRows& rows = kOneRow);

// The same for one row, writing past the caches. `out` is a multiple of `element_bytes`.
void stream_kernel(const MapKernel& kernel, int element_bytes, char* out, const void* const* inputs,
                   int arity, unsigned constants, int64_t count);

// Two buffers, each with room for a tile in any dtype of the job.
struct Spare {
  char *first, *second;
};

// Reads a block of `operand` into `to`, dense and as `dtype`.
void stage_in(char* to, DType dtype, const Operand& operand, Block from, int64_t rows, int64_t cols,
              Spare spare);

// Writes dense `values` of `dtype` to a block of `out`, rounding them to `result` on the way.
void stage_out(const Operand& out, Block to, char* values, DType dtype, DType result, int64_t rows,
               int64_t cols, Spare spare);

}  // namespace myops::cpu
