// How a result is cut into tasks, so that the last thread finishes soonest.
#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "core/range.h"
#include "cpu/gemm/tuning.h"

namespace myops::cpu {

// The rows or the columns of a result.
struct Axis {
  int64_t size, unit, units;  // a task has whole units, and the last may be short
  int64_t parts;
  double cost;  // of fetching or packing a line for one more task, in multiply-adds for each k

  int64_t most() const { return parts == 1 ? size : std::min(size, ceil_div(units, parts) * unit); }

  // In units.
  Range share(int64_t part) const {
    if (parts == 1) return {0, units};
    const int64_t first = units * part / parts;
    return {first, units * (part + 1) / parts - first};
  }
};

// Raises the parts of either axis from the least that the caches allow.
inline void partition(int threads, int64_t batches, Axis& rows, Axis& cols) {
  const int64_t tasks = batches * rows.parts * cols.parts;
  if (threads == 1 || tasks % threads == 0 || tasks >= tuning::kTasksPerThread * threads) return;
  const auto waves = [&](const Axis& a, const Axis& b) {
    return ceil_div(batches * a.parts * b.parts, threads);
  };
  const auto time = [&](const Axis& a, const Axis& b) {
    const double lines = a.most(), others = b.most();
    return waves(a, b) * (lines * others + a.cost * lines + b.cost * others);
  };
  const Axis least[] = {rows, cols};
  Axis* const best[] = {&rows, &cols};
  double soonest = time(rows, cols);
  // One side gets few further parts, and the other as many as fill this wave of tasks, or the next.
  for (int turn = 0; turn < 4; ++turn) {
    const int side = turn % 2;
    Axis few = least[side];
    for (int further = 0; further * further <= threads && few.parts <= few.units;
         ++further, ++few.parts) {
      Axis many = least[!side];
      const int64_t tasks_wanted = (waves(few, many) + turn / 2) * threads;
      many.parts = std::min(many.units, tasks_wanted / (batches * few.parts));
      if (const double taken = time(few, many); taken < soonest)
        soonest = taken, *best[side] = few, *best[!side] = many;
    }
  }
}

}  // namespace myops::cpu
