// Writing quantized rows, and reading them as a GEMM's A.
#pragma once

#include "core/quantized_rows.h"
#include "cpu/gemm/source.h"

namespace myops::cpu {

class RowQuantizer {
 public:
  // `from` has rows of `length` values.
  RowQuantizer(const QuantizedRows& to, const Matrices& from, int64_t length)
      : to_{{to.data, QuantizedRows::row_bytes(length)},
            *fastest_config(from.dtype, Operation::Product, to.format),
            Side::A},
        from_(from, nullptr, to.balance),
        length_(length) {}

  int group() const { return to_.config.kr; }

  // The groups that end in these columns. All that come before in their task must be finished.
  void quantize(Range rows, Range cols) const {
    const int64_t first = cols.first & -group(),
                  end = cols.end() == length_ ? length_ : cols.end() & -group();
    if (first < end) from_.pack(to_.from(rows.first, first), {0, rows, {first, end - first}});
  }

 private:
  Target to_;
  InputSource from_;
  int64_t length_;
};

class QuantizedSource final : public Source {
 public:
  QuantizedSource(const QuantizedRows& rows, const GemmConfig& config, int64_t length)
      : rows_{{rows.data, QuantizedRows::row_bytes(length)}, config, Side::A} {}

  bool is_quantized() const override { return true; }
  InPlace in_place(Side, const Patch& patch) const override {
    return {rows_.from(patch.lines.first, patch.depth.first).data, rows_.row_bytes};
  }

 private:
  Target rows_;
};

}  // namespace myops::cpu
