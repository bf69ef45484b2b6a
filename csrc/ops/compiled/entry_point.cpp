// The C function through which AOTInductor's code calls our operators, past the dispatcher and into
// buffers that it has planned. Users' packages name it, so its signature has to stay.
#include <ATen/record_function.h>

#include <cstdarg>
#include <string_view>
#include <unordered_map>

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

// The letters are those of myops/compile/native.py.
c10::IValue next_argument(const char*& kinds, va_list& values) {
  // clang-format off
  switch (*kinds++) {
    case 'T': return *va_arg(values, const at::Tensor*);
    case 'i': return va_arg(values, int64_t);
    case 'b': return va_arg(values, int) != 0;
    case 'f': return va_arg(values, double);
    case 's': return va_arg(values, const char*);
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

}  // namespace

// Writes the operator's first result to `out`. Errors pass as exceptions, whose messages the
// calling code prints.
extern "C" __attribute__((visibility("default"))) int32_t
aoti_torch_myops_call(const at::Tensor* out, const char* name, const char* kinds, ...) {
  const Definition& definition = definition_of(name);
  c10::SmallVector<c10::IValue, 16> arguments;
  va_list values;
  va_start(values, kinds);
  while (*kinds) arguments.push_back(next_argument(kinds, values));
  va_end(values);
  // A later release may have added some.
  for (const c10::Argument& added :
       c10::ArrayRef(definition.op.schema().arguments()).slice(arguments.size()))
    arguments.push_back(added.default_value().value());
  RECORD_FUNCTION(name, c10::ArrayRef<const c10::IValue>(arguments.data(), arguments.size()));
  const at::Tensor result = std::move(definition.run(arguments, *out)[0]);
  // The buffer may be a part of a concatenation, with other strides.
  if (!result.is_same(*out)) {
    TORCH_CHECK(result.sizes() == out->sizes(), "myops: the buffer for ", name, " has size ",
                out->sizes(), ", but its result ", result.sizes());
    copy_elements(*out, result);
  }
  return 0;
}

}  // namespace myops
