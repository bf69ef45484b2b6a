// _grouped_mm, beneath nn.functional.grouped_mm. ATen's calls mm for one group after the other.
#include "ops/products/grouped.h"

#include "cpu/gemm/gemm.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/products/fallback.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char* kName = "grouped_mm";

enum Argument { kLeft, kRight, kOffsets, kBias, kOutType };

constexpr int64_t kAlignment = 16;  // bytes, of the operands' and the result's rows in ATen

void check_strides(const Tensor& operand) {
  const auto is_along = [&](int64_t dense, int64_t other) {
    return known_equal(operand.sym_stride(dense), 1) &&
           !known_less(operand.sym_stride(other), operand.sym_size(dense).max(1));
  };
  const bool by_columns = is_along(-2, -1);
  MYOPS_CHECK(kName, by_columns || is_along(-1, -2), "Invalid strides/sizes, got ",
              operand.sym_strides(), " for strides and ", operand.sym_sizes(), " for sizes");
  MYOPS_CHECK(
      kName,
      expect_equal(operand.sym_stride(by_columns ? -1 : -2) * operand.element_size() % kAlignment,
                   0),
      "strides should be multiple of 16 bytes");
}

// The size that the offsets cut up: of the rows, the columns, or with two matrices the depth.
c10::SymInt cut_size(const Tensor& a, const Tensor& b) {
  return b.dim() == 3 ? a.sym_size(0) : a.dim() == 3 ? b.sym_size(1) : a.sym_size(1);
}

Layouts accept(Arguments arguments) {
  const Tensor &a = arguments[kLeft].toTensor(), &b = arguments[kRight].toTensor(),
               offsets = tensor_in(arguments[kOffsets]);
  const at::ScalarType type = a.scalar_type();
  check_dtype(kName, type, set_of(type) == kFloats && type != at::kDouble);
  MYOPS_CHECK(kName,
              b.scalar_type() == type &&
                  arguments[kOutType].toOptional<at::ScalarType>().value_or(type) == type,
              "both operands and the result must have the same dtype");
  MYOPS_CHECK(kName, a.dim() >= 2 && a.dim() <= 3 && b.dim() >= 2 && b.dim() <= 3,
              "each operand must have 2 or 3 dimensions");
  MYOPS_CHECK(kName, expect_equal(a.sym_size(-1), b.sym_size(-2)),
              "contraction dimension of mat_a and mat_b must match");
  check_strides(a), check_strides(b);
  MYOPS_CHECK(kName, offsets.defined() == (a.dim() == 2 || b.dim() == 2),
              "offsets are needed with a matrix, and not allowed with two stacks");
  MYOPS_CHECK(kName, arguments[kBias].isNone(), "Bias not supported yet");
  const c10::SymInt groups = a.dim() == 3   ? a.sym_size(0)
                             : b.dim() == 3 ? b.sym_size(0)
                                            : offsets.sym_numel();
  MYOPS_CHECK(kName, b.dim() == 2 || expect_equal(b.sym_size(0), groups),
              "batched dimension has to match");
  if (offsets.defined()) check_offsets(kName, offsets, groups);
  if (offsets.defined() && !offsets.is_meta()) ends_of(kName, offsets, cut_size(a, b).expect_int());
  const int64_t unit = kAlignment / a.element_size();
  const c10::SymInt m = a.sym_size(-2), n = b.sym_size(-1), stride = (n + unit - 1) / unit * unit;
  if (a.dim() != b.dim()) return {{{m, n}, {stride, 1}, type}};
  return {{{groups, m, n}, {m * stride, stride, 1}, type}};
}

