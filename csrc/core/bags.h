// Sums of a table's rows: nn.EmbeddingBag, and the mixing of a token's experts.
#pragma once

#include "core/product.h"
#include "core/weight.h"

namespace myops {

enum class BagMode : uint8_t { Sum, Mean, Max };  // as ATen numbers them

// Row i of `out` combines the rows that indices[starts[i]] to indices[starts[i + 1] - 1] name.
struct Bags {
  Matrices out;  // with contiguous rows
  int64_t count, length;

  // Of a quantized table, or of Floats in the dtype of `out`.
  const char* rows;
  int64_t row_bytes;
  Format format;
  const BFloat16* balance;

  const int64_t *indices, *starts;
  const double* factors;  // for each index, or null
  BagMode mode;
  int64_t skipped = -1;  // an index that stands for no row
};

}  // namespace myops
