#include "cpu/capability.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace myops::cpu {
namespace {

struct Features {
  Capability highest = Capability::Baseline;
  Capability fastest = Capability::Baseline;
  bool bfloat16_instructions = false;
  bool half_instructions = false;
  bool matrix_tiles = false;
  bool amd = false;
};

Features detect_features() {
  Features found;
#if defined(__x86_64__)
  __builtin_cpu_init();
  found.amd = __builtin_cpu_is("amd");
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
  found.highest = found.fastest = Capability::Avx2;
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq")) {
    return found;
  }
  found.highest = found.fastest = Capability::Avx512;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  found.matrix_tiles = edx >> 22 & 1;       // AMX-BF16
  found.half_instructions = edx >> 23 & 1;  // AVX512-FP16
  found.bfloat16_instructions = __builtin_cpu_supports("avx512bf16");
  if (found.bfloat16_instructions) {
    found.highest = Capability::Avx512Bf16;
    // Only AMD's vdpbf16ps does more work per cycle than a float32 FMA.
    if (found.amd) found.fastest = Capability::Avx512Bf16;
  }
#elif defined(__aarch64__) && defined(__linux__)
  found.bfloat16_instructions = getauxval(AT_HWCAP2) >> 14 & 1;  // HWCAP2_BF16
  found.half_instructions = getauxval(AT_HWCAP) >> 10 & 1;       // HWCAP_ASIMDHP
#endif
  return found;
}

const Features& features() {
  static const Features found = detect_features();
  return found;
}

Capability choose_capability() {
  const char* requested = std::getenv("MYOPS_CPU_CAPABILITY");
  if (requested == nullptr || *requested == '\0') return features().fastest;
  std::string choices;
  for (Capability candidate : supported_capabilities()) {
    if (name_of(candidate) == requested) return candidate;
    choices += (choices.empty() ? "" : ", ") + name_of(candidate);
  }
  throw std::runtime_error("myops: MYOPS_CPU_CAPABILITY is '" + std::string(requested) +
                           "', but this processor can run only " + choices);
}

}  // namespace

Capability capability() {
  static const Capability chosen = choose_capability();
  return chosen;
}

std::string name_of(Capability capability) {
#if defined(__aarch64__)
  constexpr const char* kNames[] = {"neon"};
#else
  constexpr const char* kNames[] = {"baseline", "avx2", "avx512", "avx512_bf16"};
#endif
  return kNames[static_cast<int>(capability)];
}

std::vector<Capability> supported_capabilities() {
  std::vector<Capability> supported;
  for (int level = 0; level <= static_cast<int>(features().highest); ++level) {
    supported.push_back(static_cast<Capability>(level));
  }
  return supported;
}

bool has_unused_bfloat16_hardware() {
  return features().matrix_tiles ||
         (features().bfloat16_instructions && capability() != Capability::Avx512Bf16);
}

bool has_unused_half_hardware() {
  return features().half_instructions;
}

bool has_fast_streaming_stores() {
  return features().amd;
}

}  // namespace myops::cpu
