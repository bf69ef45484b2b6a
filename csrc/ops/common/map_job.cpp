#include "ops/common/map_job.h"

#include <ATen/ExpandUtils.h>

#include "cpu/pointwise/pointwise.h"
#include "ops/backends/backend.h"
#include "ops/common/allocation.h"
#include "ops/common/checks.h"
#include "ops/common/memory.h"

namespace myops {
namespace {

void describe(Operand& operand, const at::Tensor& tensor, DType dtype, at::IntArrayRef shape) {
  operand.data = input_data(tensor);
  operand.dtype = dtype;
  operand.conj = tensor.is_conj() && is_complex(dtype);
  operand.neg = tensor.is_neg();
  const int64_t dims = shape.size(), size = element_size(dtype);
  const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  int kept = 0;
  for (int64_t d = dims - 1, own = sizes.size() - 1; d >= 0; --d, --own) {
    if (shape[d] != 1)
      operand.strides[kept++] = own < 0 || sizes[own] == 1 ? 0 : strides[own] * size;
  }
}

}  // namespace

void describe_out(Pointwise& job, const at::Tensor& tensor, DType dtype) {
  const at::IntArrayRef shape = tensor.sizes();
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    if (*size != 1) job.sizes[job.dims++] = *size;
  }
  describe(job.out, tensor, dtype, shape);
  job.ordered_writes = may_overlap_itself(tensor);
}

MapJob::MapJob(const at::Tensor& out, DType out_dtype) : out_(out) {
  out.mutable_data_ptr();  // ends any copy-on-write
  describe_out(job_, out, out_dtype);
}

MapJob& MapJob::read(const at::Tensor& input, DType dtype) {
  describe(job_.inputs[job_.arity++], input, dtype, out_.sizes());
  return *this;
}

MapJob& MapJob::read(const Number& constant) {
  job_.inputs[job_.arity++].constant = constant;
  return *this;
}

MapJob& MapJob::as_stored() {
  job_.each_tensor([](Operand& operand) { operand.conj = operand.neg = false; });
  return *this;
}

void MapJob::run(Function function, DType compute, DType result) {
  job_.function = function;
  job_.compute = compute;
  job_.result = result;
  if (job_.dims != 1) job_.simplify();
  backend_of(out_.device()).map(job_, out_.device());
}

const Pointwise& MapJob::in_order() {
  job_.merge_dims();
  return job_;
}

DType bit_pattern_of(at::ScalarType type) {
  const size_t size = c10::elementSize(type);
  if (size == 16) return DType::ComplexDouble;
  return size == 1   ? DType::UInt8
         : size == 2 ? DType::UInt16
         : size == 4 ? DType::UInt32
                     : DType::UInt64;
}

void copy_elements(const at::Tensor& out, const at::Tensor& input) {
  if (out.numel() == 0) return;
  const at::ScalarType to = out.scalar_type(), from = input.scalar_type();
  if (to == from && has_same_view_bits(out, input)) {
    const DType bits = bit_pattern_of(to);
    return MapJob(out, bits).read(input, bits).as_stored().run(Function::Copy, bits, bits);
  }
  if (!dtype_of(to) || !dtype_of(from)) {
    out.copy_(input);  // the engine converts neither float8 nor complex32
    return;
  }
  const DType dtype = *dtype_of(to);
  MapJob(out, dtype).read(input, *dtype_of(from)).run(Function::Copy, computed(dtype), dtype);
}

at::Tensor detached_copy(const at::Tensor& tensor) {
  at::DimVector sizes(tensor.sizes());
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.strides()[d] == 0) sizes[d] = std::min<int64_t>(sizes[d], 1);
  }
  const at::Tensor copy =
      allocate_scratch(at::IntArrayRef(sizes), at::infer_dense_strides(sizes, tensor.strides()),
                       tensor.scalar_type(), tensor.device());
  copy_elements(copy, tensor);
  return copy.sizes() == tensor.sizes() ? copy : copy.expand(tensor.sizes());
}

at::Tensor densely(const at::Tensor& tensor) {
  if (!tensor.defined() || (tensor.is_contiguous() && !tensor.is_neg())) return tensor;
  const at::Tensor copy =
      allocate_scratch(tensor.sizes(), {}, tensor.scalar_type(), tensor.device());
  copy_elements(copy, tensor);
  return copy;
}

void fill_elements(const at::Tensor& out, double value) {
  if (out.numel() == 0) return;
  const DType dtype = *dtype_of(out.scalar_type());
  MapJob(out, dtype).read(Number{value}).run(Function::Copy, computed(dtype), dtype);
}

bool has_zero(const at::Tensor& tensor) {
  Pointwise job;
  describe_out(job, tensor, *dtype_of(tensor.scalar_type()));
  job.simplify();
  return cpu::has_zero(job);
}

}  // namespace myops
