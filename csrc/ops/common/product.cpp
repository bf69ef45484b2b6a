#include "ops/common/product.h"

#include "ops/backends/backend.h"
#include "ops/common/allocation.h"
#include "ops/common/checks.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/precision.h"

namespace myops {
namespace {

std::atomic<bool> batch_invariant{false};

void compute(const ProductCall& call, const at::Tensor& out) {
  if (out.numel() == 0) return;
  out.mutable_data_ptr();  // ends any copy-on-write
  const at::Tensor &a = *call.a, &b = *call.b, &self = call.beta.is_zero() ? out : *call.self;
  Product p;
  p.out = matrices_of(out, out.dim());
  p.self = self.is_same(out) ? p.out : matrices_of(self, out.dim());
  p.a = a.dim() == 1 ? matrices_of(a, 1).transposed() : matrices_of(a, a.dim());
  p.b = matrices_of(b, b.dim());
  if (a.dim() == 3) (out.dim() == 3 ? p.batches : p.terms) = a.size(0);
  p.m = a.dim() == 1 ? 1 : a.size(-2);
  p.k = a.size(-1);
  p.n = b.dim() == 1 ? 1 : b.size(-1);
  p.summand = call.summand;
  p.is_batch_invariant = is_batch_invariant();
  p.may_use_int16 = allows_int16() && p.summand == Summand::Product && p.terms == 1 &&
                    (a.dim() < 3 || !may_be_attention(p.n, p.k));
  p.alpha = a.is_neg() ^ b.is_neg() ^ out.is_neg() ? call.alpha.negated() : call.alpha;
  p.beta = self.is_neg() ^ out.is_neg() ? call.beta.negated() : call.beta;
  if (p.out.conj) {
    for (Matrices* matrices : {&p.out, &p.self, &p.a, &p.b}) matrices->conj ^= true;
    p.alpha = p.alpha.conjugated();
    p.beta = p.beta.conjugated();
  }
  p.simplify();
  // An empty sum reads as +0 through a negative view too.
  if (p.k == 0 && p.beta.is_zero() && out.is_neg()) p.alpha = p.alpha.negated();
  backend_of(out.device()).multiply(p, out.device());
}

bool can_write_directly(const ProductCall& call, bool resizes) {
  const at::Tensor& out = *call.out;
  const auto is_in_the_way = [&](const at::Tensor& input) {
    return resizes ? out.is_alias_of(input) : may_overlap(out, input);
  };
  if (is_in_the_way(*call.a) || is_in_the_way(*call.b) || may_overlap_itself(out)) return false;
  return call.beta.is_zero() || !is_in_the_way(*call.self) ||
         (!resizes && coincides(out, *call.self));
}

}  // namespace

bool is_batch_invariant() {
  return batch_invariant.load(std::memory_order_relaxed);
}

void set_batch_invariant(bool is_on) {
  batch_invariant = is_on;
}

Matrices matrices_of(const at::Tensor& tensor, int64_t dims) {
  const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  const auto stride = [&](int64_t dim) { return broadcast_stride(sizes, strides, dim, dims); };
  return {input_data(tensor),
          *dtype_of(tensor.scalar_type()),
          tensor.is_conj() && tensor.is_complex(),
          dims == 3 ? stride(0) : 0,
          stride(dims == 1 ? 0 : dims - 2),
          dims == 1 ? 0 : stride(dims - 1)};
}

at::Tensor as_rows(const at::Tensor& tensor, int64_t row_dim) {
  MYOPS_CHECK("match", tensor.dim() > row_dim, "a tensor without dimensions has no rows");
  return tensor.dim() == row_dim + 1 ? tensor.unsqueeze(-1) : tensor.flatten(row_dim + 1);
}

void check_product(const ProductCall& call) {
  for (const at::Tensor* tensor : {call.b, call.self, call.out}) {
    if (tensor) check_same_device(call.name, call.a->device(), *tensor);
  }
  check_allocated(call.name, *call.a);
  check_allocated(call.name, *call.b);
  if (!call.beta.is_zero()) check_allocated(call.name, *call.self);
  if (call.out == nullptr) return;

  const at::Tensor& out = *call.out;
  const c10::SymIntArrayRef sizes = call.sizes;
  MYOPS_CHECK(call.name, out.scalar_type() == call.type, "Expected out tensor to have dtype ",
              c10::scalarTypeToTypeMeta(call.type), ", but got ", out.dtype(), " instead");
  if (!known_equal(out.sym_sizes(), sizes)) return;
  check_allocated(call.name, out);
  check_no_expansion(call.name, out);
  if (!call.beta.is_zero() && known_equal(call.self->sym_sizes(), sizes))
    check_no_partial_overlap(call.name, out, *call.self);
}

at::Tensor run_product(const ProductCall& call) {
  const at::Device device = call.a->device();
  const c10::SymIntArrayRef sizes = call.sizes;
  if (call.out == nullptr) {
    at::Tensor result = allocate(sizes, {}, call.type, device);
    if (!device.is_meta()) compute(call, result);
    return result;
  }

  const at::Tensor& out = *call.out;
  if (device.is_meta() || can_write_directly(call, !known_equal(out.sym_sizes(), sizes))) {
    resize_out(out, sizes, {}, call.warns_of_resizing);
    if (!device.is_meta()) compute(call, out);
  } else {
    const at::Tensor result = allocate_scratch(sizes, {}, call.type, device);
    compute(call, result);
    resize_out(out, sizes, {}, call.warns_of_resizing);
    copy_elements(out, result);
  }
  return {};
}

}  // namespace myops
