// A group of input features shares a scale, so a feature with small weights and large inputs would
// lose its weights, and its neighbours their inputs. Once each feature's weights are divided by
// their size, and its inputs multiplied by it, the error follows the terms of the sum, whatever the
// inputs are.
#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "core/grouping.h"
#include "cpu/formats/format.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {
namespace {

// A scale times 2^24 must be finite, also after a balance has raised it by up to 32.
constexpr float kLargestWeight = 0x1p100f;
// A column counts as at least its largest value over this. One that is nearly all zeros would else
// become a spike, which takes its group's scale.
constexpr float kMostPeak = 8;
// Of a factor, beside the largest. The squares of smaller columns underflow.
constexpr float kLeastFactor = 0x1p-60f;
constexpr double kValuesPerThread = 64 << 10;  // repays waking a thread
// With fewer rows, chance alone makes some columns small.
constexpr int64_t kLeastRows = 16;

// The size that ends the largest eighth of those that are not zero.
float upper_octile(std::vector<float> sizes) {
  std::erase_if(sizes, [](float size) { return size < 0x1p-120f; });
  if (sizes.empty()) return 1;
  const auto found = sizes.begin() + sizes.size() / 8;
  std::ranges::nth_element(sizes, found, std::greater());
  return *found;
}

bool is_even(const std::vector<float>& sizes, int64_t k, float tolerated) {
  for (int64_t first = 0; first < k; first += kBlockFeatures) {
    const std::span block(&sizes[first], smaller(kBlockFeatures, k - first));
    double squares = 0;
    for (double size : block) squares += size * size;
    if (tolerated * std::ranges::min(block) < std::sqrt(squares / block.size())) return false;
  }
  return true;
}

}  // namespace

Balance find_balance(BFloat16* to, const Matrices& plain, int64_t n, int64_t k, Evenness wanted) {
  if (k == 0) return Balance::Even;
  const BalanceKernels kernels = MYOPS_FOR_THIS_CPU(balance_kernels)(plain.dtype);
  const int threads = threads_for(1.0 * n * k, kValuesPerThread);
  std::vector<float> of_rows(n), sizes(padded(k)), peaks(padded(k));
  parallel_ranges(n, threads, 16, [&](int64_t begin, int64_t end, int) {
    kernels.row_peaks(of_rows.data() + begin, plain.from(0, begin, 0), end - begin, k);
  });
  if (!std::ranges::all_of(of_rows, [](float peak) { return peak <= kLargestWeight; }))
    return Balance::OutOfRange;
  // The few rows that make a model's huge activations must not decide. Small ones are not raised,
  // since a dead row holds only noise.
  const float usual_row = upper_octile(of_rows);
  for (float& peak : of_rows) peak = 1 / std::max(peak, usual_row);
  parallel_ranges(k, threads, kBlockFeatures, [&](int64_t begin, int64_t end, int) {
    kernels.column_sizes(&sizes[begin], &peaks[begin], plain.from(0, 0, begin), of_rows.data(), n,
                         end - begin);
  });
  for (int64_t i = 0; i < k; ++i)
    sizes[i] = std::max(std::sqrt(sizes[i] / larger(n, 1)), peaks[i] / kMostPeak);
  const bool needs_none = n < kLeastRows || is_even(sizes, k, wanted.tolerated);
  const float usual = upper_octile(sizes);
  for (float& size : sizes) size = std::min(size, std::max(size / wanted.kept, usual));
  // No factor exceeds 1, so no input overflows.
  const float largest = std::ranges::max(sizes);
  for (int64_t i = 0; i < k; ++i) {
    const float factor = needs_none      ? 1
                         : peaks[i] == 0 ? 0
                                         : std::max(sizes[i] / largest, kLeastFactor);
    to[i].bits = std::bit_cast<uint32_t>(factor) >> 16;
  }
  return needs_none ? Balance::Even : Balance::Uneven;
}

}  // namespace myops::cpu
