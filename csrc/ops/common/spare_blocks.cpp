#include "ops/common/spare_blocks.h"

#include <c10/core/CPUAllocator.h>
#include <pthread.h>
#include <sys/mman.h>

#include <list>
#include <mutex>

namespace myops {
namespace {

// The first is the most that glibc's malloc keeps. The second holds the three temporaries of a
// training step for a table of 50,000 x 768.
constexpr size_t kLeastBytes = 32 << 20, kMostSpareBytes = 512 << 20;

class SpareBlocks final : public c10::Allocator {
 public:
  // Never freed: a tensor may die at exit.
  static SpareBlocks& instance() {
    static auto* const only = [] {
      const auto unlock = [] { instance().mutex_.unlock(); };
      pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
      return new SpareBlocks;
    }();
    return *only;
  }

  // A new block first frees as many spare bytes, so together they never exceed an earlier peak.
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes < kLeastBytes) return c10::GetCPUAllocator()->allocate(bytes);
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find(spare_, bytes, &Block::bytes); found != spare_.end()) {
      lent_.splice(lent_.begin(), spare_, found);
      spare_bytes_ -= bytes;
    } else {
      shrink_to(spare_bytes_ - std::min(bytes, spare_bytes_));
      lent_.push_front({c10::GetCPUAllocator()->allocate(bytes), bytes});
    }
    void* const data = lent_.front().data.get();
    return {data, data, [](void* freed) { instance().take_back(freed); }, at::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void add_keepers(int count) {
    const std::lock_guard lock(mutex_);
    limit = (keepers_ += count) ? kMostSpareBytes : 0;
    shrink_to(limit);
  }

  std::atomic<size_t> limit{0};

 private:
  struct Block {
    c10::DataPtr data;
    size_t bytes;
  };

  void take_back(void* data) {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::find(lent_, data, [](const Block& block) { return block.data.get(); });
    // The system may take the pages of a spare block whenever it is short of memory.
    constexpr uintptr_t kHugePage = 2 << 20;
    const uintptr_t start = reinterpret_cast<uintptr_t>(data),
                    first = (start + kHugePage - 1) & -kHugePage;
    madvise(reinterpret_cast<void*>(first), ((start + found->bytes) & -kHugePage) - first,
            MADV_FREE);
    spare_bytes_ += found->bytes;
    spare_.splice(spare_.begin(), lent_, found);
    shrink_to(limit);
  }

  void shrink_to(size_t bytes) {
    for (; spare_bytes_ > bytes; spare_.pop_back()) spare_bytes_ -= spare_.back().bytes;
  }

  std::mutex mutex_;
  std::list<Block> lent_, spare_;  // the latest first
  size_t spare_bytes_ = 0;
  int keepers_ = 0;
};

}  // namespace

c10::Allocator* reusing_allocator(size_t bytes) {
  return bytes >= kLeastBytes && bytes <= SpareBlocks::instance().limit ? &SpareBlocks::instance()
                                                                        : nullptr;
}

KeepSpareBlocks::KeepSpareBlocks() {
  SpareBlocks::instance().add_keepers(1);
}

KeepSpareBlocks::~KeepSpareBlocks() {
  SpareBlocks::instance().add_keepers(-1);
}

}  // namespace myops
