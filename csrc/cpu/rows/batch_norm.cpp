#include "cpu/rows/batch_norm.h"

#include <cstring>

#include "core/arithmetic.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {

void normalize_channels(const BatchNorm& job) {
  constexpr double kElementsPerThread = 16 << 10;  // repays waking a thread
  constexpr int64_t kLeastRow = 256;               // of channels side by side: repays starting it
  const BatchNormKernels& kernels = *MYOPS_FOR_THIS_CPU(batch_norm_kernels)(job.dtype);
  const int64_t size = element_size(computed(job.dtype)),
                elements = job.outer * job.channels * job.inner;
  const int64_t row = job.inner > 1
                          ? job.channels
                          : job.channels * smaller(ceil_div(kLeastRow, job.channels), job.outer);
  const int64_t stride = padded(row);
  const Scratch scratch(1, 3 * stride * size);
  char* const coefficients = scratch.of(0);
  kernels.find_coefficients(job, coefficients, stride);
  for (char* own = coefficients; own < coefficients + 3 * stride * size; own += stride * size) {
    for (int64_t done = job.channels; done < row; done *= 2)
      std::memcpy(own + done * size, own, smaller(done, row - done) * size);
  }
  const int threads = threads_for(elements, kElementsPerThread);
  parallel_ranges(elements / job.inner, threads, job.inner > 1 ? 1 : row,
                  [&](int64_t first, int64_t end, int) {
                    job.inner > 1 ? kernels.along(job, coefficients, stride, first, end)
                                  : kernels.across(job, coefficients, stride, row, first, end);
                  });
}

}  // namespace myops::cpu
