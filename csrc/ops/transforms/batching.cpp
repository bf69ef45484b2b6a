#include "ops/transforms/batching.h"

#include <ATen/OpMathType.h>
#include <ATen/native/TypeProperties.h>

namespace myops {
namespace {

using at::Tensor;
using at::functorch::RandomnessType;
using Key = c10::DispatchKey;

RandomnessType randomness() {
  return at::functorch::maybeCurrentDynamicLayer()->randomness();
}

// A random operator must hear of vmap even if none of its arguments is batched.
void run_rule(const Definition& own, Stack& stack, bool draws) {
  const char* name = own.record.name;
  const auto layer = at::functorch::maybeCurrentDynamicLayer();
  MYOPS_CHECK(name, layer.has_value(), "a tensor has escaped from the function given to vmap");
  MYOPS_CHECK(name, !draws || randomness() != RandomnessType::Error,
              "vmap: called random operation while in randomness error mode. Please either use the "
              "'same' or 'different' randomness flags on vmap or perform the randomness operation "
              "out of vmap");
  const Batch batch{name, own.op, top_of(stack, own.op), layer->layerId(), layer->batchSize()};
  bool applies = draws;
  each_tensor(batch.arguments, [&](const Tensor& tensor) { applies |= batch.has(tensor); });
  const Transforms& rules = *own.record.transforms;
  if (applies && own.form != Form::Functional) return rules.mutation(own, stack);
  const c10::DispatchKeySet batched(Key::FuncTorchBatched);
  const c10::impl::ExcludeDispatchKeyGuard guard(draws ? batched.add(Key::FuncTorchVmapMode)
                                                       : batched);
  if (!applies) return own.op.callBoxed(stack);
  const Tensor result = rules.vmap(batch);
  const bool is_shared = draws && randomness() == RandomnessType::Same;
  replace_arguments(stack, own.op,
                    is_shared ? result : at::functorch::makeBatched(result, 0, batch.level));
}

}  // namespace

Tensor batch_elementwise(const Batch& batch) {
  int64_t dims = 0;
  at::native::ResultTypeState promotion;
  each_tensor(batch.arguments, [&](const Tensor& tensor) {
    dims = std::max(dims, tensor.dim());
    promotion = at::native::update_result_type_state(tensor, promotion);
  });
  const at::ScalarType type = at::native::result_type(promotion);
  // Gaining a dimension must change neither a tensor's say in the result's dtype nor its value.
  const auto is_recast = [&](const Tensor& tensor) {
    return tensor.dim() == 0 && (batch.has(tensor) || dims == 0);
  };
  const at::ScalarType widest = set_of(type) == kIntegers ? at::kLong : at::toOpMathType(type);
  bool is_widened = false;
  each_tensor(batch.arguments, [&](const Tensor& tensor) {
    is_widened |= widest != type && is_recast(tensor) && !at::isComplexType(type) &&
                  c10::promoteTypes(tensor.scalar_type(), type) != type;
  });
  const Tensor result = call(
      batch.op, with_tensors(batch.arguments, [&](const Tensor& tensor) {
        const Tensor physical = batch.has(tensor) ? batch.front(tensor, dims) : tensor;
        return is_widened ? physical.to(widest) : is_recast(tensor) ? physical.to(type) : physical;
      }));
  return is_widened && result.scalar_type() == widest ? result.to(type) : result;
}

// One sample if all are to be the same.
Tensor batch_random(const Batch& batch) {
  const Tensor all = batch[0];
  Stack physical = batch.arguments.vec();
  physical[0] =
      randomness() == RandomnessType::Same ? all.new_empty_symint(all.sym_sizes().slice(1)) : all;
  return call(batch.op, std::move(physical));
}

void register_batching(const Registrar& registrar) {
  const Definition& own = registrar.definition;
  if (!own.record.transforms->vmap) return;
  const bool draws = own.record.family == Family::Random;
  const auto run = [&own, draws](c10::DispatchKeySet, Stack& stack) {
    run_rule(own, stack, draws);
  };
  registrar.intercept(Key::FuncTorchBatched, run);
  if (draws) registrar.intercept(Key::FuncTorchVmapMode, run);
}

}  // namespace myops
