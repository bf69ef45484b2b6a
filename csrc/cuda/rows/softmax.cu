// softmax and log_softmax, and their gradients.
#include "cuda/rows/row.cuh"

namespace myops::cuda {
namespace {

template <class T, int N, bool IsLog>
MYOPS_KERNEL_FOR_BLOCKS((kLeastBlocks<T, N>))
softmax(const __grid_constant__ Rows rows) {
  using L = Computed<T>;
  Row<T, N> row(rows);
  const auto x = row.read(0);
  // A NaN is passed over here, and spoils the sum.
  const auto larger_one = [](int, L a, L b) { return std::fmax(a, b); };
  const Array<L, 1> lowest{-kInfinity<L>};
  const auto look = [&] {
    Array<L, 1> own = lowest;
    const auto look_at = [&](int64_t, auto pack) {
#pragma unroll
      for (int i = 0; i < kWidthOf<decltype(pack)>; ++i)
        own.of[0] = larger_one(0, own.of[0], pack.of[i]);
    };
    row.each(look_at, x);
    return own;
  };
  const L top = row.find(lowest, look, larger_one).of[0];
  const auto weight = [top](L x) { return exp(x - top); };
  if constexpr (IsLog) {
    const L logarithm = log(row.find_sum(weight, x));
    if (row.is_known()) row.write_each([=](L x) { return (x - top) - logarithm; }, x);
  } else {
    const auto weights = row.changed([=](int64_t, auto pack) { return mapped(weight, pack); }, x);
    const L share = 1 / row.find_sum([](L weight) { return weight; }, weights);
    if (row.is_known()) row.write_each([=](L weight) { return weight * share; }, weights);
  }
}

template <class T, int N, bool IsLog>
MYOPS_KERNEL_FOR_BLOCKS((kLeastBlocks<T, N>))
softmax_backward(const __grid_constant__ Rows rows) {
  using L = Computed<T>;
  Row<T, N> row(rows);
  const auto gradient = row.read(0), result = row.read(1);
  if constexpr (IsLog) {
    const L sum = row.find_sum([](L g) { return g; }, gradient);
    if (row.is_known())
      row.write_each([=](L g, L y) { return mul_add(-exp(y), sum, g); }, gradient, result);
  } else {
    const L sum = row.find_sum([](L g, L y) { return g * y; }, gradient, result);
    if (row.is_known()) row.write_each([=](L g, L y) { return (g - sum) * y; }, gradient, result);
  }
}

}  // namespace

void map_rows(const RowJob& job, Queue& queue) {
  using F = RowFunction;
  if (job.function >= F::LayerNorm) return normalize(job, queue);
  with_rows_of(job, [&](auto tag, auto elements, const Rows& rows) {
    using T = typename decltype(tag)::type;
    constexpr int N = decltype(elements)::value;
    void (*kernel)(Rows) = softmax<T, N, false>;
    if (job.function == F::LogSoftmax) kernel = softmax<T, N, true>;
    if (job.function == F::SoftmaxBackward) kernel = softmax_backward<T, N, false>;
    if (job.function == F::LogSoftmaxBackward) kernel = softmax_backward<T, N, true>;
    launch_stages(kernel, job.function <= F::LogSoftmax ? 2 : 1, rows, queue);
  });
}

}  // namespace myops::cuda
