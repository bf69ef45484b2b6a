#include "ops/record/routed.h"

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"

namespace myops {
namespace {

// The kernels read each element of a row before they write it.
bool can_write_directly(const at::Tensor& out, Arguments inputs) {
  bool is_free = out.is_contiguous() && !out.is_neg();
  each_tensor(inputs, [&](const at::Tensor& input) {
    is_free &= !may_overlap(out, input) || (out.sizes() == input.sizes() && coincides(out, input));
  });
  return is_free;
}

auto accept_out(const char* name, RoutedKernel kernel, Arguments arguments) {
  const at::Tensor& out = arguments.back().toTensor();
  const Arguments inputs = arguments.slice(0, arguments.size() - 1);
  check_tensors(name, inputs);
  check_same_device(name, arguments[0].toTensor().device(), out);
  Layout layout = std::move(kernel.accept(arguments)[0]);
  MYOPS_CHECK(name, out.scalar_type() == layout.type, "Expected out tensor to have dtype ",
              c10::scalarTypeToTypeMeta(layout.type), ", but got ", out.dtype(), " instead");
  const bool resizes = !known_equal(out.sym_sizes(), c10::SymIntArrayRef(layout.sizes));
  if (!resizes) check_allocated(name, out), check_no_expansion(name, out);
  return [=, &out] {
    if (out.is_meta()) {
      resize_out(out, c10::SymIntArrayRef(layout.sizes));
    } else if (!resizes && can_write_directly(out, inputs)) {
      out.mutable_data_ptr();  // ends any copy-on-write
      kernel.compute(arguments, out);
    } else {
      const at::Tensor result = allocate_scratch(layout.sizes, {}, layout.type, out.device());
      kernel.compute(arguments, result);
      resize_out(out, c10::SymIntArrayRef(layout.sizes));
      copy_elements(out, result);
    }
    return at::Tensor();
  };
}

bool has_layout(const at::Tensor& tensor, const Layout& layout) {
  if (tensor.scalar_type() != layout.type ||
      tensor.sizes() != c10::asIntArrayRefUnchecked(layout.sizes))
    return false;
  for (size_t dim = 0; dim < layout.strides.size(); ++dim) {
    if (tensor.size(dim) > 1 && tensor.stride(dim) != layout.strides[dim].as_int_unchecked())
      return false;
  }
  return !layout.strides.empty() || tensor.is_contiguous();
}

}  // namespace

at::Tensor allocate(const Layout& layout, at::Device device, const at::Tensor& planned) {
  if (layout.type == at::ScalarType::Undefined) return {};
  const c10::SymIntArrayRef sizes(layout.sizes), strides(layout.strides);
  if (device.is_meta()) return allocate(sizes, strides, layout.type, device);
  if (planned.defined() && has_layout(planned, layout)) return planned;
  return allocate(c10::asIntArrayRefUnchecked(sizes), c10::asIntArrayRefUnchecked(strides),
                  layout.type, device);
}

c10::SymDimVector sizes_in(const c10::IValue& list) {
  c10::SymDimVector sizes;
  for (const c10::IValue& size : list.toListRef()) sizes.push_back(size.toSymInt());
  return sizes;
}

void check_tensors(const char* name, Arguments arguments) {
  const at::Tensor& first = arguments[0].toTensor();
  MYOPS_CHECK(name, first.defined(), "the first argument is undefined");
  each_tensor(arguments, [&](const at::Tensor& tensor) {
    MYOPS_CHECK(name, !tensor.is_nested(), "nested tensors are not supported");
    check_same_device(name, first.device(), tensor);
    check_allocated(name, tensor);
  });
}

Overload routed_overload(const char* name, const std::string& schema, RoutedKernel kernel) {
  return {
      schema, in_two_steps([name, kernel](Arguments arguments) {
        check_tensors(name, arguments);
        return [kernel, arguments, layouts = kernel.accept(arguments)](const at::Tensor& planned) {
          const at::Device device = arguments[0].toTensor().device();
          Results results;
          for (const Layout& layout : layouts)
            results.push_back(allocate(layout, device, results.empty() ? planned : at::Tensor()));
          if (!device.is_meta()) kernel.compute(arguments, results);
          return results;
        };
      })};
}

std::string with_out_named(std::string schema, const std::string& name) {
  const size_t place = schema.rfind("out) ->");
  return place == std::string::npos ? schema : schema.replace(place, 3, name);
}

std::vector<Overload> routed_overloads(const char* name, const char* packet, Signature signature,
                                       RoutedKernel kernel, const char* out_name) {
  return {
      routed_overload(
          name, schema_of(Form::Functional, packet, signature.functional, signature.arguments),
          kernel),
      {with_out_named(schema_of(Form::Out, packet, signature.out, signature.arguments), out_name),
       in_two_steps([=](Arguments arguments) { return accept_out(name, kernel, arguments); })}};
}

Record routed_record(Routed given) {
  return {.name = given.name,
          .family = given.family,
          .dims = std::move(given.dims),
          .overloads = std::move(given.overloads),
          .devices = given.devices,
          .further_keys = {},
          .validation = given.validation,
          .routing = {.taken = Taken::ByDefault,
                      .dtypes = kFloats,
                      .dtypes_on_cuda = 0,
                      .fallback = given.fallback,
                      .compiled = given.compiled,
                      .kills_aten = given.kills_aten},
          .transforms = kRouted};
}

bool expect_equal(c10::SymIntArrayRef a, c10::SymIntArrayRef b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const c10::SymInt& x, const c10::SymInt& y) { return expect_equal(x, y); });
}

void check_alike(const char* name, const at::Tensor& tensor, const char* other_name,
                 const at::Tensor& other) {
  MYOPS_CHECK(name, other.defined(), other_name, " is undefined");
  MYOPS_CHECK(name, other.scalar_type() == tensor.scalar_type(), "expected ", other_name,
              " to have dtype ", tensor.scalar_type(), ", but found ", other.scalar_type());
  MYOPS_CHECK(name, expect_equal(other.sym_sizes(), tensor.sym_sizes()), "expected ", other_name,
              " to have size ", tensor.sym_sizes(), ", but found ", other.sym_sizes());
}

}  // namespace myops
