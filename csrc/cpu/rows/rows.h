// The engine for rows and reductions on the CPU. Every job has elements.
#pragma once

#include "core/rows.h"

namespace myops::cpu {

constexpr int64_t kRowElementsPerThread = 8 << 10;  // some 3 µs, which is what waking one costs

void map_rows(const RowJob& job);
void normalize(const FusedNorm& job);
void reduce(const Reduction& job);

}  // namespace myops::cpu
