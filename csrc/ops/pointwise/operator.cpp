// From an elementwise call's arguments to its result.
#include "ops/pointwise/operator.h"

#include <ATen/native/TypeProperties.h>

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/pointwise/shape.h"

namespace myops::pointwise {
namespace {

void read_operands(Call& call, int count) {
  at::native::ResultTypeState promotion;
  for (const c10::IValue& argument : call.arguments.slice(0, count)) {
    if (argument.isNone() || (argument.isTensor() && !argument.toTensor().defined())) continue;
    if (argument.isTensor()) {
      const at::Tensor& tensor = argument.toTensor();
      checked_dtype(call.name, tensor.scalar_type());
      check_allocated(call.name, tensor);
      const bool is_constant = tensor.dim() == 0 && tensor.is_cpu();
      call.operands.push_back(
          {&tensor, tensor.scalar_type(), is_constant, is_constant ? number_of(tensor) : Number{}});
      promotion = at::native::update_result_type_state(tensor, promotion);
    } else {
      const at::Scalar scalar = argument.toScalar();
      call.operands.push_back({nullptr, scalar.type(), true, number_of(scalar)});
      promotion = at::native::update_result_type_state(scalar, promotion);
    }
  }
  call.inputs = call.operands;
  call.type = at::native::result_type(promotion);
}

unsigned set_of(at::ScalarType type) {
  if (!dtype_of(type)) return 0;
  if (type == at::kBool) return kBool;
  if (at::isBarebonesUnsignedType(type)) return kWideUnsigned;
  return at::isComplexType(type) ? kComplex : at::isFloatingType(type) ? kFloats : kIntegers;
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
  check_allocated(call.name, out);
  check_no_expansion(call.name, out);
  const c10::ArrayRef<Int> own = ResultShape<Int>::sizes_of(out);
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
      MYOPS_CHECK(call.name, !input.is_constant || holds(DType::Int64, input.value),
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
  // Bit operations keep bools 0 or 1, so they need no conversions.
  const bool bools_as_bytes = call.type == at::kBool && out.scalar_type() == at::kBool &&
                              call.function >= Function::BitAnd &&
                              call.function <= Function::BitXor;
  const auto seen_as = [&](at::ScalarType type) {
    return bools_as_bytes ? DType::UInt8 : *dtype_of(type);
  };
  MapJob job(out, seen_as(out.scalar_type()));
  at::Tensor copies[kMaxInputs];
  at::Tensor* next_copy = copies;
  for (const Input& input : call.inputs) {
    if (input.is_constant) {
      job.read(input.value);
      continue;
    }
    const at::Tensor* tensor = input.tensor;
    if (call.form != Form::Functional && may_overlap(out, *tensor) &&
        (!coincides(out, *tensor) || may_overlap_itself(out))) {
      tensor = &(*next_copy++ = detached_copy(*tensor));
    }
    job.read(*tensor, seen_as(input.type));
  }
  job.run(call.function, compute, seen_as(result));
}

template <class Int>
at::Tensor produce(const Call& call, const at::Tensor* given_out, at::Device device) {
  const ResultShape<Int> shape(call);
  const at::ScalarType result = call.result_type.value_or(call.type);
  if (given_out) check_out(call, *given_out, result, shape.sizes());
  check_dtype(call.name, call.type, set_of(call.type) & call.dtypes);
  const DType computed_in = compute_dtype(call);
  const bool is_empty = std::any_of(shape.sizes().begin(), shape.sizes().end(),
                                    [](const Int& size) { return known_equal(size, 0); });
  if (call.refuses_zero_divisor && !is_empty) check_divisor(call);

  using Ints = c10::ArrayRef<Int>;
  at::Tensor out =
      given_out ? *given_out : allocate(shape.sizes(), Ints(shape.strides()), result, device);
  if (!known_equal(ResultShape<Int>::sizes_of(out), shape.sizes())) {
    resize_out(out, shape.sizes(), Ints(shape.strides()));
  }
  if (!device.is_meta() && !is_empty) compute(call, computed_in, result, out);
  return out;
}

}  // namespace

at::Tensor run(const Operator& op, Form form, Arguments arguments) {
  Call call{op.name, form, arguments, {}, {}, op.function, op.dtypes, at::ScalarType::Undefined};
  read_operands(call, op.operands);
  op.rule(call);
  const at::Tensor* out = form == Form::Functional ? nullptr
                          : form == Form::InPlace  ? &arguments.front().toTensor()
                                                   : &arguments.back().toTensor();
  const at::Device device = device_of(call, out);
  return device.is_meta() ? produce<c10::SymInt>(call, out, device)
                          : produce<int64_t>(call, out, device);
}

void define_operator(torch::Library& library, const Operator& op,
                     c10::ArrayRef<Signature> signatures) {
  for (const Signature& signature : signatures) {
    for (const auto& [form, overload] :
         {std::pair(Form::Functional, signature.functional),
          std::pair(Form::InPlace, signature.in_place), std::pair(Form::Out, signature.out)}) {
      if (overload == nullptr) continue;
      define(library, schema_of(form, op.name, overload, signature.arguments),
             boxed([op, form = form](Arguments given) { return run(op, form, given); }),
             {at::Tag::pointwise});
    }
  }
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
