// Whether the build has code for a GPU. Every file is compiled for the same architectures.
#include "cuda/launch.cuh"

namespace myops::cuda {
namespace {

__global__ void probe() {}

}  // namespace

std::optional<bool> runs_on_current_device() {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaFuncGetAttributes(&attributes, probe);
  if (status == cudaSuccess) return true;
  cudaGetLastError();  // else the next, unrelated check would report it
  if (status == cudaErrorMemoryAllocation || status == cudaErrorDevicesUnavailable) return {};
  return false;
}

}  // namespace myops::cuda
