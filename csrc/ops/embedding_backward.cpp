// embedding_dense_backward: each row of the table's gradient is a bag of the incoming rows.
#include <numeric>

#include "cpu/formats/format.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/packed/rows.h"
#include "ops/packed/weight.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char* kName = "embedding_backward";

enum Argument { kGradient, kIndices, kRows, kPadding, kScalesByCount };

Layouts accept(Arguments arguments) {
  const Tensor &gradient = arguments[kGradient].toTensor(),
               &indices = arguments[kIndices].toTensor();
  const c10::SymInt rows = arguments[kRows].toSymInt();
  check_float(kName, gradient.scalar_type());
  check_indices(kName, "indices", indices, gradient.device());
  MYOPS_CHECK(kName,
              gradient.dim() == indices.dim() + 1 &&
                  expect_equal(gradient.sym_sizes().slice(0, indices.dim()), indices.sym_sizes()),
              "grad_output of size ", gradient.sym_sizes(),
              " must have a row for each of the indices, of size ", indices.sym_sizes());
  MYOPS_CHECK(kName, !known_less(rows, 0), "a table cannot have ", rows, " rows");
  if (!indices.is_meta()) check_range(kName, plain_indices(indices), rows.expect_int());
  return {{{rows, gradient.sym_size(-1)}, {}, gradient.scalar_type()}};
}

void compute(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const Tensor& out = results[0];
  if (out.numel() == 0) return;
  const Tensor gradient = densely(arguments[kGradient].toTensor()),
               given = plain_indices(arguments[kIndices].toTensor());
  const at::IntArrayRef indices(given.const_data_ptr<int64_t>(), given.numel());
  const int64_t padding = arguments[kPadding].toInt();
  // A counting sort, which keeps each bag in order. It moves the starts down by one place.
  std::vector<int64_t> starts(out.size(0) + 2), sorted(indices.size());
  for (const int64_t row : indices) starts[row + 2] += row != padding;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != padding) sorted[starts[indices[i] + 1]++] = i;
  }
  cpu::combine({Rows(out, out.sizes()), out.size(0), out.size(1), input_data(gradient),
                out.size(1) * out.element_size(), Format::Floats, nullptr, sorted.data(),
                starts.data(), nullptr,
                arguments[kScalesByCount].toBool() ? BagMode::Mean : BagMode::Sum});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  Record record = routed_record(
      {.name = kName,
       .family = Family::Rows,
       .dims = "nd->d",
       .overloads = {routed_overload(
           kName,
           "embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, "
           "SymInt padding_idx, bool scale_grad_by_freq) -> Tensor",
           {accept, compute})},
       .validation = kAsGoodAsAten,
       .fallback = never_falls_back,
       .compiled = Compiled::ByInductor});
  record.routing.dtypes |= set_of(at::kLong) | set_of(at::kInt);
  define(library, std::move(record));
}

}  // namespace myops
