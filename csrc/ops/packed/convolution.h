// What the convolutions that read a packed weight share.
#pragma once

#include "ops/convolution/geometry.h"
#include "ops/packed/epilogue.h"

namespace myops::convolution {

constexpr const char* kPackedName = "packed_convolution";

constexpr const char* kPackedArguments =
    "Tensor input, Tensor weight, Tensor? bias, SymInt[] weight_size, SymInt[] stride, "
    "SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, "
    "bool channels_last=False, str activation='none', Tensor? residual=None";

enum PackedArgument {
  kInput,
  kWeight,
  kBias,
  kWeightSize,
  kStride,
  kPadding,
  kDilation,
  kTransposed,
  kOutputPadding,
  kGroups,
  kChannelsLast,
  kActivation,
  kResidual
};

// A call that has been checked, from its weight's size to its activation.
struct PackedCall {
  // `input` and `bias` stand for those among the arguments. A padding at the end of each dimension
  // replaces that of the start there.
  PackedCall(Arguments, const at::Tensor& input, const at::Tensor& bias,
             Arguments end_padding = {});

  // The tensors have been through without_view_bits, densely or laid_out_like.
  Convolution job(const Volume& input, const Volume& out, const at::Tensor& scale,
                  const at::Tensor& bias, const at::Tensor& residual) const;

  c10::SymDimVector weight_size;
  Geometry geometry;
  c10::SymDimVector sizes;  // of the result
  Weight weight;
  Activation activation;
};

// A residual, which may be undefined, or a copy with the sizes and strides of `out`.
at::Tensor laid_out_like(const at::Tensor& out, const at::Tensor& residual);

}  // namespace myops::convolution
