// Calling our operators through the dispatcher, so that every transform sees the call.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "ops/transforms/transforms.h"

namespace myops {

// Trailing arguments take their defaults.
at::Tensor call(const c10::OperatorHandle& op, Stack arguments);
at::Tensor call(const std::string& name, const char* overload, Stack arguments);

}  // namespace myops
