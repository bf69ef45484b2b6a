// What `sspaddmm` asks of a back end.
#pragma once

#include "core/product.h"

namespace myops {

// A stored value of a sparse input: its column, and where it lies among the values.
struct SparseEntry {
  int64_t col, offset;
};

// Neighbouring non-zeros of the result: a whole row, or a single one that only self has. A run's
// entries end where the next run's begin.
struct SparseRun {
  int64_t position;  // among the result's non-zeros
  int64_t row, col;
  int64_t first_of_factor, first_of_self;  // self's entries are sorted by column
};

struct SparseProduct {
  const SparseRun* runs;  // followed by one that marks the ends
  int64_t run_count;
  const SparseEntry *factor_entries, *self_entries;
  const char *factor_values, *self_values;
  Matrices dense;
  Number alpha, beta;
  int64_t non_zeros;
  int64_t* indices;  // 2 x non_zeros
  char* values;
};

}  // namespace myops
