// ragged_attention: self-attention over the tokens that locate_tokens has chosen.
#include <ATen/OpMathType.h>

#include "cpu/attention/attention.h"
#include "ops/attention/job.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/packed/weight.h"

namespace myops::attention {
namespace {

using at::Tensor;

constexpr const char* kRagged = "ragged_attention";
constexpr const char* kOutOfOrder = "starts and positions do not describe the tokens in order";

enum Argument { kQuery, kKey, kValue, kMask, kStarts, kPositions, kScale };

Sequences sequences_of(Arguments arguments) {
  const Tensor& starts = arguments[kStarts].toTensor();
  return {starts.numel() - 1, starts.const_data_ptr<int64_t>(),
          arguments[kPositions].toTensor().const_data_ptr<int64_t>()};
}

bool are_in_order(const Sequences& sequences, int64_t tokens, int64_t length) {
  const auto [count, starts, positions] = sequences;
  if (starts[0] != 0 || starts[count] != tokens || !std::is_sorted(starts, starts + count + 1))
    return false;
  for (int64_t sequence = 0; sequence < count; ++sequence) {
    int64_t last = -1;
    for (int64_t row = starts[sequence]; row < starts[sequence + 1]; last = positions[row++]) {
      if (positions[row] <= last || positions[row] >= length) return false;
    }
  }
  return true;
}

Layouts accept(Arguments arguments) {
  const Tensor &query = arguments[kQuery].toTensor(), &key = arguments[kKey].toTensor(),
               &mask = arguments[kMask].toTensor(), &starts = arguments[kStarts].toTensor(),
               &positions = arguments[kPositions].toTensor();
  check_float(kRagged, query.scalar_type());
  check_alike(kRagged, key, "value", arguments[kValue].toTensor());
  MYOPS_CHECK(kRagged, query.dim() == 4 && key.dim() == 4 && mask.dim() == 4,
              "query, key and mask must have 4 dimensions");
  const c10::SymIntArrayRef q = query.sym_sizes(), k = key.sym_sizes();
  MYOPS_CHECK(kRagged,
              key.scalar_type() == query.scalar_type() && known_less(0, k[1]) &&
                  expect_equal({q[0], k[0], k[2], k[3], q[1] % k[1]}, {1, 1, q[2], q[3], 0}),
              "query of size ", q, " and key of size ", k, " must be one batch of the same tokens");
  for (const Tensor* list : {&starts, &positions}) {
    MYOPS_CHECK(kRagged,
                list->dim() == 1 && list->scalar_type() == at::kLong &&
                    (list->is_meta() || (list->is_contiguous() && !list->is_neg())),
                "starts and positions must be contiguous vectors of int64");
  }
  MYOPS_CHECK(kRagged,
              mask.scalar_type() == at::kFloat || mask.scalar_type() == query.scalar_type(),
              "the mask must have the query's dtype, or float32");
  if (!query.is_meta()) {
    const int64_t length = mask.size(3);
    MYOPS_CHECK(kRagged, starts.numel() > 0 && positions.numel() == query.size(2), kOutOfOrder);
    check_expands(kRagged, mask, {starts.numel() - 1, q[1], length, length}, false);
  }
  const c10::SymInt row = q[1] * q[3];
  return {{c10::SymDimVector(q), {q[2] * row, q[3], row, 1}, query.scalar_type()}};
}

void compute(Arguments arguments, c10::ArrayRef<Tensor> results) {
  // Here, since a recorded call has other values each time.
  MYOPS_CHECK(kRagged,
              are_in_order(sequences_of(arguments), results[0].size(2),
                           arguments[kMask].toTensor().size(3)),
              kOutOfOrder);
  if (results[0].numel() == 0) return;
  const auto rows = [&](Argument place) {
    return with_contiguous_rows(arguments[place].toTensor());
  };
  const Tensor query = rows(kQuery), key = rows(kKey), value = rows(kValue),
               &given = arguments[kMask].toTensor(), mask = given.is_neg() ? densely(given) : given;
  const Tensor logsumexp = allocate_scratch(query.sizes().slice(0, 3), {},
                                            at::toOpMathType(query.scalar_type()), at::kCPU);
  Attention job = job_for(query, key, value, mask, results[0], logsumexp);
  job.scale = arguments[kScale].toOptional<double>().value_or(job.scale);
  cpu::attend(job, sequences_of(arguments));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define_with_int16_twin(
      library,
      fused_record(kRagged, routed_overload(kRagged,
                                            "ragged_attention(Tensor query, Tensor key, Tensor "
                                            "value, Tensor mask, Tensor starts, Tensor "
                                            "positions, float? scale) -> Tensor",
                                            {accept, compute})));
}

}  // namespace myops::attention
