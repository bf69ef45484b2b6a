// myops._calls: the short way from a Python function to the dispatcher.
//
// On a small call, Python's choice of an overload and torch.ops' conversions take several times as
// long as the kernel. This binds plain tensors and numbers to the first schema that they fit. It
// declines all else, which the function then handles in Python.
#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/Size.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/tensor/python_tensor.h>
#include <torch/csrc/utils/python_strings.h>
#include <torch/version.h>

namespace myops::python {
namespace {

using torch::jit::Stack;

enum class Kind { Tensor, Tensors, Scalar, Int, Float, Sizes, String, DType, Other };

struct Parameter {
  Kind kind;
  bool is_optional;
  PyObject* keyword;  // interned; null where the function may have another name for it
  const std::optional<c10::IValue>& default_value;
};

struct Overload {
  c10::OperatorHandle op;
  std::vector<Parameter> parameters;
};

struct Function {
  std::vector<Overload> overloads;
  Py_ssize_t most_positional = PY_SSIZE_T_MAX;  // more may be in an older order
  PyObject* keyword_defaults;                   // the Python function's, in a dict
};

Kind kind_of(const c10::Argument& argument) {
  c10::TypePtr type = argument.real_type();
  const auto optional = type->cast<c10::OptionalType>();
  if (optional) type = optional->getElementType();
  // clang-format off
  switch (type->kind()) {
    case c10::TypeKind::TensorType: return Kind::Tensor;
    case c10::TypeKind::NumberType: return Kind::Scalar;
    case c10::TypeKind::IntType: return Kind::Int;
    case c10::TypeKind::FloatType: return Kind::Float;
    case c10::TypeKind::ScalarTypeType: return Kind::DType;
    case c10::TypeKind::StringType: return optional ? Kind::String : Kind::Other;
    case c10::TypeKind::ListType: break;
    default: return Kind::Other;
  }
  // clang-format on
  const c10::TypeKind element = type->containedType(0)->kind();
  return element == c10::TypeKind::TensorType   ? Kind::Tensors
         : element == c10::TypeKind::SymIntType ? Kind::Sizes
                                                : Kind::Other;
}

bool has_names(PyObject* tensor) {
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
  return THPVariable_Unpack(tensor).has_names();
#else
  static PyObject* const names = PyUnicode_InternFromString("names");
  return PyObject_HasAttr(tensor, names);
#endif
}

std::optional<int64_t> integer_of(PyObject* given) {
  if (!PyLong_CheckExact(given)) return std::nullopt;
  int overflows = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(given, &overflows);
  return overflows ? std::nullopt : std::optional(value);
}

template <class Element, class Convert>
bool push_list(Stack& stack, PyObject* given, Convert convert) {
  if (!PyList_CheckExact(given) && !PyTuple_CheckExact(given) && !THPSize_Check(given))
    return false;
  c10::List<Element> list;
  list.reserve(PySequence_Fast_GET_SIZE(given));
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(given); ++i) {
    std::optional<Element> element = convert(PySequence_Fast_GET_ITEM(given, i));
    if (!element) return false;
    list.push_back(std::move(*element));
  }
  stack.emplace_back(std::move(list));
  return true;
}

bool push(Stack& stack, const Parameter& parameter, PyObject* given) {
  const auto pushed = [&](auto value) { return stack.emplace_back(std::move(value)), true; };
  if (given == Py_None) return parameter.is_optional && pushed(c10::IValue());
  switch (parameter.kind) {
    case Kind::Tensor:
      return THPVariable_CheckExact(given) && pushed(THPVariable_Unpack(given));
    case Kind::Tensors:
      return push_list<at::Tensor>(stack, given, [](PyObject* item) {
        const bool is_plain = THPVariable_CheckExact(item) && !has_names(item);
        return is_plain ? std::optional(THPVariable_Unpack(item)) : std::nullopt;
      });
    case Kind::Sizes:
      return push_list<int64_t>(stack, given, integer_of);
    case Kind::Scalar:
      if (PyBool_Check(given)) return pushed(given == Py_True);
      if (PyFloat_CheckExact(given)) return pushed(PyFloat_AS_DOUBLE(given));
      [[fallthrough]];
    case Kind::Int: {
      const std::optional<int64_t> value = integer_of(given);
      return value && pushed(*value);
    }
    case Kind::Float:
      if (const auto value = integer_of(given)) return pushed(static_cast<double>(*value));
      return PyFloat_CheckExact(given) && pushed(PyFloat_AS_DOUBLE(given));
    case Kind::String:
      return PyUnicode_CheckExact(given) && PyUnicode_IS_ASCII(given) &&
             pushed(THPUtils_unpackString(given));
    case Kind::DType:
      return THPDtype_Check(given) && pushed(reinterpret_cast<THPDtype*>(given)->scalar_type);
    case Kind::Other:
      break;
  }
  return false;
}

using Keywords = c10::SmallVector<std::pair<PyObject*, PyObject*>, 4>;

bool binds(Stack& stack, const Overload& overload, c10::ArrayRef<PyObject*> positional,
           const Keywords& keywords) {
  const auto is_taken = [&](const auto& keyword) {
    return std::any_of(overload.parameters.begin() + positional.size(), overload.parameters.end(),
                       [&](const Parameter& own) { return own.keyword == keyword.first; });
  };
  if (!std::ranges::all_of(keywords, is_taken)) return false;
  stack.clear();
  for (const Parameter& parameter : overload.parameters) {
    PyObject* given = stack.size() < positional.size() ? positional[stack.size()] : nullptr;
    for (const auto& [name, value] : keywords) {
      if (name == parameter.keyword) given = value;
    }
    if (given ? !push(stack, parameter, given) : !parameter.default_value) return false;
    if (!given) stack.push_back(*parameter.default_value);
  }
  return true;
}

// Letting go of the GIL would add up to a fifth to such a call.
bool is_brief(const Stack& stack) {
  constexpr int64_t kMostElements = 32 << 10;
  int64_t elements = 0;
  for (const c10::IValue& argument : stack) {
    for (const c10::IValue& item :
         argument.isTensorList() ? argument.toListRef() : c10::ArrayRef(argument)) {
      if (!item.isTensor()) continue;
      const at::Tensor& tensor = item.toTensor();
      if (!tensor.is_cpu() || tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides())
        return false;
      if (tensor.numel() > kMostElements - elements) return false;
      elements += tensor.numel();
    }
  }
  return true;
}

PyObject* run(const Overload& overload, Stack& stack) {
  HANDLE_TH_ERRORS
  std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> without_gil(
      is_brief(stack) ? nullptr : PyEval_SaveThread(), PyEval_RestoreThread);
  overload.op.callBoxed(stack);
  without_gil.reset();
  return THPVariable_Wrap(std::move(stack.back()).toTensor());
  END_HANDLE_TH_ERRORS
}

// Takes a call's tuple of arguments and its dict of keywords. None if it declines.
PyObject* call(PyObject* capsule, PyObject* const* given, Py_ssize_t count) {
  if (count != 2 || !PyTuple_CheckExact(given[0]) || !PyDict_CheckExact(given[1]))
    return PyErr_Format(PyExc_TypeError, "myops: expected a tuple and a dict");
  if (at::impl::torch_function_mode_enabled()) Py_RETURN_NONE;
  const auto& function = *static_cast<const Function*>(PyCapsule_GetPointer(capsule, nullptr));
  c10::ArrayRef<PyObject*> positional(PySequence_Fast_ITEMS(given[0]), PyTuple_GET_SIZE(given[0]));
  const Kind first = function.overloads.front().parameters.front().kind;
  if (first == Kind::Sizes) {
    if (!torch::tensors::get_default_device().is_cpu()) Py_RETURN_NONE;
    if (!positional.empty() && PyLong_CheckExact(positional[0])) positional = {given, 1};
  }
  if (std::ssize(positional) > function.most_positional) Py_RETURN_NONE;

  Keywords keywords;
  PyObject *name, *value;
  for (Py_ssize_t at = 0; PyDict_Next(given[1], &at, &name, &value);) {
    if (PyDict_GetItem(function.keyword_defaults, name) == value) continue;
    // The operators that take a list also set the names of their `out`.
    const bool takes_list = first == Kind::Sizes || first == Kind::Tensors;
    if (takes_list && THPVariable_CheckExact(value) && has_names(value)) Py_RETURN_NONE;
    keywords.emplace_back(name, value);
  }
  Stack stack;
  stack.reserve(8);
  for (const Overload& overload : function.overloads) {
    if (binds(stack, overload, positional, keywords)) return run(overload, stack);
  }
  Py_RETURN_NONE;
}

// Takes an operator's name, a list of its overloads' names and the function's keyword defaults.
PyObject* short_way_to(PyObject*, PyObject* given) {
  HANDLE_TH_ERRORS
  const char* name;
  PyObject *overloads, *defaults;
  if (!PyArg_ParseTuple(given, "sO!O!", &name, &PyList_Type, &overloads, &PyDict_Type, &defaults))
    return nullptr;
  auto* const function = new Function{.overloads = {}, .keyword_defaults = Py_NewRef(defaults)};
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(overloads); ++i) {
    const std::string overload = THPUtils_unpackString(PyList_GET_ITEM(overloads, i));
    const c10::OperatorHandle op =
        c10::Dispatcher::singleton().findSchemaOrThrow(name, overload.c_str());
    std::vector<Parameter> parameters;
    Py_ssize_t positional = 0;
    for (const c10::Argument& argument : op.schema().arguments()) {
      const bool has_keyword = argument.kwarg_only() || argument.default_value();
      parameters.push_back(
          {kind_of(argument), argument.type()->kind() == c10::TypeKind::OptionalType,
           has_keyword ? PyUnicode_InternFromString(argument.name().c_str()) : nullptr,
           argument.default_value()});
      positional += !argument.kwarg_only();
    }
    function->most_positional = std::min(function->most_positional, positional);
    function->overloads.push_back({op, std::move(parameters)});
  }
  static PyMethodDef method{"call", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call)),
                            METH_FASTCALL, nullptr};
  THPObjectPtr capsule(PyCapsule_New(function, nullptr, nullptr));
  return capsule ? PyCFunction_New(&method, capsule.get()) : nullptr;
  END_HANDLE_TH_ERRORS
}

}  // namespace
}  // namespace myops::python

PyMODINIT_FUNC PyInit__calls() {
  static PyMethodDef methods[] = {
      {"short_way_to", myops::python::short_way_to, METH_VARARGS, nullptr}, {}};
  static PyModuleDef module{PyModuleDef_HEAD_INIT,
                            "myops._calls",
                            nullptr,
                            -1,
                            methods,
                            nullptr,
                            nullptr,
                            nullptr,
                            nullptr};
  return PyModule_Create(&module);
}
