// addr, on the elementwise engine.
#include <ATen/native/TypeProperties.h>

#include "ops/pointwise/plan.h"
#include "ops/products/derivative.h"
#include "ops/transforms/batching.h"

namespace myops::pointwise {
namespace {

using at::Tensor;

// Sees vec1 as a column.
void OuterProduct(Call& call) {
  check_coefficient_kind(call, "beta", call.arguments[3].toScalar());
  check_coefficient_kind(call, "alpha", call.arguments[4].toScalar());
  const Number beta = coefficient_at(call, 3, "beta"), alpha = coefficient_at(call, 4, "alpha");
  if (alpha.is_one() && beta.is_one() && at::isFloatingType(call.type)) {
    call.function = Function::MulAdd;
    return;
  }
  if (alpha.is_zero()) {
    call.inputs.resize(1);
    call.pass({});
    call.pass({});
  }
  if (beta.is_zero()) {
    call.inputs.erase(call.inputs.begin());
    call.function = Function::ScaledProduct;
  } else {
    call.pass(beta);
  }
  // With no product to add, -0 keeps the sign of a zero in self.
  call.pass(!alpha.is_zero() ? alpha : beta.is_zero() ? kOne : kOne.negated());
}

constexpr Computation kAddOuter{3, Function::AddOuter, kBool | kNumbers, OuterProduct};

using Views = c10::SmallVector<c10::IValue, 6>;

Views broadcastable(Form form, Arguments given) {
  const at::Tensor &self = given[0].toTensor(), &vec1 = given[1].toTensor(),
                   &vec2 = given[2].toTensor();
  MYOPS_CHECK("addr", vec1.dim() == 1 && vec2.dim() == 1,
              "Expected 1-D vec1 and vec2, but their sizes are ", vec1.sym_sizes(), " and ",
              vec2.sym_sizes());
  const c10::SymInt sizes[] = {vec1.sym_size(0), vec2.sym_size(0)};
  check_expands("addr", self, sizes, form == Form::InPlace);
  Views arguments(given.begin(), given.end());
  if (form != Form::InPlace && self.dim() < 2) arguments[0] = self.expand_symint(sizes);
  arguments[1] = vec1.unsqueeze(1);
  // Resizing an out that is also an input would change that input.
  if (form == Form::Out) {
    const at::Tensor& out = given.back().toTensor();
    MYOPS_CHECK("addr", !out.is_same(vec1) && !(out.is_same(self) && self.dim() < 2),
                "output with shape ", out.sym_sizes(), " doesn't match the broadcast shape ",
                c10::SymIntArrayRef(sizes));
  }
  return arguments;
}

class OuterPlan {
 public:
  OuterPlan(Form form, Arguments given)
      : views_(broadcastable(form, given)), plan_("addr", kAddOuter, form, views_) {}
  OuterPlan(const OuterPlan&) = delete;  // the plan points into the views

  Tensor operator()() const { return plan_(); }

 private:
  const Views views_;
  const Plan plan_;
};

Tensor batch_addr(const Batch& batch) {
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

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  const Signature signature{
      "Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1", "", "", "out"};
  define(library,
         {.name = "addr",
          .family = Family::Product,
          .dims = "?mn,m,n->mn",
          .overloads = overloads_of(
              "addr", signature, [](Form form, Arguments given) { return OuterPlan(form, given); }),
          .devices = Devices::CpuAndCuda,
          .further_keys = {},
          .validation = kLongSum,
          .routing = {.taken = Taken::ByDefault,
                      .dtypes = kComputable,
                      .dtypes_on_cuda = 0,
                      .fallback = never_falls_back,
                      .compiled = Compiled::ByInductor},
          .transforms =
              Transforms{.derivative = autograd::product_derivative(true, autograd::Factors::Outer),
                         .vmap = batch_addr,
                         .mutation = as_functional_and_copy,
                         .autocast = {Cast::None, Cast::Lower},
                         .sharding = Sharding::Contraction}});
}

}  // namespace myops::pointwise
