// Quantizing a linear layer's weight, reading it back, and multiplying by it. Values are in a float
// dtype of up to 32 bits.
#pragma once

#include "core/packed.h"

namespace myops::cpu {

// Writes the header and the panels from n x k elements. False if one is not finite, or too large.
bool quantize(QuantizedWeight& to, const Matrices& from);

bool has_its_checksum(const QuantizedWeight& weight);

// The rows of `to` are contiguous. `rows` are valid output features.
void unpack(const Matrices& to, const QuantizedWeight& from);
void unpack_rows(const Matrices& to, const QuantizedWeight& from, const int64_t* rows,
                 int64_t count);

// For weights with the same bits.
void multiply_quantized(const PackedLinears& layers);

}  // namespace myops::cpu
