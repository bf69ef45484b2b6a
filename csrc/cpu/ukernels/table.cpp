// The rows of every microkernel, the fastest first. A new file has a line here for each instruction
// set that it is compiled for.
#include "cpu/ukernels/config.h"

// clang-format off
#if defined(__x86_64__)
#define MYOPS_EACH_LIST(LIST)             \
  LIST(avx512_bf16, kBFloat16PairConfigs) \
  LIST(avx512_vnni, kQuantizedConfigs)    \
  LIST(avx512_vnni, kInt16GroupConfigs)   \
  LIST(avx512_vnni, kByteQuadConfigs)     \
  LIST(avx512,      kQuantizedConfigs)    \
  LIST(avx512,      kInt16GroupConfigs)   \
  LIST(avx512,      kInt16PairConfigs)    \
  LIST(avx512,      kFmaConfigs)          \
  LIST(avx2_vnni,   kQuantizedConfigs)    \
  LIST(avx2_vnni,   kInt16GroupConfigs)   \
  LIST(avx2_vnni,   kByteQuadConfigs)     \
  LIST(avx2,        kQuantizedConfigs)    \
  LIST(avx2,        kInt16GroupConfigs)   \
  LIST(avx2,        kInt16PairConfigs)    \
  LIST(avx2,        kFmaConfigs)          \
  LIST(baseline,    kQuantizedConfigs)    \
  LIST(baseline,    kInt16GroupConfigs)   \
  LIST(baseline,    kFmaConfigs)
#else
#define MYOPS_EACH_LIST(LIST)       \
  LIST(neon_dot, kQuantizedConfigs) \
  LIST(baseline, kQuantizedConfigs) \
  LIST(baseline, kInt16GroupConfigs) \
  LIST(baseline, kFmaConfigs)
#endif

#define MYOPS_DECLARE(isa, list) namespace myops::isa { extern const GemmConfig* const list[]; }
#define MYOPS_NAME(isa, list) myops::isa::list,
MYOPS_EACH_LIST(MYOPS_DECLARE)
const myops::cpu::ConfigList myops::cpu::kConfigTable[] = {MYOPS_EACH_LIST(MYOPS_NAME) nullptr};
// clang-format on
