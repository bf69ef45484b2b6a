// Launching a kernel, and what all kernels share.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "core/arithmetic.h"
#include "cuda/jobs.h"

namespace myops::cuda {

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
constexpr int kWidestAccess = 16;
// About as many as an H100 runs at once: 8 on each of 132 multiprocessors.
constexpr int64_t kBlocksToFillGpu = 1024;

#define MYOPS_DEVICE __device__ inline __attribute__((always_inline))

// Every kernel takes one struct, read where it lies.
#define MYOPS_KERNEL __global__ void __launch_bounds__(::myops::cuda::kBlockThreads)

// With 0 blocks named, ptxas may spill to fit one more on a multiprocessor.
#define MYOPS_KERNEL_FOR_BLOCKS(least) \
  __global__ void __launch_bounds__(::myops::cuda::kBlockThreads, least)
#define MYOPS_KERNEL_OF(T) \
  MYOPS_KERNEL_FOR_BLOCKS((std::is_integral_v<T> && sizeof(T) <= 2 ? 2 : 0))

template <class Parameters>
void launch(void (*kernel)(Parameters), int64_t blocks, Queue& queue, Parameters parameters,
            size_t shared_bytes = 0) {
  static_assert(sizeof(Parameters) <= 4096, "more than every architecture can pass to a kernel");
  if (blocks > INT32_MAX)
    throw std::runtime_error("myops: the job needs more blocks than a CUDA grid has");
  void* arguments[] = {&parameters};
  const cudaError_t status =
      cudaLaunchKernel(kernel, dim3(blocks), dim3(kBlockThreads), arguments, shared_bytes,
                       static_cast<cudaStream_t>(queue.stream));
  if (status == cudaSuccess) return;
  cudaGetLastError();  // else the next, unrelated check would report it
  const char* advice = status == cudaErrorNoKernelImageForDevice
                           ? "; rebuild myops beside this GPU, or name it in TORCH_CUDA_ARCH_LIST"
                           : "";
  throw std::runtime_error(std::string("myops: a CUDA launch failed: ") +
                           cudaGetErrorString(status) + advice);
}

// The block's `shared_bytes`.
template <class T>
__device__ inline T& shared_memory() {
#if defined(__CUDACC__)
  extern __shared__ __align__(16) char dynamic_shared_memory[];
#endif
  return *reinterpret_cast<T*>(dynamic_shared_memory);
}

__device__ inline int64_t thread_index() {
  return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

// Elements that move in one access.
template <class T, int N>
struct alignas(N * sizeof(T)) Pack {
  T values[N];
};

inline bool is_aligned(const void* address, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

}  // namespace myops::cuda
