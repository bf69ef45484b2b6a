// The mode that torch.set_flush_denormal sets, for one thread.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace myops::cpu {

// Sets the mode for a scope.
class FlushMode {
 public:
  explicit FlushMode(bool flushes) : before_(control()) {
    if (flushes != is_on()) set_control(flushes ? before_ | kBits : before_ & ~kBits);
  }
  ~FlushMode() {
    if ((control() ^ before_) & kBits) set_control(before_);
  }

  static bool is_on() { return control() & kBits; }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kBits = 0x8040;  // MXCSR's FTZ and DAZ
  static uint64_t control() { return _mm_getcsr(); }
  static void set_control(uint64_t bits) { _mm_setcsr(bits); }
#else
  static constexpr uint64_t kBits = 1 << 24;  // FPCR's FZ
  static uint64_t control() {
    uint64_t bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#endif

  const uint64_t before_;
};

}  // namespace myops::cpu
