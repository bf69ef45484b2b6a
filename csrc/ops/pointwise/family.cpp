#include "ops/pointwise/family.h"

#include "ops/transforms/batching.h"

namespace myops::pointwise {

void define(torch::Library& library, Elementwise given) {
  std::vector<Overload> overloads;
  for (const Variant& variant : given.variants) {
    const auto accept = [name = given.name, computation = variant.computation](
                            Form form, Arguments arguments) {
      return Plan(name, computation, form, arguments);
    };
    overloads = std::move(overloads) + overloads_of(given.name, variant.signatures, accept);
  }
  const std::vector<std::string> operands(given.variants.front().computation.operands, "...");
  myops::define(library, {.name = given.name,
                          .family = Family::Elementwise,
                          .dims = c10::Join(",", operands) + "->...",
                          .overloads = std::move(overloads),
                          .devices = Devices::CpuAndCuda,
                          .further_keys = {},
                          .validation = given.validation,
                          .routing = {.taken = Taken::ByDefault,
                                      .dtypes = kComputable,
                                      .dtypes_on_cuda = 0,
                                      .fallback = given.fallback,
                                      .compiled = Compiled::ByInductor,
                                      .kills_aten = given.kills_aten},
                          .transforms = Transforms{.derivative = std::move(given.derivative),
                                                   .vmap = batch_elementwise,
                                                   .mutation = as_functional_and_copy,
                                                   .autocast = given.autocast,
                                                   .sharding = given.sharding}});
}

}  // namespace myops::pointwise
