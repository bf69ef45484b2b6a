// Multiplies in floats the groups whose integer sums a kernel does not trust.
#pragma once

#include <cstring>

#include "core/int16_groups.h"
#include "cpu/gemm/drivers.h"

namespace myops::cpu {

class FloatGroups final : public FloatTerms {
  // Of a group of the widest unit of columns. The tiles of a slice share those, for up to 2,048
  // values of k.
  static constexpr int64_t kWidth = 64, kEntryBytes = kWidth * kInt16Group * sizeof(float),
                           kEntries = 16;

 public:
  static constexpr int64_t kScratchBytes = kEntries * kEntryBytes;

  FloatGroups(const Gemm& gemm, const GemmConfig& plain, int64_t batch, char* scratch)
      : gemm_(gemm), plain_(plain), batch_(batch), scratch_(scratch) {}

  // Before each call of a kernel, which starts at `k`.
  FloatTerms* of_tile(int part, Range rows, Range cols, int64_t k) {
    part_ = part, rows_ = rows, cols_ = cols, k_ = k;
    return this;
  }

  void add(char* to, int64_t to_stride, unsigned rows, int64_t k) override {
    const Range depth{k_ + k, smaller(kInt16Group, gemm_.k - k_ - k)};
    const char* const b = columns(depth);
    constexpr int64_t kRowBytes = (kInt16Group + padded(1)) * sizeof(float);
    alignas(kLineBytes) char a[kMostRows * kRowBytes], sums[kMostRows * kWidth * sizeof(float)];
    const int first = __builtin_ctz(rows), count = 32 - __builtin_clz(rows) - first;
    gemm_.a->pack({{a, kRowBytes}, plain_, Side::A}, {batch_, {rows_.first + first, count}, depth});
    Prefetch nothing;
    plain_.gemm(count, cols_.count, depth.count, {a, b, kRowBytes, plain_.tile_row_bytes()},
                {nullptr, sums, plain_.tile_row_bytes(), to + first * to_stride, to_stride},
                nothing);
    for (int i = 0; i < count; ++i) {
      if (rows >> (first + i) & 1)
        std::memcpy(to + (first + i) * to_stride, sums + i * plain_.tile_row_bytes(),
                    round_up(cols_.count, plain_.vector_cols) * sizeof(float));
    }
  }

 private:
  static constexpr int kMostRows = 6;

  // The tile's panel in floats.
  const char* columns(Range depth) {
    const Gemm::Part& part = gemm_.parts[part_];
    const Range cols{cols_.first & -kWidth, smaller(kWidth, part.n - (cols_.first & -kWidth))};
    const int64_t entry = depth.first / kInt16Group % kEntries;
    const Target room{
        {scratch_ + entry * kEntryBytes, plain_.tile_row_bytes(), plain_.b_bytes(kInt16Group)},
        plain_,
        Side::B};
    Held& held = held_[entry];
    if (held.b != part.b || held.col != cols.first || held.k != depth.first) {
      part.b->pack(room, {batch_, cols, depth});
      held = {part.b, cols.first, depth.first};
    }
    return room.from(cols_.first - cols.first, 0).data;
  }

  const Gemm& gemm_;
  const GemmConfig& plain_;
  const int64_t batch_;
  char* const scratch_;
  struct Held {
    const Source* b;
    int64_t col, k;
  } held_[kEntries] = {};
  int part_ = 0;
  Range rows_ = {}, cols_ = {};
  int64_t k_ = 0;
};

}  // namespace myops::cpu
