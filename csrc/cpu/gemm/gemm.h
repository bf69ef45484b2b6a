// The CPU product engine.
#pragma once

#include "core/product.h"

namespace myops::cpu {

// `product` must be simplified, and not empty.
void multiply(const Product& product);

// One product, with k > 0 and contiguous rows in `out`, whose B is int8. With an int8 A it has
// int32 sums. With floats of up to 32 bits, B is contiguous along k, and `scales` multiply the
// columns.
void multiply_by_bytes(const Product& product, const Matrices& scales);

}  // namespace myops::cpu
