// Deliberately broken kernels, which show that the emulation notices.
#include <string_view>

#include "cuda/launch.cuh"
#include "host_queue.h"

namespace emulation {
namespace {

using namespace myops::cuda;

struct Reversal {
  float* values;
  std::string_view fault;
};

MYOPS_KERNEL reverse(const Reversal p) {
  float* shared = &shared_memory<float>();
  shared[threadIdx.x + (p.fault == "shared overrun")] = p.values[threadIdx.x];
  if (p.fault == "divergent barrier" && threadIdx.x == 0) return;
  if (p.fault != "missing barrier") __syncthreads();
  if (p.fault == "misaligned") *reinterpret_cast<Pack<float, 4>*>(p.values + 1) = {};
  p.values[threadIdx.x + (p.fault == "global overrun")] = shared[kBlockThreads - 1 - threadIdx.x];
}

}  // namespace

void run_planted(const char* fault, float* values) {
  const Reversal p{values, fault};
  HostQueue queue;
  launch(reverse, p.fault == "empty grid" ? 0 : 1, queue, p,
         p.fault == "too much shared memory" ? 64 << 10 : kBlockThreads * sizeof(float));
}

}  // namespace emulation
