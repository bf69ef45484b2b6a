// Packing a linear layer's weight, reading it back, and multiplying by it.
#pragma once

#include "core/packed.h"

namespace myops::cpu {

// How this processor lays out n x k elements of a floating dtype.
PackedHeader layout_for(DType dtype, int64_t n, int64_t k);

// Whether a kernel here reads that layout.
bool can_multiply(const PackedHeader& weight);

// Writes the header and the panels from n x k elements.
void pack(PackedWeight& to, const Matrices& from);

// Both read the layout of any processor. `rows` are valid output features.
void unpack(const Matrices& to, const PackedWeight& from);
void unpack_rows(const Matrices& to, const PackedWeight& from, const int64_t* rows, int64_t count);

// `can_multiply` must hold for the weights that are not quantized.
void multiply(const PackedLinears& layers);

}  // namespace myops::cpu
