// Stands in for CUDA's double sin, cos and tan, whose bounds hold over the whole range. glibc's
// lose bits at huge angles next to a multiple of pi/2.
#include <cmath>

extern "C" double __wrap_sin(double x) {
  return static_cast<double>(sinl(x));
}

extern "C" double __wrap_cos(double x) {
  return static_cast<double>(cosl(x));
}

extern "C" double __wrap_tan(double x) {
  return static_cast<double>(tanl(x));
}
