// A convolution's checks, its result's layout, and its tensors as the kernels see them.
#pragma once

#include "core/convolution.h"
#include "ops/record/routed.h"

namespace myops::convolution {

using Tensors = c10::ArrayRef<at::Tensor>;

constexpr Reason kTooWide = "the window or its stride is too large";

// A stride, a padding or the like, of `least` or more.
int64_t checked_window_size(const char* name, const char* what, const c10::IValue& given,
                            int64_t least);

struct Geometry {
  int64_t dims;                  // of space
  Window windows[kSpatialDims];  // the last `dims` are given
  int64_t output_padding[kSpatialDims] = {}, end_padding[kSpatialDims] = {};
  bool is_transposed;
  int64_t groups;

  // From stride, padding, dilation, transposed, output_padding and groups, in a row.
  // Unless it is empty, `at_the_end` has the padding at the end of each dimension.
  Geometry(const char* name, int64_t weight_dims, Arguments given, Arguments at_the_end = {});

  // Checks the operands against each other.
  c10::SymDimVector result_sizes(const char* name, const at::Tensor& input,
                                 c10::SymIntArrayRef weight, const at::Tensor& bias) const;

  // Whether ATen gives the results their channels last.
  bool has_channels_last(const at::Tensor& input, const at::Tensor& weight) const;

  // The tensors must not be empty, nor negative views.
  ConvolutionOperands operands(const at::Tensor& input, const at::Tensor& weight,
                               const at::Tensor& out) const;
  ConvolutionOperands operands(DType, const Volume& input, const Volume& weight,
                               const Volume& out) const;
};

void check_weight_type(const char* name, const at::Tensor& input, const at::Tensor& weight);

Layout layout_of(c10::SymIntArrayRef sizes, at::ScalarType type, bool has_channels_last);

Volume volume_of(const at::Tensor& tensor);
Volume volume_of(at::IntArrayRef sizes, at::IntArrayRef strides);  // without data

// The tensor, or a copy if it is a negative view.
at::Tensor without_view_bits(const at::Tensor& tensor);

}  // namespace myops::convolution
