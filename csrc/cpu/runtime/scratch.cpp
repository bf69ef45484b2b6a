#include "cpu/runtime/scratch.h"

#include <cstdlib>
#include <new>
#include <vector>

#include "core/arithmetic.h"

namespace myops::cpu {
namespace {

struct Pool {
  std::vector<char*> blocks;
  std::vector<int64_t> capacities;

  ~Pool() {
    for (char* block : blocks) std::free(block);
  }
};

}  // namespace

Scratch::Scratch(int workers, int64_t bytes_each, int64_t shared_bytes, Level level) {
  constexpr int64_t kPage = 4096;
  thread_local Pool pools[kLevels];
  Pool& pool = pools[level];
  if (pool.blocks.size() <= static_cast<size_t>(workers)) {
    pool.capacities.resize(1 + workers);
    pool.blocks.resize(1 + workers);
  }
  for (int i = 0; i <= workers; ++i) {
    const int64_t bytes = round_up(i == 0 ? shared_bytes : bytes_each, kPage);
    if (pool.capacities[i] >= bytes) continue;
    char* larger = static_cast<char*>(std::aligned_alloc(kPage, bytes));
    if (larger == nullptr) throw std::bad_alloc();
    std::free(pool.blocks[i]);
    pool.blocks[i] = larger;
    pool.capacities[i] = bytes;
  }
  blocks_ = pool.blocks.data();
}

}  // namespace myops::cpu
