// Convolutions as blocked products, whose packing step unfolds the windows.
#include <algorithm>
#include <memory>

#include "cpu/convolution/correlation.h"
#include "cpu/gemm/gemm.h"
#include "cpu/gemm/kernel_table.h"

namespace myops::cpu {
namespace {

// Makes `factor` the product's A or B: as matrices where strides can describe it.
void set_factor(Matrices& matrices, const Unfolded*& unfolded, Unfolded& factor) {
  factor.patches.simplify();
  const auto plain = factor.chunk_places ? std::nullopt : factor.patches.as_matrices();
  if (plain) {
    matrices = factor.has_row_per_place ? *plain : plain->transposed();
  } else {
    unfolded = &factor;
  }
}

void multiply_unfolded(PlannedProduct& p) {
  const auto memory_of = [](const Matrices& plain, const Unfolded* own, int64_t count, int64_t rows,
                            int64_t cols) {
    if (!own) return Sampled{plain, count, rows, cols};
    const Patches& patches = own->patches;
    return Sampled{
        {const_cast<char*>(patches.data), patches.dtype, false, 0, 1, 1}, 1, 1, patches.span};
  };
  p.lifted = factor_to_lift(p, memory_of(p.a, p.unfolded_a, p.batches, p.m, p.k),
                            memory_of(p.b, p.unfolded_b, p.batches, p.k, p.n));
  multiply_blocked(p, *kernels_reading(Format::Steps, p.a.dtype));
}

// Whether vectors run along the places, rather than the filters. They follow the result's layout,
// unless that would leave most lanes empty. The choice changes no bit.
bool has_vectors_along_places(const Correlation& own) {
  if (own.job.packed || own.job.is_folded) return false;
  const int64_t lanes = kernels_reading(Format::Steps, own.job.dtype)->vector_cols;
  const int64_t places = own.places.places(), filters = own.filters();
  if (own.job.out.strides[1] == 1)
    return 4 * filters <= lanes && places > lanes && own.input.channel_stride != 1;
  return places > lanes || filters < places;
}

// ATen adds up the terms of each tap, or of each line of places, apart. Where that makes its chains
// much shorter than a run, ours must be short too to be as accurate. That costs about 7%.
bool has_short_runs(const Correlation& own) {
  const bool is_plain_product = own.job.groups == 1 && own.input.taps() == 1;
  return !is_plain_product && own.input.terms() <= (own.job.is_transposed ? 4 : 1) * kRunLength;
}

int gradient_run_length(int64_t places) {
  if (places <= kRunLength) return kShortRunLength / 2;
  return places <= kSegmentLength ? kShortRunLength : kRunLength;
}

// A weight's gradient is small and deep. Chunks of its depth give the threads enough to share,
// and since the shape alone decides them, no bit depends on the threads.
int64_t chunks_for(int64_t places, int64_t sum_bytes) {
  constexpr int64_t kLeastChunkPlaces = 1024;  // adding up the chunks then costs under 2%
  constexpr int64_t kMostBytes = 2 << 20;      // of all chunks' sums
  return std::clamp<int64_t>(std::min(places / kLeastChunkPlaces, kMostBytes / sum_bytes), 1,
                             kRunsPerSegment);
}

}  // namespace

void correlate_by_products(const Correlation& own) {
  const bool is_transposed = has_vectors_along_places(own);
  Correlation::Epilogue epilogue;
  PlannedProduct p = own.product(epilogue, is_transposed);
  Unfolded input{own.input, !is_transposed, own.job.groups},
      weight{own.weight, is_transposed, own.job.groups};
  set_factor(p.a, p.unfolded_a, is_transposed ? weight : input);
  p.weight = own.job.packed;
  if (!p.weight) set_factor(p.b, p.unfolded_b, is_transposed ? input : weight);
  p.may_hold_b = !is_transposed, p.has_long_rows = is_transposed;
  p.run_length = has_short_runs(own) ? kShortRunLength : kRunLength;
  const bool is_plain = p.run_length == kRunLength &&
                        !(p.unfolded_a || p.unfolded_b || p.weight || p.placement || p.fusion);
  if (is_plain && own.places.places() <= tuning::kSmallSide) return multiply(p);
  multiply_unfolded(p);
}

void weight_gradient_by_products(const WeightGradient& job) {
  const DType dtype = job.dtype, wide = computed(dtype);
  // Contiguous images are transposed as they are packed for B, so that is the smaller factor.
  const int64_t filters = job.out.sizes[1] / job.groups, terms = windows_of(job).terms();
  const bool is_transposed =
      (job.input.strides[1] != 1 || job.input.sizes[1] == 1) && terms > filters;
  Unfolded gradient{elements_of(job.out, dtype, job.groups), is_transposed, job.groups},
      input{windows_of(job), !is_transposed, job.groups};
  input.patches.has_taps_innermost = job.weight.strides[1] != 1;
  const int64_t places = gradient.patches.places();
  Product plain;
  plain.a.dtype = plain.b.dtype = dtype;
  plain.m = filters, plain.n = terms;
  const Matrices weight{job.weight.data, dtype, false, plain.m * plain.n, plain.n, 1};
  const int64_t elements = job.groups * weight.batch_stride;
  const int64_t chunks = chunks_for(places, elements * element_size(wide));
  plain.out = weight, plain.batches = job.groups * chunks, plain.k = ceil_div(places, chunks);
  std::unique_ptr<char[]> sums;
  if (chunks > 1) {
    gradient.chunk_places = input.chunk_places = plain.k;
    sums.reset(new char[chunks * elements * element_size(wide) + kLineBytes]);
    plain.out.data = sums.get(), plain.out.dtype = wide;
  }
  plain.self = plain.out;
  PlannedProduct p(is_transposed ? plain.transposed() : plain, /*conj_sums=*/false);
  set_factor(p.a, p.unfolded_a, is_transposed ? input : gradient);
  set_factor(p.b, p.unfolded_b, is_transposed ? gradient : input);
  p.run_length = gradient_run_length(places);
  multiply_unfolded(p);
  if (chunks == 1) return;
  const std::unique_ptr<char[]> total(new char[padded(elements) * element_size(wide)]);
  MYOPS_FOR_THIS_CPU(sum_kernels)(dtype)->add_slabs(total.get(), sums.get(), chunks, elements);
  MYOPS_FOR_THIS_CPU(finish_kernel)(dtype, dtype)({kOne, {}, false}, weight, weight, total.get(), 0,
                                                  1, elements);
}

}  // namespace myops::cpu
