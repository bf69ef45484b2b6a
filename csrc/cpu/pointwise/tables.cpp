#include "cpu/pointwise/tables.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <numeric>

#include "cpu/runtime/subnormals.h"

namespace myops::cpu {
namespace {

constexpr int kEntries = 1 << 16;
constexpr int64_t kLeastElements = 1 << 11;

struct Table {
  uint16_t entries[kEntries + 1];  // a gather reads two
  LookUpKernel look_up;
};

// Atomics rather than locks, which a fork could leave held.
std::atomic<const Table*> tables[1 << 8 * sizeof(Function)][2];

// A gather is twice as fast as single loads or several times slower, depending even on microcode,
// and a short function may beat both. All three give the same bits, so the clock may choose.
LookUpKernel quickest_way(const uint16_t* entries, const MapKernel& kernel) {
  constexpr int kCount = 2048;
  const LookUpKernel ways[] = {MYOPS_FOR_THIS_CPU(load_entries), MYOPS_FOR_THIS_CPU(gather_entries),
                               nullptr};
  uint16_t ordinary[kCount], results[kCount];
  std::iota(ordinary, ordinary + kCount, 0x3800);
  const void* input = ordinary;
  using Clock = std::chrono::steady_clock;
  std::pair<Clock::duration, LookUpKernel> best{Clock::duration::max(), nullptr};
  for (int trial = 0; trial < 96; ++trial) {
    const LookUpKernel way = ways[trial % 3];
    const Clock::time_point start = Clock::now();
    way ? way(entries, results, ordinary, kCount) : kernel.run(results, &input, 0, kCount, kOneRow);
    const Clock::duration taken = Clock::now() - start;
    if (taken < best.first) best = {taken, way};
  }
  return best.second;
}

const Table* build(std::atomic<const Table*>& slot, const MapKernel& kernel) {
  auto table = std::make_unique<Table>();
  std::iota(table->entries, table->entries + kEntries, 0);
  const void* input = table->entries;
  kernel.run(table->entries, &input, 0, kEntries, kOneRow);
  table->look_up = quickest_way(table->entries, kernel);
  const Table* earlier = nullptr;
  return slot.compare_exchange_strong(earlier, table.get()) ? table.release() : earlier;
}

}  // namespace

MapKernel tabulated(MapKernel kernel, const Pointwise& job, DType dtype) {
  if (!is_half_width(dtype) || !kernel.costly || job.arity != 1) return kernel;
  // A table must not outlive the mode that it was computed in.
  if (job.numel() < kLeastElements || FlushMode::is_on()) return kernel;
  auto& slot = tables[static_cast<int>(job.function)][dtype == DType::Half];
  const Table* table = slot.load();
  if (table == nullptr) table = build(slot, kernel);
  kernel.entries = table->entries;
  kernel.look_up = table->look_up;
  return kernel;
}

}  // namespace myops::cpu
