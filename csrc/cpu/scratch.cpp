#include "cpu/scratch.h"

#include <cstdlib>
#include <memory>
#include <new>

#include "core/arithmetic.h"

namespace myops::cpu {
namespace {

struct Free {
  void operator()(char* block) const { std::free(block); }
};

}  // namespace

char* thread_scratch(int64_t bytes) {
  constexpr int64_t kPage = 4096;
  thread_local std::unique_ptr<char, Free> block;
  thread_local int64_t capacity = 0;
  if (bytes > capacity) {
    char* larger = static_cast<char*>(std::aligned_alloc(kPage, round_up(bytes, kPage)));
    if (larger == nullptr) throw std::bad_alloc();
    block.reset(larger);
    capacity = round_up(bytes, kPage);
  }
  return block.get();
}

}  // namespace myops::cpu
