// gelu and silu with their gradients, and the operator beneath torch.nn.functional.logsigmoid.
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/pointwise/fallback.h"
#include "ops/pointwise/plan.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

using pointwise::Call;

Layouts accept_log_sigmoid(Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  check_float("logsigmoid", self.scalar_type());
  if (!is_for_cuda(self)) return Layouts(2, dense_like(self));
  Layout result = dense_like(self);
  result.strides = dense_strides_like(self);
  return {result, Layout{{0}, {}, result.type}};
}

// On the CPU, ATen's backward reads the second result.
void log_sigmoid(Arguments arguments, c10::ArrayRef<at::Tensor> results) {
  const at::Tensor& self = arguments[0].toTensor();
  if (self.numel() == 0) return;
  const DType dtype = *dtype_of(self.scalar_type());
  MapJob(results[0], dtype).read(self, dtype).run(Function::LogSigmoid, computed(dtype), dtype);
  if (results[1].numel() == 0) return;
  MapJob(results[1], dtype).read(self, dtype).run(Function::ExpOfMinusSize, computed(dtype), dtype);
}

template <Function WithTanh>
void choose_form(Call& call) {
  const std::string_view form = call.arguments[call.operands.size()].toStringView();
  MYOPS_CHECK(call.name, form == "none" || form == "tanh",
              "approximate argument must be either none or tanh.");
  if (form == "tanh") call.function = WithTanh;
  call.casts_out = call.operands.size() > 1;
}

std::vector<Overload> overloads(const char* name, const std::string& options,
                                pointwise::Computation forward, pointwise::Computation backward) {
  const auto of = [name](const std::string& packet, Signature signature,
                         const pointwise::Computation& computation) {
    return overloads_of(packet, signature, [=](Form form, Arguments arguments) {
      return pointwise::Plan(name, computation, form, arguments);
    });
  };
  const std::string arguments = "Tensor self" + options,
                    with_gradient = "Tensor grad_output, " + arguments;
  std::vector<Overload> gradients =
      of(c10::str(name, "_backward"), {with_gradient.c_str(), "", nullptr, "grad_input"}, backward);
  gradients.back().schema = with_out_named(gradients.back().schema, "grad_input");
  return of(name, {arguments.c_str(), "", "", "out"}, forward) + gradients;
}

Record record(const char* name, std::vector<Overload> overloads, double ulps, Compiled compiled) {
  return routed_record({.name = name,
                        .family = Family::Elementwise,
                        .dims = "...->...",
                        .overloads = std::move(overloads),
                        .validation = {.ulps = ulps, .is_sum = false, .low = -9, .high = 9},
                        .fallback = pointwise::from_polynomials<>,
                        .compiled = compiled,
                        .devices = Devices::CpuAndCuda});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  using F = Function;
  define(
      library,
      record("logsigmoid",
             {routed_overload("logsigmoid",
                              "log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)",
                              {accept_log_sigmoid, log_sigmoid})},
             2, Compiled::ByInductor));
  define(library, record("gelu",
                         overloads("gelu", ", *, str approximate=\"none\"",
                                   {1, F::Gelu, kFloats, choose_form<F::GeluTanh>},
                                   {2, F::GeluBackward, kFloats, choose_form<F::GeluTanhBackward>}),
                         4, Compiled::AsOurs));
  define(library, record("silu",
                         overloads("silu", "", {1, F::Silu, kFloats, pointwise::SameType},
                                   {2, F::SiluBackward, kFloats, pointwise::AsItIs}),
                         4, Compiled::AsOurs));
}

}  // namespace myops
