// Chooses a driver and a row of kernels for a GEMM. The choice never depends on the thread count.
#include <utility>

#include "cpu/gemm/drivers.h"
#include "cpu/gemm/gemm.h"

namespace myops::cpu {
namespace {

using namespace tuning;

// Whether only the blocked driver, as it is given, adds in the one order. The others do not take
// terms as one long k, and a transposed complex product would swap the halves of each term.
bool needs_blocks(const Product& p) {
  return p.summand != Summand::Product ||
         (p.is_batch_invariant && (p.terms > 1 || is_complex(p.a.dtype)));
}

// The blocked driver reads a small B in place, and keeps its accumulators in registers throughout.
bool is_quick_unpacked(const Product& p) {
  return (p.b.dtype == DType::Float || p.b.dtype == DType::Double) && p.out.col_stride == 1 &&
         p.m >= kLeastUnpackedRows && p.m < p.n && p.k >= kLeastUnpackedDepth &&
         p.k * p.b.row_stride * element_size(p.b.dtype) <= in_place_b_bytes();
}

// Outside the blocked driver, each term's accumulators make a trip to memory.
bool has_shallow_terms(const Product& p) {
  return p.terms > 1 && p.k < kLeastTermDepth && p.m * p.n > kMostShallowTermSums;
}

bool is_skinny(const Product& p) {
  const bool has_wide_tiles = this_cpu.uses(kAvx512);
  if (p.b.row_stride == 1 && (p.b.col_stride != 1 || p.n == 1)) {
    if (p.is_batch_invariant) return p.m <= kMostOrderedDotRows;
    const bool are_columns = has_wide_tiles && p.out.col_stride != 1;
    return p.k >= kLeastDotDepth ? p.m <= (are_columns ? kMostDotRowsOfColumns : kMostDotRows)
                                 : p.m == 1;
  }
  if (has_wide_tiles && is_quick_unpacked(p)) return false;
  const bool is_slow_to_pack = !has_wide_tiles && p.k >= kLeastDeepStream;
  return p.b.col_stride == 1 && p.n >= kLeastStreamCols &&
         p.m <= (is_slow_to_pack ? 2 : 1) * kMostStreamRows;
}

bool is_tiny(const Product& p) {
  if (p.k > kRunLength) return false;
  const int64_t b_size = p.n * p.k;
  if (is_complex(p.a.dtype)) return b_size <= kTinyComplexB || p.m * b_size <= kTinyComplexWork;
  return b_size <= kTinyB || (b_size <= kFewRowsB && p.m <= kFewRows);
}

bool has_small_sides(const Product& p) {
  return !is_complex(p.a.dtype) && std::max({p.m, p.n, p.k}) <= kSmallSide;
}

bool is_small(const Product& p) {
  const bool would_transpose_for_few = p.b.col_stride != 1 && p.m <= 2 && is_skinny(p);
  if (would_transpose_for_few && p.n * p.k > kTinyB) return false;
  return is_tiny(p) || has_small_sides(p);
}

// The stride along a dimension of one element is arbitrary; 1 qualifies for the most kernels.
void normalize_strides(Matrices& matrices, int64_t rows, int64_t cols) {
  if (rows == 1) matrices.row_stride = 1;
  if (cols == 1) matrices.col_stride = 1;
}

// (AB)' = B'A': lays the vectors along the result's contiguous or longer side.
bool is_better_transposed(const Product& p) {
  if (p.is_batch_invariant && is_complex(p.a.dtype)) return false;
  // A small result with contiguous rows is written as it is summed.
  if (p.n > 1 && p.out.col_stride == 1 && has_small_sides(p)) return false;
  if (p.n == 1 && p.m >= kLeastRowsToTranspose && (p.k >= kLeastDotDepth || p.a.row_stride == 1) &&
      p.k > 1)
    return true;
  if (p.n < p.m && is_skinny(p.transposed()) && !is_tiny(p)) return true;
  if (p.m < p.n && is_skinny(p)) return false;
  if (p.n < kLeastUsefulCols && p.m >= kLeastRowsToTranspose && !is_tiny(p)) return true;
  return p.m > 1 &&
         (p.n == 1 ? p.batches == 1 && p.k > 1 : p.out.col_stride != 1 && p.out.row_stride == 1);
}

void normalize(Product& p) {
  p.is_batch_invariant &= !is_integral(p.a.dtype);  // which are exact in any order
  normalize_strides(p.a, p.m, p.k);
  normalize_strides(p.b, p.k, p.n);
  normalize_strides(p.out, p.m, p.n);
  normalize_strides(p.self, p.m, p.n);
  if (is_better_transposed(p)) p = p.transposed();
}

const GemmConfig& blocked_config(const Product& p) {
  const DType dtype = p.a.dtype;
  if (p.summand != Summand::Product) return plain_config(dtype, Operation::SquaredDifference);
  // Padding would also move the ends of addbmm's runs.
  if (p.is_batch_invariant) return unpadded_config(dtype, p.k);
  const GemmConfig* by_int16 = is_integral(dtype) && !has_shallow_terms(p)
                                   ? fastest_config(dtype, Operation::Int16Product)
                                   : nullptr;
  return by_int16 && fits_int16(p) ? *by_int16 : *fastest_config(dtype);
}

bool is_worth_no_plan(const Product& p) {
  return p.summand == Summand::Product && p.terms == 1 && p.k > 0 && p.out.dtype == p.a.dtype &&
         p.self.dtype == p.a.dtype && !p.is_batch_invariant && p.k <= kMostUnplannedDepth &&
         1.0 * p.batches * p.m * p.n * (p.k + 1) <= kMostUnplannedWork;
}

// A product's operands as sources.
struct StridedGemm : Gemm {
  StridedGemm(const Product& p, const Epilogue* epilogue)
      : Gemm{&rows, &part, p.m, p.k, p.batches, p.terms},
        rows({p.a, p.batches * p.terms, p.m, p.k}, p.terms),
        cols({p.b.transposed(), p.batches * p.terms, p.n, p.k}, p.terms),
        part{&cols, epilogue, p.n} {}

