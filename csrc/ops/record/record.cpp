#include "ops/record/record.h"

#include <torch/version.h>

#include "ops/backends/backend.h"
#include "ops/common/precision.h"
#include "ops/transforms/transforms.h"

namespace myops {
namespace {

using Key = c10::DispatchKey;

// Never freed: a call may be under way at exit.
std::deque<Operator>& registry() {
  static auto* all = new std::deque<Operator>;
  return *all;
}

// Errors from torch's plumbing, such as a failed allocation, do not know their operator.
void name_operator_in(c10::Error& error, const char* name) {
  if (error.msg().rfind("myops.", 0) != 0) error.add_context(c10::str("in myops.", name));
}

Form form_of(const c10::FunctionSchema& schema) {
  if (!schema.is_mutable()) return Form::Functional;
  return schema.arguments().back().is_out() ? Form::Out : Form::InPlace;
}

c10::OperatorHandle define_schema(torch::Library& library, const Record& record,
                                  const std::string& text) {
  const c10::FunctionSchema schema = torch::schema(text.c_str());
  std::vector<at::Tag> tags{at::Tag::pt2_compliant_tag};
  if (record.family == Family::Elementwise && record.transforms) tags.push_back(at::Tag::pointwise);
  if (record.family == Family::Random) tags.push_back(at::Tag::nondeterministic_seeded);
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13
  // Not Tag::out: Inductor would call the out= overloads for functional ones, and gets their
  // keywords and symbolic sizes wrong. Our own Functionalize kernels need neither tag.
  if (form_of(schema) == Form::InPlace) tags.push_back(at::Tag::inplace);
#endif
  library.def(c10::FunctionSchema(schema), std::as_const(tags));
  const std::string space = record.family == Family::Internal ? "_myops::" : "myops::";
  return c10::Dispatcher::singleton().findSchemaOrThrow((space + schema.name()).c_str(),
                                                        schema.overload_name().c_str());
}

void register_kernels(const Registrar& registrar) {
  const Definition& own = registrar.definition;
  std::vector<Key> keys = own.record.further_keys;
  keys.insert(keys.end(), {Key::CPU, Key::CUDA, Key::Meta});
  for (Key key : keys) {
    const bool is_cuda = c10::toBackendComponent(key) == c10::BackendComponent::CUDABit;
    registrar.intercept(key, [&own, is_cuda](c10::DispatchKeySet, Stack& stack) {
      MYOPS_CHECK_AS(NotImplementedError, own.record.name,
                     !is_cuda || own.record.devices == Devices::CpuAndCuda,
                     "there is no CUDA kernel");
      if (is_cuda && !cuda_backend()) refuse_cuda(c10::str("myops.", own.record.name));
      own.finish(stack, own.run(top_of(stack, own.op)));
    });
  }
  for (Key key : {Key::Conjugate, Key::Negative})
    registrar.implement(key, torch::CppFunction::makeFallthrough());
}

Kernel in_int16(Kernel kernel) {
  return [kernel](Arguments arguments, Attempt& attempt) {
    const Int16Scope scope;
    kernel(arguments, attempt);
    if (!attempt.kept || !*attempt.kept) return;
    *attempt.kept = [work = std::move(*attempt.kept)](const at::Tensor& planned) {
      const Int16Scope again;
      return work(planned);
    };
  };
}

}  // namespace

std::string schema_of(Form form, const std::string& name, const std::string& overload,
                      const std::string& arguments) {
  const std::string head =
      name + (form == Form::InPlace ? "_" : "") + (overload.empty() ? "" : "." + overload) + "(";
  switch (form) {
    case Form::Functional:
      return head + arguments + ") -> Tensor";
    case Form::InPlace:
      return head + "Tensor(a!)" + arguments.substr(arguments.find(' ')) + ") -> Tensor(a!)";
    case Form::Out:
      break;
  }
  const bool has_keywords = arguments.find('*') != std::string::npos;
  return head + arguments + (has_keywords ? "" : ", *") + ", Tensor(a!) out) -> Tensor(a!)";
}

Results Definition::run(Arguments arguments, const at::Tensor& planned, Work* kept) const {
  Attempt attempt;
  try {
    if (kept && *kept) return (*kept)(planned);
    attempt.planned = planned, attempt.kept = kept;
    kernel(arguments, attempt);
  } catch (const std::bad_alloc&) {
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("myops.", record.name, ": cannot allocate its working memory"));
  } catch (c10::Error& error) {
    name_operator_in(error, record.name);
    throw;
  }
  return std::move(attempt.results);
}

Reason Definition::try_to_run(Arguments arguments, Attempt& attempt) const {
  try {
    kernel(arguments, attempt);
    return nullptr;
  } catch (const Refusal& refusal) {
    if (attempt.is_accepted && !refusal.precedes_writes) throw;
    return refusal.reason;
  } catch (const std::bad_alloc&) {
    return kNoRoom;
  } catch (c10::Error& error) {
    name_operator_in(error, record.name);
    throw;
  }
}

void Definition::finish(Stack& stack, Results results) const {
  const Arguments arguments = top_of(stack, op);
  const size_t returns = op.schema().returns().size();
  if (form != Form::Functional) {
    for (const c10::IValue& written :
         arguments.slice(form == Form::Out ? arguments.size() - returns : 0, returns)) {
      results.push_back(written.toTensor());
    }
  }
  TORCH_INTERNAL_ASSERT(results.size() == returns, "myops.", record.name);
  torch::jit::drop(stack, arguments.size());
  for (at::Tensor& result : results) stack.emplace_back(std::move(result));
}

void define(torch::Library& library, Record given) {
  Operator& added = registry().emplace_back(Operator{std::move(given), {}});
  const Record& record = added.record;
  for (const Overload& overload : record.overloads) {
    const c10::OperatorHandle op = define_schema(library, record, overload.schema);
    added.definitions.push_back({record, overload.kernel, op, form_of(op.schema())});
    const Registrar registrar{library, added.definitions.back()};
    register_kernels(registrar);
    register_version_count(registrar);
    if (!record.transforms) {
      refuse_transforms(registrar);
      continue;
    }
    register_autograd(registrar);
    register_functionalization(registrar);
    register_batching(registrar);
    register_autocast(registrar);
  }
}

void define_with_int16_twin(torch::Library& library, Record record) {
  static auto* const internal =
      new torch::Library(torch::Library::FRAGMENT, "_myops", std::nullopt, __FILE__, __LINE__);
  Record twin = record;
  twin.family = Family::Internal, twin.routing = kNotRouted, twin.transforms = kRouted;
  twin.overloads.clear(), twin.further_keys.clear();
  for (const Overload& overload : record.overloads) {
    if (form_of(torch::schema(overload.schema.c_str())) == Form::Functional)
      twin.overloads.push_back({"int16_" + overload.schema, in_int16(overload.kernel)});
  }
  define(library, std::move(record));
  define(*internal, std::move(twin));
}

const std::deque<Operator>& operators() {
  return registry();
}

}  // namespace myops

TORCH_LIBRARY(myops, library) {
  (void)library;  // each file adds its own operators
}
