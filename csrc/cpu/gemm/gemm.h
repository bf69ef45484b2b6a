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

// out = gradient @ weight, in floats, for the input features from one that starts a block. No size
// is 0, and `out` starts at the first of them.
void multiply_backward(const Matrices& out, const Matrices& gradient, int64_t rows, const Weight&,
                       Range features, bool may_use_int16);

// The threads share out all groups at once. No row depends on the others, nor on the threads.
void multiply(const GroupedLinear& job);
void multiply(const std::vector<Product>& groups);  // single matrices, with no empty result

// Whether a sample says that the product would lift an operand out of the subnormals.
bool is_rich_in_subnormals(const Product& product);

}  // namespace myops::cpu
