// One layer of a KV cache, in pages that sequences can share.
#pragma once

#include "core/arithmetic.h"
#include "core/attention.h"

namespace myops {

constexpr int kPageKeys = 64;
constexpr int kPanelKeys = 16;  // the lanes of the widest vector

// A query sums over each segment of its keys alone, so threads can share them out. Four pages'
// scores stay in L1, and to merge the sums then costs about 1%.
constexpr int kSegmentPages = 4, kSegmentKeys = kSegmentPages * kPageKeys;

// For each head, a page has:
//   - a float factor for each key, and one for each value;
//   - the keys in panels, with a line for each feature and a key in each lane;
//   - a padded row for each value.
struct PageLayout {
  DType dtype;
  bool is_scaled;  // the factors are powers of two that keep any float within the dtype, or else 1
  int64_t heads, key_size, value_size;

  static constexpr int64_t kValueFactors = kPageKeys * sizeof(float), kKeys = 2 * kValueFactors;

  MYOPS_INLINE int64_t values() const { return kKeys + kPageKeys * key_size * element_size(dtype); }
  MYOPS_INLINE int64_t head_bytes() const {
    return values() + kPageKeys * padded(value_size) * element_size(dtype);
  }
};

// A token's slot in the pages is its position plus `shift`. The first token after the left padding
// starts a segment, so that the padding changes no sum's order.
struct PagedSequence {
  char* const* pages;
  int64_t shift;
};

struct Pages {
  PageLayout layout;
  const PagedSequence* sequences;
  int64_t batch;
  int64_t begin, end;  // the positions that are held
};

// The pages stand for its `key` and `value`, and it has no `logsumexp`.
struct PagedAttention : Attention {
  float softcap = 0;             // if there is one, a score is softcap * tanh(score / softcap)
  const float* sinks = nullptr;  // for each head, the score of a further key whose value is zero
};

// Keys or values outside the pages, from the position `first` on.
struct PlainRows {
  DType dtype;
  Heads rows;
  int64_t first, count;
};

}  // namespace myops
