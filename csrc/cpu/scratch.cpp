#include "cpu/scratch.h"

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

Scratch::Scratch(int workers, int64_t bytes_each) {
  constexpr int64_t kPage = 4096;
  thread_local Pool pool;
  if (pool.blocks.size() < static_cast<size_t>(workers)) {
    pool.capacities.resize(workers);
    pool.blocks.resize(workers);
  }
  for (int worker = 0; worker < workers; ++worker) {
    if (pool.capacities[worker] >= bytes_each) continue;
    const int64_t bytes = round_up(bytes_each, kPage);
    char* larger = static_cast<char*>(std::aligned_alloc(kPage, bytes));
    if (larger == nullptr) throw std::bad_alloc();
    std::free(pool.blocks[worker]);
    pool.blocks[worker] = larger;
    pool.capacities[worker] = bytes;
  }
  blocks_ = pool.blocks.data();
}

}  // namespace myops::cpu
