#include "cpu/formats/format.h"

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

void unpack(const Matrices& to, const Weight& from, const int64_t* rows, int64_t count) {
  const auto decode = traits_of(from.format).decode;
  if (!rows)
    return each_panel(from, [&](Range cols) { decode(to.from(0, cols.first, 0), from, cols); });
  // A lone column takes a cache line from each step.
  const double values = 1.0 * count * from.k * larger(16 / from.kr, 1);
  parallel_ranges(count, threads_for(values, kValuesPerThread), 1,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t i = begin; i < end; ++i)
                      decode(to.from(0, i, 0), from, {rows[i], 1});
                  });
}

}  // namespace myops::cpu
