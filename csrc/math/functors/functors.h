// Every functor, by its enumerator.
#pragma once

#include "core/functions.h"
#include "math/functors/activations.h"
#include "math/functors/arithmetic.h"
#include "math/functors/bits.h"
#include "math/functors/division.h"
#include "math/functors/order.h"
#include "math/functors/power.h"
#include "math/functors/unary.h"

namespace myops::MYOPS_ISA {

template <class F, class... Listed>
constexpr bool kIsAmong = (std::is_same_v<F, Listed> || ...);

// Calls `visitor(Tag<F>{})` with the functor of `function`.
template <class Visitor>
auto visit_functor(Function function, Visitor visitor) {
#define MYOPS_CASE(Name) \
  case Function::Name:   \
    return visitor(Tag<Name>{});
#define MYOPS_ELEMENTARY_CASE(Name, ...) MYOPS_CASE(Name)
  switch (function) {
    MYOPS_ELEMENTARY_FUNCTIONS(MYOPS_ELEMENTARY_CASE)
    MYOPS_OTHER_FUNCTIONS(MYOPS_CASE)
  }
#undef MYOPS_ELEMENTARY_CASE
#undef MYOPS_CASE
  __builtin_unreachable();
}

}  // namespace myops::MYOPS_ISA
