// The Autograd kernel of every overload: records the call for backward, and computes its tangent.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/real.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "ops/autograd/derivative.h"
#include "ops/common/checks.h"

namespace myops::autograd {
namespace {

namespace engine = torch::autograd;
using at::Tensor;

// torch 2.11 holds nodes by shared_ptr, later versions by intrusive_ptr.
using NodePointer = decltype(engine::Edge::function);

template <class T, class Pointer = NodePointer, class... Given>
auto make_node(Given&&... given) {
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<engine::Node>>) {
    return std::make_shared<T>(std::forward<Given>(given)...);
  } else {
    return c10::make_intrusive<T>(std::forward<Given>(given)...);
  }
}

struct Operator {
  std::string name;
  Form form;
  const Derivative* derivative;

  void check_differentiable() const {
    MYOPS_CHECK_AS(NotImplementedError, name, derivative != nullptr,
                   "the derivative is not implemented");
  }
};

const Derivative* derivative_of(const Overload& overload) {
  static const Derivatives table = [] {
    Derivatives all;
    add_pointwise_derivatives(all);
    add_linear_derivatives(all);
    return all;
  }();
  const auto found = table.find(overload.name);
  return found == table.end() ? nullptr : &found->second;
}

bool is_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

Point point_of(Arguments arguments) {
  Point point;
  for (const c10::IValue& argument : arguments) {
    for (const c10::IValue& value :
         argument.isTensorList() ? argument.toListRef() : Arguments(argument)) {
      point.arguments.push_back(value.isTensor() && !is_tensor(value) ? c10::IValue() : value);
      point.sizes.emplace_back(is_tensor(value) ? value.toTensor().sym_sizes()
                                                : c10::SymIntArrayRef());
    }
  }
  return point;
}

class Backward final : public engine::Node {
 public:
  Backward(const Operator& op, Point point)
      : op_(op), point_(std::move(point)), saved_(point_.arguments.size()) {
    engine::edge_list edges;
    for (size_t i = 0; i < point_.arguments.size(); ++i) {
      const bool is_wanted = is_tensor(point_.arguments[i]) && point_.tensor(i).requires_grad();
      edges.push_back(is_wanted ? engine::impl::gradient_edge(point_.tensor(i)) : engine::Edge());
      is_complex_.push_back(is_wanted && point_.tensor(i).is_complex());
      if (is_wanted && op.derivative && i < op.derivative->reads.size())
        reads_ |= op.derivative->reads[i];
    }
    set_next_edges(std::move(edges));
  }

  // Before the call, which may overwrite `overwritten`.
  void save_arguments(const Tensor& overwritten) {
    for (size_t i = 0; i < saved_.size(); ++i) {
      if (!is_tensor(point_.arguments[i])) continue;
      const Tensor tensor = std::exchange(point_.arguments[i], Tensor()).toTensor();
      if (i >= 3 || !(reads_ >> i & 1)) continue;
      const bool is_lost =
          overwritten.defined() &&
          (tensor.is_same(overwritten) ||
           (tensor.has_storage() && overwritten.has_storage() && tensor.is_alias_of(overwritten)));
      saved_[i] = engine::SavedVariable(is_lost ? tensor.clone() : tensor, /*is_output=*/false);
    }
  }

  void save_result(const Tensor& result) {
    point_.type = result.scalar_type();
    if (reads_ & kResult)
      result_ = engine::SavedVariable(result, /*is_output=*/true,
                                      op_.form == Form::InPlace && result.is_view());
  }

  std::string name() const override { return "myops::" + op_.name + "_backward"; }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (engine::SavedVariable& saved : saved_) saved.reset_data();
    result_.reset_data();
  }

 private:
  engine::variable_list apply(engine::variable_list&& incoming) override {
    op_.check_differentiable();
    if (!incoming[0].defined()) return engine::variable_list(saved_.size());
    const std::lock_guard lock(mutex_);
    Point point = point_;
    std::vector<bool> wanted;
    for (size_t i = 0; i < saved_.size(); ++i) {
      if (point.arguments[i].isTensor()) point.arguments[i] = saved_[i].unpack();
      wanted.push_back(task_should_compute_output(i));
    }
    point.result = result_.unpack(getptr());
    Gradients gradients = op_.derivative->backward(point, incoming[0], wanted);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].defined() && gradients[i].is_complex() && !is_complex_[i])
        gradients[i] = at::real(gradients[i]);
    }
    return gradients;
  }

  const Operator op_;
  Point point_;
  std::vector<engine::SavedVariable> saved_;
  engine::SavedVariable result_;
  std::vector<bool> is_complex_;
  unsigned reads_ = 0;
};

