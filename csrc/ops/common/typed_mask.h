// The masks of nn.MultiheadAttention's fast path, whose `mask_type` says how to read a matrix.
#pragma once

#include "ops/record/routed.h"

namespace myops {

// The mask as it broadcasts to `scores`. Type 0 has a row for each query, and type 1 for each
// batch.
inline at::Tensor broadcast_typed_mask(const char* name, const at::Tensor& mask,
                                       const c10::IValue& mask_type, c10::SymIntArrayRef scores) {
  const int64_t type = mask_type.toOptional<int64_t>().value_or(2);
  MYOPS_CHECK(name, type >= 0 && type <= 2, "mask_type must be 0, 1 or 2, but is ", type);
  const bool is_matrix = type < 2 && scores.size() == 4 && mask.dim() == 2;
  MYOPS_CHECK(name,
              is_matrix ? expect_equal(scores[2], scores[3]) &&
                              expect_equal(mask.sym_sizes(), {scores[type == 0 ? 2 : 0], scores[3]})
                        : expect_equal(mask.sym_sizes(), scores),
              "a mask of type ", type, " and size ", mask.sym_sizes(),
              " does not suit scores of size ", scores);
  return is_matrix && type == 1 ? mask.unsqueeze(1).unsqueeze(1) : mask;
}

}  // namespace myops
