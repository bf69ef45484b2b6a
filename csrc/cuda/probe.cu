// Whether the build has code for a GPU. Every file is compiled for the same architectures.
#include "cuda/launch.cuh"

namespace myops::cuda {
namespace {

__global__ void probe() {}

}  // namespace

bool runs_on_current_device() {
  cudaFuncAttributes attributes;
  if (cudaFuncGetAttributes(&attributes, probe) == cudaSuccess) return true;
  cudaGetLastError();  // else the next, unrelated check would report it
  return false;
}

}  // namespace myops::cuda
