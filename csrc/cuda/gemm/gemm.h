// The two ways to run a product on CUDA.
#pragma once

#include "cuda/jobs.h"

namespace myops::cuda {

void multiply_with_own_kernels(const Product& p, Queue& queue);
void multiply_with_blas(Product p, Queue& queue);

// Applies the epilogue to wide sums, dense as [batch][row][col].
void finish_sums(const Product& p, char* sums, Queue& queue);

}  // namespace myops::cuda
