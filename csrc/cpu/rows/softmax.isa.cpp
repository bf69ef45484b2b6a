// softmax, log_softmax and their gradients.
#include "cpu/rows/walk.h"
#include "math/real/decay.h"
#include "math/real/exponential.h"
#include "math/real/logarithm.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T, Direction Way>
void softmax(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  const T* const x = as<T>(operands.inputs[0]);
  T* const out = as<T>(operands.out);
  Walk<L, Way> walk(bundle);
  L* kept = reinterpret_cast<L*>(out);
  if constexpr (kIsHalfWidth<T>) {
    kept = as<L>(bundle.scratch + scratch_bytes(bundle.rows));
    walk.keep_densely();
  }
  L* const largest = walk.template array<L>();
  L* const share = walk.template array<L>();
  double* const total = walk.totals();
  walk.largest(largest, x);
  const auto weigh = [=](auto at, V* sums, V largest) MYOPS_LAMBDA {
    const V weight = at.inside(decay<kLift<V>>(at.read(x) - largest));
    at.fetch_next(x);
    at.keep(kept, weight);
    sums[0] += weight;
  };
  walk.sum({total}, weigh, largest);
  walk.each_row([=](int64_t row) { store_as(share + row, 1 / load<Doubles>(total + row)); });
  walk.each([=](auto at, V share) MYOPS_LAMBDA { at.write(out, at.read_kept(kept) * share); },
            share);
}

template <class T, Direction Way>
void log_softmax(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  const T* const x = as<T>(operands.inputs[0]);
  T* const out = as<T>(operands.out);
  Walk<L, Way> walk(bundle);
  L* const largest = walk.template array<L>();
  L* const logarithm = walk.template array<L>(1);
  double* const total = walk.totals();
  walk.largest(largest, x);
  const auto weigh = [=](auto at, V* sums, V largest) MYOPS_LAMBDA {
    at.fetch_next(x);
    sums[0] += at.inside(decay(at.read(x) - largest));
  };
  walk.sum({total}, weigh, largest);
  walk.each_row([=](int64_t row) { store_as(logarithm + row, load<Doubles>(total + row) - 1); });
  for (int64_t row = 0; row < bundle.rows; row += kCount<V>)
    store(logarithm + row, log1p(load<V>(logarithm + row)));
  const auto finish = [=](auto at, V largest, V logarithm)
                          MYOPS_LAMBDA { at.write(out, (at.read(x) - largest) - logarithm); };
  walk.each(finish, largest, logarithm);
}

// With y = softmax: y (g - sum of g y). With y = log_softmax: g - exp(y) (sum of g).
template <class T, Direction Way, bool IsLog>
void backward(const Bundle& bundle, const RowOperands& operands) {
  using L = Computed<T>;
  using V = Vec<L>;
  const T* const gradient = as<T>(operands.inputs[0]);
  const T* const y = as<T>(operands.inputs[1]);
  T* const out = as<T>(operands.out);
  Walk<L, Way> walk(bundle);
  L* const rounded = walk.template array<L>();
  double* const total = walk.totals();
  walk.sum({total}, [=](auto at, V* sums) MYOPS_LAMBDA {
    const V g = at.inside(at.read(gradient));
    sums[0] = IsLog ? sums[0] + g : mul_add(g, at.inside(at.read(y)), sums[0]);
  });
  walk.each_row([=](int64_t row) { store_as(rounded + row, load<Doubles>(total + row)); });
  const auto finish = [=](auto at, V sum) MYOPS_LAMBDA {
    const V g = at.read(gradient), own = at.read(y);
    at.write(out, IsLog ? mul_add(-exp(own), sum, g) : own * (g - sum));
  };
  walk.each(finish, rounded);
}

}  // namespace

RowKernel softmax_kernel(RowFunction function, DType dtype, Direction direction) {
  return visit_rows(dtype, direction, [=](auto tag, auto way) -> RowKernel {
    using T = typename decltype(tag)::type;
    if (function == RowFunction::Softmax) return softmax<T, way>;
    if (function == RowFunction::LogSoftmax) return log_softmax<T, way>;
    return function == RowFunction::SoftmaxBackward ? backward<T, way, false>
                                                    : backward<T, way, true>;
  });
}

}  // namespace myops::MYOPS_ISA
