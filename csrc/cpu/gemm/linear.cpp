// Runs linear layers with packed weights.
#include <algorithm>

#include "cpu/gemm/column_units.h"
#include "cpu/gemm/drivers.h"
#include "cpu/gemm/kernel_table.h"
#include "cpu/gemm/packed.h"
#include "cpu/quantized/quantized.h"

namespace myops::cpu {
namespace {

Product product_of(const PackedLinear& job) {
  const bool has_bias = job.bias.data != nullptr;
  Product product;
  product.out = job.out;
  product.self = has_bias ? job.bias : job.out;
  product.beta = has_bias ? kOne : Number{};
  product.a = job.input;
  product.b.dtype = job.input.dtype;
  product.m = job.rows;
  product.n = job.cols();
  product.k = job.quantized.data ? job.quantized.k : job.weight.k;
  return product;
}

void multiply_floats(const PackedLinear& job) {
  PlannedLinear planned(job);
  PlannedProduct& p = planned.product;
  p.weight = &job.weight;
  p.lifted = factor_to_lift(p);
  p.k == 0 ? multiply_small(p) : multiply_blocked(p, *kernels_reading(job.weight));
}

// `first` starts a panel.
PackedLinear columns_of(PackedLinear job, int64_t first, int64_t end) {
  for (Matrices* own : {&job.out, &job.bias, &job.residual}) {
    if (own->data) *own = own->from(0, 0, first);
  }
  job.weight.data += job.weight.offset_of(first) - job.weight.offset_of(0);
  job.weight.n = end - first;
  return job;
}

// The threads are woken once, and share out the columns of all the weights.
void multiply_side_by_side(const PackedLinears& layers) {
  const PackedLinear& first = layers.parts[0];
  const ColumnUnits units{layers, first.weight.panel_cols};
  Product whole = product_of(first);
  whole.n = units.count() * units.width * (1 + layers.is_gated);
  const int threads = PlannedProduct(whole, /*conj_sums=*/false).threads();
  parallel_ranges(units.count(), threads, 1, [&](int64_t begin, int64_t end, int) {
    units.each_range(begin, end, [&](int part, int64_t first_col, int64_t end_col) {
      multiply_floats(columns_of(layers.parts[part], first_col, end_col));
    });
  });
}

}  // namespace

PlannedLinear::PlannedLinear(const PackedLinear& job)
    : product(product_of(job), /*conj_sums=*/false) {
  product.fuse(fusion, {job.activation, job.residual, job.joining});
}

void multiply(const PackedLinears& layers) {
  const PackedLinear &first = layers.parts[0], *const end = layers.parts + layers.count;
  const auto is_alike = [&](const PackedLinear& own) {
    return own.quantized.bits == first.quantized.bits;
  };
  const bool are_alike = std::all_of(layers.parts, end, is_alike);
  if (are_alike && first.quantized.data) return multiply_quantized(layers);
  // The blocked product would share out whole slices, which are wide for so few rows.
  if (layers.count == 1 && first.rows > kMostAbreastRows) return multiply_floats(first);
  if (are_alike && first.rows < tuning::kLeastRowsForDeepSlices)
    return multiply_side_by_side(layers);
  for (const PackedLinear* part = layers.parts; part != end; ++part) multiply({part, 1, false});
}

}  // namespace myops::cpu
