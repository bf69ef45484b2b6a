// vmap: each call becomes one call on tensors that have the batch as their first dimension.
#include <ATen/functorch/PlumbingHelper.h>
#include <ATen/native/TypeProperties.h>

#include "ops/cat.h"
#include "ops/common/product.h"
#include "ops/transforms/calls.h"

namespace myops {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

struct Batch {
  const c10::OperatorHandle& op;
  Arguments arguments;
  int64_t level;
  c10::SymInt size;

  bool has(const Tensor& tensor) const { return at::functorch::isBatchedAtLevel(tensor, level); }

  // With the batch first, of size 1 if the tensor lacks it, and then at least `dims` dimensions.
  Tensor front(const Tensor& tensor, int64_t dims = 0) const {
    const auto [value, dim] = at::functorch::unwrapTensorAtLevel(tensor, level);
    Tensor moved = dim ? value.movedim(*dim, 0) : value.unsqueeze(0);
    while (moved.dim() <= dims) moved = moved.unsqueeze(1);
    return moved;
  }

  Tensor expanded(const Tensor& tensor, int64_t dims = 0) const {
    const Tensor moved = front(tensor, dims);
    c10::SymDimVector sizes(moved.sym_sizes());
    sizes[0] = size;
    return moved.expand_symint(sizes);
  }

