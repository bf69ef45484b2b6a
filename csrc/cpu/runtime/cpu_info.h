// What the processor has, and which build of the kernels runs on it.
#pragma once

#include "core/dtype.h"

namespace myops::cpu {

using Features = uint32_t;

// AVX2 includes FMA, F16C and BMI2, and AVX-512 its parts F, VL, BW and DQ.
constexpr Features kSse2 = 1 << 0, kAvx2 = 1 << 1, kAvx512 = 1 << 2, kAvxVnni = 1 << 3;
constexpr Features kAvx512Vnni = 1 << 4, kAvx512Bf16 = 1 << 5, kAvx512Fp16 = 1 << 6;
constexpr Features kAmxBf16 = 1 << 7, kAmxInt8 = 1 << 8;
constexpr Features kNeon = 1 << 16, kNeonDot = 1 << 17, kNeonBf16 = 1 << 18, kI8mm = 1 << 19;
constexpr Features kAmd = 1 << 24, kIntel = 1 << 25;
// One instruction adds up the products of bytes.
constexpr Features kByteDot = kAvxVnni | kAvx512Vnni | kNeonDot;

struct CpuInfo {
  Features present = 0;
  Features enabled = 0;  // the instructions that our kernels may use
  // Of one core's data. These stand in for sizes that are unknown.
  int64_t l1_bytes = 32 << 10, l2_bytes = 512 << 10;

  MYOPS_INLINE bool has(Features wanted) const { return (present & wanted) == wanted; }
  MYOPS_INLINE bool uses(Features wanted) const { return (enabled & wanted) == wanted; }

  // Whether 16-bit integers are multiplied and added well ahead of float32. Without VNNI that takes
  // separate pipes for the additions, which Intel's processors lack.
  MYOPS_INLINE bool gains_from_int16() const {
    return uses(kAvx2) && (has(kAmd) || uses(uses(kAvx512) ? kAvx512Vnni : kAvxVnni));
  }
  // Whether one core writes to memory faster past its caches.
  MYOPS_INLINE bool has_fast_streaming_stores() const { return has(kAmd); }
  // Whether a plain sequential read gets all of a core's bandwidth.
  MYOPS_INLINE bool prefetches_across_pages() const { return has(kAmd); }
  // Whether four or more sequential reads at once lose a third of that, as they do on Zen 5.
  MYOPS_INLINE bool is_slow_on_many_streams() const { return has(kAmd | kAvxVnni); }
  // Whether square roots by instruction keep up with refined estimates.
  MYOPS_INLINE bool has_quick_divider() const { return has(kAmd); }
  // Whether a multiplication that meets a subnormal number goes through microcode.
  MYOPS_INLINE bool is_slow_on_subnormals() const { return has(kIntel); }
};

// The library fills it from torch as it loads. A test may replace it while no kernel runs.
inline CpuInfo this_cpu;

}  // namespace myops::cpu

// Declares `declaration` in every instruction set's namespace, and picks `name` from the running
// one.
#if defined(__x86_64__)
#define MYOPS_DECLARE_PER_ISA(declaration) \
  namespace baseline {                     \
  declaration;                             \
  }                                        \
  namespace avx2 {                         \
  declaration;                             \
  }                                        \
  namespace avx512 {                       \
  declaration;                             \
  }
#define MYOPS_FOR_THIS_CPU(name)                                              \
  (::myops::cpu::this_cpu.uses(::myops::cpu::kAvx512) ? ::myops::avx512::name \
   : ::myops::cpu::this_cpu.uses(::myops::cpu::kAvx2) ? ::myops::avx2::name   \
                                                      : ::myops::baseline::name)
#else
#define MYOPS_DECLARE_PER_ISA(declaration) \
  namespace baseline {                     \
  declaration;                             \
  }
#define MYOPS_FOR_THIS_CPU(name) ::myops::baseline::name
#endif
