// The record of an elementwise operator, less what holds for the whole family.
#pragma once

#include "ops/autograd/formulas.h"
#include "ops/pointwise/fallback.h"
#include "ops/pointwise/plan.h"
#include "ops/record/record.h"

namespace myops::pointwise {

using namespace autograd;

constexpr Signature kByTensor{"Tensor self, Tensor other", "Tensor", "Tensor", "Tensor_out"};
constexpr Signature kByScalar{"Tensor self, Scalar other", "Scalar", "Scalar", "Scalar_out"};
constexpr Signature kOfScalar{"Scalar self, Tensor other", "Scalar_Tensor", nullptr,
                              "Scalar_Tensor_out"};

constexpr Validation kCorrectlyRounded{.ulps = 0.5, .is_sum = false, .low = -9, .high = 9};

constexpr Validation within(double ulps, double low = -9, double high = 9) {
  return {.ulps = ulps, .is_sum = false, .low = low, .high = high};
}

constexpr Validation kShortSum{.ulps = 2, .is_sum = true, .low = -9, .high = 9};

constexpr Autocast kFloat32OnCuda{Cast::None, Cast::Float32},
    kWidestOnCuda{Cast::None, Cast::Widest};

// Overloads that compute alike.
struct Variant {
  Computation computation;
  std::vector<Signature> signatures;
};

struct Elementwise {
  const char* name;
  std::vector<Variant> variants;  // the harness calls the first
  Validation validation;
  FallbackRule fallback;
  std::optional<Derivative> derivative;
  Autocast autocast;
  Sharding sharding;
  HazardRule kills_aten = nullptr;
};

void define(torch::Library& library, Elementwise given);

}  // namespace myops::pointwise
