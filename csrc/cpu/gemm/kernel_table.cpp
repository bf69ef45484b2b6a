#include "cpu/gemm/kernel_table.h"

#include <optional>

namespace myops::cpu {
namespace {

struct Entry {
  Format format;
  std::optional<DType> only_dtype;
  bool only_products;
  Capability needs;
  const BlockedKernels* (*kernels)(DType, Summand);

  bool serves(DType dtype, Summand summand) const {
    return capability() >= needs && only_dtype.value_or(dtype) == dtype &&
           (!only_products || summand == Summand::Product);
  }
};

// The fastest first. A new format or instruction set is a row here.
// clang-format off
constexpr Entry kTable[] = {
#if defined(__x86_64__)
    {Format::Pairs, DType::BFloat16, true,  Capability::Avx512Bf16, avx512_bf16::paired_bfloat16_kernels},
    {Format::Steps, std::nullopt,    false, Capability::Avx512,     avx512::blocked_kernels},
    {Format::Steps, std::nullopt,    false, Capability::Avx2,       avx2::blocked_kernels},
#endif
    {Format::Steps, std::nullopt,    false, Capability::Baseline,   baseline::blocked_kernels},
};
// clang-format on

}  // namespace

KernelChoice fastest_kernels(DType dtype, Summand summand) {
  const Entry* entry = kTable;
  while (!entry->serves(dtype, summand)) ++entry;  // the last serves all
  return {entry->format, entry->kernels(dtype, summand)};
}

const BlockedKernels* kernels_reading(Format format, DType dtype) {
  for (const Entry& entry : kTable) {
    if (entry.format == format && entry.serves(dtype, Summand::Product))
      return entry.kernels(dtype, Summand::Product);
  }
  return nullptr;
}

const BlockedKernels* kernels_reading(const PackedHeader& weight) {
  const BlockedKernels* kernels = kernels_reading(weight.format, weight.dtype);
  return kernels && kernels->tile_cols == weight.panel_cols ? kernels : nullptr;
}

}  // namespace myops::cpu
