#include "host_queue.h"

#include "plain_blas.h"

namespace emulation {

int64_t blas_calls = 0;
bool has_bias_kernel = true;

void HostQueue::gemm(const myops::cuda::BlasCall& call) {
  ++blas_calls;
  myops::cuda::plain_gemm(call, nullptr);
}

bool HostQueue::gemm_with_bias(const myops::cuda::BlasCall& call, const char* bias) {
  if (!has_bias_kernel) return false;
  ++blas_calls;
  myops::cuda::plain_gemm(call, bias);
  return true;
}

}  // namespace emulation
