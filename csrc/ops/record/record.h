// All that there is to know about an operator. The transforms, enable(), the compile backend, the
// Python functions and the harness read these records, and keep no lists of their own.
#pragma once

#include <torch/library.h>

#include <deque>

#include "ops/autograd/derivative.h"
#include "ops/record/kernel.h"
#include "ops/record/routing.h"

// A record that leaves out a field without a default does not compile.
#pragma GCC diagnostic error "-Wmissing-field-initializers"

namespace myops {

using Stack = torch::jit::Stack;

struct Batch;
struct Definition;

// Internal operators serve others' rules, and Python does not see them.
enum class Family {
  Elementwise,
  Product,
  SparseProduct,
  Distance,
  Packed,
  Rows,
  Attention,
  Convolution,
  Pooling,
  Filling,
  Random,
  Joining,
  Allocation,
  Internal
};

enum class Devices { Cpu, CpuAndCuda };  // and Meta

// What the harness holds an operator to.
struct Validation {
  double ulps;       // in float32 and float64; 0.5 means correctly rounded
  bool is_sum;       // so that the bound is relative to the terms' sizes
  double low, high;  // ordinary inputs
};

// No bound of its own: the harness holds the operator to ATen's error.
constexpr Validation kAsGoodAsAten{.ulps = 0, .is_sum = false, .low = -9, .high = 9};

// The batched result of a functional overload. Null for an operator that vmap cannot take.
using BatchRule = at::Tensor (*)(const Batch&);

// How compilers and vmap see an in-place or out= call. Null if they cannot.
using MutationRule = void (*)(const Definition&, Stack&);

enum class Cast { None, Lower, Float32, Widest };

struct Autocast {
  Cast cpu, cuda;
};

constexpr Autocast kUncast{Cast::None, Cast::None};

// The placements of DTensors under which local results form the global one.
enum class Sharding {
  None,
  Elementwise,  // along any dimension; the next three also keep partial sums
  Additive,     // if all operands are partial sums
  Multilinear,  // if one is
  Quotient,     // if the first is, and the quotient is not rounded
  Increasing,   // along any dimension, and keeps partial maxima and minima
  Overwriting,  // the same, and partial means: the first operand's values are not read
  Contraction,  // along any letter of `dims`; a summed one gives partial sums
  Rows,         // along the result's letters
  Joined,       // along any dimension but the joined one
};

// What torch does around a kernel.
struct Transforms {
  std::optional<autograd::Derivative> derivative;  // without one, backward raises
  BatchRule vmap;
  MutationRule mutation;
  Autocast autocast;
  Sharding sharding;
};

// In place of transforms: the operator is reached through enable() and the compile backend, below
// ATen's own. A direct call that needs one raises.
constexpr std::nullopt_t kRouted = std::nullopt;

struct Record {
  const char* name;  // as users call it
  Family family;
  // Of the operands and the result, as for einsum. "?" marks an operand that may broadcast.
  std::string dims;
  std::vector<Overload> overloads;
  Devices devices;
  std::vector<c10::DispatchKey> further_keys;  // of layouts that the kernels make, read or refuse
  Validation validation;
  Routing routing;
  std::optional<Transforms> transforms;
};

// An overload that has been defined.
struct Definition {
  const Record& record;
  const Kernel& kernel;
  c10::OperatorHandle op;
  Form form;

  // Raises errors that name the operator. `kept` is run instead if an earlier call has filled it.
  Results run(Arguments arguments, const at::Tensor& planned = {}, Work* kept = nullptr) const;

  // Gives the reason instead if the call is refused, or finds no room for its working memory.
  // Nothing that the call reads has changed then. Any other error is raised.
  Reason try_to_run(Arguments arguments, Attempt& attempt) const;

  // Replaces the arguments on the stack by what the schema returns.
  void finish(Stack& stack, Results results) const;
};

struct Operator {
  Record record;
  std::deque<Definition> definitions;
};

// Defines the overloads, with their kernels and transforms. Each file calls it for its own records.
void define(torch::Library& library, Record record);

// Also defines each functional overload again as _myops::int16_<name>, through which compiled code
// asks for that precision.
void define_with_int16_twin(torch::Library& library, Record record);

const std::deque<Operator>& operators();

}  // namespace myops
