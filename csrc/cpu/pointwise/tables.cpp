#include "cpu/pointwise/tables.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>
#include <memory>
#include <numeric>

namespace myops::cpu {
namespace {

constexpr int kEntries = 1 << 16;
constexpr int64_t kLeastElements = 1 << 11;

// Atomics rather than locks, which a fork could leave held.
std::atomic<const uint16_t*> tables[1 << 8 * sizeof(Function)][2];
std::atomic<LookUpKernel> quickest_look_up;

// A table must not outlive the mode that it was computed in.
bool flushes_subnormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least * 2 == 0;
}

// A gather is twice as fast as single loads or several times slower, depending even on microcode.
LookUpKernel time_look_ups(const uint16_t* table) {
  constexpr int kCount = 2048;
  const LookUpKernel kernels[] = {MYOPS_FOR_THIS_CPU(load_entries),
                                  MYOPS_FOR_THIS_CPU(gather_entries)};
  uint16_t indices[kCount], values[kCount];
  std::iota(indices, indices + kCount, 0);
  using Clock = std::chrono::steady_clock;
  Clock::duration best[] = {Clock::duration::max(), Clock::duration::max()};
  for (int trial = 0; trial < 64; ++trial) {
    const Clock::time_point start = Clock::now();
    kernels[trial % 2](table, values, indices, kCount);
    best[trial % 2] = std::min(best[trial % 2], Clock::now() - start);
  }
  return kernels[best[1] < best[0]];
}

const uint16_t* build(std::atomic<const uint16_t*>& slot, const MapKernel& kernel) {
  auto table = std::make_unique<uint16_t[]>(kEntries + 1);  // a gather reads two entries
  std::iota(table.get(), table.get() + kEntries, 0);
  const void* input = table.get();
  kernel.run(table.get(), &input, 0, kEntries);
  if (quickest_look_up.load() == nullptr) quickest_look_up = time_look_ups(table.get());
  const uint16_t* earlier = nullptr;
  return slot.compare_exchange_strong(earlier, table.get()) ? table.release() : earlier;
}

}  // namespace

MapKernel tabulated(MapKernel kernel, const Pointwise& job, DType dtype) {
  if (!is_half_width(dtype) || !kernel.costly || job.arity != 1) return kernel;
  if (job.numel() < kLeastElements || flushes_subnormals()) return kernel;
  auto& slot = tables[static_cast<int>(job.function)][dtype == DType::Half];
  kernel.table = slot.load();
  if (kernel.table == nullptr) kernel.table = build(slot, kernel);
  return kernel;
}

void look_up(const uint16_t* table, void* out, const void* input, int64_t count) {
  quickest_look_up.load(std::memory_order_relaxed)(table, static_cast<uint16_t*>(out),
                                                   static_cast<const uint16_t*>(input), count);
}

}  // namespace myops::cpu
