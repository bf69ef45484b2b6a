// An overload's schema and kernel.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace myops {

using Arguments = c10::ArrayRef<c10::IValue>;

// The tensors that a call made. One that it was given to write is not among them.
using Results = c10::SmallVector<at::Tensor, 3>;

// What is left of a call once it has been accepted, for its planned room. It reads the arguments
// where they were, and may run again for other values in the same tensors.
using Work = std::function<Results(const at::Tensor& planned)>;

struct Attempt {
  bool is_accepted = false;
  Results results;
  at::Tensor planned;    // room that compiled code has set aside for the first result
  Work* kept = nullptr;  // gets the work, if that takes planned room
};

using Kernel = std::function<void(Arguments, Attempt&)>;

inline Results as_results(Results results) {
  return results;
}

inline Results as_results(at::Tensor made) {
  Results results;
  if (made.defined()) results.push_back(std::move(made));
  return results;
}

// Every kernel has two steps. `accept(arguments)` may refuse the call, by MYOPS_CHECK, but changes
// nothing. It returns the work: a callable that gives Results, or one tensor that may be undefined.
// If it can write to planned room, it takes that as its argument.
template <class Accept>
Kernel in_two_steps(Accept accept) {
  return [accept](Arguments arguments, Attempt& attempt) {
    auto work = accept(arguments);
    attempt.is_accepted = true;
    if constexpr (std::is_invocable_v<decltype(work), const at::Tensor&>) {
      attempt.results = as_results(work(attempt.planned));
      if (attempt.kept)
        *attempt.kept = [work](const at::Tensor& planned) mutable {
          return as_results(work(planned));
        };
    } else {
      attempt.results = as_results(work());
    }
  };
}

struct Overload {
  std::string schema;
  Kernel kernel;  // for every device; it sees conjugate and negative views as they are
};

// Where an overload puts its result.
enum class Form { Functional, InPlace, Out };

// A functional overload's arguments, of which the first is self, and the overload names of its
// forms; null where it lacks the form.
struct Signature {
  const char* arguments;
  const char* functional;
  const char* in_place;
  const char* out;
};

std::string schema_of(Form form, const std::string& name, const std::string& overload,
                      const std::string& arguments);

// The forms of each signature, with the kernel of `accept(form, arguments)`.
template <class Accept>
std::vector<Overload> overloads_of(const std::string& name, c10::ArrayRef<Signature> signatures,
                                   Accept accept) {
  std::vector<Overload> overloads;
  for (const Signature& signature : signatures) {
    for (const auto& [form, overload] :
         {std::pair(Form::Functional, signature.functional),
          std::pair(Form::InPlace, signature.in_place), std::pair(Form::Out, signature.out)}) {
      if (overload == nullptr) continue;
      overloads.push_back(
          {schema_of(form, name, overload, signature.arguments),
           in_two_steps([accept, form = form](Arguments given) { return accept(form, given); })});
    }
  }
  return overloads;
}

inline std::vector<Overload> operator+(std::vector<Overload> first, std::vector<Overload> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Calls visit(tensor) for each tensor among the arguments, also inside lists.
template <class Visit>
void each_tensor(Arguments arguments, const Visit& visit) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor()) {
      if (argument.toTensor().defined()) visit(argument.toTensor());
    } else if (argument.isTensorList()) {
      each_tensor(argument.toListRef(), visit);
    }
  }
}

}  // namespace myops
