// locate_tokens: which positions of a padded batch are computed, and in which rows.
#include <torch/library.h>

#include "ops/common/allocation.h"
#include "ops/common/checks.h"

namespace myops {
namespace {

constexpr const char* kName = "locate_tokens";

// Those that `mask` shows, and those in `always`. If the latter are read from a sequence that shows
// nothing, they depend on all of it. Gives each row's sequence and position, each sequence's first
// row, and each position's row or -1.
std::vector<at::Tensor> locate_tokens(const at::Tensor& mask, at::IntArrayRef always) {
  MYOPS_CHECK(kName, mask.dim() == 2, "the mask must be a matrix, but its size is ", mask.sizes());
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

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("locate_tokens(Tensor mask, int[] always) -> Tensor[]",
              torch::dispatch(c10::DispatchKey::CPU, locate_tokens));
}

}  // namespace myops
