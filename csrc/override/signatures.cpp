// The kernels that routes are registered with.
//
// A kernel with ATen's own C++ signature spares a small call the boxing, and hands a call that it
// leaves the very same references: some of ATen's kernels compare their addresses.
#include <ATen/TensorSubclassLikeUtils.h>

#include "ops/transforms/transforms.h"
#include "override/route.h"

namespace myops {
namespace {

using at::Tensor;

// Arguments that hold no reference to their tensors. Taking a tensor's second one takes the GIL.
template <size_t Count>
class Borrowed {
 public:
  template <class... Given>
  explicit Borrowed(const Given&... given) : values_{borrow(given)...} {}
  Borrowed(const Borrowed&) = delete;

  ~Borrowed() {
    for (c10::IValue& value : values_) {
      if (value.isTensor()) value.toTensor().unsafeReleaseTensorImpl();
    }
  }

  Arguments arguments() const { return values_; }

 private:
  static c10::IValue borrow(const Tensor& tensor) {
    return Tensor(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim(
        tensor.unsafeGetTensorImpl()));
  }
  static c10::IValue borrow(const std::optional<Tensor>& tensor) {
    return tensor ? borrow(*tensor) : c10::IValue();
  }
  template <class T>
  static c10::IValue borrow(const T& value) {
    return value;
  }

  c10::IValue values_[Count];
};

template <Form OwnForm, class... Parameters>
class Typed {
  using Return = std::conditional_t<OwnForm == Form::Functional, Tensor, Tensor&>;

 public:
  explicit Typed(const Route& route)
      : route_(route), theirs_(route.theirs.typed<Return(Parameters...)>()) {}

  Return operator()(c10::DispatchKeySet keys, Parameters... given) const {
    // Another thread may free this kernel during the call.
    const Route& route = route_;
    const auto theirs = theirs_;
    keys = keys & kBelowRoutes;
    Attempt attempt;
    if (!route.concerns(keys) ||
        !route.take(keys, Borrowed<sizeof...(given)>(given...).arguments(), attempt)) {
      return theirs.redispatch(keys, given...);
    }
    if constexpr (OwnForm == Form::Functional)
      return std::move(attempt.results[0]);
    else
      return std::get<OwnForm == Form::Out ? sizeof...(given) - 1 : 0>(std::tie(given...));
  }

  static torch::CppFunction kernel(const Route& route) { return torch::CppFunction(Typed(route)); }

 private:
  const Route& route_;
  const c10::TypedOperatorHandle<Return(Parameters...)> theirs_;
};

// For every other signature.
struct Boxed final : c10::OperatorKernel {
  explicit Boxed(const Route& route) : route_(route) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    const Route& route = route_;
    keys = keys & kBelowRoutes;
    Attempt attempt;
    if (route.concerns(keys) && route.take(keys, top_of(*stack, op), attempt))
      return route.ours.finish(*stack, std::move(attempt.results));
    op.redispatchBoxed(keys, stack);
  }

  const Route& route_;
};

// Only a call that nothing records or traces can do without the parts.
void decompose_if_watched(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  using Key = c10::DispatchKey;
  keys = (keys & c10::after_autograd_keyset).remove(Key::ADInplaceOrView);
  bool is_plain = keys.highestPriorityTypeId() == Key::BackendSelect;
  each_tensor(top_of(*stack, op), [&](const Tensor& tensor) {
    is_plain &= !at::isTensorSubclassLike(tensor) && !needs_derivative(tensor);
  });
  if (!is_plain) return op.callBoxedForDispatchKey(Key::CompositeImplicitAutograd, *stack);
  op.redispatchBoxed(keys, stack);
}

using KernelMaker = torch::CppFunction (*)(const Route&);

// By the parameters of the functional form.
template <class First, class... Rest>
KernelMaker typed(Form form) {
  if (form == Form::Functional) return Typed<Form::Functional, First, Rest...>::kernel;
  if (form == Form::Out) return Typed<Form::Out, First, Rest..., Tensor&>::kernel;
  if constexpr (std::is_same_v<First, const Tensor&>)
    return Typed<Form::InPlace, Tensor&, Rest...>::kernel;
  return nullptr;
}

KernelMaker typed_kernel_for(const Definition& own) {
  using T = const Tensor&;
  using S = const at::Scalar&;
  using OptionalT = const std::optional<Tensor>&;
  using OptionalS = const std::optional<at::Scalar>&;
  using Mode = std::optional<std::string_view>;
  static const std::unordered_map<std::string, KernelMaker (*)(Form)> kByParameters = {
      {"Tensor", typed<T>},
      {"Tensor Tensor", typed<T, T>},
      {"Tensor Scalar", typed<T, S>},
      {"Scalar Tensor", typed<S, T>},
      {"Tensor Tensor Tensor", typed<T, T, T>},
      {"Tensor Tensor Scalar", typed<T, T, S>},
      {"Tensor Scalar Scalar", typed<T, S, S>},
      {"Tensor Tensor str?", typed<T, T, Mode>},
      {"Tensor Tensor? Tensor?", typed<T, OptionalT, OptionalT>},
      {"Tensor Scalar? Scalar?", typed<T, OptionalS, OptionalS>},
      {"Tensor Tensor Tensor Scalar", typed<T, T, T, S>},
      {"Tensor Tensor Tensor Scalar Scalar", typed<T, T, T, S, S>},
      {"Tensor[] int", typed<const at::ITensorListRef&, int64_t>}};
  const c10::FunctionSchema& schema = own.op.schema();
  if (schema.returns().size() != 1) return nullptr;
  std::vector<std::string> types;
  for (const c10::Argument& argument : schema.arguments()) {
    if (!argument.is_out()) types.push_back(argument.real_type()->str());
  }
  const auto found = kByParameters.find(c10::Join(" ", types));
  return found == kByParameters.end() ? nullptr : found->second(own.form);
}

}  // namespace

torch::CppFunction kernel_of(const Route& route) {
  const KernelMaker make = typed_kernel_for(route.ours);
  return make ? make(route)
              : torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Boxed>(route));
}

torch::CppFunction kernel_above_route() {
  return torch::CppFunction::makeFromBoxedFunction<decompose_if_watched>();
}

}  // namespace myops
