// The operators beneath scaled_dot_product_attention on the CPU.
#include <ATen/OpMathType.h>

#include "cpu/attention/attention.h"
#include "ops/attention/job.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/strides.h"
#include "ops/products/fallback.h"

namespace myops::attention {
namespace {

using at::Tensor;

// The arguments of both directions: query, key and value first, and four options last.
struct Call {
  Tensor query, key, value, mask;
  double dropout;
  bool is_causal;
  std::optional<double> scale;

  explicit Call(Arguments arguments)
      : query(arguments[0].toTensor()),
        key(arguments[1].toTensor()),
        value(arguments[2].toTensor()),
        mask(tensor_in(arguments.end()[-2])),
        dropout(arguments.end()[-4].toDouble()),
        is_causal(arguments.end()[-3].toBool()),
        scale(arguments.back().toOptional<double>()) {}

  void check() const {
    MYOPS_CHECK(kName, query.defined() && key.defined() && query.dim() == 4 && key.dim() == 4,
                "Accept only 4 dims inputs shape of {B, H, T, K}");
    MYOPS_CHECK(kName, set_of(query.scalar_type()) & kFloats,
                "Expected data type in FP32, FP64, BF16, FP16, but got ", query.scalar_type());
    MYOPS_CHECK(kName, dropout == 0, "Currently do not support dropout > 0");
    check_alike(kName, key, "value", value);
    const c10::SymIntArrayRef q = query.sym_sizes(), k = key.sym_sizes();
    MYOPS_CHECK(kName, key.scalar_type() == query.scalar_type(), "query has dtype ",
                query.scalar_type(), ", but key has ", key.scalar_type());
    MYOPS_CHECK(kName,
                expect_equal(q[0], k[0]) && expect_equal(q[3], k[3]) &&
                    (known_equal(k[1], 0) ? expect_equal(q[1], 0) : expect_equal(q[1] % k[1], 0)),
                "query of size ", q, " and key of size ", k,
                " must agree in batches and head size, and key's heads must divide query's");
    if (!mask.defined()) return;
    MYOPS_CHECK(
        kName, mask.scalar_type() == at::kFloat || mask.scalar_type() == query.scalar_type(),
        "Attention mask is the same data type as query, or float32, but is ", mask.scalar_type());
    MYOPS_CHECK(kName, mask.dim() == 2 || mask.dim() == 4, "Attention mask dim in {2, 4}");
    check_expands(kName, mask, {q[0], q[1], q[2], k[2]}, false);
  }

  // Keeps any copies that the job reads.
  Attention job(const Tensor& out, const Tensor& logsumexp) {
    for (Tensor* tensor : {&query, &key, &value}) *tensor = with_contiguous_rows(*tensor);
    if (mask.defined() && mask.is_neg()) mask = detached_copy(mask);
    Attention job = job_for(query, key, value, mask, out, logsumexp);
    job.scale = scale.value_or(job.scale);
    job.is_causal = is_causal;
    return job;
  }

