// fill_ and fill.
#include "ops/fill.h"

#include <ATen/Dispatch_v2.h>
#include <ATen/core/Formatting.h>
#include <c10/util/overflows.h>

#include "core/view_bits.h"
#include "ops/autograd/formulas.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using namespace autograd;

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
Number bits_of(at::ScalarType type, ViewBits view, const at::Scalar& value) {
  MYOPS_CHECK_FITS("fill", fits<T>(value), "value cannot be converted to type ", type,
                   " without overflow: ", value);
  Number number = number_of(value);
  if (view.conj) number = number.conjugated();
  if (view.neg) number = number.negated();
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

// What a tensor must store to read as `value`, as a constant of its bit pattern's dtype.
Number stored_value(at::ScalarType type, ViewBits view, const at::Scalar& value) {
  check_dtype("fill", type, dtype_of(type) || at::isFloat8Type(type) || type == at::kComplexHalf);
  if (value.isSymbolic()) return {};
  return AT_DISPATCH_V2(type, "fill", AT_WRAP([&] { return bits_of<scalar_t>(type, view, value); }),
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

void store(const at::Tensor& out, const Number& stored) {
  if (out.is_meta() || out.numel() == 0) return;
  const DType bits = bit_pattern_of(out.scalar_type());
  if (out.numel() == 1 && out.is_cpu()) return stored.store_as(bits, out.mutable_data_ptr());
  MapJob(without_repeats(out), bits).read(stored).as_stored().run(Function::Copy, bits, bits);
}

void spread(const at::Tensor& out, const at::Tensor& value) {
  if (out.numel() == 0) return;
  const at::Tensor own = value.to(out.scalar_type());
  copy_elements(without_repeats(out), may_overlap(out, own) ? detached_copy(own) : own);
}

bool drops_imaginary_part(Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  return arguments[1].isTensor() && arguments[1].toTensor().is_complex() && !self.is_complex() &&
         self.scalar_type() != at::kBool;
}

// None if the tensor is spread as it is. Checking a value on a GPU would synchronise.
std::optional<at::Scalar> number_in(const at::Tensor& value, const at::Tensor& self) {
  MYOPS_CHECK("fill", value.dim() == 0,
              "fill_ only supports 0-dimension value tensor but got tensor with ", value.dim(),
              " dimensions.");
  check_allocated("fill", value);
  MYOPS_CHECK("fill", self.is_meta() || !value.is_meta(),
              "a value on the meta device cannot fill a tensor on ", self.device());
  if (value.is_meta()) return 0;
  const bool is_converted = value.is_cpu() && value.scalar_type() != self.scalar_type();
  if (is_converted || value.device() != self.device()) return value.item();
  return std::nullopt;
}

auto accept(Form form, Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const bool is_in_place = form == Form::InPlace;
  if (is_in_place) check_allocated("fill", self);
  const std::optional<at::Scalar> number =
      arguments[1].isTensor() ? number_in(arguments[1].toTensor(), self) : arguments[1].toScalar();
  const ViewBits view{is_in_place && self.is_conj(), is_in_place && self.is_neg()};
  const std::optional<Number> stored =
      number ? std::optional(stored_value(self.scalar_type(), view, *number)) : std::nullopt;
  return [=, &self] {
    if (stored && drops_imaginary_part(arguments)) {
      TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
    }
    at::Tensor made = is_in_place ? at::Tensor() : allocate_like(self);
    const at::Tensor& out = is_in_place ? self : made;
    stored ? store(out, *stored) : spread(out, arguments[1].toTensor());
    return made;
  };
}

// ATen warns once per process, so only it can know whether to.
Reason for_its_warning(const CpuCall& call) {
  return drops_imaginary_part(call.arguments) ? "ATen warns about the imaginary part" : nullptr;
}

Tensor batch_fill(const Batch& batch) {
  if (!batch.arguments[1].isTensor()) return call(batch.op, {batch[0], batch.arguments[1]});
  const Tensor &value = batch.arguments[1].toTensor(), self = batch[0];
  if (value.dim() != 0 || !batch.has(value))
    return call(batch.op, {self, batch.has(value) ? batch[1] : value});
  return batch.front(value, self.dim() - 1).to(self.options()).expand_as(self).clone();
}

}  // namespace

void fill_with(const at::Tensor& out, const at::Scalar& value) {
  store(out, stored_value(out.scalar_type(), {out.is_conj(), out.is_neg()}, value));
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(
      library,
      {.name = "fill",
       .family = Family::Filling,
       .dims = "...->...",
       .overloads = overloads_of("fill",
                                 {{"Tensor self, Scalar value", "Scalar", "Scalar", nullptr},
                                  {"Tensor self, Tensor value", "Tensor", "Tensor", nullptr}},
                                 accept),
       .devices = Devices::CpuAndCuda,
       .further_keys = {},
       .validation = {.ulps = 0.5, .is_sum = false, .low = -9, .high = 9},
       .routing = {.taken = Taken::ByDefault,
                   .dtypes = kComputable | kOnlyStored,
                   .dtypes_on_cuda = 0,
                   .fallback = for_its_warning,
                   .compiled = Compiled::ByInductor},
       .transforms = Transforms{.derivative = MYOPS_DERIVATIVE(i == 0 ? at::zeros_like(g) : g, 0),
                                .vmap = batch_fill,
                                .mutation = as_functional_and_copy,
                                .autocast = kUncast,
                                .sharding = Sharding::Overwriting}});
}

}  // namespace myops
