// What the operators of the rows engine share.
#pragma once

#include <ATen/OpMathType.h>

#include "core/rows.h"
#include "ops/backends/backend.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/common/strides.h"
#include "ops/record/routed.h"

namespace myops::rows {

using Tensors = c10::ArrayRef<at::Tensor>;

inline Values values_of(const at::Tensor& tensor) {
  return tensor.defined() ? Values{input_data(tensor), *dtype_of(tensor.scalar_type())} : Values{};
}

inline int64_t product_of(at::IntArrayRef sizes) {
  return c10::multiply_integers(sizes);
}

// For the sizes of `like`, whose rows run along the dimensions from `first` to `last`.
inline RowJob job_for(RowFunction function, const at::Tensor& like, int64_t first, int64_t last) {
  const at::IntArrayRef sizes = like.sizes();
  RowJob job;
  job.function = function;
  job.dtype = *dtype_of(like.scalar_type());
  job.outer = product_of(sizes.slice(0, first));
  job.length = product_of(sizes.slice(first, last - first));
  job.inner = product_of(sizes.slice(last));
  return job;
}

inline void run(const RowJob& job, at::Device device) {
  backend_of(device).map_rows(job, device);
}

// Whether rows must be laid out alike at any batch size.
inline bool fixes_order(const at::Tensor& tensor) {
  return is_batch_invariant() && tensor.is_cpu();
}

// Checks a norm's parameters, and gives their dtype.
inline at::ScalarType parameter_type(const char* name, const at::Tensor& input,
                                     Arguments parameters, c10::SymIntArrayRef sizes) {
  const at::ScalarType own = input.scalar_type();
  check_float(name, own);
  std::optional<at::ScalarType> type;
  each_tensor(parameters, [&](const at::Tensor& parameter) {
    MYOPS_CHECK(name, expect_equal(parameter.sym_sizes(), sizes),
                "Expected weight and bias of shape ", sizes, ", but got ", parameter.sym_sizes());
    const at::ScalarType given = parameter.scalar_type();
    MYOPS_CHECK(name,
                given == type.value_or(given) && (given == own || given == at::toOpMathType(own)),
                "mixed dtype: a parameter of dtype ", given, " does not suit an input of ", own);
    type = given;
  });
  return type.value_or(own);
}

inline Layout dense_in_format(const char* name, const at::Tensor& input, at::MemoryFormat format) {
  Layout layout = dense_like(input);
  const auto strides = strides_in_format(name, input.sym_sizes(), format);
  layout.strides.assign(strides.begin(), strides.end());
  return layout;
}

}  // namespace myops::rows
