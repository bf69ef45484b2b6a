// normal_ and normal_functional.
#include <cmath>

#include "ops/backends/backend.h"
#include "ops/common/allocation.h"
#include "ops/common/checks.h"
#include "ops/common/definition.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"

namespace myops {
namespace {

at::Tensor normal(Form form, Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  const double mean = arguments[1].toDouble(), std = arguments[2].toDouble();
  const auto generator = arguments[3].toOptional<at::Generator>();
  MYOPS_CHECK("normal", std >= 0, "normal expects std >= 0.0, but found std ", std);
  const DType dtype = checked_dtype("normal", self.scalar_type());
  check_dtype("normal", self.scalar_type(), !is_integral(dtype));
  MYOPS_CHECK("normal",
              self.is_meta() || !generator || generator->device().type() == self.device().type(),
              "Expected a '", self.device().type(), "' device type for generator but found '",
              generator->device().type(), "'");
  const at::Tensor out = form == Form::InPlace ? self : allocate_like(self);
  check_allocated("normal", out);
  check_no_expansion("normal", out);
  if (out.is_meta() || out.numel() == 0) return out;

  out.mutable_data_ptr();  // ends any copy-on-write
  NormalFill job;
  describe_out(job.target, out, dtype);
  job.target.merge_dims();
  job.mean = mean;
  job.std = is_complex(dtype) ? std * M_SQRT1_2 : std;
  backend_of(out.device()).fill_normal(job, generator, out.device());
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  for (const auto& [form, name] :
       {std::pair(Form::InPlace, "normal"), std::pair(Form::Functional, "normal_functional")}) {
    define(library,
           schema_of(form, name, "",
                     "Tensor self, float mean=0., float std=1., *, Generator? generator=None"),
           boxed([form = form](Arguments given) { return normal(form, given); }),
           {at::Tag::nondeterministic_seeded});
  }
}

}  // namespace myops
