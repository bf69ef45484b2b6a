#include "ops/convolution/geometry.h"

#include <ATen/Context.h>
#include <ATen/native/ConvUtils.h>

#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/strides.h"

namespace myops::convolution {
namespace {

int64_t number_in(const c10::IValue& given) {
  return given.isInt() ? given.toInt() : given.toSymInt().guard_int(__FILE__, __LINE__);
}

// ATen gives one dimension a second one before it, and looks at the strides.
bool has_last_channels_in_one_dim(const at::Tensor& tensor) {
  const c10::SymIntArrayRef sizes = tensor.sym_sizes(), strides = tensor.sym_strides();
  return c10::is_channels_last_strides_2d<c10::SymInt>(
      {sizes[0], sizes[1], 1, sizes[2]},
      {strides[0], strides[1], sizes[2] * strides[2], strides[2]});
}

}  // namespace

int64_t checked_window_size(const char* name, const char* what, const c10::IValue& given,
                            int64_t least) {
  const int64_t value = number_in(given);
  MYOPS_CHECK(name, value >= least, what, " must be at least ", least, ", but got ", value);
  MYOPS_REFUSE_UNLESS(Error, kTooWide, name, value <= Window::kMostStride, what,
                      " must be at most ", Window::kMostStride, ", but got ", value);
  return value;
}

Geometry::Geometry(const char* name, int64_t weight_dims, Arguments given, Arguments at_the_end)
    : dims(weight_dims - 2), is_transposed(given[3].toBool()), groups(number_in(given[5])) {
  MYOPS_CHECK(name, dims >= 1 && dims <= kSpatialDims,
              "weight should have three to five dimensions, but has ", weight_dims);
  MYOPS_CHECK(name, groups > 0, "non-positive groups is not supported");
  MYOPS_CHECK(
      name, at_the_end.empty() || (std::ssize(at_the_end) == dims && !is_transposed),
      "end_padding needs a value for each dimension, and a convolution that is not transposed");
  for (int64_t dim = 0; dim < dims; ++dim) {
    const auto read = [&](int place, const char* what, int64_t least) {
      const Arguments list = given[place].toListRef();
      MYOPS_CHECK(name, list.size() == 1 || std::ssize(list) == dims, "expected ", what,
                  " to be a single integer value or a list of ", dims, " values, but got ",
                  list.size());
      return checked_window_size(name, what, list[list.size() == 1 ? 0 : dim], least);
    };
    const int64_t own = kSpatialDims - dims + dim;
    windows[own] = {read(0, "stride", 1), read(1, "padding", 0), read(2, "dilation", 1)};
    output_padding[own] = read(4, "output_padding", 0);
    end_padding[own] = at_the_end.empty()
                           ? windows[own].padding
                           : checked_window_size(name, "end_padding", at_the_end[dim], 0);
  }
}

c10::SymDimVector Geometry::result_sizes(const char* name, const at::Tensor& input,
                                         c10::SymIntArrayRef weight, const at::Tensor& bias) const {
  const c10::SymIntArrayRef given = input.sym_sizes();
  check_float(name, input.scalar_type());
  MYOPS_CHECK(name, given.size() == weight.size(), "Expected ", weight.size(),
              "-dimensional input for weight ", weight, ", but got input of size ", given);
  MYOPS_CHECK(
      name, !known_less(weight[0], groups) && expect_equal(weight[0] % groups, 0),
      "Given groups=", groups,
      ", expected weight to be a positive multiple of it at dimension 0, but got weight of size ",
      weight);
  const c10::SymInt channels = is_transposed ? weight[0] : weight[1] * groups;
  MYOPS_CHECK(name, expect_equal(given[1], channels), "Given groups=", groups, ", weight of size ",
              weight, ", expected input", given, " to have ", channels, " channels, but got ",
              given[1], " channels instead");
  c10::SymDimVector sizes{given[0], is_transposed ? weight[1] * groups : weight[0]};
  if (bias.defined()) {
    MYOPS_CHECK(name, bias.dim() == 1 && expect_equal(bias.sym_size(0), sizes[1]),
                "Given weight of size ", weight, ", expected bias to be 1-dimensional with ",
                sizes[1], " elements, but got bias of size ", bias.sym_sizes());
    MYOPS_CHECK(name, bias.scalar_type() == input.scalar_type(), "Input type (",
                input.scalar_type(), ") and bias type (", bias.scalar_type(),
                ") should be the same");
  }
  MYOPS_CHECK(name, !known_equal(weight[1], 0), "weight of size ", weight, " has no channels");
  for (int64_t dim = 2; dim < 2 + dims; ++dim) {
    const auto [stride, padding, dilation] = windows[kSpatialDims - dims + dim - 2];
    const int64_t further = output_padding[kSpatialDims - dims + dim - 2];
    MYOPS_CHECK(name, !known_equal(weight[dim], 0) && !known_equal(given[dim], 0),
                "only the batch may be empty, but got input of size ", given,
                " and weight of size ", weight);
    MYOPS_REFUSE_UNLESS(Error, kTooWide, name,
                        !known_less(Window::kMostReach / dilation, weight[dim]),
                        "a window must span at most ", Window::kMostReach, " elements");
    const c10::SymInt reach = (weight[dim] - 1) * dilation + 1;
    if (is_transposed) {
      MYOPS_CHECK(name, further < std::max(stride, dilation),
                  "output padding must be smaller than either stride or dilation, but got ",
                  further);
      MYOPS_CHECK(name, !known_less(INT64_MAX / 4 / stride, given[dim]),
                  "the result would be too large");
      sizes.push_back((given[dim] - 1) * stride - 2 * padding + reach + further);
      MYOPS_CHECK(name, !known_less(sizes.back(), 1), "Given input of size ", given,
                  ", the output size ", sizes.back(), " is too small");
    } else {
      const c10::SymInt padded =
          given[dim] + (padding + end_padding[kSpatialDims - dims + dim - 2]);
      MYOPS_CHECK(name, !known_less(padded, reach), "Kernel size (", reach,
                  ") can't be greater than actual input size (", padded, ")");
      sizes.push_back((padded - reach) / stride + 1);
    }
  }
  return sizes;
}

bool Geometry::has_channels_last(const at::Tensor& input, const at::Tensor& weight) const {
  if (known_equal(input.sym_size(0), 0)) return false;
  // ATen copies a weight with gaps, and if that is one number for each filter, it loses its format.
  const bool weight_counts =
      weight.is_contiguous_or_false() || !known_equal(weight.sym_numel(), weight.sym_size(0)) ||
      !known_equal(input.sym_size(1), 1) || (dims > 1 && !input.is_contiguous_or_false());
  if (dims == 1) {
    return (weight_counts && has_last_channels_in_one_dim(weight)) ||
           (known_equal(input.sym_stride(1), 1) && input.is_contiguous_or_false() &&
            has_last_channels_in_one_dim(input));
  }
  const bool is_suggested =
      input.suggest_memory_format() != at::MemoryFormat::Contiguous ||
      (weight_counts && weight.suggest_memory_format() != at::MemoryFormat::Contiguous);
  const bool has_onednn = at::hasMKLDNN() && at::globalContext().userEnabledMkldnn();
  if (!is_suggested || (dims == 2 && has_onednn)) return is_suggested;
  // Otherwise that depends on which of its kernels ATen would choose.
  if (!input.is_cpu()) return dims == 2 || input.scalar_type() != at::kDouble;
  c10::SymDimVector lists[4];
  for (int dim = kSpatialDims - dims; dim < kSpatialDims; ++dim) {
    const int64_t own[] = {windows[dim].stride, windows[dim].padding, windows[dim].dilation,
                           output_padding[dim]};
    for (int i = 0; i < 4; ++i) lists[i].push_back(own[i]);
  }
  const auto backend = at::native::select_conv_backend(
      input, weight, {}, lists[0], lists[1], lists[2], is_transposed, lists[3], groups, {});
  return at::native::_determine_backend_memory_format(input, weight, backend) !=
         at::MemoryFormat::Contiguous;
}

ConvolutionOperands Geometry::operands(const at::Tensor& input, const at::Tensor& weight,
                                       const at::Tensor& out) const {
  return operands(*dtype_of(input.scalar_type()), volume_of(input), volume_of(weight),
                  volume_of(out));
}

ConvolutionOperands Geometry::operands(DType dtype, const Volume& input, const Volume& weight,
                                       const Volume& out) const {
  ConvolutionOperands operands{dtype, input, weight, out, {}, groups};
  std::copy_n(windows, kSpatialDims, operands.windows);
  return operands;
}

void check_weight_type(const char* name, const at::Tensor& input, const at::Tensor& weight) {
  MYOPS_CHECK(name, weight.scalar_type() == input.scalar_type(), "Input type (",
              input.scalar_type(), ") and weight type (", weight.scalar_type(),
              ") should be the same");
}

Layout layout_of(c10::SymIntArrayRef sizes, at::ScalarType type, bool has_channels_last) {
  Layout layout{c10::SymDimVector(sizes), {}, type};
  if (!has_channels_last) return layout;
  at::DimVector order{1};
  for (int64_t dim = sizes.size() - 1; dim >= 2; --dim) order.push_back(dim);
  order.push_back(0);
  const auto strides = strides_in_order(sizes, order);
  layout.strides.assign(strides.begin(), strides.end());
  return layout;
}

Volume volume_of(const at::Tensor& tensor) {
  Volume volume = volume_of(tensor.sizes(), tensor.strides());
  volume.data = input_data(tensor);
  return volume;
}

Volume volume_of(at::IntArrayRef sizes, at::IntArrayRef strides) {
  Volume volume;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const int64_t place = dim < 2 ? dim : dim + 2 + kSpatialDims - sizes.size();
    volume.sizes[place] = sizes[dim], volume.strides[place] = strides[dim];
  }
  return volume;
}

at::Tensor without_view_bits(const at::Tensor& tensor) {
  return tensor.is_neg() ? densely(tensor) : tensor;
}

}  // namespace myops::convolution
