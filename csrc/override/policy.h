// Which of ATen's calls enable() takes.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "ops/common/definition.h"

namespace myops {

bool is_replaceable(const std::string& name, const c10::OperatorHandle& aten_overload);

// Whether an argument is a tensor that our kernels would misread.
bool has_foreign_tensor(Arguments arguments);

// A test for calls that are better left to ATen, or null.
using Declines = bool (*)(Arguments);
Declines declines_of(const std::string& dispatcher_name, c10::DispatchKey key);

}  // namespace myops
