#include "ops/products/fallback.h"

#include <ATen/Context.h>

#include "cpu/gemm/gemm.h"
#include "cpu/gemm/tuning.h"
#include "ops/common/checks.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"

namespace myops {
namespace {

// Whether ATen's products of `type` use matrix instructions that ours do not.
bool has_unused_hardware(const Processor& processor, at::ScalarType type) {
  at::Context& context = at::globalContext();
  switch (type) {
    case at::kBFloat16:
      return processor.has_amx() || (processor.has_bfloat16() && !processor.uses(cpu::kAvx512Bf16));
    case at::kHalf:
      return processor.has_float16();
    case at::kFloat:  // the user may have traded precision for that hardware
      return processor.can_narrow_float32() &&
             context.float32Precision(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL) ==
                 at::Float32Precision::BF16;
    default:
      return false;
  }
}

// Such a product mostly rounds its result, for which oneDNN has an instruction. That flushes
// subnormals, so we do without.
bool is_shallow_in_bfloat16(const at::Tensor& a, const at::Tensor& b, const Processor& processor) {
  constexpr int64_t kMostDepth = 16, kLeastSide = 32, kLeastResults = 1 << 19;
  if (a.scalar_type() != at::kBFloat16 || !processor.has_bfloat16()) return false;
  const c10::SymInt m = a.sym_size(-2), k = a.sym_size(-1), n = b.sym_size(-1);
  return known_less(k, kMostDepth + 1) && known_less(1, k) && known_less(kLeastSide - 1, m) &&
         known_less(kLeastSide - 1, n) &&
         known_less(kLeastResults - 1, (a.dim() > 2 ? a.sym_size(0) : 1) * m * n) &&
         at::hasMKLDNN() && at::globalContext().userEnabledMkldnn();
}

struct Size {
  int64_t side, depth;  // the result's shorter side, and k
};

// The size from which MKL is ahead. Its tuned kernels run a few percent nearer to the peak, which
// outweighs our quicker start once the operands outgrow L2. Ours are not tuned for SSE2.
std::optional<Size> least_size_for_mkl(const Processor& processor, at::ScalarType type) {
  const bool is_complex = type == at::kComplexFloat || type == at::kComplexDouble;
  if (!processor.has_mkl || !(is_complex || type == at::kFloat || type == at::kDouble)) return {};
  if (!processor.uses(cpu::kAvx2)) return Size{32, 32};
  if (!processor.mkl_is_tuned) return {};
  return is_complex ? Size{128, 128} : Size{kLeastSideForTunedMkl, type == at::kFloat ? 1024 : 512};
}

// Our gelu leaves them where ATen's has zeros. They would slow MKL several times, but not us.
bool has_many_subnormals(const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() != b.dim() || a.dim() > 3 || a.scalar_type() != b.scalar_type() ||
      a.size(-1) != b.size(-2)) {
    return false;
  }
  Product product;
  product.a = matrices_of(a, a.dim()), product.b = matrices_of(b, b.dim());
  product.m = a.size(-2), product.k = a.size(-1), product.n = b.size(-1);
  if (a.dim() == 3) product.batches = std::min(a.size(0), b.size(0));
  return cpu::is_rich_in_subnormals(product);
}

}  // namespace

Reason reason_for_matrix_instructions(at::ScalarType type, const Processor& processor) {
  const bool are_used = has_unused_hardware(processor, type) && at::hasMKLDNN() &&
                        at::globalContext().userEnabledMkldnn();
  return are_used ? "ATen has matrix instructions for this dtype" : nullptr;
}

Reason product_fallback(const at::Tensor& a, const at::Tensor& b, const CpuCall& call) {
  const Processor& processor = call.processor;
  if (a.dim() < 2 || b.dim() < 2) return nullptr;
  const c10::SymInt m = a.sym_size(-2), k = a.sym_size(-1), n = b.sym_size(-1);
  // With one row or column a product is bound by memory, and matrix instructions do not help.
  const Reason hardware = reason_for_matrix_instructions(a.scalar_type(), processor);
  if (hardware && !known_equal(m, 1) && !known_equal(n, 1)) return hardware;
  if (is_shallow_in_bfloat16(a, b, processor))
    return "ATen is faster at this size on this processor";
  const auto dtype = call.allows_int16 ? dtype_of(a.scalar_type()) : std::nullopt;
  if (dtype && cpu::tuning::is_quicker_in_int16(*dtype, processor)) return nullptr;
  const std::optional<Size> least = least_size_for_mkl(processor, a.scalar_type());
  const bool is_large = least && known_less(least->side - 1, m) && known_less(least->side - 1, n) &&
                        known_less(least->depth - 1, k);
  if (is_large && processor.mkl_is_tuned) {
    if (!is_readable(a) || !is_readable(b)) return kDependsOnValues;
    if (has_many_subnormals(a, b)) return nullptr;
  }
  return is_large ? "ATen is faster at this size on this processor" : nullptr;
}

}  // namespace myops
