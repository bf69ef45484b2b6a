// As much of CUDA as our kernels use, for a host compiler. A block's threads run as fibres.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

using cudaStream_t = void*;
using cudaError_t = const char*;
constexpr cudaError_t cudaSuccess = nullptr;
inline constexpr char cudaErrorNoKernelImageForDevice[] = "no kernel image";
inline constexpr char cudaErrorMemoryAllocation[] = "no memory";
inline constexpr char cudaErrorDevicesUnavailable[] = "busy";

inline const char* cudaGetErrorString(cudaError_t error) {
  return error;
}
inline void cudaGetLastError() {}

struct cudaFuncAttributes {};

inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*)()) {
  return cudaSuccess;
}

extern dim3 threadIdx, blockIdx;
extern char* dynamic_shared_memory;

void __syncthreads();

namespace emulation {

// Whether a block's threads, and a grid's blocks, start from the last.
extern bool is_reversed;
extern int64_t launches;

cudaError_t run_grid(const std::function<void()>& thread, dim3 grid, dim3 block,
                     size_t parameter_bytes, size_t shared_bytes);

// What the lane at distance `flipped` offers. The whole warp must take part.
uint64_t exchange(uint64_t offered, int flipped);

}  // namespace emulation

template <class T>
T __shfl_xor_sync(unsigned, T value, int flipped) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulation::exchange(bits, flipped);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t) {
  const Parameters& parameters = *static_cast<const Parameters*>(arguments[0]);
  return emulation::run_grid([&] { kernel(parameters); }, grid, block, sizeof parameters,
                             shared_bytes);
}
