// fused_norm: a layer norm or an RMSNorm of the last dimension, with the residual before it and the
// quantizing after it. The vector that it returns (hand_over.h) ends with the sum and the result.
#include "cpu/rows/rows.h"
#include "ops/common/map_job.h"
#include "ops/packed/hand_over.h"
#include "ops/rows/family.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char* kName = "fused_norm";

enum Argument { kInput, kAddend, kScale, kWeight, kBias, kEps, kCentres, kFirstReader };

int readers_in(Arguments arguments) {
  const Arguments readers = arguments.slice(kFirstReader, kMostReaders);
  return std::ranges::find_if(readers, &c10::IValue::isNone) - readers.begin();
}

Layouts accept(Arguments arguments) {
  const Tensor &input = arguments[kInput].toTensor(), addend = tensor_in(arguments[kAddend]),
               scale = tensor_in(arguments[kScale]);
  const at::ScalarType type = input.scalar_type();
  MYOPS_CHECK(kName, input.dim() > 0, "input must have at least one dimension");
  const c10::SymIntArrayRef row = input.sym_sizes().slice(input.dim() - 1);
  rows::parameter_type(kName, input, arguments.slice(kWeight, 2), row);
  MYOPS_CHECK(kName, arguments[kCentres].toBool() || arguments[kBias].isNone(),
              "an RMSNorm has no bias");
  if (addend.defined()) {
    check_alike(kName, input, "addend", addend);
    MYOPS_CHECK(kName, type == at::toOpMathType(type), "an addend must be float32 or float64");
  }
  MYOPS_CHECK(kName,
              !scale.defined() || (addend.defined() && scale.scalar_type() == type &&
                                   expect_equal(scale.sym_sizes(), row)),
              "a scale must be a vector for the addend's rows");
  return {HandOver(input.sym_sizes(), type).layout(readers_in(arguments), 1 + addend.defined())};
}

void compute(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const auto dense = [&](Argument place) { return densely(tensor_in(arguments[place])); };
  const Tensor input = dense(kInput), addend = dense(kAddend), scale = dense(kScale),
               weight = dense(kWeight), bias = dense(kBias);
  if (input.numel() == 0) return;
  const HandOver parts(input.sym_sizes(), input.scalar_type());
  const auto function =
      arguments[kCentres].toBool() ? RowFunction::LayerNorm : RowFunction::RmsNorm;
  FusedNorm job{rows::job_for(function, input, input.dim() - 1, input.dim()),
                rows::values_of(addend).data, rows::values_of(scale).data};
  job.norm.inputs[0] = input_data(input), job.norm.out = parts.result(results[0]);
  job.norm.weight = rows::values_of(weight), job.norm.bias = rows::values_of(bias);
  job.norm.eps = arguments[kEps].toDouble();
  if (addend.defined()) job.sum = parts.result(results[0], 1);
  if (const int readers = readers_in(arguments)) {
    QuantizedInputs wanted;
    for (int i = 0; i < readers; ++i)
      wanted[i] = wanted_by(kName, arguments[kFirstReader + i], parts);
    job.quantized_results = parts.claim(results[0], wanted, readers);
  }
  cpu::normalize(job);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library,
         fused_record(kName,
                      routed_overload(
                          kName,
                          "fused_norm(Tensor input, Tensor? addend, Tensor? scale, Tensor? weight, "
                          "Tensor? bias, float eps, bool centres, Tensor? reader, Tensor? "
                          "second_reader=None, Tensor? third_reader=None) -> Tensor",
                          {accept, compute})));
}

}  // namespace myops
