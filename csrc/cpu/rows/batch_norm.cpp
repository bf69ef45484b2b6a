#include "cpu/rows/batch_norm.h"

#include <cstring>

#include "core/arithmetic.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"

namespace myops::cpu {

void normalize_channels(const BatchNorm& job) {
  constexpr double kElementsPerThread = 16 << 10;  // repays waking a thread
  constexpr int64_t kLeastInner = 16;              // the longest vector
  const BatchNormKernels& kernels = *MYOPS_FOR_THIS_CPU(batch_norm_kernels)(job.dtype);
  const int64_t size = element_size(computed(job.dtype)), length = job.channels * job.inner;
  const bool is_across = job.inner < kLeastInner;
  const int64_t stride = padded(is_across ? length : job.channels);
  const Scratch scratch(1, 3 * stride * size);
  char* const coefficients = scratch.of(0);
  kernels.find_coefficients(job, coefficients, stride);
  for (int64_t array = 0; is_across && job.inner > 1 && array < 3; ++array) {
    char* const own = coefficients + array * stride * size;
    for (int64_t at = length - 1; at > 0; --at)
      std::memcpy(own + at * size, own + at / job.inner * size, size);
  }
  parallel_ranges(job.outer * (is_across ? 1 : job.channels),
                  threads_for(1.0 * job.outer * length, kElementsPerThread), 1,
                  [&](int64_t first, int64_t end, int) {
                    is_across ? kernels.across(job, coefficients, stride, length, first, end)
                              : kernels.along(job, coefficients, stride, first, end);
                  });
}

}  // namespace myops::cpu
