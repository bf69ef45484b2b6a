// The node that a call leaves in the backward graph.
#pragma once

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "ops/record/record.h"

namespace myops::autograd {

namespace engine = torch::autograd;

inline bool is_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

// Raises if the record has none.
const Derivative& derivative_of(const Record& record);

class Backward final : public engine::Node {
 public:
  Backward(const Definition& own, SavedCall call);

  // Before the call, which may overwrite `overwritten`.
  void save_arguments(const at::Tensor& overwritten);
  void save_result(const at::Tensor& result);

  std::string name() const override;
  void release_variables() override;

  // For compiled autograd: what tells two nodes apart, and the node as a function in its graph.
  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& key) const override;
  engine::variable_list apply_with_saved(
      const engine::variable_list& incoming,
      torch::dynamo::autograd::SwapSavedVariables& swap) override;

 private:
  engine::variable_list apply(engine::variable_list&& incoming) override;

  SavedCall unpacked();
  std::vector<bool> wanted() const;

  const Definition& own_;
  SavedCall call_;
  std::vector<engine::SavedVariable> saved_;
  engine::SavedVariable result_;
  std::vector<bool> is_complex_;
  unsigned reads_ = 0;
};

}  // namespace myops::autograd
