// packed_embedding_bag: nn.functional.embedding_bag of a packed table, with one-dimensional
// indices.
#include "core/bags.h"

#include "cpu/formats/format.h"
#include "ops/packed/rows.h"
#include "ops/packed/weight.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char* kName = "packed_embedding_bag";

enum Argument {
  kTable,
  kRows,
  kLength,
  kType,
  kIndices,
  kOffsets,
  kMode,
  kFactors,
  kHasEnd,
  kPadding
};

Layouts accept(Arguments arguments) {
  const Tensor &table = arguments[kTable].toTensor(), &indices = arguments[kIndices].toTensor(),
               &offsets = arguments[kOffsets].toTensor(), factors = tensor_in(arguments[kFactors]);
  const at::ScalarType type = arguments[kType].toScalarType();
  const int64_t mode = arguments[kMode].toInt(), has_end = arguments[kHasEnd].toBool();
  check_weight(kName, table, {arguments[kRows].toInt(), arguments[kLength].toInt()}, type);
  check_indices(kName, "indices", indices, table.device());
  check_indices(kName, "offsets", offsets, table.device());
  MYOPS_CHECK(kName, indices.dim() == 1 && offsets.dim() == 1,
              "indices and offsets must be vectors");
  MYOPS_CHECK(kName, !known_less(offsets.sym_size(0), has_end),
              "include_last_offset needs at least one offset");
  MYOPS_CHECK(kName, mode >= 0 && mode <= static_cast<int>(BagMode::Max), "there is no mode ",
              mode);
  if (factors.defined()) {
    MYOPS_CHECK(kName, mode == static_cast<int>(BagMode::Sum),
                "per_sample_weights need mode='sum'");
    MYOPS_CHECK(
        kName,
        factors.scalar_type() == type && expect_equal(factors.sym_sizes(), indices.sym_sizes()),
        "per_sample_weights must be ", type, " of size ", indices.sym_sizes(), ", but got ",
        factors.scalar_type(), " of size ", factors.sym_sizes());
  }
  return {{{offsets.sym_size(0) - has_end, arguments[kLength].toInt()}, {}, type}};
}

void compute(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const Tensor &out = results[0], given = plain_indices(arguments[kIndices].toTensor()),
               offsets = plain_indices(arguments[kOffsets].toTensor());
  const Weight table = read_weight(kName, arguments[kTable].toTensor(),
                                   {arguments[kRows].toInt(), out.size(1)}, out.scalar_type());
  MYOPS_CHECK(kName, table.nr == 1, "the weight was not packed as a table");
  const int64_t *const first = offsets.const_data_ptr<int64_t>(), count = given.numel();
  std::vector<int64_t> starts(first, first + offsets.numel());
  if (!arguments[kHasEnd].toBool()) starts.push_back(count);
  MYOPS_CHECK(kName,
              out.size(0) == 0 ||
                  (starts[0] == 0 && std::ranges::is_sorted(starts) && starts.back() <= count),
              "offsets must start at 0, and rise to at most the number of indices, ", count);
  check_range(kName, given, table.n);
  if (out.numel() == 0) return;
  Tensor factors = tensor_in(arguments[kFactors]);
  if (factors.defined()) factors = factors.resolve_neg().to(at::kDouble).contiguous();
  cpu::combine({Rows(out, out.sizes()), out.size(0), table.k, table.panel(0), table.col_bytes,
                table.format, table.balance, given.const_data_ptr<int64_t>(), starts.data(),
                factors.defined() ? factors.const_data_ptr<double>() : nullptr,
                static_cast<BagMode>(arguments[kMode].toInt()), arguments[kPadding].toInt()});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library,
         fused_record(
             kName, routed_overload(
                        kName,
                        "packed_embedding_bag(Tensor table, int rows, int length, ScalarType "
                        "dtype, Tensor indices, Tensor offsets, int mode, Tensor? "
                        "per_sample_weights, bool include_last_offset, int padding_idx) -> Tensor",
                        {accept, compute})));
}

}  // namespace myops
