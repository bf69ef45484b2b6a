// The C functions through which AOTInductor's code calls our operators, past the dispatcher and
// into buffers that it has planned. Users' packages name myops_call, so its signature has to stay.
#include <c10/util/ScopeExit.h>
#include <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <cstdarg>
#include <string_view>
#include <unordered_map>

#include "ops/common/allocation.h"
#include "ops/compiled/recording.h"

#define MYOPS_ENTRY_POINT extern "C" __attribute__((visibility("default")))

namespace myops {
namespace {

const Definition& definition_of(std::string_view name) {
  static const auto* const all = [] {
    auto* found = new std::unordered_map<std::string_view, const Definition*>;
    for (const Operator& known : operators()) {
      for (const Definition& definition : known.definitions) {
        const std::string& name = *new std::string(c10::toString(definition.op.operator_name()));
        found->emplace(name, &definition);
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

// The buffers of waiting calls cannot be freed. Larger ones take long enough to wake threads for.
constexpr size_t kMostWaitingBytes = 2 << 20;

}  // namespace

// Writes the operator's first result to `out`, by the time that the last call of its series
// returns. Errors pass as exceptions, whose messages the calling code prints.
MYOPS_ENTRY_POINT int32_t myops_call(const at::Tensor* out, int is_first, int is_last,
                                     const char* name, const char* kinds, ...) {
  Call call{&definition_of(name), {}, *out, {}};
  va_list values;
  va_start(values, kinds);
  while (*kinds) call.arguments.push_back(next_argument(kinds, values));
  va_end(values);
  // A later release may have added some.
  const c10::ArrayRef<c10::Argument> slots = call.definition->op.schema().arguments();
  for (const c10::Argument& added : slots.slice(call.arguments.size()))
    call.arguments.push_back(added.default_value().value());
  if (Recording::current) return Recording::current->add(std::move(call), is_first), 0;
  thread_local Series series;
  if (is_first) series.clear();  // an error may have left some
  series.add(std::move(call));
  if (is_last || series.written_bytes() > kMostWaitingBytes) {
    const auto emptied = c10::make_scope_exit([] { series.clear(); });
    series.run(/*repeats=*/false);
  }
  return 0;
}

// Code that can be recorded also allocates and runs its own loops through the next two.

MYOPS_ENTRY_POINT int32_t myops_empty(int64_t dims, const int64_t* sizes, const int64_t* strides,
                                      int32_t dtype, int32_t device, int32_t index,
                                      AtenTensorHandle* made) {
  const at::IntArrayRef shape(sizes, dims), steps(strides, dims);
  const auto type = static_cast<at::ScalarType>(dtype);
  if (device != aoti_torch_device_type_cpu())
    return aoti_torch_empty_strided(dims, sizes, strides, dtype, device, index, made);
  *made = reinterpret_cast<AtenTensorHandle>(
      new at::Tensor(Recording::current ? Recording::current->empty(shape, steps, type)
                                        : allocate(shape, steps, type, at::kCPU)));
  return 0;
}

// `arguments` are plain bytes.
MYOPS_ENTRY_POINT void myops_loop(void (*run)(const void*), const void* arguments, size_t bytes) {
  run(arguments);
  if (Recording::current) Recording::current->add(run, arguments, bytes);
}

}  // namespace myops
