#include "ops/compiled/tokens.h"

#include "ops/common/allocation.h"

namespace myops {

std::vector<at::Tensor> locate_tokens(const at::Tensor& mask, at::IntArrayRef always) {
  const at::Tensor shown =
      (mask.scalar_type() == at::kLong ? mask : mask.to(at::kBool).to(at::kLong)).contiguous();
  const int64_t sequences = mask.size(0), length = mask.size(1);
  const auto integers = [](at::IntArrayRef sizes) {
    return allocate(sizes, {}, at::kLong, at::kCPU);
  };
  const at::Tensor starts = integers({sequences + 1}), rows = integers({sequences, length});
  int64_t *const start = starts.data_ptr<int64_t>(), *const row = rows.data_ptr<int64_t>();
  int64_t count = 0;
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    const int64_t* const is_shown = shown.const_data_ptr<int64_t>() + sequence * length;
    int64_t* const is_computed = row + sequence * length;
    const bool takes_all = !always.empty() && std::count(is_shown, is_shown + length, 0) == length;
    for (int64_t i = 0; i < length; ++i) is_computed[i] = takes_all || is_shown[i];
    for (const int64_t position : always) {
      if (-length <= position && position < length) is_computed[(position + length) % length] = 1;
    }
    start[sequence] = count;
    for (int64_t i = 0; i < length; ++i) is_computed[i] = is_computed[i] ? count++ : -1;
  }
  start[sequences] = count;
  const at::Tensor owners = integers({count}), positions = integers({count});
  int64_t *const owner = owners.data_ptr<int64_t>(), *const position =
                                                         positions.data_ptr<int64_t>();
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    for (int64_t i = 0; i < length; ++i) {
      if (const int64_t at = row[sequence * length + i]; at >= 0)
        owner[at] = sequence, position[at] = i;
    }
  }
  return {owners, positions, starts, rows};
}

}  // namespace myops
