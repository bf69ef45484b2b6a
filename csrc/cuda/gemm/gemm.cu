// Chooses how to run a product, and prepares the large floating ones for cuBLAS.
#include "cuda/gemm/gemm.h"

#include <algorithm>

namespace myops::cuda {
namespace {

bool suits_blas(const Product& p) {
  if (is_integral(p.a.dtype) || p.summand != Summand::Product || p.k == 0) return false;
  if (std::max({p.m, p.n, p.k, p.batches}) > INT_MAX || p.m * p.n <= 64) return false;
  // Our matrix-vector kernels share a row among 32 threads, which a short row would leave idle.
  if ((p.m == 1 || p.n == 1) && (p.k >= 512 || p.terms > 1)) return false;
  return p.batches > 1 || static_cast<double>(p.m) * p.n * p.k >= 32 * 32 * 32;
}

Matrices dense_scratch(DType dtype, int64_t batches, int64_t rows, int64_t cols, Queue& queue) {
  return {queue.scratch(batches * rows * cols * element_size(dtype)),
          dtype,
          false,
          rows * cols,
          cols,
          1};
}

void copy(const Matrices& to, const Matrices& from, int64_t batches, int64_t rows, int64_t cols,
          Queue& queue) {
  const auto describe = [](Operand& operand, const Matrices& x) {
    operand.data = x.data;
    operand.dtype = x.dtype;
    operand.conj = x.conj;
    int d = 0;
    for (int64_t stride : {x.col_stride, x.row_stride, x.batch_stride})
      operand.strides[d++] = stride * element_size(x.dtype);
  };
  Pointwise job;
  job.function = Function::Copy;
  job.compute = computed(to.dtype);
  job.result = to.dtype;
  job.arity = 1;
  for (int64_t size : {cols, rows, batches}) job.sizes[job.dims++] = size;
  describe(job.out, to);
  describe(job.inputs[0], from);
  job.drop_unit_dims();
  job.simplify();
  map(job, queue);
}

// Copies a factor that BLAS cannot read where it lies.
BlasMatrices readable(const Matrices& x, int64_t batches, int64_t rows, int64_t cols,
                      Queue& queue) {
  if (const auto direct = as_blas(x, rows, cols)) return *direct;
  const bool is_shared = x.batch_stride == 0;
  Matrices packed = dense_scratch(x.dtype, is_shared ? 1 : batches, rows, cols, queue);
  copy(packed, x, is_shared ? 1 : batches, rows, cols, queue);
  if (is_shared) packed.batch_stride = 0;
  return *as_blas(packed, rows, cols);
}

bool is_column_major(const Matrices& x, int64_t rows, int64_t cols) {
  const auto seen = as_blas(x, rows, cols);
  return seen && seen->op == BlasOp::Plain;
}

// Claims all scratch memory, and leaves `c` alone.
BlasCall first_term(const Product& p, const Matrices& c, Number alpha, Number beta, Queue& queue) {
  const int64_t stacked = p.batches * p.terms;
  return {readable(p.a, stacked, p.m, p.k, queue),
          readable(p.b, stacked, p.k, p.n, queue),
          *as_blas(c, p.m, p.n),
          static_cast<int>(p.m),
          static_cast<int>(p.n),
          static_cast<int>(p.k),
          static_cast<int>(p.batches),
          alpha,
          beta};
}

// Whether self is a column that BLAS can add as it writes the result.
bool has_bias(const Product& p) {
  return p.beta.is_one() && p.batches * p.terms == 1 && p.self.row_stride == 1 &&
         p.self.col_stride == 0 && p.m > 1 && p.n > 1 && !is_complex(p.a.dtype) &&
         p.self.dtype == p.a.dtype && p.out.dtype == p.a.dtype;
}

// One call per term, each adding to the last.
void each_term(void (Queue::*step)(const BlasCall&), BlasCall call, int64_t terms, Queue& queue) {
  for (int64_t term = 0; term < terms; ++term) {
    (queue.*step)(call);
    call.beta = kOne;
    for (BlasMatrices* factor : {&call.a, &call.b})
      factor->data += factor->batch_stride * element_size(factor->dtype);
  }
}

}  // namespace

void multiply_with_blas(Product p, Queue& queue) {
  if (!is_column_major(p.out, p.m, p.n)) p = p.transposed();
  const DType wide = computed(p.a.dtype);
  const bool is_double = wide == DType::Double || wide == DType::ComplexDouble;
  const bool batches_lie_apart =
      p.batches == 1 || p.out.batch_stride >= (p.n - 1) * p.out.col_stride + p.m;
  if (is_column_major(p.out, p.m, p.n) && batches_lie_apart &&
      (p.terms == 1 || p.out.dtype == wide) &&
      (is_double || (p.alpha.fits_float() && p.beta.fits_float()))) {
    const BlasCall call = first_term(p, p.out, p.alpha, p.beta, queue);
    BlasCall onto_nothing = call;
    onto_nothing.beta = {};
    if (has_bias(p) && queue.gemm_with_bias(onto_nothing, p.self.data)) return;
    each_term(&Queue::check_gemm, call, p.terms, queue);
    if (p.self.data != p.out.data || p.self.conj) copy(p.out, p.self, p.batches, p.m, p.n, queue);
    return each_term(&Queue::gemm, call, p.terms, queue);
  }
  const Matrices sums = dense_scratch(wide, p.batches, p.m, p.n, queue);
  const BlasCall call = first_term(p.transposed(), sums.transposed(), kOne, {}, queue);
  for (const auto step : {&Queue::check_gemm, &Queue::gemm}) each_term(step, call, p.terms, queue);
  finish_sums(p, sums.data, queue);
}

void multiply(const Product& job, Queue& queue) {
  if (suits_blas(job)) return multiply_with_blas(job, queue);
  const bool is_better_transposed =
      job.n > 1 && (job.m == 1 || job.out.row_stride < job.out.col_stride);
  multiply_with_own_kernels(is_better_transposed ? job.transposed() : job, queue);
}

}  // namespace myops::cuda
