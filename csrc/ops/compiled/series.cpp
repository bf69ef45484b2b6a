#include "ops/compiled/series.h"

#include <ATen/record_function.h>

#include "cpu/runtime/parallel.h"
#include "ops/common/map_job.h"

namespace myops {
namespace {

// Of all calls' arguments. Less would run on one thread.
constexpr size_t kLeastBytesForThreads = 256 << 10;

size_t bytes_in(Arguments arguments) {
  size_t bytes = 0;
  for (const c10::IValue& argument : arguments) {
    bytes += argument.isTensor() ? argument.toTensor().nbytes()
             : argument.isList() ? bytes_in(argument.toListRef())
                                 : 0;
  }
  return bytes;
}

}  // namespace

void run_call(Call& call, bool repeats) {
  const auto& [definition, arguments, out, work] = call;
  const std::string& name = definition->op.schema().name();
  RECORD_FUNCTION(name, Arguments(arguments.data(), arguments.size()));
  const at::Tensor result =
      std::move(definition->run(arguments, out, repeats ? &call.work : nullptr)[0]);
  if (result.is_same(out)) return;
  // The buffer may be a part of a concatenation, with other strides.
  TORCH_CHECK(result.sizes() == out.sizes(), "myops: the buffer for ", name, " has size ",
              out.sizes(), ", but its result ", result.sizes());
  copy_elements(out, result);
}

void Series::add(Call call) {
  if (std::ranges::none_of(calls_,
                           [&](const Call& held) { return held.out.is_alias_of(call.out); }))
    written_bytes_ += call.out.nbytes();
  read_bytes_ += bytes_in(call.arguments);
  calls_.push_back(std::move(call));
}

void Series::run(bool repeats) {
  const auto run_all = [&] {
    for (Call& call : calls_) run_call(call, repeats);
  };
  if (calls_.size() == 1 || read_bytes_ < kLeastBytesForThreads) return run_all();
  cpu::with_threads_awake(run_all);
}

}  // namespace myops
