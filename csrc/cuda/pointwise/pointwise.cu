// Chooses an elementwise kernel, and cuts a job that exceeds its 32-bit indices.
#include <algorithm>
#include <cstring>

#include "cuda/launch.cuh"
#include "cuda/pointwise/parameters.h"

namespace myops::cuda {
namespace {

MapKernels kernels_for(Function function, DType dtype) {
  const auto find = is_integral(dtype)     ? integer_kernels
                    : is_half_width(dtype) ? half_kernels
                    : is_complex(dtype)    ? complex_kernels
                                           : float_kernels;
  const MapKernels kernels = find(function, dtype);
  if (kernels.contiguous == nullptr)
    throw std::logic_error("myops: a functor lacks a dtype of its row");
  return kernels;
}

const Operand& operand_at(const Pointwise& job, int index) {
  return index == 0 ? job.out : job.inputs[index - 1];
}

void describe_operands(DeviceOperand* operands, const Pointwise& job) {
  for (int i = 0; i <= job.arity; ++i) {
    const Operand& operand = operand_at(job, i);
    operands[i] = {operand.data, operand.dtype, operand.conj, operand.neg, false, {}};
    operand.constant.store_as(job.compute, operands[i].constant);
  }
}

bool try_contiguous(Pointwise& job, Queue& queue) {
  const DType dtype = job.kernel_dtype();
  const int size = element_size(dtype);
  bool qualifies = job.dims == 1 && job.result == dtype;
  job.each_tensor([&](const Operand& operand) {
    qualifies = qualifies && operand.dtype == dtype && !operand.conj && !operand.neg &&
                operand.strides[0] == size && is_aligned(operand.data, kWidestAccess);
  });
  if (!qualifies) return false;
  ContiguousMap p{};
  describe_operands(p.operands, job);
  p.count = job.sizes[0];
  launch(kernels_for(job.function, dtype).contiguous,
         ceil_div(p.count * size, kWidestAccess * kBlockThreads), queue, p);
  return true;
}

// The dimension to halve for the job to fit a kernel, or -1.
int dim_to_cut(Pointwise& job) {
  if (job.dims > kKernelDims) return job.dims - 1;
  int dim =
      job.numel() > INT32_MAX ? std::max_element(job.sizes, job.sizes + job.dims) - job.sizes : -1;
  job.each_tensor([&](const Operand& operand) {
    int64_t reach = 0, longest = 0;
    int longest_dim = 0;
    for (int d = 0; d < job.dims; ++d) {
      const int64_t extent = (job.sizes[d] - 1) * operand.strides[d];
      reach += extent;
      if (extent > longest) longest = extent, longest_dim = d;
    }
    if (reach > INT32_MAX) dim = longest_dim;
  });
  return dim;
}

void launch_strided(Pointwise& job, Queue& queue) {
  const MapKernels kernels = kernels_for(job.function, job.compute);
  const bool is_tiled = kernels.tiled && job.sizes[0] >= kTileSide / 2 &&
                        job.expose_transposition() && job.sizes[1] >= kTileSide / 2;
  StridedMap p{};
  describe_operands(p.operands, job);
  p.result = job.result;
  p.dims = job.dims;
  p.count = job.numel();
  for (int d = 0; d < job.dims; ++d) {
    p.sizes[d] = Divider(job.sizes[d]);
    for (int i = 0; i <= job.arity; ++i)
      p.strides[d][i] = p.operands[i].data ? operand_at(job, i).strides[d] : 0;
  }
  if (!is_tiled)
    return launch(kernels.strided, ceil_div(p.count, kernels.strided_per_thread * kBlockThreads),
                  queue, p);

  for (int i = 1; i <= job.arity; ++i)
    p.operands[i].is_transposed = p.strides[1][i] != 0 && p.strides[1][i] < p.strides[0][i];
  int64_t blocks = p.count;
  for (int d = 0; d < 2; ++d) {
    p.tiles[d] = Divider(ceil_div(job.sizes[d], kTileSide));
    blocks = blocks / job.sizes[d] * p.tiles[d].divisor;
  }
  launch(kernels.tiled, blocks, queue, p, kTileSide * (kTileSide + 1) * element_size(job.compute));
}

}  // namespace

void map(Pointwise& job, Queue& queue) {
  if (try_contiguous(job, queue)) return;
  const int dim = dim_to_cut(job);
  if (dim < 0) return launch_strided(job, queue);
  const int64_t half = job.sizes[dim] / 2;
  for (int64_t start : {int64_t{0}, half}) {
    Pointwise part = job;
    part.sizes[dim] = start == 0 ? half : job.sizes[dim] - half;
    part.each_tensor([&](Operand& operand) { operand.data += start * operand.strides[dim]; });
    part.drop_unit_dims();
    part.merge_dims();
    map(part, queue);
  }
}

}  // namespace myops::cuda
