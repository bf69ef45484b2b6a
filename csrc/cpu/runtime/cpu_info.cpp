#include "cpu/runtime/cpu_info.h"

#include <algorithm>

namespace myops::cpu {
namespace {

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

}  // namespace

CpuInfo this_cpu;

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

std::string CpuInfo::instruction_set() const {
  return CpuInfo{enabled}.instruction_sets().back();
}

std::vector<std::string> CpuInfo::instruction_sets() const {
  std::vector<std::string> names;
  for (const auto& set : kInstructionSets) {
    if (has(set.needs)) names.push_back(set.name);
  }
  return names;
}

}  // namespace myops::cpu
