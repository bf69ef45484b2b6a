// Writing a product into a tensor, whatever that tensor overlaps.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/product.h"

namespace myops {

struct ProductCall {
  const char* name;
  const at::Tensor* self = nullptr;
  const at::Tensor *a, *b;  // vectors, matrices or stacks of them
  const at::Tensor* out = nullptr;
  c10::SymDimVector sizes;  // of the result: without the batches if they are summed
  at::ScalarType type;
  Number alpha = kOne, beta;
  Summand summand = Summand::Product;
  bool warns_of_resizing = true;
};

// `tensor` broadcast to `dims` dimensions, of which one means a column.
Matrices matrices_of(const at::Tensor& tensor, int64_t dims);

// An input of match, with the dimensions after its rows flattened.
at::Tensor as_rows(const at::Tensor& tensor, int64_t row_dim = 0);

// Checks devices, memory and `out`. The shapes must have been checked.
void check_product(const ProductCall& call);

// Whether, in the whole process, a row of a product has the same bits whatever rows come with it.
bool is_batch_invariant();
void set_batch_invariant(bool is_on);

// Returns the result if it is a new tensor.
at::Tensor run_product(const ProductCall& call);

}  // namespace myops
