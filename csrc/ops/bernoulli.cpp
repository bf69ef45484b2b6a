// bernoulli_, beneath dropout.
#include <ATen/ops/aminmax.h>

#include "cpu/random/random.h"
#include "ops/backends/backend.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

constexpr const char* kName = "bernoulli";
constexpr unsigned kDTypes = kReals | kBool;

void check_probability(double p) {
  MYOPS_CHECK(kName, p >= 0 && p <= 1, "bernoulli_ expects p to be in [0, 1], but got p=", p);
}

void check_probabilities(const at::Tensor& self, const at::Tensor& p) {
  check_float(kName, p.scalar_type());
  check_expands(kName, p, self.sym_sizes(), false);
  if (p.is_meta() || self.numel() == 0) return;
  const auto [least, most] = at::aminmax(p);
  check_probability(least.item<double>());
  check_probability(most.item<double>());
}

auto accept(Form, Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const auto generator = arguments[2].toOptional<at::Generator>();
  check_tensors(kName, arguments);
  check_dtype(kName, self.scalar_type(), set_of(self.scalar_type()) & kDTypes);
  check_no_expansion(kName, self);
  MYOPS_CHECK(kName, self.is_meta() || !generator || generator->device().is_cpu(),
              "Expected a 'cpu' device type for generator but found '", generator->device().type(),
              "'");
  at::Tensor p = tensor_in(arguments[1]);
  p.defined() ? check_probabilities(self, p) : check_probability(arguments[1].toDouble());
  return [=, &self]() -> at::Tensor {
    if (self.is_meta() || self.numel() == 0) return {};
    const at::Tensor apart = p.defined() && may_overlap(self, p) ? detached_copy(p) : p;
    MapJob job(self, *dtype_of(self.scalar_type()));
    p.defined() ? job.read(apart, *dtype_of(p.scalar_type()))
                : job.read(Number{arguments[1].toDouble()});
    cpu::fill_bernoulli(job.in_order(), {draw_cpu_key(generator), 0});
    return {};
  };
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  const Signature signatures[] = {
      {"Tensor self, float p=0.5, *, Generator? generator=None", nullptr, "float", nullptr},
      {"Tensor self, Tensor p, *, Generator? generator=None", nullptr, "Tensor", nullptr}};
  Record record = routed_record({.name = kName,
                                 .family = Family::Random,
                                 .dims = "...->...",
                                 .overloads = overloads_of(kName, signatures, accept),
                                 .validation = {.ulps = 0.5, .is_sum = false, .low = 0, .high = 1},
                                 .fallback = never_falls_back,
                                 .compiled = Compiled::ByInductor});
  // The stream is not ATen's, so taking it would change a seeded program's results.
  record.routing.taken = Taken::WhenNamed;
  record.routing.dtypes = kDTypes;
  define(library, std::move(record));
}

}  // namespace myops
