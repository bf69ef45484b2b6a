#pragma once

#include <vector>

#include "cuda/jobs.h"

namespace emulation {

extern int64_t blas_calls;
extern bool has_bias_kernel;

class HostQueue final : public myops::cuda::Queue {
 public:
  HostQueue() : Queue(nullptr) {}

  char* scratch(int64_t bytes) override { return blocks_.emplace_back(bytes, -1).data(); }
  void check_gemm(const myops::cuda::BlasCall& call) override;
  void gemm(const myops::cuda::BlasCall& call) override;
  bool gemm_with_bias(const myops::cuda::BlasCall& call, const char* bias) override;
  bool may_split(myops::DType dtype) const override;

 private:
  std::vector<std::vector<char>> blocks_;
};

// Reverses 256 values through shared memory, with the named fault or with "none".
void run_planted(const char* fault, float* values);

}  // namespace emulation
