// What the operator layer asks of attention.
#pragma once

#include "core/dtype.h"

namespace myops {

// A row for each batch, head and position. Strides are in bytes, and 0 where it broadcasts.
struct Heads {
  char* data = nullptr;
  int64_t batch_stride = 0, head_stride = 0, row_stride = 0;

  MYOPS_INLINE char* row(int64_t batch, int64_t head, int64_t position) const {
    return data + batch * batch_stride + head * head_stride + position * row_stride;
  }
};

// Added to the scores, where -inf hides a key.
struct Mask : Heads {
  DType dtype = DType::Float;
  int64_t key_stride = 0;
  bool hides_nonzero = false;  // and adds nothing
};

// out = softmax(scale * query @ key' + mask) @ value. Rows are contiguous, and have `size`
// elements. Query head h reads key head h / group. A query that sees no key gives zeros.
struct Attention {
  DType dtype;
  int64_t batches, key_heads, group, queries, keys, size;
  Heads query, key, value, out;
  Heads logsumexp;  // one value each, in the computed dtype
  Mask mask;
  double scale;
  bool is_causal = false;  // query i sees keys 0 to i
  bool is_batch_invariant = false;
  bool may_use_int16 = false;  // for the forward's two products
};

// Sequences whose tokens lie one after the other in the rows of a single batch. The mask has a
// batch for each, and counts their positions as they were with padding.
struct Sequences {
  int64_t count;
  const int64_t* starts;     // the first row of each, and the end of the last
  const int64_t* positions;  // of each row, rising within a sequence
};

// The first is read, with the job's `out` and `logsumexp`, and the others are written.
struct AttentionGradients {
  Heads out, query, key, value;
};

}  // namespace myops
