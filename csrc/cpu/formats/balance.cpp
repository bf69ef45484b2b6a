// A group of input features shares a scale, so a feature with small weights and large inputs would
// lose its weights, and its neighbours their inputs. Once each feature's weights are divided by
// their size, and its inputs multiplied by it, the error follows the terms of the sum.
#include <algorithm>
#include <cmath>
#include <cstring>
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
constexpr float kMostPeak = 8, kMostSparedPeak = 2;
// Of a factor, beside the largest. The squares of smaller columns underflow.
constexpr float kLeastFactor = 0x1p-60f;
constexpr double kValuesPerThread = 64 << 10;  // repays waking a thread
// A row that is this small beside the usual ones holds only noise.
constexpr float kDeadRow = 0x1p-14f;
// With fewer rows, chance alone makes some columns small.
constexpr int64_t kLeastRows = 16;

// The size that ends the largest eighth of those that are not zero.
float upper_octile(std::vector<float> sizes) {
  const auto is_zero = [](float size) { return size < 0x1p-120f; };
  sizes.erase(std::remove_if(sizes.begin(), sizes.end(), is_zero), sizes.end());
  if (sizes.empty()) return 1;
  const auto found = sizes.begin() + sizes.size() / 8;
  std::nth_element(sizes.begin(), found, sizes.end(), std::greater());
  return *found;
}

float largest_of(const std::vector<float>& sizes) {
  return *std::max_element(sizes.begin(), sizes.end());
}

double mean_square(const std::vector<float>& sizes, Range part) {
  double sum = 0;
  for (int64_t i = part.first; i < part.end(); ++i) sum += double{sizes[i]} * sizes[i];
  return sum / part.count;
}

bool is_even(const std::vector<float>& sizes, int64_t k, Evenness wanted) {
  for (int64_t first = 0; first < k; first += wanted.block) {
    const Range block{first, smaller(wanted.block, k - first)};
    const float least = *std::min_element(&sizes[first], &sizes[first] + block.count);
    if (wanted.tolerated * least < std::sqrt(mean_square(sizes, block))) return false;
  }
  return true;
}

class Balancer {
 public:
  Balancer(const Matrices& plain, int64_t n, int64_t k)
      : plain_(plain),
        n_(n),
        k_(k),
        kernels_(MYOPS_FOR_THIS_CPU(balance_kernels)(plain.dtype)),
        threads_(threads_for(1.0 * n * k, kValuesPerThread)) {}

  Balance find(BFloat16* to, Evenness wanted) {
    row_peaks_.resize(n_);
    each_rows([&](Range rows, const Matrices& from) {
      kernels_.row_peaks(row_peaks_.data() + rows.first, from, rows.count, k_);
    });
    if (!std::all_of(row_peaks_.begin(), row_peaks_.end(),
                     [](float peak) { return peak <= kLargestWeight; }))
      return Balance::OutOfRange;
    // The few rows that make a model's huge activations must not decide.
    const float usual_row = upper_octile(row_peaks_);
    auto [sizes, peaks] = columns_of(inverse_peaks(usual_row));
    for (int64_t i = 0; i < k_; ++i)
      sizes[i] = std::max(std::sqrt(sizes[i] / larger(n_, 1)), peaks[i] / kMostPeak);
    const bool needs_none = n_ < kLeastRows || is_even(sizes, k_, wanted);
    if (!needs_none) {
      const float usual = upper_octile(sizes), least = kLeastFactor * largest_of(sizes);
      for (float& size : sizes)
        size = std::max(std::min(size, std::max(size / wanted.kept, usual)), least);
      spare_rows(sizes, usual, usual_row * kDeadRow, wanted);
    }
    // No factor exceeds 1, so no input overflows.
    const float largest = largest_of(sizes);
    for (int64_t i = 0; i < k_; ++i) {
      const float factor = needs_none ? 1 : peaks[i] == 0 ? 0 : sizes[i] / largest;
      uint32_t bits;
      std::memcpy(&bits, &factor, sizeof bits);
      to[i].bits = bits >> 16;
    }
    return needs_none ? Balance::Even : Balance::Uneven;
  }

 private:
  template <class Body>
  void each_rows(const Body& body) const {
    parallel_ranges(n_, threads_, 16, [&](int64_t begin, int64_t end, int) {
      body(Range{begin, end - begin}, plain_.from(0, begin, 0));
    });
  }

  std::vector<float> inverse_peaks(float least) const {
    std::vector<float> factors = row_peaks_;
    for (float& peak : factors) peak = 1 / std::max(peak, least);
    return factors;
  }

  // Each column's sum of squares and largest size, with the rows times these factors.
  std::array<std::vector<float>, 2> columns_of(const std::vector<float>& factors) const {
    std::vector<float> squares(padded(k_)), peaks(padded(k_));
    parallel_ranges(k_, threads_, kBlockFeatures, [&](int64_t begin, int64_t end, int) {
      kernels_.column_sizes(&squares[begin], &peaks[begin], plain_.from(0, 0, begin),
                            factors.data(), n_, end - begin);
    });
    return {std::move(squares), std::move(peaks)};
  }

  std::vector<float> squares_of_rows(const std::vector<float>& factors,
                                     const std::vector<float>& of_columns) const {
    std::vector<float> sums(n_);
    each_rows([&](Range rows, const Matrices& from) {
      kernels_.row_squares(&sums[rows.first], from, &factors[rows.first], of_columns.data(),
                           rows.count, k_);
    });
    return sums;
  }

  // A row that reads the features which the others ignore would become spikes. If that raised its
  // error for even inputs by more than is tolerated, those features count as large enough for it.
  // The few columns above `usual` are taken as balanced, since a row may miss them by chance.
  void spare_rows(std::vector<float>& sizes, float usual, float dead_row, Evenness wanted) const {
    std::vector<float> capped(k_), before(padded(k_)), after(padded(k_));
    for (int64_t i = 0; i < k_; ++i)
      capped[i] = std::min(sizes[i], usual), before[i] = capped[i] / sizes[i];
    for (int64_t first = 0; first < k_; first += wanted.block) {
      const Range block{first, smaller(wanted.block, k_ - first)};
      const double of_inputs = std::sqrt(mean_square(capped, block));
      for (int64_t i = first; i < block.end(); ++i) after[i] = of_inputs / sizes[i];
    }
    std::vector<float> factors = inverse_peaks(0x1p-120f);
    const std::vector<float> without = squares_of_rows(factors, before),
                             with = squares_of_rows(factors, after);
    const double of_usual_row = mean_square(capped, {0, k_}) * k_;
    for (int64_t row = 0; row < n_; ++row) {
      const bool is_harmed = row_peaks_[row] > dead_row && without[row] > 0 &&
                             with[row] > wanted.tolerated * wanted.tolerated * without[row];
      factors[row] =
          is_harmed ? std::min(factors[row] * std::sqrt(of_usual_row / without[row]), 0x1p120) : 0;
    }
    if (largest_of(factors) == 0) return;
    const std::vector<float> peaks = columns_of(factors)[1];
    for (int64_t i = 0; i < k_; ++i)
      sizes[i] = std::max(sizes[i], std::min(peaks[i] / kMostSparedPeak, usual));
  }

  const Matrices plain_;
  const int64_t n_, k_;
  const BalanceKernels kernels_;
  const int threads_;
  std::vector<float> row_peaks_;
};

}  // namespace

Balance find_balance(BFloat16* to, const Matrices& plain, int64_t n, int64_t k, Evenness wanted) {
  return k == 0 ? Balance::Even : Balancer(plain, n, k).find(to, wanted);
}

}  // namespace myops::cpu
