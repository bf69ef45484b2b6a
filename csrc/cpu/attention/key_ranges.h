// Which keys each query sees.
#pragma once

#include <vector>

#include "cpu/attention/kernels.h"

namespace myops::cpu {

class KeyRanges {
 public:
  // Reads each row of the mask once, however many heads share it.
  explicit KeyRanges(const Attention& job);

  // The rows of a key head are its queries' positions, each with all heads of the group, so that
  // neighbours see much the same keys.
  Queries describe(Query* to, int64_t batch, int64_t key_head, int64_t first_row,
                   int64_t rows) const;

 private:
  const Attention& job_;
  int64_t batch_step_ = 0, head_step_ = 0, row_step_ = 0;
  std::vector<KeyRange> of_mask_;
};

// The threads for `products` products of all queries and keys.
int threads_for_attention(const Attention& job, int products);

}  // namespace myops::cpu
