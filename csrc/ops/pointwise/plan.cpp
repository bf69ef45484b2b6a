#include "ops/pointwise/plan.h"

#include <ATen/native/TypeProperties.h>

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"

namespace myops::pointwise {
namespace {

at::ScalarType promoted_type(Arguments operands) {
  at::native::ResultTypeState promotion;
  for (const c10::IValue& operand : operands) {
    if (operand.isTensor())
      promotion = at::native::update_result_type_state(operand.toTensor(), promotion);
    else if (!operand.isNone())
      promotion = at::native::update_result_type_state(operand.toScalar(), promotion);
  }
  return at::native::result_type(promotion);
}

void read_operands(Call& call, int count) {
  for (const c10::IValue& argument : call.arguments.slice(0, count)) {
    if (argument.isNone() || (argument.isTensor() && !argument.toTensor().defined())) {
      const auto place = &argument - call.arguments.data();
      const bool is_bound = call.function == Function::Clamp && place > 0;
      MYOPS_CHECK(call.name, is_bound, "expected a tensor for argument ", place, ", but got None");
      continue;
    }
    if (argument.isTensor()) {
      const at::Tensor& tensor = argument.toTensor();
      checked_dtype(call.name, tensor.scalar_type());
      check_allocated(call.name, tensor);
      const bool is_constant = tensor.dim() == 0 && tensor.is_cpu();
      call.operands.push_back(
          {&tensor, tensor.scalar_type(), is_constant, is_constant ? number_of(tensor) : Number{}});
    } else {
      const at::Scalar scalar = argument.toScalar();
      call.operands.push_back({nullptr, scalar.type(), true, number_of(scalar)});
    }
  }
  call.inputs = call.operands;
  const auto is_like_first = [&](const Input& own) {
    return !own.is_constant && own.type == call.operands[0].type && own.tensor->dim() > 0;
  };
  const bool are_alike = !call.operands.empty() &&
                         std::all_of(call.operands.begin(), call.operands.end(), is_like_first);
  call.type = are_alike ? call.operands[0].type : promoted_type(call.arguments.slice(0, count));
}

// A CPU tensor without dimensions may join tensors on any device.
at::Device device_of(const Call& call, const at::Tensor* out) {
  std::optional<at::Device> device;
  if (out) device = out->device();
  for (const Input& operand : call.operands) {
    if (!operand.tensor || operand.is_constant) continue;
    if (!device) device = operand.tensor->device();
    check_same_device(call.name, *device, *operand.tensor);
  }
  return device.value_or(at::kCPU);
}

template <class Int>
void check_out(const Call& call, const at::Tensor& out, at::ScalarType result,
               c10::ArrayRef<Int> sizes) {
  const at::ScalarType type = out.scalar_type();
  MYOPS_CHECK(call.name, at::canCast(result, type), "result type ", result,
              " can't be cast to the desired output type ", type);
  MYOPS_CHECK(call.name, call.casts_out || type == result, "Found dtype ", type, " but expected ",
              result);
  checked_dtype(call.name, type);
  check_no_expansion(call.name, out);
  const c10::ArrayRef<Int> own = ResultShape<Int>::sizes_of(out);
  if (known_equal(own, sizes)) check_allocated(call.name, out);
  for (const Input& operand : call.operands) {
    if (!operand.tensor) continue;
    MYOPS_CHECK(call.name, !operand.tensor->is_same(out) || known_equal(own, sizes),
                "output with shape ", own, " doesn't match the broadcast shape ", sizes);
    check_no_partial_overlap(call.name, out, *operand.tensor);
  }
}

// Wider than the operands where narrowing a constant would change the result.
DType compute_dtype(const Call& call) {
  const DType narrow = computed(*dtype_of(call.type));
  for (const Input& input : call.inputs) {
    const bool is_integer = at::isIntegralType(input.type, /*includeBool=*/true);
    if (is_integral(narrow)) {
      if (!call.needs_exact_integers) continue;
      // The value of a tensor without dimensions on another device is unknown here.
      const bool fits = input.is_constant ? holds(narrow, input.value)
                                          : c10::promoteTypes(input.type, call.type) == call.type;
      MYOPS_CHECK_FITS(call.name, !input.is_constant || holds(DType::Int64, input.value),
                       "value cannot be converted to type Long without overflow");
      if (!fits) return DType::Int64;
    } else if (input.is_constant && (narrow == DType::Float || narrow == DType::ComplexFloat)) {
      const bool is_rounded =
          is_integer && call.needs_exact_integers && input.value.as<float>() != input.value.re;
      if (is_rounded || !input.value.fits_float()) {
        return is_complex(narrow) ? DType::ComplexDouble : DType::Double;
      }
    }
  }
  return narrow == DType::Bool ? DType::UInt8 : narrow;
}

// CUDA tensors are not checked, since that would synchronise.
void check_divisor(const Call& call) {
  const Input& divisor = call.operands[1];
  const bool is_zero = divisor.is_constant ? divisor.value.is_zero()
                                           : divisor.tensor->is_cpu() && has_zero(*divisor.tensor);
  MYOPS_CHECK(call.name, !is_zero, "ZeroDivisionError: integer division by zero");
}

void compute(const Call& call, DType compute, at::ScalarType result, const at::Tensor& out) {
  // As for an integer's round_().
  if (call.function == Function::Copy && call.inputs[0].tensor &&
      call.inputs[0].tensor->is_same(out) && result == out.scalar_type())
    return;
  // The logical functors take any true byte, so they need no conversions.
  const bool bools_as_bytes = call.type == at::kBool && out.scalar_type() == at::kBool &&
                              call.function >= Function::LogicalAnd &&
                              call.function <= Function::LogicalXor;
  const auto seen_as = [&](at::ScalarType type) {
    return bools_as_bytes ? DType::UInt8 : *dtype_of(type);
  };
  MapJob job(out, seen_as(out.scalar_type()));
  c10::SmallVector<at::Tensor, kMaxInputs> copies;
  for (const Input& input : call.inputs) {
    if (input.is_constant) {
      job.read(input.value);
      continue;
    }
    const at::Tensor* tensor = input.tensor;
    if (call.form != Form::Functional && may_overlap(out, *tensor) &&
        (!coincides(out, *tensor) || may_overlap_itself(out))) {
      tensor = &copies.emplace_back(detached_copy(*tensor));
    }
    job.read(*tensor, seen_as(input.type));
  }
  job.run(call.function, compute, seen_as(result));
}

// Only the values can tell. Those of CUDA tensors are not checked, since that would synchronise.
void check_results_fit(const Call& call, at::IntArrayRef sizes) {
  const at::Tensor wide = allocate_scratch(sizes, {}, at::kLong, at::kCPU);
  compute(call, DType::Int64, at::kLong, wide);
  const int64_t* values = wide.const_data_ptr<int64_t>();
  const auto [least, most] = std::minmax_element(values, values + wide.numel());
  for (int64_t value : {*least, *most}) {
    MYOPS_CHECK_FITS(call.name, holds(*dtype_of(call.type), number_of(at::Scalar(value))),
                     "the result ", value, " cannot be converted to type ", call.type,
                     " without overflow");
  }
}

}  // namespace

Plan::Plan(const char* name, const Computation& computation, Form form, Arguments arguments)
    : call_{name,
            form,
            arguments,
            {},
            {},
            computation.function,
            computation.dtypes,
            at::ScalarType::Undefined},
      out_(form == Form::Functional ? nullptr
           : form == Form::InPlace  ? &arguments.front().toTensor()
                                    : &arguments.back().toTensor()) {
  read_operands(call_, computation.operands);
  computation.adapt(call_);
  device_ = device_of(call_, out_);
  result_ = call_.result_type.value_or(call_.type);
  if (device_.is_meta()) {
    check(meta_shape_.emplace(call_));
    return;
  }
  check(shape_.emplace(call_));
  if (call_.may_not_fit && device_.is_cpu() && !is_empty_)
    check_results_fit(call_, shape_->sizes());
}

template <class Int>
void Plan::check(const ResultShape<Int>& shape) {
  if (out_) check_out(call_, *out_, result_, shape.sizes());
  check_dtype(call_.name, call_.type, set_of(call_.type) & call_.dtypes);
  computed_in_ = compute_dtype(call_);
  is_empty_ = std::any_of(shape.sizes().begin(), shape.sizes().end(),
                          [](const Int& size) { return known_equal(size, 0); });
  if (call_.refuses_zero_divisor && !is_empty_) check_divisor(call_);
}

template <class Int>
at::Tensor Plan::produce(const ResultShape<Int>& shape) const {
  using Ints = c10::ArrayRef<Int>;
  at::Tensor made =
      out_ ? at::Tensor() : allocate(shape.sizes(), Ints(shape.strides()), result_, device_);
  if (out_ && !known_equal(ResultShape<Int>::sizes_of(*out_), shape.sizes()))
    resize_out(*out_, shape.sizes(), Ints(shape.strides()));
  if (!device_.is_meta() && !is_empty_) compute(call_, computed_in_, result_, out_ ? *out_ : made);
  return made;
}

at::Tensor Plan::operator()() const {
  return shape_ ? produce(*shape_) : produce(*meta_shape_);
}

Number coefficient_at(const Call& call, int index, const char* argument) {
  return coefficient(call.name, argument, call.arguments[index].toScalar(), call.type);
}

void check_coefficient_kind(const Call& call, const char* argument, const at::Scalar& scalar) {
  MYOPS_CHECK(call.name, !scalar.isBoolean() || call.type == at::kBool, "Boolean ", argument,
              " only supported for Boolean results.");
  MYOPS_CHECK(call.name, !call.is_integral() || scalar.isIntegral(/*includeBool=*/true),
              "For integral input tensors, argument ", argument,
              " must not be a floating point number.");
  MYOPS_CHECK(call.name, at::isComplexType(call.type) || !scalar.isComplex(),
              "For non-complex input tensors, argument ", argument,
              " must not be a complex number.");
}

}  // namespace myops::pointwise
