// The CPU product engine.
#pragma once

#include "core/product.h"

namespace myops::cpu {

// `product` must be simplified, and not empty.
void multiply(const Product& product);

}  // namespace myops::cpu
