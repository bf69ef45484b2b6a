// What the operator layer asks of an elementwise back end.
#pragma once

#include "core/functions.h"
#include "core/number.h"

namespace myops {

// Dimensions of one element are dropped, so no tensor has more.
constexpr int kMaxDims = 63;
constexpr int kMaxInputs = 5;

// Strided memory, or a constant when `data` is null.
struct Operand {
  char* data = nullptr;
  DType dtype = DType::Float;
  bool conj = false, neg = false;
  Number constant;
  int64_t strides[kMaxDims];  // in bytes

  bool is_stored_as(DType type) const { return dtype == type && !conj && !neg; }
};

// out = function(inputs...), computed in `compute`, rounded to `result` and converted to out's
// dtype. Dimension 0 is the fastest in `out`. An input either is `out` element for element, or is
// apart.
struct Pointwise {
  Function function;
  DType compute, result;
  int arity = 0;
  int dims = 0;
  int64_t sizes[kMaxDims];
  Operand out, inputs[kMaxInputs];
  bool ordered_writes = false;  // elements of `out` may share memory

  int64_t numel() const {
    int64_t count = 1;
    for (int d = 0; d < dims; ++d) count *= sizes[d];
    return count;
  }

  template <class Body>
  void each_tensor(Body body) {
    body(out);
    for (int i = 0; i < arity; ++i) {
      if (inputs[i].data != nullptr) body(inputs[i]);
    }
  }

  // 16-bit kernels widen and round in registers, if every input has the result's dtype.
  DType kernel_dtype() const {
    for (int i = 0; i < arity; ++i) {
      if (inputs[i].data != nullptr && inputs[i].dtype != result) return compute;
    }
    return computed(result) == compute ? result : compute;
  }

  void swap_dims(int a, int b);

  void drop_unit_dims();

  // Merges neighbouring dimensions that every operand walks as one. Leaves at least one.
  void merge_dims();

  // Sorts dimensions by out's strides, then merges them.
  void simplify();

  // If an input's fastest dimension is not the output's, makes it dimension 1.
  bool expose_transposition();
};

}  // namespace myops
