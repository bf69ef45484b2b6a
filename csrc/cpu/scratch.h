// Per-thread working memory, kept between calls to spare them the page faults.
#pragma once

#include <cstdint>

namespace myops::cpu {

// At least `bytes` bytes, aligned to a cache line, valid until this thread's next call.
char* thread_scratch(int64_t bytes);

}  // namespace myops::cpu
