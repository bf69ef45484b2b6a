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
  if (kernels.packed == nullptr)
    throw std::logic_error("myops: a functor lacks a dtype of its row");
  return kernels;
}

const Operand& operand_at(const Pointwise& job, int index) {
  return index == 0 ? job.out : job.inputs[index - 1];
}

StridedMap described(const Pointwise& job) {
  StridedMap p{};
  p.result = job.result;
  p.dims = job.dims;
  p.count = job.numel();
  for (int d = 0; d < job.dims; ++d) p.sizes[d] = Divider(job.sizes[d]);
  for (int i = 0; i <= job.arity; ++i) {
    const Operand& operand = operand_at(job, i);
    p.operands[i] = {operand.data, operand.dtype, operand.conj, operand.neg, false, {}};
    operand.constant.store_as(job.compute, p.operands[i].constant);
    for (int d = 0; d < job.dims && operand.data; ++d) p.strides[d][i] = operand.strides[d];
  }
  return p;
}

bool try_packed(Pointwise& job, Queue& queue) {
  const DType dtype = job.kernel_dtype();
  const int size = element_size(dtype), per_pack = kWidestAccess / size;
  bool qualifies = job.result == dtype && job.out.strides[0] == size &&
                   (job.dims == 1 || job.sizes[0] >= per_pack);
  job.each_tensor([&](const Operand& operand) {
    qualifies = qualifies && operand.is_stored_as(dtype) &&
                (operand.strides[0] == size || operand.strides[0] == 0);
  });
  if (!qualifies) return false;
  StridedMap p = described(job);
  p.row_length = job.sizes[0];
  // Aligns the writes, and the reads of whatever is offset alike.
  if (job.dims == 1) p.skipped = reinterpret_cast<uintptr_t>(job.out.data) % kWidestAccess / size;
  p.sizes[0] = Divider(ceil_div(job.sizes[0] + p.skipped, per_pack));
  p.count = p.count / p.row_length * p.sizes[0].divisor;
  launch(kernels_for(job.function, dtype).packed, ceil_div(p.count, kBlockThreads), queue, p);
  return true;
}

// The dimension to halve for the job to fit a kernel, or -1.
int dim_to_cut(Pointwise& job) {
  if (job.dims > kKernelDims) return job.dims - 1;
  // A row's last pack may reach past it.
  int dim = job.numel() > INT32_MAX - 2 * kWidestAccess
                ? std::max_element(job.sizes, job.sizes + job.dims) - job.sizes
                : -1;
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
  StridedMap p = described(job);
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
  const int dim = dim_to_cut(job);
  if (dim < 0) {
    if (!try_packed(job, queue)) launch_strided(job, queue);
    return;
  }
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
