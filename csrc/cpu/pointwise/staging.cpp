#include "cpu/pointwise/staging.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace myops::cpu {
namespace {

constexpr int kMostKernelBytes = 128;

Block dense(char* data, DType dtype, int64_t cols) {
  return {data, cols * element_size(dtype), element_size(dtype)};
}

bool is_dense(Block block, DType dtype, int64_t rows, int64_t cols) {
  return block.col_stride == element_size(dtype) &&
         (rows == 1 || block.row_stride == cols * block.col_stride);
}

void copy(Block to, Block from, DType dtype, int64_t rows, int64_t cols) {
  MYOPS_FOR_THIS_CPU(copy_kernel)(element_size(dtype))(to, from, rows, cols);
}

void convert(char* to, DType to_dtype, const char* from, DType from_dtype, int64_t count) {
  MYOPS_FOR_THIS_CPU(convert_kernel)(to_dtype, from_dtype)(to, from, count);
}

void resolve_view_bits(const Operand& operand, char* values, int64_t count) {
  const void* input = values;
  for (Function function : {Function::Conj, Function::Neg}) {
    if (!(function == Function::Conj ? operand.conj : operand.neg)) continue;
    run_kernel(kernel_for(function, operand.dtype), element_size(operand.dtype), values, &input, 1,
               0, count);
  }
}

}  // namespace

MapKernel kernel_for(Function function, DType dtype) {
  const auto find = is_integral(dtype)     ? MYOPS_FOR_THIS_CPU(integer_kernel)
                    : is_half_width(dtype) ? MYOPS_FOR_THIS_CPU(half_kernel)
                    : is_complex(dtype)    ? MYOPS_FOR_THIS_CPU(complex_kernel)
                                           : MYOPS_FOR_THIS_CPU(float_kernel);
  const MapKernel kernel = find(function, dtype);
  if (kernel.run == nullptr) throw std::logic_error("myops: a functor lacks a dtype of its row");
  return kernel;
}

void run_kernel(const MapKernel& kernel, int element_bytes, char* out, const void* const* inputs,
                int arity, unsigned constants, int64_t count, const MapRows& rows) {
  if (!kernel.costly && count >= kernel.lanes)
    return kernel.run(out, inputs, constants, count, rows);
  if (rows.count > 1) {
    for (int64_t row = 0; row < rows.count; ++row) {
      const void* from[kMaxInputs] = {};
      for (int i = 0; i < arity; ++i)
        from[i] = static_cast<const char*>(inputs[i]) + row * rows.strides[i];
      run_kernel(kernel, element_bytes, out + row * rows.out_stride, from, arity, constants, count);
    }
    return;
  }
  if (kernel.look_up && constants == 0) {
    return kernel.look_up(kernel.entries, reinterpret_cast<uint16_t*>(out),
                          static_cast<const uint16_t*>(inputs[0]), count);
  }
  const int64_t tail = count & (kernel.lanes - 1), body = count - tail;
  if (body > 0) kernel.run(out, inputs, constants, body, kOneRow);
  if (tail == 0) return;
  // A made-up value could send a costly kernel down a slow path, so its padding repeats the tail.
  constexpr int kOrdinaryByte = 0x3f;  // makes a float of ordinary size
  alignas(64) char padded[kMaxInputs + 1][2 * kMostKernelBytes];
  const void* tails[kMaxInputs];
  const int64_t skipped = body * element_bytes, bytes = tail * element_bytes;
  const int64_t vector_bytes = kernel.lanes * element_bytes;
  for (int i = 0; i < arity; ++i) {
    tails[i] = inputs[i];
    if (constants >> i & 1) continue;
    std::memcpy(padded[i], static_cast<const char*>(inputs[i]) + skipped, bytes);
    for (int64_t filled = bytes; kernel.costly && filled < vector_bytes; filled *= 2) {
      std::memcpy(padded[i] + filled, padded[i], filled);
    }
    if (!kernel.costly) std::memset(padded[i] + bytes, kOrdinaryByte, kMostKernelBytes);
    tails[i] = padded[i];
  }
  kernel.run(padded[kMaxInputs], tails, constants, kernel.lanes, kOneRow);
  std::memcpy(out + skipped, padded[kMaxInputs], bytes);
}

void stream_kernel(const MapKernel& kernel, int element_bytes, char* out, const void* const* inputs,
                   int arity, unsigned constants, int64_t count) {
  const auto run = [&](auto function, int64_t skipped, int64_t amount) {
    const void* from[kMaxInputs] = {};
    for (int i = 0; i < arity; ++i)
      from[i] = static_cast<const char*>(inputs[i]) + (constants >> i & 1 ? 0 : skipped);
    function(kernel, element_bytes, out + skipped, from, arity, constants, amount);
  };
  const int64_t bytes = count * element_bytes;
  const int64_t head = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(out) % 64);
  const int64_t pieces = (bytes - head) / kStreamedPieceBytes;
  const int64_t tail = (bytes - head) % kStreamedPieceBytes;
  const auto plainly = [](auto... given) { run_kernel(given...); };
  run(plainly, 0, head / element_bytes);
  run(MYOPS_FOR_THIS_CPU(stream_pieces), head, pieces);
  run(plainly, bytes - tail, tail / element_bytes);
}

void stage_in(char* to, DType dtype, const Operand& operand, Block from, int64_t rows, int64_t cols,
              Spare spare) {
  const bool converts = operand.dtype != dtype;
  const char* values = from.data;
  if (!converts || operand.conj || operand.neg || !is_dense(from, operand.dtype, rows, cols)) {
    char* gathered = converts ? spare.first : to;
    copy(dense(gathered, operand.dtype, cols), from, operand.dtype, rows, cols);
    resolve_view_bits(operand, gathered, rows * cols);
    values = gathered;
  }
  if (converts) convert(to, dtype, values, operand.dtype, rows * cols);
}

void stage_out(const Operand& out, Block to, char* values, DType dtype, DType result, int64_t rows,
               int64_t cols, Spare spare) {
  const int64_t count = rows * cols;
  if (dtype != result && result != out.dtype) {
    convert(spare.first, result, values, dtype, count);
    values = spare.first;
    dtype = result;
  }
  if (dtype != out.dtype) {
    char* converted = is_dense(to, out.dtype, rows, cols) ? to.data : spare.second;
    convert(converted, out.dtype, values, dtype, count);
    values = converted;
  }
  resolve_view_bits(out, values, count);
  if (values != to.data) copy(to, dense(values, out.dtype, cols), out.dtype, rows, cols);
}

}  // namespace myops::cpu
