// Many products at once, such as a mixture's experts. Their columns are laid end to end and cut
// into tasks of equal work, so the threads start once. Each task runs the usual drivers on its own
// thread.
#include <vector>

#include "core/grouping.h"
#include "cpu/gemm/drivers.h"
#include "cpu/gemm/gemm.h"

namespace myops::cpu {
namespace {

using namespace tuning;

constexpr int64_t kUnit = kGateAlignment;  // of columns
static_assert(kUnit % kBlockFeatures == 0);

struct Sides {
  int64_t m, n, k;

  // Up to a tile of rows waits for the weight.
  double work_of_column() const { return (m + kWorkPerElement) * (k + kWorkPerElement); }
};

// Calls body(group, columns), for each column of each group once.
template <class SidesOf, class Body>
void share_columns(int64_t groups, const SidesOf& sides_of, const Body& body) {
  std::vector<double> starts(groups + 1);
  int64_t most_rows = 0;
  for (int64_t i = 0; i < groups; ++i) {
    const Sides sides = sides_of(i);
    starts[i + 1] = starts[i] + sides.n * sides.work_of_column();
    most_rows = larger(most_rows, sides.m);
  }
  // One product has the drivers' better ways to share it out.
  if (groups == 1) return body(0, Range{0, sides_of(0).n});
  const int threads = threads_for(starts.back() * sizeof(float), kWorkPerThread);
  const int64_t tasks = threads == 1 || most_rows == 1 ? threads : threads * kGroupedTasksPerThread;
  parallel_tasks(tasks, threads, [&](int64_t task, int) {
    const auto bound = [&](int64_t at) {
      return at == tasks ? starts.back() : starts.back() * at / tasks;
    };
    const double begin = bound(task), end = bound(task + 1);
    for (int64_t i = std::upper_bound(starts.begin(), starts.end(), begin) - starts.begin() - 1;
         i < groups && starts[i] < end; ++i) {
      const Sides sides = sides_of(i);
      const auto column_at = [&](double work) {
        if (work >= starts[i + 1]) return sides.n;
        const double units = std::max(work - starts[i], 0.0) / sides.work_of_column() / kUnit;
        return smaller(static_cast<int64_t>(units + 0.5) * kUnit, sides.n);
      };
      const int64_t first = column_at(begin), count = column_at(end) - first;
      if (count > 0) body(i, Range{first, count});
    }
  });
}

}  // namespace

void multiply(const GroupedLinear& job) {
  const auto sides_of = [&](int64_t i) {
    const auto& [rows, weight, bias] = job.groups[i];
    if (job.is_backward) return Sides{rows.count, weight.k, weight.n};
    return Sides{rows.count, weight.n >> job.is_gated, weight.k << job.is_gated};
  };
  share_columns(job.groups.size(), sides_of, [&](int64_t i, Range cols) {
    const auto& [rows, weight, bias] = job.groups[i];
    const Matrices out = job.out.from(0, rows.first, cols.first),
                   input = job.input.from(0, job.gathered ? 0 : rows.first, 0);
    if (job.is_backward)
      return multiply_backward(out, input, rows.count, weight, cols, job.may_use_int16);
    Linear halves[2];
    for (int half = 0; half <= job.is_gated; ++half) {
      const int64_t first = half * weight.n / 2 + cols.first;
      halves[half] = {out, weight.columns({first, cols.count}), {}};
      if (bias.data) halves[half].post_ops.bias = bias.from(0, 0, first);
    }
    halves[0].post_ops.activation = job.activation;
    halves[1].post_ops.residual = out;
    halves[1].post_ops.residual_op = ResidualOp::MultiplyAfterActivation;
    Linears layers{input, rows.count, halves, 1 + job.is_gated, job.is_gated};
    // A single row needs no list, and its kernels may read it in place.
    if (job.gathered && rows.count == 1)
      layers.input = input.from(0, job.gathered[rows.first], 0);
    else if (job.gathered)
      layers.gathered = job.gathered + rows.first;
    multiply(layers);
  });
}

void multiply(const std::vector<Product>& groups) {
  const auto sides_of = [&](int64_t i) { return Sides{groups[i].m, groups[i].n, groups[i].k}; };
  share_columns(groups.size(), sides_of, [&](int64_t i, Range cols) {
    Product part = groups[i];
    part.self = part.out = part.out.from(0, 0, cols.first), part.b = part.b.from(0, 0, cols.first);
    part.n = cols.count, part.is_batch_invariant = true;  // since the cuts follow the threads
    multiply(part);
  });
}

}  // namespace myops::cpu
