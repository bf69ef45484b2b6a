// Max pooling in two dimensions.
#pragma once

#include "core/convolution.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// As ATen's: a window gives its first largest element, or its last NaN. The three tensors are
// dense, apart, not empty, and of sizes [planes][height][width][channels].
struct MaxPooling {
  struct Side {
    int64_t size, results, taps;
    Window window;
  };
  static constexpr int64_t kMostPixels = 1 << 30;  // of a plane, for indices in 32-bit lanes

  DType dtype;
  int64_t planes, channels;
  Side high, wide;
  const char* input;
  char* out;
  int64_t* indices;  // may be null
};

struct PoolingKernel {
  // Writes rows of results, counted through all planes.
  void (*pool)(const MaxPooling&, int64_t first_row, int64_t end_row, char* scratch);
  int64_t scratch_bytes;
};

MYOPS_DECLARE_PER_ISA(PoolingKernel pooling_kernel(const MaxPooling&))

namespace cpu {
void pool(const MaxPooling& job);
}

}  // namespace myops
