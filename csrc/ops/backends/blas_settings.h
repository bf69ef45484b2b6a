// What the user has told torch about products on a GPU.
#pragma once

#include <ATen/Context.h>

#include "core/dtype.h"
#include "ops/common/checks.h"

namespace myops {

inline bool uses_tf32() {
  return !at::NoTF32Guard::should_disable_tf32() &&
         at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
             at::Float32Precision::TF32;
}

inline bool prefers_cublas_lt() {
  return at::globalContext().blasPreferredBackend() == at::BlasBackend::Cublaslt;
}

inline bool allows_split_k(DType dtype) {
  if (!is_half_width(dtype)) return true;
  const at::Context& context = at::globalContext();
  const auto option = dtype == DType::Half ? context.allowFP16ReductionCuBLAS()
                                           : context.allowBF16ReductionCuBLAS();
  return option != at::CuBLASReductionOption::DisallowReducedPrecisionDisallowSplitK;
}

[[noreturn]] inline void refuse_for_split_k() {
  throw RefusedWith<c10::Error>({kNoUnsplitKernel, true}, {__func__, __FILE__, __LINE__},
                                kNoUnsplitKernel);
}

}  // namespace myops
