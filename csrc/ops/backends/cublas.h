// Runs a BlasCall in cuBLAS or cuBLASLt, on torch's handles and under its settings. Sums are never
// reduced in less than the computed type, even where those settings allow it.
#pragma once

#include "cuda/jobs.h"

namespace myops {

// For one queue, whose scratch memory is the workspace where a handle has none.
class Cublas {
 public:
  explicit Cublas(cuda::Queue& queue) : queue_(queue) {}

  void check_gemm(const cuda::BlasCall& call);
  void gemm(const cuda::BlasCall& call);

  // False if cuBLASLt has no kernel for the call. `bias` may be null.
  bool try_lt(const cuda::BlasCall& call, const char* bias);

 private:
  char* workspace(size_t bytes);

  cuda::Queue& queue_;
  char* workspace_ = nullptr;
  size_t workspace_bytes_ = 0;
};

}  // namespace myops
