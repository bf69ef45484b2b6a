// native_batch_norm, for inference.
#include "cpu/rows/batch_norm.h"

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/rows/family.h"

namespace myops::rows {
namespace {

constexpr const char* kName = "batch_norm";
enum Argument { kInput, kWeight, kBias, kMean, kVariance, kTraining, kMomentum, kEps };

Layouts accept(Arguments arguments) {
  const at::Tensor& input = arguments[kInput].toTensor();
  MYOPS_REFUSE_UNLESS(NotImplementedError, "there is no kernel for training", kName,
                      !arguments[kTraining].toBool(), "there is no kernel for training");
  MYOPS_CHECK(kName, input.dim() >= 2, "Expected at least 2 dimensions for input, but got ",
              input.dim());
  MYOPS_CHECK(kName,
              tensor_in(arguments[kMean]).defined() && tensor_in(arguments[kVariance]).defined(),
              "running_mean and running_var must be defined in evaluation mode");
  const Layout unsaved{
      {0}, {}, parameter_type(kName, input, arguments.slice(kWeight, 4), input.sym_size(1))};
  using Format = at::MemoryFormat;
  const Format last = input.dim() == 5 ? Format::ChannelsLast3d : Format::ChannelsLast;
  // As ATen chooses, where sizes of 1 leave it open.
  bool is_dense = true;
  each_tensor(arguments.slice(kWeight, 4),
              [&](const at::Tensor& own) { is_dense &= own.is_contiguous_or_false(); });
  const Format format = is_dense && input.is_contiguous_or_false() ? Format::Contiguous
                        : is_dense && input.is_contiguous_or_false(last)
                            ? last
                            : input.suggest_memory_format();
  return {dense_in_format(kName, input, format), unsaved, unsaved};
}

void batch_norm(Arguments arguments, Tensors results) {
  const at::Tensor& out = results[0];
  if (out.numel() == 0) return;
  const at::Tensor& given = arguments[kInput].toTensor();
  const bool is_dense = given.strides() == out.strides() && !given.is_neg();
  const at::Tensor input =
      is_dense ? given : densely(out.is_contiguous() ? given : given.movedim(1, -1));
  const auto dense = [&](Argument place) { return densely(tensor_in(arguments[place])); };
  const at::Tensor mean = dense(kMean), variance = dense(kVariance), weight = dense(kWeight),
                   bias = dense(kBias);
  const int64_t channels = out.size(1),
                inner = out.is_contiguous() ? product_of(out.sizes().slice(2)) : 1;
  cpu::normalize_channels({*dtype_of(out.scalar_type()), out.numel() / channels / inner, channels,
                           inner, input_data(out), input_data(input), values_of(mean),
                           values_of(variance), values_of(weight), values_of(bias),
                           arguments[kEps].toDouble()});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, routed_record({.name = kName,
                                 .family = Family::Rows,
                                 .dims = "bcn,c,c,c,c->bcn",
                                 .overloads = {routed_overload(
                                     kName,
                                     "native_batch_norm(Tensor input, Tensor? weight, Tensor? "
                                     "bias, Tensor? running_mean, "
                                     "Tensor? running_var, bool training, float momentum, float "
                                     "eps) -> (Tensor, Tensor, Tensor)",
                                     {accept, batch_norm})},
                                 .validation = kAsGoodAsAten,
                                 .fallback = never_falls_back,
                                 .compiled = Compiled::ByInductor}));
}

}  // namespace myops::rows
