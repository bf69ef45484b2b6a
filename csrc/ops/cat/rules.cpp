// cat's derivative and vmap rule.
#include "ops/autograd/formulas.h"
#include "ops/cat/cat.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using namespace autograd;

Gradients split_gradient(const SavedCall& p, const Tensor& gradient,
                         const std::vector<bool>& wanted) {
  Gradients gradients(wanted.size());
  c10::SymInt start = 0;
  for (size_t i = 0; i + 1 < wanted.size(); ++i) {
    const c10::SymDimVector& sizes = p.sizes[i];
    if (sizes.size() == 1 && known_equal(sizes[0], 0)) {
      if (wanted[i]) gradients[i] = gradient.new_zeros({0});
      continue;
    }
    const int64_t dim = wrapped_dim("cat", p.arguments.back().toInt(), gradient.dim());
    if (wanted[i]) gradients[i] = gradient.narrow_symint(dim, start, sizes[dim]);
    start += sizes[dim];
  }
  return gradients;
}

Tensor join_tangents(const SavedCall& p, const std::vector<Tensor>& tangents) {
  c10::List<Tensor> all;
  for (size_t i = 0; i + 1 < tangents.size(); ++i)
    all.push_back(tangents[i].defined() ? tangents[i] : at::zeros_like(p.tensor(i)));
  return call("myops::cat", "", {all, p.arguments.back()});
}

}  // namespace

Derivative cat_derivative() {
  return {{}, split_gradient, join_tangents};
}

Tensor batch_cat(const Batch& batch) {
  int64_t dims = 0;
  each_tensor(batch.arguments, [&](const Tensor& tensor) {
    MYOPS_CHECK("cat", tensor.dim() > 0, "a zero-dimensional tensor cannot be concatenated");
    dims = std::max(dims, tensor.dim());
  });
  Stack physical = with_tensors(batch.arguments, [&](const Tensor& tensor) {
    return dims > 1 && is_skipped_by_cat(tensor) ? batch.front(tensor).flatten()
                                                 : batch.expanded(tensor);
  });
  physical[1] = wrapped_dim("cat", physical[1].toInt(), dims) + 1;
  return call(batch.op, std::move(physical));
}

}  // namespace myops
