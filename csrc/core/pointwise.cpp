#include "core/pointwise.h"

#include <utility>

namespace myops {

void Pointwise::swap_dims(int a, int b) {
  std::swap(sizes[a], sizes[b]);
  each_tensor([&](Operand& operand) { std::swap(operand.strides[a], operand.strides[b]); });
}

void Pointwise::drop_unit_dims() {
  int kept = 0;
  for (int d = 0; d < dims; ++d) {
    if (sizes[d] != 1) swap_dims(kept++, d);
  }
  dims = kept;
}

void Pointwise::merge_dims() {
  if (dims == 0) {
    sizes[dims++] = 1;
    each_tensor([](Operand& operand) { operand.strides[0] = element_size(operand.dtype); });
  }
  int last = 0;
  for (int d = 1; d < dims; ++d) {
    bool continues = true;
    each_tensor([&](Operand& operand) {
      continues = continues && operand.strides[d] == operand.strides[last] * sizes[last];
    });
    if (continues) {
      sizes[last] *= sizes[d];
    } else {
      swap_dims(++last, d);
    }
  }
  dims = last + 1;
}

void Pointwise::simplify() {
  for (int i = 1; i < dims; ++i) {
    for (int d = i; d > 0 && out.strides[d] < out.strides[d - 1]; --d) swap_dims(d, d - 1);
  }
  merge_dims();
}

bool Pointwise::expose_transposition() {
  for (int i = 0; i < arity; ++i) {
    const Operand& input = inputs[i];
    if (input.data == nullptr || input.strides[0] < 64) continue;
    int fastest = 0;
    for (int d = 1; d < dims; ++d) {
      if (input.strides[d] != 0 && input.strides[d] < input.strides[fastest]) fastest = d;
    }
    if (fastest == 0) continue;
    swap_dims(1, fastest);
    return true;
  }
  return false;
}

}  // namespace myops
