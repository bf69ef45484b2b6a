// What the operator layer asks of the GEMM engine.
#pragma once

#include "core/linear.h"

namespace myops::cpu {

// `product` must be simplified, and not empty.
void multiply(const Product& product);

// One product, with k > 0 and contiguous rows in `out`, whose B is int8. With an int8 A it has
// int32 accumulators. With floats of up to 32 bits, B is contiguous along k, and `scales` multiply
// the columns.
void multiply_by_bytes(const Product& product, const Matrices& scales);

void multiply(const Linears& job);

// Whether a sample says that the product would lift an operand out of the subnormals.
bool is_rich_in_subnormals(const Product& product);

}  // namespace myops::cpu
