// Working memory for the workers of one job, kept between calls to spare them the page faults.
#pragma once

#include <cstdint>

namespace myops::cpu {

// All of it is claimed before the first task starts, so that a job which finds no room has written
// nothing. It is valid until the same thread makes another of its level.
class Scratch {
 public:
  enum Level { kInnermost, kAroundOthers, kLevels };

  // Throws std::bad_alloc.
  Scratch(int workers, int64_t bytes_each, int64_t shared_bytes = 0, Level level = kInnermost);

  // Both are aligned to a page.
  char* of(int worker) const { return blocks_[1 + worker]; }
  char* shared() const { return blocks_[0]; }

 private:
  char* const* blocks_;
};

}  // namespace myops::cpu