  bool is_empty() const { return query.numel() == 0 || key.numel() == 0; }
};

// With the heads of one position side by side.
Layout by_position(c10::SymIntArrayRef sizes, at::ScalarType type) {
  const auto strides = sizes.size() == 3 ? strides_in_order(sizes, {1, 2, 0})
                                         : strides_in_order(sizes, {3, 1, 2, 0});
  return {c10::SymDimVector(sizes), {strides.begin(), strides.end()}, type};
}

Layouts accept_forward(Arguments arguments) {
  const Call call(arguments);
  call.check();
  const Tensor& query = call.query;
  return {{c10::SymDimVector(query.sym_sizes()), dense_strides_like(query), query.scalar_type()},
          by_position(query.sym_sizes().slice(0, 3), at::toOpMathType(query.scalar_type()))};
}

void forward(Arguments arguments, c10::ArrayRef<Tensor> results) {
  Call call(arguments);
  if (call.is_empty()) {
    for (const Tensor& result : results) fill_elements(result, 0);
    return;
  }
  const Tensor& out = results[0];
  const Tensor rows =
      out.stride(3) == 1 ? out : allocate_scratch(out.sizes(), {}, out.scalar_type(), at::kCPU);
  cpu::attend(call.job(rows, results[1]));
  if (!rows.is_same(out)) copy_elements(out, rows);
}

Layouts accept_backward(Arguments arguments) {
  const Call call(arguments.slice(1));
  call.check();
  const Tensor &query = call.query, &logsumexp = arguments[5].toTensor();
  check_alike(kName, query, "grad_out", arguments[0].toTensor());
  check_alike(kName, query, "out", arguments[4].toTensor());
  const at::ScalarType wide = at::toOpMathType(query.scalar_type());
  MYOPS_CHECK(kName,
              logsumexp.defined() && logsumexp.scalar_type() == wide &&
                  expect_equal(logsumexp.sym_sizes(), query.sym_sizes().slice(0, 3)),
              "expected logsumexp of size ", query.sym_sizes().slice(0, 3), " and dtype ", wide);
  const Layout of_keys = by_position(call.key.sym_sizes(), query.scalar_type());
  return {by_position(query.sym_sizes(), query.scalar_type()), of_keys, of_keys};
}

void backward(Arguments arguments, c10::ArrayRef<Tensor> results) {
  Call call(arguments.slice(1));
  if (call.is_empty()) {
    for (const Tensor& result : results) fill_elements(result, 0);
    return;
  }
  const Tensor gradient = with_contiguous_rows(arguments[0].toTensor()),
               out = with_contiguous_rows(arguments[4].toTensor()),
               &given = arguments[5].toTensor();
  const Tensor logsumexp = given.is_neg() ? densely(given) : given;
  cpu::attend_backward(call.job(out, logsumexp), {heads_of(gradient), heads_of(results[0]),
                                                  heads_of(results[1]), heads_of(results[2])});
}

// We widen 16-bit floats. One query is bound by memory, and matrix instructions do not help it.
Reason for_matrix_instructions(const CpuCall& call) {
  const Tensor& query = call.arguments[0].toTensor();
  const bool is_flash = query.defined() && !query.is_nested() && query.dim() == 4;
  if (is_flash && known_equal(query.sym_size(2), 1)) return nullptr;
  return call.type == at::kFloat ? nullptr
                                 : reason_for_matrix_instructions(call.type, call.processor);
}

Reason for_empty_tensors(Arguments arguments) {
  bool is_empty = false;
  each_tensor(arguments, [&](const Tensor& tensor) { is_empty |= tensor.numel() == 0; });
  return is_empty ? "empty attention would kill the process in ATen" : nullptr;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  Record record = routed_record(
      {.name = kName,
       .family = Family::Attention,
       .dims = "bhqd,bhkd,bhkd->bhqd",
       .overloads = {routed_overload(
                         kName,
                         "_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, "
                         "Tensor value, "
                         "float dropout_p=0., bool is_causal=False, *, Tensor? attn_mask=None, "
                         "float? scale=None) -> (Tensor output, Tensor logsumexp)",
                         {accept_forward, forward}),
                     routed_overload(
                         kName,
                         "_scaled_dot_product_flash_attention_for_cpu_backward(Tensor grad_out, "
                         "Tensor query, "
                         "Tensor key, Tensor value, Tensor out, Tensor logsumexp, float dropout_p, "
                         "bool is_causal, *, Tensor? attn_mask=None, float? scale=None) -> "
                         "(Tensor grad_query, Tensor grad_key, Tensor grad_value)",
                         {accept_backward, backward}),
                     multi_head_overload()},
       .validation = kAsGoodAsAten,
       .fallback = for_matrix_instructions,
       .compiled = Compiled::AsOurs,
       .kills_aten = for_empty_tensors});
  record.further_keys = {c10::DispatchKey::NestedTensorCPU};
  record.routing.dtypes |= kBool;
  define_with_int16_twin(library, std::move(record));
}

}  // namespace myops::attention
