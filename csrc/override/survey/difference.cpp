#include "override/survey/difference.h"

#include <cmath>

namespace myops::survey {
namespace {

// Results are widened in pieces, which stay in the cache.
constexpr int64_t kPiece = 1 << 14;

}  // namespace

Difference difference_of(const at::Tensor& ours, const at::Tensor& atens) {
  if (ours.sizes() != atens.sizes() || ours.scalar_type() != atens.scalar_type())
    return {INFINITY, INFINITY};
  const at::ScalarType wide = ours.is_complex() ? at::kComplexDouble : at::kDouble;
  const at::Tensor flat[] = {ours.reshape({-1}), atens.reshape({-1})};
  double largest = 0, size = 0;
  for (int64_t start = 0; start < ours.numel(); start += kPiece) {
    const auto piece = [&](const at::Tensor& whole) {
      return whole.slice(0, start, start + kPiece).to(wide, false, /*copy=*/true);
    };
    const at::Tensor own = piece(flat[0]), theirs = piece(flat[1]);
    const auto* a = static_cast<const double*>(own.const_data_ptr());
    const auto* b = static_cast<const double*>(theirs.const_data_ptr());
    for (size_t i = 0, parts = own.nbytes() / sizeof(double); i < parts; ++i) {
      if (std::isfinite(a[i]) && std::isfinite(b[i])) {
        largest = std::max(largest, std::abs(a[i] - b[i]));
        size = std::max({size, std::abs(a[i]), std::abs(b[i])});
      } else if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
        return {INFINITY, INFINITY};
      }
    }
  }
  return {largest, largest == 0 ? 0 : largest / size};
}

}  // namespace myops::survey
