// Freed results that are too large for malloc to keep. It would unmap each, and the next one, such
// as an optimizer's temporary in each step, would take a fault for every page.
#pragma once

#include <c10/core/Allocator.h>

namespace myops {

// Null unless results of this size are reused.
c10::Allocator* reusing_allocator(size_t bytes);

// Blocks are kept while one of these lives, and freed with the last.
struct KeepSpareBlocks {
  KeepSpareBlocks();
  KeepSpareBlocks(const KeepSpareBlocks&) = delete;
  ~KeepSpareBlocks();
};

}  // namespace myops