  const StridedSource rows, cols;
  const Part part;
};

const GemmConfig* lifting_config(const Product& p) {
  if (!this_cpu.is_slow_on_subnormals() || p.summand != Summand::Product) return nullptr;
  return lifting_config(StridedGemm(p, nullptr), p.a.dtype);
}

}  // namespace

const GemmConfig* int16_config(int64_t m, int64_t n, int64_t k, DType dtype) {
  const bool is_large = std::min(m, n) >= kLeastInt16Side && k >= kLeastInt16Depth;
  return is_large && is_quicker_in_int16(dtype, this_cpu) ? int16_config(dtype) : nullptr;
}

void multiply(const Gemm& gemm, const GemmConfig& config, DType dtype) {
  if (config.format == Format::Int16 && !gemm.parts[0].b->is_packed_for(config))
    return multiply_blocked(gemm, config, &plain_config(dtype));
  if (config.conversion != Conversion::Other) {
    if (const GemmConfig* lifting = lifting_config(gemm, dtype))
      return multiply_blocked(gemm, *lifting);
  }
  const bool is_gemv = suits_gemv(gemm.m, gemm.k, config) && gemm.parts[0].b->is_packed_for(config);
  is_gemv ? multiply_gemv(gemm, config) : multiply_blocked(gemm, config);
}

void multiply(const Product& product) {
  if (is_worth_no_plan(product)) return MYOPS_FOR_THIS_CPU(multiply_one_by_one)(product);
  Product p = product;
  normalize(p);
  if (const GemmConfig* const config =
          p.may_use_int16 ? int16_config(p.m, p.n, p.k, p.a.dtype) : nullptr) {
    const Epilogue epilogue(p, /*conj_acc=*/false, config->acc_bytes);
    return multiply(StridedGemm(p, &epilogue), *config, p.a.dtype);
  }
  // a conj(b) = conj(conj(a) b)
  const bool conj_acc = std::exchange(p.b.conj, false);
  p.a.conj ^= conj_acc;
  const GemmConfig& plain = plain_config(p.a.dtype);
  // Lifting takes a product from `dot` too, and then changes its order, as its rows' number can.
  const GemmConfig* const lifting =
      p.k > 0 && std::max(p.m, p.n) >= kLeastLiftedSide && !is_small(p) ? lifting_config(p)
                                                                        : nullptr;
  if (p.k == 0 || !(needs_blocks(p) || has_shallow_terms(p) || lifting)) {
    const Epilogue epilogue(p, conj_acc, plain.acc_bytes);
    if (p.k > 0 && p.m * p.n * p.batches * p.terms == 1 && !p.is_batch_invariant) {
      alignas(16) char acc[16];
      MYOPS_FOR_THIS_CPU(inner_product)(p, acc);
      return epilogue.apply({0, {0, 1}, {0, 1}, acc, 0});
    }
    if (p.k == 0 || is_small(p)) return multiply_small(p, epilogue, plain);
    if (is_skinny(p)) return multiply_skinny(p, epilogue, plain);
  }
  const GemmConfig& config = lifting ? *lifting : blocked_config(p);
  const Epilogue epilogue(p, conj_acc, config.acc_bytes);
  const bool has_few_queries = p.summand != Summand::Product && config.skinny &&
                               p.b.row_stride == 1 && !p.is_batch_invariant && is_skinny(p);
  if (has_few_queries) return multiply_skinny(p, epilogue, config);
  multiply_blocked(StridedGemm(p, &epilogue), config);
}

void multiply_by_bytes(const Product& p, const Matrices& scales) {
  const bool are_integers = p.a.dtype == DType::Int8;
  const Epilogue epilogue =
      are_integers ? Epilogue(p, false, sizeof(int32_t)) : Epilogue(p.out, {scales, {}, {}});
  const bool is_read_in_place = p.b.row_stride == 1 || (are_integers && p.b.col_stride == 1);
  if (p.m <= (are_integers ? kMostByteRows : kMostDotRows) && is_read_in_place &&
      !p.is_batch_invariant)
    return multiply_skinny(p, epilogue, plain_config(p.a.dtype, Operation::ByteProduct));
  multiply_blocked(StridedGemm(p, &epilogue), *fastest_config(p.a.dtype, Operation::ByteProduct));
}

bool is_rich_in_subnormals(const Product& product) {
  return lifting_config(product) != nullptr;
}

}  // namespace myops::cpu
