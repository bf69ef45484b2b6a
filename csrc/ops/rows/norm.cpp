// layer_norm and its gradients, RMSNorm and group_norm.
#include <torch/version.h>

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/nested.h"
#include "ops/rows/family.h"

namespace myops::rows {
namespace {

constexpr const char *kLayer = "layer_norm", *kRms = "rms_norm", *kGroup = "group_norm";

// The layout of a statistic, for rows that have the last dimensions.
Layout accept_rows(const char* name, const at::Tensor& input, const c10::IValue& normalized,
                   Arguments parameters) {
  const c10::SymDimVector row = sizes_in(normalized);
  const int64_t first = input.dim() - static_cast<int64_t>(row.size());
  MYOPS_CHECK(name, !row.empty(), "Expected normalized_shape to be at least 1-dimensional");
  MYOPS_CHECK(name, first >= 0 && expect_equal(input.sym_sizes().slice(first), row),
              "Given normalized_shape=", c10::SymIntArrayRef(row),
              ", expected an input that ends in these sizes, but got input of size ",
              input.sym_sizes());
  Layout statistic{
      c10::SymDimVector(input.sym_sizes()), {}, parameter_type(name, input, parameters, row)};
  std::fill(statistic.sizes.begin() + first, statistic.sizes.end(), 1);
  return statistic;
}

// ATen's statistics have the parameters' dtype on the CPU, and the computed one on CUDA.
Layout accept_layer_rows(const at::Tensor& input, const c10::IValue& normalized,
                         Arguments parameters) {
  Layout statistic = accept_rows(kLayer, input, normalized, parameters);
  if (is_for_cuda(input)) statistic.type = at::toOpMathType(statistic.type);
  return statistic;
}

RowJob job_for_last(RowFunction function, const at::Tensor& input, const c10::IValue& normalized) {
  return job_for(function, input, input.dim() - normalized.toListRef().size(), input.dim());
}

// `input` is dense, as the job reads it. The results are the values, and the mean and rstd if
// wanted.
void normalize(RowJob job, const at::Tensor& input, Arguments parameters, Tensors results) {
  if (input.numel() == 0) {
    for (size_t i = 1; i < results.size(); ++i) fill_elements(results[i], i == 1 ? 0 : NAN);
    return;
  }
  const at::Tensor weight = densely(tensor_in(parameters[0]));
  const at::Tensor bias = parameters.size() > 1 ? densely(tensor_in(parameters[1])) : at::Tensor();
  job.inputs[0] = input_data(input), job.out = input_data(results[0]);
  job.weight = values_of(weight), job.bias = values_of(bias);
  if (results.size() > 1) job.mean = values_of(results[1]), job.rstd = values_of(results[2]);
  run(job, input.device());
}

Layouts accept_layer(Arguments arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const Layout statistic = accept_layer_rows(input, arguments[1], arguments.slice(2, 2));
  return {dense_like(input), statistic, statistic};
}

void layer_norm(Arguments arguments, Tensors results) {
  const at::Tensor& input = arguments[0].toTensor();
  RowJob job = job_for_last(RowFunction::LayerNorm, input, arguments[1]);
  job.eps = arguments[4].toDouble();
  normalize(job, densely(input), arguments.slice(2, 2), results);
}

Layouts accept_layer_backward(Arguments arguments) {
  const at::Tensor& input = arguments[1].toTensor();
  check_alike(kLayer, arguments[0].toTensor(), "input", input);
  const Layout statistic = accept_layer_rows(input, arguments[2], arguments.slice(5, 2));
  for (const c10::IValue& given : arguments.slice(3, 2)) {
    const at::Tensor& tensor = given.toTensor();
    MYOPS_CHECK(kLayer,
                tensor.defined() && tensor.scalar_type() == statistic.type &&
                    expect_equal(tensor.sym_numel(), c10::multiply_integers(statistic.sizes)),
                "expected mean and rstd of size ", c10::SymIntArrayRef(statistic.sizes),
                " and dtype ", statistic.type);
  }
  const Arguments wanted = arguments[7].toListRef();
  MYOPS_CHECK(kLayer, wanted.size() == 3, "output_mask must have three elements");
  Layouts layouts;
  for (const int place : {1, 5, 6}) {
    const at::Tensor of = tensor_in(arguments[place]);
    const bool is_wanted = wanted[layouts.size()].toBool();
    MYOPS_CHECK(kLayer, of.defined() || !is_wanted,
                "output_mask asks for an absent parameter's gradient");
    layouts.push_back(is_wanted ? dense_like(of) : Layout{{}, {}, at::ScalarType::Undefined});
  }
  return layouts;
}

void layer_norm_backward(Arguments arguments, Tensors results) {
  const auto dense = [&](int place) { return densely(tensor_in(arguments[place])); };
  const at::Tensor gradient = dense(0), input = dense(1), mean = dense(3), rstd = dense(4),
                   weight = dense(5);
  if (input.numel() == 0) {
    for (const at::Tensor& result : results) {
      if (result.defined()) fill_elements(result, 0);
    }
    return;
  }
  RowJob job = job_for_last(RowFunction::LayerNormBackward, input, arguments[2]);
  job.inputs[0] = input_data(gradient), job.inputs[1] = input_data(input);
  job.mean = values_of(mean), job.rstd = values_of(rstd), job.weight = values_of(weight);
  job.out = values_of(results[0]).data;
  job.weight_gradient = values_of(results[1]), job.bias_gradient = values_of(results[2]);
  run(job, input.device());
}

Layouts accept_rms(Arguments arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const Layout statistic = accept_rows(kRms, input, arguments[1], arguments.slice(2, 1));
  MYOPS_REFUSE_UNLESS(Error, "ATen warns about the weight's dtype", kRms,
                      statistic.type == input.scalar_type(),
                      "the weight must have the input's dtype");
  return {dense_in_format(kRms, input, input.suggest_memory_format())};
}

void rms_norm(Arguments arguments, Tensors results) {
  const at::Tensor &input = arguments[0].toTensor(), &out = results[0];
  RowJob job = job_for_last(RowFunction::RmsNorm, input, arguments[1]);
  job.eps = arguments[3].toOptional<double>().value_or(job.dtype == DType::Double ? DBL_EPSILON
                                                                                  : FLT_EPSILON);
  const at::Tensor rows = out.is_contiguous()
                              ? out
                              : allocate_scratch(out.sizes(), {}, out.scalar_type(), out.device());
  normalize(job, densely(input), arguments.slice(2, 1), rows);
  if (!rows.is_same(out)) copy_elements(out, rows);
}

Layouts accept_group(Arguments arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const int64_t groups = arguments[6].toInt();
  MYOPS_CHECK(kGroup, input.dim() >= 2, "Expected at least 2 dimensions for input, but got ",
              input.dim());
  const c10::SymIntArrayRef sizes = input.sym_sizes();
  MYOPS_CHECK(
      kGroup, groups > 0 && expect_equal(sizes[1] % groups, 0),
      "Expected number of channels in input to be divisible by num_groups, but got input of shape ",
      sizes, " and num_groups=", groups);
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14  // as ATen does from then on
  MYOPS_CHECK(kGroup, !known_equal(c10::multiply_integers(sizes.slice(1)), 0),
              "Expected the channels and HxW to be greater than 0, but got input of shape ", sizes);
#endif
  const c10::SymInt given[] = {arguments[3].toSymInt(), arguments[4].toSymInt(),
                               arguments[5].toSymInt()};
  // The policy is asked about symbolic sizes with stand-ins for these three.
  MYOPS_CHECK(kGroup,
              is_symbolic(input) ||
                  expect_equal(given, {sizes[0], sizes[1], c10::multiply_integers(sizes.slice(2))}),
              "N, C and HxW are ", c10::SymIntArrayRef(given), ", but the input has size ", sizes);
  const Layout statistic{
      {sizes[0], groups}, {}, parameter_type(kGroup, input, arguments.slice(1, 2), sizes[1])};
  if (!is_for_cuda(input))
    return {dense_in_format(kGroup, input, input.suggest_memory_format()), statistic, statistic};
  // ATen's backward would not take the statistics.
  MYOPS_CHECK(kGroup, statistic.type == input.scalar_type(),
              "on CUDA the parameters must have the input's dtype");
  return {dense_like(input), statistic, statistic};
}

void group_norm(Arguments arguments, Tensors results) {
  const at::Tensor &input = arguments[0].toTensor(), &out = results[0];
  RowJob job = job_for(RowFunction::GroupNorm, input, 2, input.dim());
  job.eps = arguments[7].toDouble();
  job.channels = input.size(1);
  const int64_t groups = arguments[6].toInt();
  job.channels_per_group = job.channels / groups;
  if (out.is_contiguous()) {
    job.outer = input.size(0) * groups, job.length *= job.channels_per_group;
  } else {
    job.outer = input.size(0), job.inner = job.channels;
  }
  normalize(job, densely(out.is_contiguous() ? input : input.movedim(1, -1)), arguments.slice(1, 2),
            results);
}

// A nested input is taken as its rows.
Overload also_for_nested(Overload dense) {
  return {dense.schema, [kernel = dense.kernel](Arguments arguments, Attempt& attempt) {
            const at::Tensor& input = arguments[0].toTensor();
            if (!input.is_nested()) return kernel(arguments, attempt);
            MYOPS_CHECK(kLayer, arguments[1].toListRef().size() == 1,
                        "a nested input is normalized in its last dimension");
            Stack rows = arguments.vec();
            rows[0] = rows_of_nested(kLayer, input);
            kernel(rows, attempt);
            const Results& made = attempt.results;
            attempt.results =
                Results{nested_like(input, made[0]), made[1].view(-1), made[2].view(-1)};
          }};
}

// In backward, the wide totals of such parameters outgrow L2, and are as much work as 100 rows.
Reason for_few_long_rows(const CpuCall& call) {
  constexpr int64_t kMostLength = 16 << 10, kLeastRows = 128;
  const bool is_backward = call.arguments[1].isTensor();
  if (!is_backward) return nullptr;
  const at::Tensor& mean = call.arguments[3].toTensor();
  const Arguments wanted = call.arguments[7].toListRef();
  const auto is_long = [&](int parameter) {
    const at::Tensor own = tensor_in(call.arguments[5 + parameter]);
    return wanted[1 + parameter].toBool() && own.defined() &&
           known_less(kMostLength, own.sym_numel());
  };
  const bool loses = mean.defined() && wanted.size() == 3 && (is_long(0) || is_long(1)) &&
                     known_less(mean.sym_numel(), kLeastRows);
  return loses ? "ATen is faster for so few, long rows" : nullptr;
}

Record record(const char* name, const char* dims, std::vector<Overload> overloads) {
  return routed_record({.name = name,
                        .family = Family::Rows,
                        .dims = dims,
                        .overloads = std::move(overloads),
                        .validation = kAsGoodAsAten,
                        .fallback = never_falls_back,
                        .compiled = Compiled::UnlessDTypesDiffer,
                        .devices = Devices::CpuAndCuda});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  Record layer = record(
      kLayer, "...n,n,n->...n",
      {also_for_nested(routed_overload(
           kLayer,
           "native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, "
           "Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
           {accept_layer, layer_norm})),
       routed_overload(kLayer,
                       "native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] "
                       "normalized_shape, Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, "
                       "bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
                       {accept_layer_backward, layer_norm_backward})});
  layer.further_keys = {c10::DispatchKey::NestedTensorCPU};
  layer.routing.fallback = for_few_long_rows;
  define(library, std::move(layer));
  Record rms = record(
      kRms, "...n,n->...n",
      {routed_overload(kRms,
                       "rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
                       "float? eps=None) -> Tensor",
                       {accept_rms, rms_norm})});
  rms.routing.compiled = Compiled::ByInductor;  // which sees only its parts
  define(library, std::move(rms));
  define(library,
         record(kGroup, "bcn,c,c->bcn",
                {routed_overload(
                    kGroup,
                    "native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, "
                    "SymInt C, SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
                    {accept_group, group_norm})}));
}

}  // namespace myops::rows
