// The operators through which a step of generation uses its cache. To a compiler they are pure:
// append_to_cache returns a token, and the others take that as `after`. What depends on the cache
// is checked in their work, since a recorded call meets another cache each time.
#include "ops/generation/operators.h"

#include "cpu/paged/paged.h"
#include "ops/attention/job.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/generation/cache.h"
#include "ops/packed/weight.h"

namespace myops {
namespace {

using at::Tensor;
using Outputs = c10::ArrayRef<Tensor>;

constexpr const char *kAppend = "append_to_cache", *kRead = "read_cache",
                     *kAttention = "cached_attention";

void check_heads(const char* name, const Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  check_dtype(name, type, type == at::kFloat || type == at::kBFloat16 || type == at::kHalf);
  MYOPS_CHECK(name,
              tensor.dim() == 4 && (tensor.is_meta() || (tensor.is_cpu() && tensor.numel() > 0)),
              "expected 4 dimensions, none of them empty, but got size ", tensor.sym_sizes());
}

Layouts accept_append(Arguments arguments) {
  const Tensor& keys = arguments[0].toTensor();
  check_keys_and_values(kAppend, keys, arguments[1].toTensor());
  return {{{1}, {}, keys.scalar_type()}};
}

void append(Arguments arguments, Outputs token) {
  PagedCache::current_layer(arguments[2].toInt())
      .write(arguments[0].toTensor(), arguments[1].toTensor(), PagedCache::current_padding());
  std::memset(token[0].mutable_data_ptr(), 0, token[0].nbytes());
}

// Refuses a layer that does not hold rows like these, each for a group of their heads.
PagedLayer& layer_for(const char* name, int64_t index, const Tensor& rows, bool are_values) {
  PagedLayer& layer = PagedCache::current_layer(index);
  const PageLayout& layout = layer.layout();
  MYOPS_CHECK(name,
              layer.end() > layer.begin() && layer.type() == rows.scalar_type() &&
                  layer.batch() == rows.size(0) && rows.size(1) % layout.heads == 0 &&
                  rows.size(3) == (are_values ? layout.value_size : layout.key_size),
              "layer ", index, " of the cache holds nothing that fits size ", rows.sizes());
  return layer;
}

Layouts accept_read(Arguments arguments) {
  const c10::SymDimVector sizes = sizes_in(arguments[3]);
  MYOPS_CHECK(kRead, sizes.size() == 4, "expected 4 dimensions");
  return {{sizes, {}, arguments[0].toTensor().scalar_type()}};
}

void read(Arguments arguments, Outputs results) {
  const Tensor& result = results[0];
  const bool are_values = arguments[2].toBool();
  check_heads(kRead, result);
  PagedLayer& layer = layer_for(kRead, arguments[1].toInt(), result, are_values);
  MYOPS_CHECK(kRead, result.size(1) == layer.layout().heads && result.size(2) >= layer.end(),
              "size ", result.sizes(), " does not fit the cache");
  std::memset(result.mutable_data_ptr(), 0, result.nbytes());
  layer.read(result, 0, are_values);
}

enum Argument { kQuery, kAfter, kLayer, kMask, kScale, kSoftcap, kSinks };

Layouts accept_attention(Arguments arguments) {
  const Tensor &query = arguments[kQuery].toTensor(), mask = tensor_in(arguments[kMask]);
  check_heads(kAttention, query);
  const c10::SymIntArrayRef q = query.sym_sizes();
  if (mask.defined()) {
    MYOPS_CHECK(kAttention,
                mask.dim() == 4 &&
                    (mask.scalar_type() == at::kFloat || mask.scalar_type() == query.scalar_type()),
                "the mask must have 4 dimensions, and the query's dtype or float32");
    if (!query.is_meta()) check_expands(kAttention, mask, {q[0], q[1], q[2], mask.size(3)}, false);
  }
  const Tensor sinks = tensor_in(arguments[kSinks]);
  MYOPS_CHECK(kAttention,
              !sinks.defined() ||
                  (sinks.scalar_type() == at::kFloat && expect_equal(sinks.sym_sizes(), {q[1]})),
              "sinks must be a float32 vector with a value for each head");
  MYOPS_CHECK(kAttention, arguments[kSoftcap].toOptional<double>().value_or(1) > 0,
              "softcap must be positive");
  const c10::SymInt row = q[1] * q[3];
  return {{c10::SymDimVector(q), {q[2] * row, q[3], row, 1}, query.scalar_type()}};
}

// The mask may be wider than the cache is long.
void attend(Arguments arguments, Outputs results) {
  const Tensor query = attention::with_contiguous_rows(arguments[kQuery].toTensor()),
               given = tensor_in(arguments[kMask]),
               mask = given.defined() && given.is_neg() ? densely(given) : given;
  const Pages pages = layer_for(kAttention, arguments[kLayer].toInt(), query, false).pages();
  MYOPS_CHECK(kAttention, pages.layout.value_size == pages.layout.key_size,
              "keys and values must have one size");
  MYOPS_CHECK(kAttention, !mask.defined() || mask.size(3) == 1 || mask.size(3) >= pages.end,
              "the mask has ", mask.size(3), " keys, but the cache ", pages.end);
  const Tensor sinks = densely(tensor_in(arguments[kSinks]));
  PagedAttention job{attention::job_for(query, pages.layout.heads, pages.end, mask, results[0])};
  job.softcap = arguments[kSoftcap].toOptional<double>().value_or(0);
  job.sinks = sinks.defined() ? sinks.const_data_ptr<float>() : nullptr;
  job.scale = arguments[kScale].toOptional<double>().value_or(job.scale);
  cpu::attend(job, pages);
}

void define_operator(torch::Library& library, const char* name, const char* arguments,
                     RoutedKernel kernel) {
  const std::string schema = c10::str(name, "(", arguments, ") -> Tensor");
  define(library, fused_record(name, routed_overload(name, schema, kernel)));
}

}  // namespace

void check_keys_and_values(const char* name, const Tensor& keys, const Tensor& values) {
  check_heads(name, keys), check_heads(name, values);
  check_tensors(name, {keys, values});
  MYOPS_CHECK(name,
              keys.scalar_type() == values.scalar_type() &&
                  expect_equal(keys.sym_sizes().slice(0, 3), values.sym_sizes().slice(0, 3)),
              "keys of size ", keys.sym_sizes(), " do not fit values of size ", values.sym_sizes());
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define_operator(library, kAppend, "Tensor keys, Tensor values, int layer",
                  {accept_append, append});
  define_operator(library, kRead, "Tensor after, int layer, bool are_values, SymInt[] size",
                  {accept_read, read});
  define_operator(library, kAttention,
                  "Tensor query, Tensor after, int layer, Tensor? mask, float? scale, float? "
                  "softcap=None, Tensor? sinks=None",
                  {accept_attention, attend});
}

}  // namespace myops
