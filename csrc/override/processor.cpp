#include "override/processor.h"

#include <ATen/Context.h>
#include <ATen/cpu/Utils.h>
#include <torch/library.h>

// What MKL itself asks before it picks a kernel. Null in a torch without MKL.
extern "C" __attribute__((weak, visibility("default"))) int mkl_serv_intel_cpu_true();

namespace myops {
namespace {

using namespace cpu;

// A feature needs all of its names, since a virtual machine may hide any one.
// clang-format off
constexpr struct { Features feature; const char* names[8]; } kFeatures[] = {
    {kSse2, {"sse2"}},
    {kAvx2, {"avx2", "fma3", "f16c", "bmi2"}},
    {kAvx512, {"avx2", "fma3", "f16c", "bmi2", "avx512_f", "avx512_vl", "avx512_bw", "avx512_dq"}},
    {kAvxVnni, {"avx_vnni"}},       {kAvx512Vnni, {"avx512_vnni"}},
    {kAvx512Bf16, {"avx512_bf16"}}, {kAvx512Fp16, {"avx512_fp16"}},
    {kAmxBf16, {"amx_bf16"}},       {kAmxInt8, {"amx_int8"}},
    {kNeon, {"neon"}}, {kNeonDot, {"dot"}}, {kNeonBf16, {"bf16"}}, {kI8mm, {"i8mm"}},
    {kAmd, {"amd"}},   {kIntel, {"intel"}},
};

constexpr struct { const char* name; Features needs, allows; } kInstructionSets[] = {
    {"baseline",    kSse2,                                 kSse2},
    {"avx2",        kSse2 | kAvx2,                         kSse2 | kAvx2 | kAvxVnni},
    {"avx512",      kSse2 | kAvx2 | kAvx512,               ~kAvx512Bf16},
    {"avx512_bf16", kSse2 | kAvx2 | kAvx512 | kAvx512Bf16, ~0u},
    {"neon",        kNeon,                                 ~0u},
};
// clang-format on

CpuInfo describe_cpu(const std::vector<std::string>& names, int64_t l1_bytes, int64_t l2_bytes) {
  const auto is_named = [&](const std::string& name) {
    return std::count(names.begin(), names.end(), name) > 0;
  };
  CpuInfo info;
  for (const auto& row : kFeatures) {
    const auto is_met = [&](const char* name) { return !name || is_named(name); };
    if (std::all_of(std::begin(row.names), std::end(row.names), is_met))
      info.present |= row.feature;
  }
  // Only AMD's vdpbf16ps does more work per cycle than a float32 FMA.
  info.enabled = info.present & (info.has(kAmd) ? ~0u : ~kAvx512Bf16);
  for (const auto& set : kInstructionSets) {
    if (is_named(std::string("myops:") + set.name))
      info.present |= set.needs, info.enabled = info.present & set.allows;
  }
  // A larger cache is shared between cores.
  info.l1_bytes = std::clamp<int64_t>(l1_bytes, info.l1_bytes, 64 << 10);
  info.l2_bytes = std::clamp<int64_t>(l2_bytes, info.l2_bytes, 2 << 20);
  return info;
}

// As MYOPS_CPU_CAPABILITY names them, the best last.
std::vector<std::string> instruction_sets(Features features) {
  std::vector<std::string> names;
  for (const auto& set : kInstructionSets) {
    if ((features & set.needs) == set.needs) names.push_back(set.name);
  }
  return names;
}

// Kernels read their CpuInfo, and routes keep a reference to this.
constinit Processor current{};

void adopt(const Processor& processor) {
  cpu::this_cpu = current = processor;
}

std::string requested_instruction_set() {
  const char* name = std::getenv("MYOPS_CPU_CAPABILITY");
  return name ? name : "";
}

Processor detect() {
  const auto known = at::cpu::get_cpu_capabilities();
#if defined(__x86_64__)
  __builtin_cpu_init();  // for the maker, which torch does not name
  std::vector<std::string> names{"sse2", __builtin_cpu_is("amd")     ? "amd"
                                         : __builtin_cpu_is("intel") ? "intel"
                                                                     : ""};
#else
  std::vector<std::string> names{"neon"};
#endif
  for (const auto& [name, value] : known) {
    if (value.isBool() && value.toBool()) names.push_back(name);
  }
  if (at::hasMKL()) names.push_back("mkl");
  if (mkl_serv_intel_cpu_true && mkl_serv_intel_cpu_true()) names.push_back("mkl_tuned");
  if (std::ranges::count(instruction_sets(processor_with(names).present),
                         requested_instruction_set()))
    names.push_back("myops:" + requested_instruction_set());
  const auto size = [&](const char* name) {
    return known.contains(name) ? known.at(name).toInt() : 0;
  };
  Processor processor = processor_with(names, size("l1d_cache_size"), size("l2_cache_size"));
  const char* byte_dot = std::getenv("MYOPS_BYTE_DOT");
  if (byte_dot && std::string_view(byte_dot) == "0") processor.enabled &= ~cpu::kByteDot;
  return processor;
}

// An error while the library loads would end the process, so Python asks for this on import.
std::string instruction_set() {
  const std::vector<std::string> sets = instruction_sets(detect().present);
  const std::string requested = requested_instruction_set();
  TORCH_CHECK(requested.empty() || std::ranges::count(sets, requested),
              "myops: MYOPS_CPU_CAPABILITY is '", requested, "', but this processor can run only ",
              c10::Join(", ", sets));
  return instruction_sets(current.enabled).back();
}

// For tests. Without features, the real processor comes back.
void pretend(const std::optional<std::vector<std::string>>& features, int64_t l1_bytes,
             int64_t l2_bytes) {
  const Processor real = detect(),
                  wanted = features ? processor_with(*features, l1_bytes, l2_bytes) : real;
  TORCH_CHECK_VALUE(real.has(wanted.enabled & ~(cpu::kAmd | cpu::kIntel)) &&
                        !instruction_sets(wanted.enabled).empty(),
                    "myops: this processor cannot run the instructions of that one");
  adopt(wanted);
}

}  // namespace

Processor processor_with(const std::vector<std::string>& features, int64_t l1_bytes,
                         int64_t l2_bytes) {
  return {describe_cpu(features, l1_bytes, l2_bytes), std::ranges::count(features, "mkl") > 0,
          std::ranges::count(features, "mkl_tuned") > 0};
}

const Processor& this_processor() {
  return current;
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  adopt(detect());
  library.def("cpu_capability() -> str", instruction_set);
  library.def("supported_cpu_capabilities() -> str[]",
              [] { return instruction_sets(current.present); });
  library.def("cache_bytes() -> int[]",
              [] { return std::vector<int64_t>{current.l1_bytes, current.l2_bytes}; });
  library.def("pretend_processor(str[]? features, int l1_bytes=0, int l2_bytes=0) -> ()", pretend);
}

}  // namespace myops