  Tensor operator[](size_t index) const { return expanded(arguments[index].toTensor()); }
};

// The batched result of a functional overload.
using Rule = Tensor (*)(const Batch&);

Tensor elementwise(const Batch& batch) {
  int64_t dims = 0;
  at::native::ResultTypeState promotion;
  each_tensor(batch.arguments, [&](const Tensor& tensor) {
    dims = std::max(dims, tensor.dim());
    promotion = at::native::update_result_type_state(tensor, promotion);
  });
  const at::ScalarType type = at::native::result_type(promotion);
  return call(batch.op, with_tensors(batch.arguments, [&](const Tensor& tensor) {
                // Gaining a dimension must not change a tensor's say in the result's dtype.
                const bool is_recast = tensor.dim() == 0 && (batch.has(tensor) || dims == 0);
                const Tensor physical = batch.has(tensor) ? batch.front(tensor, dims) : tensor;
                return is_recast ? physical.to(type) : physical;
              }));
}

Tensor fill(const Batch& batch) {
  if (!batch.arguments[1].isTensor()) return call(batch.op, {batch[0], batch.arguments[1]});
  const Tensor &value = batch.arguments[1].toTensor(), self = batch[0];
  if (value.dim() != 0 || !batch.has(value))
    return call(batch.op, {self, batch.has(value) ? batch[1] : value});
  return batch.front(value, self.dim() - 1).to(self.options()).expand_as(self).clone();
}

Tensor cat(const Batch& batch) {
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

Tensor match(const Batch& batch) {
  return call("_myops::match_batches", "",
              {as_rows(batch[0], 1), as_rows(batch[1], 1), batch.arguments[2]});
}

Tensor match_batches(const Batch& batch) {
  const Tensor first = batch[0];
  return call(batch.op, {first.flatten(0, 1), batch[1].flatten(0, 1), batch.arguments[2]})
      .unflatten_symint(0, first.sym_sizes().slice(0, 2));
}

// Every product becomes baddbmm or bmm. The dimensions are those of the factors and the result.
template <int First, int Second, int Result>
Tensor product(const Batch& batch) {
  const bool adds_self = batch.op.schema().arguments().back().name() == "alpha";
  Tensor a = batch[adds_self], b = batch[adds_self + 1];
  MYOPS_CHECK(operator_of(batch.op.schema().name()), a.dim() == First + 1 && b.dim() == Second + 1,
              "expected factors with ", First, " and ", Second, " dimensions, but got sizes ",
              a.sym_sizes().slice(1), " and ", b.sym_sizes().slice(1));
  Tensor self = adds_self ? batch.expanded(batch.arguments[0].toTensor(), Result) : Tensor();
  const c10::SymInt inner_batches = a.sym_size(1);
  if (Result == 1) {
    b = b.unsqueeze(2);
    if (adds_self) self = self.unsqueeze(-1);
  } else if (First == 3) {
    a = Result == 3 ? a.flatten(0, 1) : a.transpose(1, 2).flatten(2);
    b = Result == 3 ? b.flatten(0, 1) : b.flatten(1, 2);
    if (Result == 3 && adds_self)
      self = self.expand_symint({-1, inner_batches, -1, -1}).flatten(0, 1);
  }
  Stack physical = batch.arguments.vec();
  if (adds_self) physical[0] = self;
  physical[adds_self] = a;
  physical[adds_self + 1] = b;
  const Tensor result = call(adds_self ? "myops::baddbmm" : "myops::bmm",
                             batch.op.schema().overload_name().c_str(), std::move(physical));
  return Result == 1   ? result.squeeze(2)
         : Result == 3 ? result.unflatten_symint(0, {batch.size, inner_batches})
                       : result;
}

Tensor addr(const Batch& batch) {
  const Tensor self = batch.front(batch.arguments[0].toTensor(), 2), column = batch[1],
               row = batch[2];
  MYOPS_CHECK("addr", column.dim() == 2 && row.dim() == 2, "Expected 1-D vec1 and vec2");
  const at::ScalarType type =
      at::native::result_type(std::vector{batch.arguments[0].toTensor(), column, row});
  const at::ScalarType summed = type == at::kBool ? at::kInt : type;
  return call("myops::baddbmm", "",
              {self.to(summed), column.to(summed).unsqueeze(2), row.to(summed).unsqueeze(1),
               batch.arguments[3], batch.arguments[4]})
      .to(type);
}

Rule rule_of(const std::string& name) {
  static const std::unordered_map<std::string, Rule> rules = {{"mm", product<2, 2, 2>},
                                                              {"addmm", product<2, 2, 2>},
                                                              {"mv", product<2, 1, 1>},
                                                              {"addmv", product<2, 1, 1>},
                                                              {"bmm", product<3, 3, 3>},
                                                              {"baddbmm", product<3, 3, 3>},
                                                              {"addbmm", product<3, 3, 2>},
                                                              {"addr", addr},
                                                              {"match", match},
                                                              {"match_batches", match_batches},
                                                              {"cat", cat},
                                                              {"fill", fill}};
  const auto found = rules.find(name);
  return found == rules.end() ? elementwise : found->second;
}

void run_rule(Rule rule, const c10::OperatorHandle& op, Stack& stack) {
  const auto layer = at::functorch::maybeCurrentDynamicLayer();
  TORCH_CHECK(layer.has_value(), op.schema().name(),
              ": a tensor has escaped from the function given to vmap");
  const Batch batch{op, top_of(stack, op), layer->layerId(), layer->batchSize()};
  bool is_batched = false;
  each_tensor(batch.arguments,
              [&](const Tensor& tensor) { is_batched = is_batched || batch.has(tensor); });
  if (is_batched && op.schema().is_mutable()) return mutate_through_functional(op, stack);
  const c10::impl::ExcludeDispatchKeyGuard guard(Key::FuncTorchBatched);
  if (!is_batched) return op.callBoxed(stack);
  replace_arguments(stack, op, at::functorch::makeBatched(rule(batch), 0, batch.level));
}

// A random operator must hear of vmap even if none of its arguments is batched.
void draw_under_vmap(const c10::OperatorHandle& op, c10::DispatchKeySet, Stack& stack) {
  using at::functorch::RandomnessType;
  const auto layer = at::functorch::maybeCurrentDynamicLayer();
  MYOPS_CHECK(
      "normal", layer->randomness() != RandomnessType::Error,
      "vmap: called random operation while in randomness error mode. Please either use the 'same' "
      "or "
      "'different' randomness flags on vmap or perform the randomness operation out of vmap");
  if (op.schema().is_mutable()) return mutate_through_functional(op, stack);
  const c10::impl::ExcludeDispatchKeyGuard guard(
      c10::DispatchKeySet({Key::FuncTorchVmapMode, Key::FuncTorchBatched}));
  const Batch batch{op, top_of(stack, op), layer->layerId(), layer->batchSize()};
  const bool differs = layer->randomness() == RandomnessType::Different;
  const Tensor all = batch[0];
  Stack physical = batch.arguments.vec();
  physical[0] = differs ? all : all.new_empty_symint(all.sym_sizes().slice(1));
  const Tensor drawn = call(op, std::move(physical));
  replace_arguments(stack, op, differs ? at::functorch::makeBatched(drawn, 0, batch.level) : drawn);
}

}  // namespace

void register_batching(const Overload& overload) {
  // Nothing about `empty` depends on a sample, and vmap takes no sparse tensors.
  if (overload.name == "empty" || overload.name == "sspaddmm") return;
  if (overload.name == "normal") overload.intercept(Key::FuncTorchVmapMode, &draw_under_vmap);
  overload.intercept(Key::FuncTorchBatched, [rule = rule_of(overload.name)](
                                                const c10::OperatorHandle& op, c10::DispatchKeySet,
                                                Stack& stack) { run_rule(rule, op, stack); });
}

}  // namespace myops
