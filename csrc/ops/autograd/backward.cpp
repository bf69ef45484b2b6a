#include "ops/autograd/backward.h"

#include <ATen/ops/real.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

namespace myops::autograd {
namespace {

using at::Tensor;
namespace compiled = torch::dynamo::autograd;

Gradients gradients_of(const Record& record, const SavedCall& call, const Tensor& incoming,
                       const std::vector<bool>& wanted, const std::vector<bool>& is_complex) {
  const Derivative& derivative = derivative_of(record);
  if (!incoming.defined()) return Gradients(wanted.size());
  Gradients gradients = derivative.backward(call, incoming, wanted);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined() && gradients[i].is_complex() && !is_complex[i])
      gradients[i] = at::real(gradients[i]);
  }
  return gradients;
}

// Moves a call's tensors and sizes, which vary between runs of a compiled graph, into a list.
struct Varying {
  compiled::PackedArgs values;
  std::vector<at::TypePtr> types;

  explicit Varying(SavedCall& call) {
    add(std::exchange(call.result, Tensor()));
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      if (!call.arguments[i].isTensor()) continue;
      add(std::exchange(call.arguments[i], Tensor()).toTensor());
      add(std::vector<c10::SymInt>(call.sizes[i].begin(), call.sizes[i].end()));
      call.sizes[i].clear();
    }
  }

  static SavedCall put_back(SavedCall call, compiled::PackedArgs values) {
    call.result = values.unpack<Tensor>();
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      if (!call.arguments[i].isTensor()) continue;
      call.arguments[i] = values.unpack<Tensor>();
      call.sizes[i] = c10::SymDimVector(values.unpack<std::vector<c10::SymInt>>());
    }
    return call;
  }

  template <class T>
  void add(const T& value) {
    values.pack(value);
    types.push_back(compiled::IValuePacker<T>::packed_type());
  }
};

}  // namespace

const Derivative& derivative_of(const Record& record) {
  MYOPS_CHECK_AS(NotImplementedError, record.name, record.transforms->derivative,
                 "the derivative is not implemented");
  return *record.transforms->derivative;
}

Backward::Backward(const Definition& own, SavedCall call)
    : own_(own), call_(std::move(call)), saved_(call_.arguments.size()) {
  const std::optional<Derivative>& derivative = own.record.transforms->derivative;
  engine::edge_list edges;
  for (size_t i = 0; i < call_.arguments.size(); ++i) {
    const bool is_wanted = is_tensor(call_.arguments[i]) && call_.tensor(i).requires_grad();
    edges.push_back(is_wanted ? engine::impl::gradient_edge(call_.tensor(i)) : engine::Edge());
    is_complex_.push_back(is_wanted && call_.tensor(i).is_complex());
    if (is_wanted && derivative && i < derivative->reads.size()) reads_ |= derivative->reads[i];
  }
  set_next_edges(std::move(edges));
}

void Backward::save_arguments(const Tensor& overwritten) {
  for (size_t i = 0; i < saved_.size(); ++i) {
    if (!is_tensor(call_.arguments[i])) continue;
    const Tensor tensor = std::exchange(call_.arguments[i], Tensor()).toTensor();
    if (i >= 3 || !(reads_ >> i & 1)) continue;
    const bool is_lost =
        overwritten.defined() &&
        (tensor.is_same(overwritten) ||
         (tensor.has_storage() && overwritten.has_storage() && tensor.is_alias_of(overwritten)));
    saved_[i] = engine::SavedVariable(is_lost ? tensor.clone() : tensor, /*is_output=*/false);
  }
}

void Backward::save_result(const Tensor& result) {
  call_.type = result.scalar_type();
  if (reads_ & kResult)
    result_ = engine::SavedVariable(result, /*is_output=*/true,
                                    own_.form == Form::InPlace && result.is_view());
}

std::string Backward::name() const {
  return c10::str("myops::", own_.record.name, "_backward");
}

void Backward::release_variables() {
  const std::lock_guard lock(mutex_);
  for (engine::SavedVariable& saved : saved_) saved.reset_data();
  result_.reset_data();
}

SavedCall Backward::unpacked() {
  const std::lock_guard lock(mutex_);
  SavedCall call = call_;
  for (size_t i = 0; i < saved_.size(); ++i) {
    if (call.arguments[i].isTensor()) call.arguments[i] = saved_[i].unpack();
  }
  call.result = result_.unpack(getptr());
  return call;
}

std::vector<bool> Backward::wanted() const {
  std::vector<bool> wanted;
  for (size_t i = 0; i < saved_.size(); ++i) wanted.push_back(task_should_compute_output(i));
  return wanted;
}

engine::variable_list Backward::apply(engine::variable_list&& incoming) {
  return gradients_of(own_.record, unpacked(), incoming[0], wanted(), is_complex_);
}

void Backward::compiled_args(compiled::CompiledNodeArgs& key) const {
  key.collect(c10::toString(own_.op.operator_name()));
  key.collect(call_.type);
  key.collect(result_, /*is_output=*/true);
  for (size_t i = 0; i < saved_.size(); ++i) {
    const c10::IValue& argument = call_.arguments[i];
    key.collect(argument.tagKind());
    key.collect(bool{is_complex_[i]});
    key.collect(saved_[i], /*is_output=*/false);
    if (argument.isTensor()) {
      key.collect(c10::SymIntArrayRef(call_.sizes[i]));
    } else if (argument.isScalar()) {
      key.collect(argument.toScalar());
    } else if (argument.isString()) {
      key.collect(argument.toStringRef());
    }
  }
}

engine::variable_list Backward::apply_with_saved(const engine::variable_list& incoming,
                                                 compiled::SwapSavedVariables& swap) {
  swap.before(result_);
  swap.before(saved_);
  swap.before(call_.sizes);
  SavedCall fixed = unpacked();
  swap.after(result_);
  swap.after(saved_);
  swap.after(call_.sizes);

  const Varying varying(fixed);
  const auto function = [&record = own_.record, fixed, wanted = wanted(), is_complex = is_complex_](
                            const engine::variable_list& gradients,
                            const std::vector<c10::IValue>& values) {
    return gradients_of(record, Varying::put_back(fixed, compiled::PackedArgs(values)),
                        gradients[0], wanted, is_complex);
  };
  const auto& python = compiled::getPyCompilerInterface();
  const std::string bound = python->bind_function(
      swap.get_py_compiler(), c10::str("myops_", own_.record.name, "_backward"), function,
      varying.types, /*is_custom_function=*/true, /*is_traceable=*/true);
  using Metadata = std::vector<std::optional<engine::InputMetadata>>;
  return python->call_function(
      swap.get_py_compiler(), "apply_functional", bound, incoming, varying.values.vec(),
      compiled::IValuePacker<Metadata>::pack(compiled::get_input_metadata(next_edges())));
}

}  // namespace myops::autograd
