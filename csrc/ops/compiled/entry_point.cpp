// The C function through which AOTInductor's code calls our operators, past the dispatcher and into
// buffers that it has planned. Users' packages name it, so its signature has to stay.
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <cstdarg>
#include <string_view>
#include <unordered_map>

#include "cpu/runtime/parallel.h"
#include "ops/common/map_job.h"
#include "ops/record/record.h"

namespace myops {
namespace {

const Definition& definition_of(std::string_view name) {
  static const auto* const all = [] {
    auto* found = new std::unordered_map<std::string_view, const Definition*>;
    for (const Operator& known : operators()) {
      for (const Definition& definition : known.definitions) {
        if (definition.op.schema().overload_name().empty())
          found->emplace(definition.op.schema().name(), &definition);
      }
    }
    return found;
  }();
  const auto found = all->find(name);
  TORCH_CHECK(found != all->end(), "myops: this code calls ", name, ", which needs a newer myops");
  return *found->second;
}

// The operators take a few names, such as an activation's, which are not worth allocating anew.
const c10::IValue& word(std::string_view text) {
  thread_local std::vector<c10::IValue> known;
  const auto found = std::ranges::find(known, text, &c10::IValue::toStringView);
  return found != known.end() ? *found : known.emplace_back(text);
}

// The letters are those of myops/compile/native.py.
c10::IValue next_argument(const char*& kinds, va_list& values) {
  // clang-format off
  switch (*kinds++) {
    case 'T': return *va_arg(values, const at::Tensor*);
    case 'i': return va_arg(values, int64_t);
    case 'b': return va_arg(values, int) != 0;
    case 'f': return va_arg(values, double);
    case 's': return word(va_arg(values, const char*));
    case '[': break;
    default: return {};
  }
  // clang-format on
  c10::impl::GenericList list(c10::AnyType::get());
  list.reserve(4);
  while (*kinds != ']') list.push_back(next_argument(kinds, values));
  ++kinds;
  return list;
}

size_t bytes_in(Arguments arguments) {
  size_t bytes = 0;
  for (const c10::IValue& argument : arguments) {
    bytes += argument.isTensor() ? argument.toTensor().nbytes()
             : argument.isList() ? bytes_in(argument.toListRef())
                                 : 0;
  }
  return bytes;
}

struct Call {
  const Definition* definition;
  c10::SmallVector<c10::IValue, 8> arguments;
  at::Tensor out;

  void run() const {
    const std::string& name = definition->op.schema().name();
    RECORD_FUNCTION(name, c10::ArrayRef<const c10::IValue>(arguments.data(), arguments.size()));
    const at::Tensor result = std::move(definition->run(arguments, out)[0]);
    if (result.is_same(out)) return;
    // The buffer may be a part of a concatenation, with other strides.
    TORCH_CHECK(result.sizes() == out.sizes(), "myops: the buffer for ", name, " has size ",
                out.sizes(), ", but its result ", result.sizes());
    copy_elements(out, result);
  }
};

// Calls that follow each other directly wait here, and then run with the threads kept awake.
class Series {
 public:
  void start() { calls_.clear(), bytes_ = 0; }  // an error may have left some

  void add(Call call, bool is_last) {
    if (std::ranges::none_of(calls_,
                             [&](const Call& held) { return held.out.is_alias_of(call.out); }))
      bytes_ += call.out.nbytes();
    calls_.push_back(std::move(call));
    if (is_last || bytes_ > kMostBytes) run();
  }

 private:
  // The buffers of waiting calls cannot be freed. Larger ones take long enough to wake threads for.
  static constexpr size_t kMostBytes = 2 << 20;
  // Of all calls' arguments. Less would run on one thread.
  static constexpr size_t kLeastBytesForThreads = 256 << 10;

  void run() {
    size_t read = 0;
    for (const Call& call : calls_) read += bytes_in(call.arguments);
    const auto run_all = [](const void* calls, int64_t, int) {
      for (const Call& call : *static_cast<const std::vector<Call>*>(calls)) call.run();
    };
    const auto emptied = c10::make_scope_exit([&] { start(); });
    if (calls_.size() == 1 || read < kLeastBytesForThreads) return run_all(&calls_, 0, 0);
    cpu::with_threads_awake(run_all, &calls_);
  }

  std::vector<Call> calls_;
  size_t bytes_ = 0;
};

}  // namespace

// Writes the operator's first result to `out`, by the time that the last call of its series
// returns. Errors pass as exceptions, whose messages the calling code prints.
extern "C" __attribute__((visibility("default"))) int32_t myops_call(const at::Tensor* out,
                                                                     int is_first, int is_last,
                                                                     const char* name,
                                                                     const char* kinds, ...) {
  thread_local Series series;
  Call call{&definition_of(name), {}, *out};
  va_list values;
  va_start(values, kinds);
  while (*kinds) call.arguments.push_back(next_argument(kinds, values));
  va_end(values);
  // A later release may have added some.
  const c10::ArrayRef<c10::Argument> slots = call.definition->op.schema().arguments();
  for (const c10::Argument& added : slots.slice(call.arguments.size()))
    call.arguments.push_back(added.default_value().value());
  if (is_first) series.start();
  series.add(std::move(call), is_last);
  return 0;
}

}  // namespace myops
