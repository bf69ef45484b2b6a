// The CUDA back end, free of torch's and CUDA's headers. Nothing here synchronises.
#pragma once

#include "core/join.h"
#include "core/normal.h"
#include "core/rows.h"
#include "core/sparse_product.h"
#include "cuda/gemm/blas_call.h"

namespace myops::cuda {

// Where work is queued. The device must be the current one.
class Queue {
 public:
  explicit Queue(void* stream) : stream(stream) {}
  virtual ~Queue() = default;

  // Device memory that lasts for all the work queued through this object.
  virtual char* scratch(int64_t bytes) = 0;

  // Throws if `gemm` would have no kernel for the call. It touches no matrix.
  virtual void check_gemm(const BlasCall& call) = 0;

  virtual void gemm(const BlasCall& call) = 0;

  // Also adds `bias`, of c's dtype, to each column. False, with nothing done, if the library has
  // no kernel for that.
  virtual bool gemm_with_bias(const BlasCall& call, const char* bias) = 0;

  // Whether the user lets blocks share the depth of a product of this dtype.
  virtual bool may_split(DType dtype) const = 0;

  void* const stream;
};

// A position in a Philox generator, in 32-bit words. While a graph is being captured, the key and
// a further offset are read from device memory.
struct PhiloxState {
  uint64_t key = 0, offset = 0;
  const int64_t *captured_key = nullptr, *captured_offset = nullptr;
};

// How far one fill_normal moves the generator.
constexpr uint64_t kWordsPerFill = 4;

// Nothing if the device cannot say just now.
std::optional<bool> runs_on_current_device();

void map(Pointwise& job, Queue& queue);
void map_rows(const RowJob& job, Queue& queue);
void reduce(const Reduction& job, Queue& queue);
void multiply(const Product& job, Queue& queue);
void multiply_sparse(const SparseProduct& job, Queue& queue);
void join(const Join& job, Queue& queue);
void fill_normal(const NormalFill& job, PhiloxState state, Queue& queue);

}  // namespace myops::cuda
