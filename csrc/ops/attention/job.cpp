#include "ops/attention/job.h"

#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/precision.h"
#include "ops/common/product.h"

namespace myops::attention {
namespace {

Heads broadcast_heads(const at::Tensor& tensor, int64_t dims) {
  const auto stride = [&](int64_t dim) {
    return broadcast_stride(tensor, dim, dims) * tensor.element_size();
  };
  return {input_data(tensor), stride(0), stride(1), stride(2)};
}

}  // namespace

Heads heads_of(const at::Tensor& tensor) {
  return broadcast_heads(tensor, tensor.dim());
}

at::Tensor with_contiguous_rows(const at::Tensor& tensor) {
  const bool is_so = (tensor.stride(-1) == 1 || tensor.size(-1) == 1) && !tensor.is_neg();
  return is_so ? tensor : densely(tensor);
}

Attention job_for(const at::Tensor& query, int64_t key_heads, int64_t keys, const at::Tensor& mask,
                  const at::Tensor& out) {
  Attention job;
  job.dtype = *dtype_of(query.scalar_type());
  job.batches = query.size(0), job.queries = query.size(2), job.size = query.size(3);
  job.key_heads = key_heads, job.keys = keys, job.group = query.size(1) / key_heads;
  job.query = heads_of(query), job.out = heads_of(out);
  if (mask.defined()) {
    job.mask = {broadcast_heads(mask, 4), *dtype_of(mask.scalar_type()),
                broadcast_stride(mask, 3, 4) * mask.element_size()};
  }
  job.scale = 1 / std::sqrt(static_cast<double>(job.size));
  job.is_batch_invariant = is_batch_invariant();
  job.may_use_int16 = allows_int16();
  return job;
}

Attention job_for(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                  const at::Tensor& mask, const at::Tensor& out, const at::Tensor& logsumexp) {
  Attention job = job_for(query, key.size(1), key.size(2), mask, out);
  job.key = heads_of(key), job.value = heads_of(value), job.logsumexp = heads_of(logsumexp);
  return job;
}

}  // namespace myops::attention
