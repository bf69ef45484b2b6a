// Whether the user has allowed products of floats in 16-bit integers.
#pragma once

#include <cstdint>

namespace myops {

// For the whole process, as enable() does.
void set_int16(bool is_on);

// For the calls of this thread, as compiled code does.
class Int16Scope {
 public:
  Int16Scope();
  ~Int16Scope();
  Int16Scope(const Int16Scope&) = delete;

 private:
  const bool before_;
};

bool is_int16_asked_for();

// Rounding both operands pays only for many rows, so batch invariance rules it out.
bool allows_int16();

// Whether a batched product may be one of the two in attention that torch has decomposed. Hidden
// keys would share their scales with others there. Heads are rarely wider than this.
inline bool may_be_attention(int64_t n, int64_t k) {
  return n <= 256 || k <= 256;
}

}  // namespace myops
