// ATen's products with int8 weights, which torchao's models call.
#include <ATen/Context.h>

#include "cpu/gemm/gemm.h"
#include "ops/common/map_job.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char *kOfIntegers = "int_mm", *kOfFloats = "weight_int8pack_mm";

// `b` has its depth along `depth_dim`.
void check_factors(const char* name, const Tensor& a, const Tensor& b, int64_t depth_dim) {
  MYOPS_CHECK(
      name, a.dim() == 2 && b.dim() == 2 && expect_equal(a.sym_size(1), b.sym_size(depth_dim)),
      "self and mat2 shapes cannot be multiplied (", a.sym_sizes(), " and ", b.sym_sizes(), ")");
  MYOPS_CHECK(name, b.scalar_type() == at::kChar, "expected mat2 to have dtype Char, but found ",
              b.scalar_type());
}

void multiply(const Tensor& out, const Tensor& a, const Tensor& b, const Matrices& scales) {
  if (out.numel() == 0) return;
  Product product;
  product.self = product.out = matrices_of(out, 2);
  product.out.col_stride = 1;
  product.a = matrices_of(a, 2), product.b = matrices_of(b, 2);
  product.m = a.size(0), product.k = a.size(1), product.n = b.size(1);
  product.is_batch_invariant = scales.data && is_batch_invariant();
  if (product.k == 0) return void(std::memset(out.mutable_data_ptr(), 0, out.nbytes()));
  if (product.k == 1) product.b.row_stride = 1;
  cpu::multiply_by_bytes(product, scales);
}

Layouts accept_integers(Arguments arguments) {
  const Tensor &a = arguments[0].toTensor(), &b = arguments[1].toTensor();
  check_dtype(kOfIntegers, a.scalar_type(), a.scalar_type() == at::kChar);
  check_factors(kOfIntegers, a, b, 0);
  return {{{a.sym_size(0), b.sym_size(1)}, {}, at::kInt}};
}

void compute_integers(Arguments arguments, c10::ArrayRef<Tensor> results) {
  multiply(results[0], arguments[0].toTensor().resolve_neg(), arguments[1].toTensor().resolve_neg(),
           {});
}

// With other strides, ATen returns an unwritten result, or sums rounded to float32.
bool has_separate_dense_lines(const Tensor& matrix) {
  if (matrix.dim() != 2) return true;
  const c10::SymIntArrayRef sizes = matrix.sym_sizes(), strides = matrix.sym_strides();
  const auto is_dense = [&](int dim) { return known_equal(strides[dim], 1); };
  const auto overlap_along = [&](int dim) {
    return is_dense(dim) && known_less(strides[1 - dim], sizes[dim]);
  };
  return (is_dense(0) || is_dense(1)) && !overlap_along(0) && !overlap_along(1);
}

Reason for_onednn(const CpuCall& call) {
  if (!has_separate_dense_lines(call.arguments[0].toTensor()) ||
      !has_separate_dense_lines(call.arguments[1].toTensor()))
    return nullptr;
  const bool is_used = call.processor.has(cpu::kAvx512Vnni) && at::hasMKLDNN() &&
                       at::globalContext().userEnabledMkldnn();
  return is_used ? "ATen has matrix instructions for this dtype" : nullptr;
}

Layouts accept_floats(Arguments arguments) {
  const Tensor &a = arguments[0].toTensor(), &b = arguments[1].toTensor(),
               &scales = arguments[2].toTensor();
  check_dtype(kOfFloats, a.scalar_type(),
              set_of(a.scalar_type()) == kFloats && a.scalar_type() != at::kDouble);
  check_factors(kOfFloats, a, b, 1);
  MYOPS_CHECK(kOfFloats, scales.dim() == 1 && expect_equal(scales.sym_size(0), b.sym_size(0)),
              "expected scales of size [", b.sym_size(0), "], but found ", scales.sym_sizes());
  MYOPS_CHECK(kOfFloats, scales.scalar_type() == a.scalar_type(), "expected scales to have dtype ",
              a.scalar_type(), ", but found ", scales.scalar_type());
  return {{{a.sym_size(0), b.sym_size(0)}, {}, a.scalar_type()}};
}

void compute_floats(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const Tensor scales = densely(arguments[2].toTensor());
  multiply(results[0], arguments[0].toTensor().resolve_neg(), densely(arguments[1].toTensor()).t(),
           matrices_of(scales, 2));
}

// ATen reads whole, aligned vectors.
Reason for_ragged_depth(Arguments arguments) {
  return arguments[0].toTensor().size(-1) % 16 ? "this depth may kill the process in ATen"
                                               : nullptr;
}

Record record_of(const char* name, const char* dims, std::vector<Overload> overloads,
                 FallbackRule fallback, unsigned dtypes, HazardRule kills_aten = nullptr) {
  Record record = routed_record({.name = name,
                                 .family = Family::Product,
                                 .dims = dims,
                                 .overloads = std::move(overloads),
                                 .validation = kLongSum,
                                 .fallback = fallback,
                                 .compiled = Compiled::AsOurs,
                                 .kills_aten = kills_aten});
  record.routing.dtypes = dtypes;
  return record;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, record_of(kOfIntegers, "mk,kn->mn",
                            routed_overloads(kOfIntegers, "_int_mm",
                                             {"Tensor self, Tensor mat2", "", nullptr, "out"},
                                             {accept_integers, compute_integers}),
                            for_onednn, kIntegers));
  define(library,
         record_of(kOfFloats, "mk,nk,n->mn",
                   {routed_overload(
                       kOfFloats,
                       "_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor",
                       {accept_floats, compute_floats})},
                   never_falls_back, kReals, for_ragged_depth));
}

}  // namespace myops
