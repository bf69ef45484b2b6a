// From a tile's wide sums to the result: the bias, an activation, a residual and their places.
#include "cpu/gemm/drivers.h"

namespace myops::cpu {

void PlannedProduct::fuse(Fusion& room, const Steps& steps) {
  const auto& [activation, residual, joining, scale] = steps;
  const bool has_bias = !beta.is_zero(), has_wide_bias = has_bias && self.dtype != out.dtype;
  if (activation == Activation::None && !residual.data && !scale.data && !has_wide_bias) return;
  const auto has_rows = [&](const Matrices& own) {
    return !own.data || own.col_stride == 1 || n == 1;
  };
  const bool is_one_pass = !placement && batches == 1 && has_rows(out) && has_rows(residual) &&
                           (!has_bias || (has_rows(self) && (self.row_stride == 0 || m == 1)));
  const bool is_rectified = is_one_pass && activation == Activation::Relu;
  const DType wide = computed(out.dtype);
  room = {{out, scale, has_bias ? self : Matrices{}, residual, joining, is_rectified,
           is_rectified ? nullptr : MYOPS_FOR_THIS_CPU(activation_kernel)(activation, wide)},
          is_one_pass ? MYOPS_FOR_THIS_CPU(fused_rows_kernel)(out.dtype) : nullptr,
          has_bias ? MYOPS_FOR_THIS_CPU(finish_kernel)(wide, self.dtype) : nullptr};
  fusion = &room;
}

void PlannedProduct::finish_in_steps(int64_t batch, Range rows, Range cols, char* sums,
                                     int64_t sums_stride) const {
  Matrices added = self.from(batch, rows.first, cols.first);
  Scaling last = scaling;
  const bool has_residual = fusion && fusion->residual.data;
  if (fusion) {
    const Matrices tile{sums, computed(out.dtype), false, 0, sums_stride, 1};
    if (fusion->add_bias)
      fusion->add_bias(scaling, tile, added, sums, sums_stride, rows.count, cols.count);
    if (fusion->activate) fusion->activate(sums, rows.count * sums_stride);
    last = {kOne, has_residual ? kOne : Number{}, false};
  }
  const auto write = [&](Range own_rows, Range own_cols, int64_t offset, const char* from) {
    const auto placed = [&](const Matrices& whole) {
      Matrices own = whole.from(batch, own_rows.first, own_cols.first);
      own.data += offset * element_size(whole.dtype);
      return own;
    };
    finish_kernel(last, placed(out), has_residual ? placed(fusion->residual) : added, from,
                  sums_stride, own_rows.count, own_cols.count);
  };
  if (!placement) return write(rows, cols, 0, sums);
  const bool is_of_rows = placement->is_of_rows;
  placement->each_line(
      is_of_rows ? rows : cols, [&](int64_t done, const PlaceCounter& place, int64_t length) {
        is_of_rows ? write({0, length}, cols, place.offset, sums + done * sums_stride * sum_bytes)
                   : write(rows, {0, length}, place.offset, sums + done * sum_bytes);
      });
}

}  // namespace myops::cpu
