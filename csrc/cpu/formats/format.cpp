#include "cpu/formats/format.h"

#include "core/grouping.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {

constexpr double kValuesPerThread = 32 << 10;  // repays waking a thread

void each_panel(const Weight& weight, const std::function<void(Range)>& body) {
  if (weight.k == 0) return;
  parallel_ranges(weight.n, threads_for(1.0 * weight.n * weight.k, kValuesPerThread), weight.nr,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t col = begin; col < end; col += weight.nr)
                      body({col, smaller(weight.nr, end - col)});
                  });
}

void decode_block(const Matrices& to, const Weight& from, Range cols, Range depth) {
  const auto decode = traits_of(from.format).decode;
  for (int64_t col = cols.first, width; col < cols.end(); col += width) {
    width = smaller(from.nr - col % from.nr, cols.end() - col);
    decode(to.from(0, col - cols.first, 0), from, {col, width}, depth);
  }
}

void unpack(const Matrices& to, const Weight& from, const int64_t* rows, int64_t count) {
  const auto decode = traits_of(from.format).decode;
  const Range depth{0, from.k};
  if (!rows) {
    return each_panel(from,
                      [&](Range cols) { decode(to.from(0, cols.first, 0), from, cols, depth); });
  }
  // A lone column of a panel takes a cache line from each step.
  const double values = 1.0 * count * from.k * (from.nr == 1 ? 1 : larger(16 / from.kr, 1));
  parallel_ranges(count, threads_for(values, kValuesPerThread), 1,
                  [&](int64_t begin, int64_t end, int) {
                    if (from.nr == 1 && from.format != Format::Floats)
                      return MYOPS_FOR_THIS_CPU(gather_rows)(to.from(0, begin, 0), from,
                                                             rows + begin, end - begin);
                    for (int64_t i = begin; i < end; ++i)
                      decode(to.from(0, i, 0), from, {rows[i], 1}, depth);
                  });
}

void combine(const Bags& job) {
  const auto kernel = MYOPS_FOR_THIS_CPU(combine_bags);
  const int threads =
      threads_for(1.0 * (job.starts[job.count] + job.count) * job.length, kValuesPerThread);
  // Bags differ in length, so there are several tasks for each thread.
  // A few bags are cut into whole groups of columns.
  const int64_t wanted = threads == 1 ? 1 : 4 * threads, parts = smaller(wanted, job.count);
  if (parts == 0 || job.length == 0) return;
  const int64_t width = round_up(ceil_div(job.length, ceil_div(wanted, parts)), kTableGroup);
  parallel_tasks(parts * ceil_div(job.length, width), threads, [&](int64_t task, int) {
    const int64_t part = task % parts, first = part * job.count / parts, col = task / parts * width;
    kernel(job, {first, (part + 1) * job.count / parts - first},
           {col, smaller(width, job.length - col)});
  });
}

}  // namespace myops::cpu
