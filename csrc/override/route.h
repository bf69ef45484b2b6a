// The way from one of ATen's overloads to ours.
//
// A route is registered under BackendSelect, the last key above the devices' own. It replaces no
// kernel, so a call that it leaves goes on to whichever is there now, with the same arguments.
#pragma once

#include "override/policy.h"
#include "override/tally.h"

namespace myops {

constexpr c10::DispatchKeySet kBelowRoutes(c10::DispatchKeySet::FULL_AFTER,
                                           c10::DispatchKey::BackendSelect);

class Route {
 public:
  Route(const Definition& ours, c10::OperatorHandle theirs, Tally& tally);

  // Before each use: looks at whose kernels the devices have.
  void prepare(bool takes_all_cuda);

  // Notes `other` if ATen's kernel may call it, so that an override there is honoured too.
  void watch_if_beneath(const Route& other);

  // Whether a call that goes on to `keys` is one for `take`.
  bool concerns(c10::DispatchKeySet keys) const {
    const c10::DispatchKey key = keys.highestPriorityTypeId();
    return key == cpu_.key || key == cuda_.key || key == nested_.key;
  }

  // Runs the call, or returns false with nothing changed. Counts it either way.
  bool take(c10::DispatchKeySet keys, Arguments arguments, Attempt& attempt) const;

  const Definition& ours;
  const c10::OperatorHandle theirs;

 private:
  struct Device {
    c10::DispatchKey key = c10::DispatchKey::EndOfAliasKeys;  // matches no call
    const c10::KernelFunction* current = nullptr;
    c10::KernelFunction atens;
    bool is_composite = false;  // ATen's kernel calls other overloads

    bool is_overridden() const { return current && !current->_equalsBoxedAndUnboxed(atens); }
  };

  void look_at(Device& device, c10::DispatchKey key) const;
  bool is_overridden(Device Route::* device) const;

  Tally& tally_;
  const Processor& processor_;
  Device cpu_, cuda_, nested_;
  std::vector<const Route*> beneath_;
  bool takes_all_cuda_ = false;
};

// The kernel to register for a route, which must outlive it.
torch::CppFunction kernel_of(const Route& route);

// An overload that decomposes does so under the autograd key, and needs this kernel there as well.
torch::CppFunction kernel_above_route();

}  // namespace myops
