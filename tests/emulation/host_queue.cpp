#include "host_queue.h"

#include "plain_blas.h"

namespace emulation {

int64_t blas_calls = 0;

void HostQueue::gemm(const myops::cuda::BlasCall& call) {
  ++blas_calls;
  myops::cuda::plain_gemm(call);
}

}  // namespace emulation