// Forward mode: takes the arguments apart before the call, and sets the tangent after it.
class Tangents {
 public:
  Tangents(const Operator& op, Point point) : op_(op), point_(std::move(point)) {
    op.check_differentiable();
    for (c10::IValue& argument : point_.arguments) {
      tangents_.push_back(is_tensor(argument) ? argument.toTensor()._fw_grad(0) : Tensor());
      if (!is_tensor(argument)) continue;
      if (tangents_.back().defined()) argument = argument.toTensor()._fw_primal(0);
      // Any of them may be an alias of self, and what self held is needed afterwards.
      if (op.form != Form::InPlace) continue;
      argument = argument.toTensor().clone();
      if (tangents_.back().defined()) tangents_.back() = tangents_.back().clone();
    }
  }

  void attach_to(const Tensor& result) {
    const Tensor old = result._fw_grad(0);
    point_.result = old.defined() ? result._fw_primal(0) : result;
    point_.type = result.scalar_type();
    Tensor tangent = op_.derivative->forward(point_, tangents_);
    if (tangent.is_complex() && !result.is_complex()) tangent = at::real(tangent);
    if (old.defined()) {
      old.copy_(tangent);
    } else {
      // The copy keeps a later in-place change of the result away from an argument's tangent.
      result._set_fw_grad(tangent.expand_as(result).to(point_.type, false, /*copy=*/true), 0,
                          op_.form == Form::InPlace);
    }
  }

 private:
  const Operator& op_;
  Point point_;
  std::vector<Tensor> tangents_;
};

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack& stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
}

void run(const Operator& own, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
         Stack& stack) {
  const Arguments arguments = top_of(stack, op);
  bool records = false, has_tangent = false;
  each_tensor(arguments, [&](const Tensor& tensor) {
    records = records || tensor.requires_grad();
    has_tangent = has_tangent || tensor._fw_grad(0).defined();
  });
  records = records && at::GradMode::is_enabled();
  if (!records && !has_tangent) return run_below_autograd(op, keys, stack);

  MYOPS_CHECK(own.name, !records || own.form != Form::Out,
              "functions with out=... arguments don't support automatic differentiation, but one "
              "of the arguments requires grad.");
  MYOPS_CHECK_AS(NotImplementedError, own.name, own.form != Form::Out,
                 "forward AD is not supported with out=");
  const Tensor overwritten = own.form == Form::InPlace ? arguments[0].toTensor() : Tensor();
  if (overwritten.defined()) engine::check_inplace(overwritten, records);
  std::optional<Tangents> tangents;
  if (has_tangent) tangents.emplace(own, point_of(arguments));
  decltype(make_node<Backward>(own, Point())) node;
  if (records) {
    node = make_node<Backward>(own, point_of(arguments));
    node->save_arguments(overwritten);
  }

  run_below_autograd(op, keys, stack);
  if (overwritten.defined()) stack.back() = overwritten;
  const Tensor& result = stack.back().toTensor();
  if (!engine::isDifferentiableType(result.scalar_type())) return;
  if (node && overwritten.defined()) engine::rebase_history(result, node);
  if (node && !overwritten.defined()) engine::set_history(result, node);
  if (tangents) tangents->attach_to(result);
  if (node) node->save_result(result);
}

void count_version(Form form, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                   Stack& stack) {
  const Tensor written = (form == Form::Out ? stack.back() : top_of(stack, op).front()).toTensor();
  MYOPS_CHECK(operator_of(op.schema().name()),
              !written.is_inference() || c10::InferenceMode::is_enabled(),
              "Inplace update to inference tensor outside InferenceMode is not allowed.");
  {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  }
  engine::increment_version(written);
  stack.back() = written;
}

}  // namespace

Derivative from_shares(std::array<unsigned, 3> reads, Share backward, Share forward) {
  return {reads,
          [backward](const Point& point, const Tensor& gradient, const std::vector<bool>& wanted) {
            Gradients gradients(wanted.size());
            for (size_t i = 0; i < wanted.size(); ++i) {
              if (wanted[i]) gradients[i] = backward(point, i, gradient);
            }
            return gradients;
          },
          [forward](const Point& point, const std::vector<Tensor>& tangents) {
            Tensor sum;
            for (size_t i = 0; i < tangents.size(); ++i) {
              if (!tangents[i].defined()) continue;
              const Tensor share = forward(point, i, tangents[i]);
              sum = sum.defined() ? apply("add", sum, share) : share;
            }
            return sum;
          }};
}

}  // namespace myops::autograd

namespace myops {

void register_autograd(const Overload& overload) {
  const autograd::Operator own{overload.name, overload.form, autograd::derivative_of(overload)};
  overload.intercept(c10::DispatchKey::Autograd,
                     [own](const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack& stack) {
                       autograd::run(own, op, keys, stack);
                     });
  if (overload.form == Form::Functional) return;
  overload.intercept(
      c10::DispatchKey::ADInplaceOrView,
      [form = overload.form](const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             Stack& stack) { autograd::count_version(form, op, keys, stack); });
}

}  // namespace myops
