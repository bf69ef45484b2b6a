// The overloads of a routed operator.
#pragma once

#include "ops/common/allocation.h"
#include "ops/record/record.h"

namespace myops {

struct Layout {
  c10::SymDimVector sizes, strides;  // no strides mean contiguous
  at::ScalarType type;
};

struct RoutedKernel {
  void (*accept)(Arguments);  // refuses by MYOPS_CHECK
  std::vector<Layout> (*shape)(Arguments);
  // Not called on Meta.
  void (*compute)(Arguments, c10::ArrayRef<at::Tensor> results);
};

// A functional overload with ATen's schema. The results lie on the first argument's device.
inline Overload routed_overload(const char* schema, RoutedKernel kernel) {
  return {
      schema, in_two_steps([kernel](Arguments arguments) {
        kernel.accept(arguments);
        return [kernel, arguments] {
          const at::Device device = arguments[0].toTensor().device();
          Results results;
          for (const Layout& layout : kernel.shape(arguments)) {
            results.push_back(allocate(c10::SymIntArrayRef(layout.sizes),
                                       c10::SymIntArrayRef(layout.strides), layout.type, device));
          }
          if (!device.is_meta()) kernel.compute(arguments, results);
          return results;
        };
      })};
}

}  // namespace myops
