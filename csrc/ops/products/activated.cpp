// _addmm_activation, beneath nn.TransformerEncoderLayer's fast path. ATen's calls its addmm
// directly.
#include <ATen/OpMathType.h>

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/products/fallback.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

constexpr const char* kName = "addmm_activation";

ProductCall call_of(Arguments arguments) {
  ProductCall call;
  call.name = kName;
  call.self = &arguments[0].toTensor(), call.a = &arguments[1].toTensor(),
  call.b = &arguments[2].toTensor();
  const at::Tensor &a = *call.a, &b = *call.b;
  call.type = a.scalar_type();
  MYOPS_CHECK(kName, a.dim() == 2 && b.dim() == 2 && expect_equal(a.sym_size(1), b.sym_size(0)),
              "mat1 and mat2 shapes cannot be multiplied (", a.sym_sizes(), " and ", b.sym_sizes(),
              ")");
  MYOPS_CHECK(kName, b.scalar_type() == call.type && call.self->scalar_type() == call.type,
              "self, mat1 and mat2 must have the same dtype");
  check_float(kName, call.type);
  call.sizes = {a.sym_size(0), b.sym_size(1)};
  check_expands(kName, *call.self, call.sizes, false);
  call.beta = coefficient(kName, "beta", arguments[3].toScalar(), call.type);
  call.alpha = coefficient(kName, "alpha", arguments[4].toScalar(), call.type);
  return call;
}

Layouts accept(Arguments arguments) {
  const ProductCall call = call_of(arguments);
  return {{call.sizes, {}, call.type}};
}

void compute(Arguments arguments, c10::ArrayRef<at::Tensor> results) {
  const at::Tensor& out = results[0];
  if (out.numel() == 0) return;
  ProductCall call = call_of(arguments);
  const bool uses_gelu = arguments[5].toBool();
  // relu commutes with rounding; gelu takes the wide sums.
  if (uses_gelu) call.type = at::toOpMathType(call.type);
  const at::Tensor sums =
      call.type == out.scalar_type() ? out : allocate_scratch(out.sizes(), {}, call.type, at::kCPU);
  call.out = &sums;
  run_product(call);
  const DType dtype = *dtype_of(out.scalar_type());
  MapJob(out, dtype)
      .read(sums, *dtype_of(call.type))
      .run(uses_gelu ? Function::Gelu : Function::Relu, computed(dtype), dtype);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define_with_int16_twin(
      library,
      routed_record(
          {.name = kName,
           .family = Family::Product,
           .dims = "?mn,mk,kn->mn",
           .overloads = {routed_overload(
               kName,
               "_addmm_activation(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, "
               "Scalar alpha=1, bool use_gelu=False) -> Tensor",
               {accept, compute})},
           .validation = kLongSum,
           .fallback = for_faster_product<1>,
           .compiled = Compiled::AsOurs}));
}

}  // namespace myops
