// The overloads and the record of a routed operator.
#pragma once

#include "ops/record/record.h"

namespace myops {

struct Layout {
  c10::SymDimVector sizes, strides;  // no strides mean contiguous
  at::ScalarType type;               // Undefined for a result that was not asked for
};

using Layouts = c10::SmallVector<Layout, 3>;

// Gives `planned` instead, if that is defined and has the layout.
at::Tensor allocate(const Layout& layout, at::Device device, const at::Tensor& planned = {});

c10::SymDimVector sizes_in(const c10::IValue& list);

struct RoutedKernel {
  // Refuses by MYOPS_CHECK, or describes the results. The tensors' devices have been checked.
  Layouts (*accept)(Arguments);
  // Not called on Meta. An out= overload's last argument is not to be read.
  void (*compute)(Arguments, c10::ArrayRef<at::Tensor> results);
};

// A functional overload with ATen's schema. The results lie on the first argument's device.
Overload routed_overload(const char* name, const std::string& schema, RoutedKernel kernel);

// The same for a signature with one contiguous result, and its out= form.
std::vector<Overload> routed_overloads(const char* name, const char* packet, Signature signature,
                                       RoutedKernel kernel, const char* out_name = "out");

// `schema` with another name for `out`.
std::string with_out_named(std::string schema, const std::string& name);

// Refuses tensors on different devices or without their memory.
void check_tensors(const char* name, Arguments arguments);

struct Routed {
  const char* name;
  Family family;
  std::string dims;
  std::vector<Overload> overloads;  // the harness calls the first
  Validation validation;
  FallbackRule fallback;
  Compiled compiled;
  HazardRule kills_aten = nullptr;
  Devices devices = Devices::Cpu;
};

// For the real floats, and taken by default.
Record routed_record(Routed given);

// Where ATen's results differ between devices. In a Meta kernel, only a fake tensor's keys tell.
inline bool is_for_cuda(const at::Tensor& tensor) {
  return tensor.key_set().has_backend(c10::BackendComponent::CUDABit);
}

// An optional argument's tensor, which may be undefined.
inline at::Tensor tensor_in(const c10::IValue& argument) {
  return argument.isTensor() ? argument.toTensor() : at::Tensor();
}

inline Layout dense_like(const at::Tensor& tensor) {
  return {c10::SymDimVector(tensor.sym_sizes()), {}, tensor.scalar_type()};
}

inline void check_float(const char* name, at::ScalarType type) {
  check_dtype(name, type, set_of(type) & kFloats);
}

// Refuses `other` unless it has the sizes and the dtype of `tensor`.
void check_alike(const char* name, const at::Tensor& tensor, const char* other_name,
                 const at::Tensor& other);

bool expect_equal(c10::SymIntArrayRef a, c10::SymIntArrayRef b);

}  // namespace myops
