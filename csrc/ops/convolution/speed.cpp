#include "ops/convolution/speed.h"

namespace myops::convolution {

Reason for_faster_convolution(const CpuCall&) {
  return nullptr;
}

}  // namespace myops::convolution
