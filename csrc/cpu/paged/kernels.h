// The contract between the drivers of a paged cache and one instruction set's kernels.
//
// One kernel serves a prompt and a single token, so both add in one order. A score is one chain
// over the features. A segment's weighted values are one chain over its keys, and its weights have
// a chain in each lane. A hidden key adds exact zeros.
#pragma once

#include "core/pages.h"
#include "cpu/attention/kernels.h"

namespace myops {

// Of one head. A page is null if it holds none of the keys that are read.
struct PagedSegment {
  PageLayout layout;
  const char* pages[kSegmentPages];
  const char* next;  // to fetch after them, or null
  int64_t first;     // the position of its first slot
};

struct PagedQuery : KeyRange {
  const char* from;
  char* to;
  int64_t head;
};

struct PagedKernels {
  // Between rows and one head of a page, from a slot in it on.
  void (*write)(char* page, const PageLayout&, bool are_values, int slot, const PlainRows&);
  void (*read)(const char* page, const PageLayout&, bool are_values, int slot, const PlainRows&);

  // To floats, in rows of padded(size).
  void (*scale_queries)(float* to, const PagedAttention&, const PagedQuery*, int64_t count);
  // Writes each query's sums, as attention/kernels.h has them, though with unlifted weights.
  void (*sum)(const PagedAttention&, const PagedQuery*, const float* scaled, int64_t count,
              const PagedSegment&, char* scratch, float* sums);
  int64_t (*scratch_bytes)(const PageLayout&);
  void (*finish)(const PagedAttention&, const PagedQuery*, int64_t count, const double* totals);
};

MYOPS_DECLARE_PER_ISA(void add_copying_kernels(PagedKernels&))
MYOPS_DECLARE_PER_ISA(PagedKernels paged_kernels())

// Pages and their attention take no doubles.
template <class Visitor>
MYOPS_INLINE void visit_paged(DType dtype, Visitor visitor) {
  if (dtype == DType::Half) return visitor(Tag<Half>{});
  return dtype == DType::BFloat16 ? visitor(Tag<BFloat16>{}) : visitor(Tag<float>{});
}

}  // namespace myops
