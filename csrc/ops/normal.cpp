// normal_ and normal_functional.
#include <cmath>

#include "ops/autograd/formulas.h"
#include "ops/backends/backend.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

void draw(const at::Tensor& out, double mean, double std,
          const std::optional<at::Generator>& generator) {
  if (out.is_meta() || out.numel() == 0) return;
  out.mutable_data_ptr();  // ends any copy-on-write
  NormalFill job;
  describe_out(job.target, out, *dtype_of(out.scalar_type()));
  job.target.merge_dims();
  job.mean = mean;
  job.std = out.is_complex() ? std * M_SQRT1_2 : std;
  backend_of(out.device()).fill_normal(job, generator, out.device());
}

auto accept(Form form, Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const double mean = arguments[1].toDouble(), std = arguments[2].toDouble();
  const auto generator = arguments[3].toOptional<at::Generator>();
  MYOPS_CHECK("normal", std >= 0, "normal expects std >= 0.0, but found std ", std);
  check_dtype("normal", self.scalar_type(), set_of(self.scalar_type()) & kInexact);
  MYOPS_CHECK("normal",
              self.is_meta() || !generator || generator->device().type() == self.device().type(),
              "Expected a '", self.device().type(), "' device type for generator but found '",
              generator->device().type(), "'");
  if (form == Form::InPlace) {
    check_allocated("normal", self);
    check_no_expansion("normal", self);
  }
  return [=, &self] {
    at::Tensor made = form == Form::InPlace ? at::Tensor() : allocate_like(self);
    draw(form == Form::InPlace ? self : made, mean, std, generator);
    return made;
  };
}

constexpr const char* kArguments =
    "Tensor self, float mean=0., float std=1., *, Generator? generator=None";

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         {.name = "normal",
          .family = Family::Random,
          .dims = "...->...",
          .overloads = overloads_of("normal", Signature{kArguments, nullptr, "", nullptr}, accept) +
                       overloads_of("normal_functional",
                                    Signature{kArguments, "", nullptr, nullptr}, accept),
          .devices = Devices::CpuAndCuda,
          .further_keys = {},
          .validation = {.ulps = 1, .is_sum = false, .low = -9, .high = 9},
          // The stream is not ATen's, so taking it would change a seeded program's results.
          .routing = {.taken = Taken::WhenNamed,
                      .dtypes = kInexact,
                      .dtypes_on_cuda = 0,
                      .fallback = never_falls_back,
                      .compiled = Compiled::ByInductor},
          .transforms =
              Transforms{.derivative = autograd::flat(),
                         .vmap = batch_random,
                         .mutation = as_functional_and_copy,
                         .autocast = kUncast,
                         // Ranks that drew on their own would disagree about a replicated tensor.
                         .sharding = Sharding::None}});
}

}  // namespace myops
