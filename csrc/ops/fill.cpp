// fill_ and fill.
#include "ops/fill.h"

#include <ATen/Dispatch_v2.h>
#include <ATen/core/Formatting.h>
#include <c10/util/overflows.h>

#include "ops/common/allocation.h"
#include "ops/common/checks.h"
#include "ops/common/definition.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"

namespace myops {
namespace {

template <class T>
bool fits(const at::Scalar& value) {
  if (std::is_same_v<T, bool> || value.isBoolean()) return true;
  if (value.isComplex()) return !c10::overflows<T>(value.toComplexDouble());
  if (value.type() == at::kUInt64) return !c10::overflows<T>(value.toUInt64());
  if (!value.isFloatingPoint()) return !c10::overflows<T>(value.toLong());
  // The largest 64-bit integers round up as doubles, which lets one value too many pass.
  const double beyond = std::is_same_v<T, uint64_t> ? 0x1p64 : 0x1p63;
  return !c10::overflows<T>(value.toDouble()) &&
         !(std::is_integral_v<T> && value.toDouble() >= beyond);
}

template <class T>
Number bits_of(const at::Tensor& out, const at::Scalar& value) {
  MYOPS_CHECK("fill", fits<T>(value), "value cannot be converted to type ", out.scalar_type(),
              " without overflow: ", value);
  Number number = number_of(value);
  if (out.is_conj()) number = number.conjugated();
  if (out.is_neg()) number = number.negated();
  if constexpr (sizeof(T) == 16) {
    return number;
  } else {
    // A double cannot carry every 64-bit integer.
    const bool stays_integer = std::is_integral_v<T> && value.isIntegral(/*includeBool=*/true);
    const T element = stays_integer ? c10::convert<T>(number.integer)
                                    : c10::convert<T>(c10::complex<double>(number.re, number.im));
    Number bits;
    std::memcpy(&bits.integer, &element, sizeof element);
    return bits;
  }
}

// What `out` must store to read as `value`, as a constant of its bit pattern's dtype.
Number stored_value(const at::Tensor& out, const at::Scalar& value) {
  const at::ScalarType type = out.scalar_type();
  check_dtype("fill", type, dtype_of(type) || at::isFloat8Type(type) || type == at::kComplexHalf);
  if (value.isSymbolic()) return {};
  return AT_DISPATCH_V2(type, "fill", AT_WRAP([&] { return bits_of<scalar_t>(out, value); }),
                        AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES),
                        AT_EXPAND(AT_FLOAT8_TYPES), at::kBool, at::kHalf, at::kBFloat16,
                        at::kComplexHalf);
}

// ATen fills expanded tensors too; each place needs one write.
at::Tensor without_repeats(const at::Tensor& tensor) {
  at::Tensor once = tensor;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.strides()[d] == 0 && tensor.sizes()[d] > 1) once = once.narrow(d, 0, 1);
  }
  return once;
}

void fill_from_tensor(const at::Tensor& out, const at::Tensor& value) {
  MYOPS_CHECK("fill", value.dim() == 0,
              "fill_ only supports 0-dimension value tensor but got tensor with ", value.dim(),
              " dimensions.");
  check_allocated("fill", value);
  MYOPS_CHECK("fill", out.is_meta() || !value.is_meta(),
              "a value on the meta device cannot fill a tensor on ", out.device());
  const bool is_copy = value.scalar_type() == out.scalar_type() && value.device() == out.device();
  if (value.is_meta()) return fill_with(out, 0);
  if (value.device() != out.device() || (value.is_cpu() && !is_copy))
    return fill_with(out, value.item());
  // Checking a value on a GPU would synchronise.
  if (out.numel() == 0) return;
  const at::Tensor own = is_copy ? value : value.to(out.scalar_type());
  copy_elements(without_repeats(out), may_overlap(out, own) ? detached_copy(own) : own);
}

at::Tensor fill(Form form, Arguments arguments) {
  const at::Tensor out =
      form == Form::InPlace ? arguments[0].toTensor() : allocate_like(arguments[0].toTensor());
  check_allocated("fill", out);
  if (arguments[1].isTensor()) {
    fill_from_tensor(out, arguments[1].toTensor());
  } else {
    fill_with(out, arguments[1].toScalar());
  }
  return out;
}

}  // namespace

void fill_with(const at::Tensor& out, const at::Scalar& value) {
  const Number stored = stored_value(out, value);
  if (out.is_meta() || out.numel() == 0) return;
  const DType bits = bit_pattern_of(out.scalar_type());
  if (out.numel() == 1 && out.is_cpu()) return stored.store_as(bits, out.mutable_data_ptr());
  MapJob(without_repeats(out), bits).read(stored).as_stored().run(Function::Copy, bits, bits);
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  for (Form form : {Form::Functional, Form::InPlace}) {
    for (const std::string kind : {"Scalar", "Tensor"}) {
      define(library, schema_of(form, "fill", kind, "Tensor self, " + kind + " value"),
             boxed([form](Arguments given) { return fill(form, given); }));
    }
  }
}

}  // namespace myops