void compute(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const Tensor a = arguments[kLeft].toTensor().resolve_neg(),
               b = arguments[kRight].toTensor().resolve_neg(),
               offsets = tensor_in(arguments[kOffsets]), &out = results[0];
  if (out.numel() == 0) return;
  const auto ends = offsets.defined() ? ends_of(kName, offsets, cut_size(a, b).expect_int())
                                      : std::vector<int64_t>(a.size(0));
  Product whole;
  whole.out = matrices_of(out, 3), whole.a = matrices_of(a, 3), whole.b = matrices_of(b, 3);
  whole.m = a.size(-2), whole.k = a.size(-1), whole.n = b.size(-1);
  std::vector<Product> groups;
  // What lies past the last offset is one more group, without terms.
  const int64_t count = std::ssize(ends) + (out.dim() == 2);
  for (int64_t i = 0, first = 0; i < count; ++i) {
    const bool is_rest = i == std::ssize(ends);
    const int64_t size = (is_rest ? cut_size(a, b).expect_int() : ends[i]) - first,
                  batch = is_rest ? 0 : i;
    const bool cuts_rows = a.dim()<b.dim(), cuts_cols = a.dim()> b.dim(),
               cuts_depth = a.dim() + b.dim() == 4;
    const int64_t row = cuts_rows * first, col = cuts_cols * first, k = cuts_depth * first;
    Product p = whole;
    p.self = p.out = whole.out.from(batch, row, col);
    p.a = whole.a.from(batch, row, k), p.b = whole.b.from(batch, k, col);
    if (offsets.defined()) (cuts_rows ? p.m : cuts_cols ? p.n : p.k) = size;
    if (is_rest) p.k = 0;
    if (p.m > 0 && p.n > 0) groups.push_back(p);
    first += size;
  }
  cpu::multiply(groups);
}

// ATen's own then gives each group to mm, which decides for itself.
Reason for_large_groups(const CpuCall& call) {
  const Tensor &a = call.arguments[kLeft].toTensor(), &b = call.arguments[kRight].toTensor(),
               offsets = tensor_in(call.arguments[kOffsets]);
  if (a.dim() < 2 || b.dim() < 2) return nullptr;
  const c10::SymInt groups = offsets.defined() ? offsets.sym_numel() : 1;
  const c10::SymInt rows = a.sym_size(-2) / (a.dim() < b.dim() ? groups.max(1) : 1);
  if (!known_less(1, rows)) return nullptr;
  if (const Reason reason = reason_for_matrix_instructions(call.type, call.processor))
    return reason;
  return product_fallback(a, b, call) && known_less(kLeastSideForTunedMkl - 1, rows)
             ? "ATen is faster at this size on this processor"
             : nullptr;
}

}  // namespace

void check_offsets(const char* name, const Tensor& offsets, const c10::SymInt& groups) {
  MYOPS_CHECK(name, offsets.dim() == 1 && offsets.scalar_type() == at::kInt,
              "offsets must be a vector of int32, but got ", offsets.scalar_type(), " of size ",
              offsets.sym_sizes());
  MYOPS_CHECK(name, expect_equal(offsets.sym_size(0), groups), "there are ", groups,
              " groups, but ", offsets.sym_size(0), " offsets");
}

std::vector<int64_t> ends_of(const char* name, const Tensor& offsets, int64_t size) {
  const Tensor plain = densely(offsets);
  const std::vector<int64_t> ends(plain.const_data_ptr<int32_t>(),
                                  plain.const_data_ptr<int32_t>() + plain.numel());
  MYOPS_CHECK(name,
              ends.empty() || (ends[0] >= 0 && std::ranges::is_sorted(ends) && ends.back() <= size),
              "offsets must rise from 0 or more to at most ", size);
  return ends;
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  Record record = routed_record(
      {.name = kName,
       .family = Family::Product,
       .dims = "mk,kn->mn",
       .overloads = {routed_overload(kName,
                                     "_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, "
                                     "Tensor? bias=None, ScalarType? out_dtype=None) -> Tensor",
                                     {accept, compute})},
       .validation = kLongSum,
       .fallback = for_large_groups,
       .compiled = Compiled::ByInductor});
  record.routing.dtypes = kReals;  // with those of the offsets
  record.routing.aten_calls = "mm";
  define(library, std::move(record));
}

}  // namespace myops
