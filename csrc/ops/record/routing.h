// What a record says about taking over ATen's calls. override/policy.h decides with it.
#pragma once

#include "cpu/runtime/cpu_info.h"
#include "ops/common/checks.h"
#include "ops/record/kernel.h"

namespace myops {

// What decides who is faster on a processor. A test can describe any.
struct Processor : cpu::CpuInfo {
  bool has_mkl;
  bool mkl_is_tuned;  // it keeps its best kernels for Intel's processors

  bool is_x86() const { return !has(cpu::kNeon); }
  bool has_amx() const { return has(cpu::kAmxBf16); }
  bool has_bfloat16() const { return has(cpu::kAvx512Bf16) || has(cpu::kNeonBf16); }
  bool has_float16() const { return has(cpu::kAvx512Fp16); }  // ATen gives oneDNN none on Arm
  // Whether oneDNN computes float32 in bfloat16 when it is allowed to.
  bool can_narrow_float32() const { return has_amx() || has(cpu::kNeonBf16); }
};

// A call on the CPU. Sizes may be symbolic, and there may be no data.
struct CpuCall {
  Arguments arguments;
  at::ScalarType type;  // of the first tensor that has dimensions
  const Processor& processor;
  bool allows_int16 = false;
};

// Why ATen serves a call better, or null.
using FallbackRule = Reason (*)(const CpuCall&);

// The reason while the tensors have no data, if their values would decide.
constexpr Reason kDependsOnValues =
    "ATen is faster at this size, unless an operand is rich in subnormals";

// Why ATen may kill the process on a call that we take, or null.
using HazardRule = Reason (*)(Arguments);

inline Reason never_falls_back(const CpuCall&) {
  return nullptr;
}

enum class Taken { ByDefault, WhenNamed, Never };

// In the compile backend.
enum class Compiled {
  AsOurs,
  UnlessFused,         // with elementwise work, by Inductor
  UnlessDTypesDiffer,  // for then torch traces other results than the kernel gives
  ByInductor
};

struct Routing {
  Taken taken;
  unsigned dtypes;  // that the kernels can read and write
  // Taken on CUDA without cuda=True: those that ATen lacks there, or measured to be no slower.
  unsigned dtypes_on_cuda;
  FallbackRule fallback;
  Compiled compiled;
  HazardRule kills_aten = nullptr;
  const char* aten_calls = nullptr;  // another operator, which ATen's kernel is made of
};

constexpr Routing kNotRouted{Taken::Never, 0, 0, never_falls_back, Compiled::ByInductor};

}  // namespace myops
