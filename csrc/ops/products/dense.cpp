// addmm, addmv, addbmm and baddbmm, and mm, mv, bmm and dot.
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/products/fallback.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using at::Tensor;

struct Shape {
  const char* name;
  bool adds_self;
  const char *first, *second;  // the factors' argument names
  int first_dims, second_dims, result_dims;
};

void check_dims(const Shape& f, const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() == f.first_dims && b.dim() == f.second_dims) return;
  const bool first_is_wrong = a.dim() != f.first_dims;
  const char* kinds[] = {"", "a vector", "a matrix", "a 3D tensor"};
  const std::string cause = c10::str(first_is_wrong ? f.first : f.second, " must be ",
                                     kinds[first_is_wrong ? f.first_dims : f.second_dims],
                                     ", but its size is ", (first_is_wrong ? a : b).sym_sizes());
  // Where ATen reads a size before it counts dimensions, it raises IndexError.
  const bool lacks_a_size = f.adds_self ? f.first_dims == 3 && (a.dim() < 2 || b.dim() < 3)
                                        : f.result_dims == 1 && a.dim() == 0;
  MYOPS_CHECK_AS(IndexError, f.name, !lacks_a_size, cause);
  MYOPS_CHECK(f.name, false, cause);
}

std::string times_text(const at::Tensor& tensor) {
  return c10::Join("x", tensor.sym_sizes());
}

c10::SymDimVector result_sizes(const Shape& f, const at::Tensor& a, const at::Tensor& b) {
  check_dims(f, a, b);
  const c10::SymIntArrayRef x = a.sym_sizes(), y = b.sym_sizes();
  const bool batched = f.first_dims == 3;
  MYOPS_CHECK(f.name, expect_equal(x.back(), y[batched]) && (!batched || expect_equal(x[0], y[0])),
              f.first, " and ", f.second, " shapes cannot be multiplied (", times_text(a), " and ",
              times_text(b), ")");
  if (f.result_dims == 0) return {};
  if (f.result_dims == 1) return {x[0]};
  if (f.result_dims == 2) return {x[batched], y.back()};
  return {x[0], x[1], y[2]};
}

at::ScalarType result_type(const Shape& f, const ProductCall& call, const c10::IValue* out_dtype) {
  const at::ScalarType type = call.a->scalar_type();
  MYOPS_CHECK(f.name, call.b->scalar_type() == type, f.first, " and ", f.second,
              " must have the same dtype, but got ", type, " and ", call.b->scalar_type());
  const at::ScalarType result = out_dtype ? out_dtype->toScalarType() : type;
  MYOPS_CHECK(
      f.name,
      result == type || (result == at::kFloat && (type == at::kHalf || type == at::kBFloat16)),
      "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs, but got ", result,
      " for ", type);
  if (call.self) {
    const at::ScalarType own = call.self->scalar_type();
    MYOPS_CHECK(f.name, own == type || own == result, "self and ", f.second,
                " must have the same dtype, but got ", own, " and ", type);
  }
  checked_dtype(f.name, type);
  check_dtype(f.name, type, type != at::kBool && !at::isBarebonesUnsignedType(type));
  return result;
}

// The default needs no checks, which a small call would notice.
Number coefficient(const char* name, const char* argument, const c10::IValue& given,
                   at::ScalarType type) {
  const bool is_default = given.isInt() && given.toInt() == 1;
  return is_default ? kOne : myops::coefficient(name, argument, given.toScalar(), type);
}

// Returned whole, so that a small call does not copy it.
struct Accepted {
  ProductCall call;

  Tensor operator()() const { return run_product(call); }
};

Accepted accept(const Shape& f, Form form, bool has_out_dtype, Arguments arguments) {
  const c10::IValue* next = arguments.data() + f.adds_self + 2;
  const Tensor &a = next[-2].toTensor(), &b = next[-1].toTensor();
  Accepted accepted{{.name = f.name,
                     .self = f.adds_self ? &arguments[0].toTensor() : nullptr,
                     .a = &a,
                     .b = &b,
                     .sizes = result_sizes(f, a, b),
                     .type = {},
                     .beta = {}}};
  ProductCall& call = accepted.call;
  call.type = result_type(f, call, has_out_dtype ? next++ : nullptr);
  if (f.adds_self) {
    check_expands(f.name, *call.self, call.sizes, form == Form::InPlace);
    call.beta = coefficient(f.name, "beta", *next++, call.type);
    call.alpha = coefficient(f.name, "alpha", *next++, call.type);
  }
  if (form != Form::Functional) call.out = form == Form::Out ? &next->toTensor() : call.self;
  call.warns_of_resizing = f.first_dims < 3 || f.result_dims == 3;  // ATen's addbmm does not
  check_product(call);
  return accepted;
}

std::vector<Overload> overloads(const Shape& f, bool has_out_dtype) {
  const std::string arguments =
      c10::str(f.adds_self ? "Tensor self, " : "", "Tensor ", f.first, ", Tensor ", f.second,
               has_out_dtype ? ", ScalarType out_dtype" : "",
               f.adds_self ? ", *, Scalar beta=1, Scalar alpha=1" : "");
  const Signature signature =
      has_out_dtype ? Signature{arguments.c_str(), "dtype", nullptr, "dtype_out"}
                    : Signature{arguments.c_str(), "", f.adds_self ? "" : nullptr, "out"};
  return overloads_of(f.name, signature, [f, has_out_dtype](Form form, Arguments given) {
    return accept(f, form, has_out_dtype, given);
  });
}

// Every product becomes baddbmm or bmm. The dimensions are those of the factors and the result.
template <bool AddsSelf, int First, int Second, int Result>
Tensor batch_product(const Batch& batch) {
  Tensor a = batch[AddsSelf], b = batch[AddsSelf + 1];
  MYOPS_CHECK(batch.name, a.dim() == First + 1 && b.dim() == Second + 1, "expected factors with ",
              First, " and ", Second, " dimensions, but got sizes ", a.sym_sizes().slice(1),
              " and ", b.sym_sizes().slice(1));
  Tensor self = AddsSelf ? batch.expanded(batch.arguments[0].toTensor(), Result) : Tensor();
  const c10::SymInt inner_batches = a.sym_size(1);
  if (Result == 0) a = a.unsqueeze(1);
  if (Result <= 1) {
    b = b.unsqueeze(2);
    if (AddsSelf) self = self.unsqueeze(-1);
  } else if (First == 3) {
    a = Result == 3 ? a.flatten(0, 1) : a.transpose(1, 2).flatten(2);
    b = Result == 3 ? b.flatten(0, 1) : b.flatten(1, 2);
    if (Result == 3 && AddsSelf)
      self = self.expand_symint({-1, inner_batches, -1, -1}).flatten(0, 1);
  }
  Stack physical = batch.arguments.vec();
  if (AddsSelf) physical[0] = self;
  physical[AddsSelf] = a;
  physical[AddsSelf + 1] = b;
  const Tensor result = call(AddsSelf ? "myops::baddbmm" : "myops::bmm",
                             batch.op.schema().overload_name().c_str(), std::move(physical));
  return Result == 0   ? result.flatten()
         : Result == 1 ? result.squeeze(2)
         : Result == 3 ? result.unflatten_symint(0, {batch.size, inner_batches})
                       : result;
}

// The parameters are those of Shape.
template <bool AddsSelf, int First, int Second, int Result>
Record record(const char* name, const char* dims, const char* first, const char* second,
              Autocast autocast, const char* aten_calls = nullptr) {
  using autograd::Factors;
  constexpr bool kOfMatrices = Second > 1, kSumsBatches = First == 3 && Result == 2;
  constexpr Factors kFactors = Result == 0    ? Factors::Vectors
                               : Result == 1  ? Factors::MatrixVector
                               : kSumsBatches ? Factors::SummedBatches
                                              : Factors::Matrices;
  const Shape shape{name, AddsSelf, first, second, First, Second, Result};
  return {.name = name,
          .family = Family::Product,
          .dims = dims,
          .overloads = kOfMatrices && !kSumsBatches
                           ? overloads(shape, false) + overloads(shape, true)
                           : overloads(shape, false),
          .devices = Devices::CpuAndCuda,
          .further_keys = {},
          .validation = kLongSum,
          .routing = {.taken = Taken::ByDefault,
                      .dtypes = kNumbers,
                      .dtypes_on_cuda = kIntegers,  // which ATen lacks
                      .fallback = kOfMatrices ? for_faster_product<AddsSelf> : never_falls_back,
                      // Inductor fuses an inner product with what computes its vectors.
                      .compiled = Result == 0 ? Compiled::ByInductor : Compiled::AsOurs,
                      .aten_calls = aten_calls},
          .transforms = Transforms{.derivative = autograd::product_derivative(AddsSelf, kFactors),
                                   .vmap = batch_product<AddsSelf, First, Second, Result>,
                                   .mutation = as_functional_and_copy,
                                   .autocast = autocast,
                                   .sharding = Sharding::Contraction}};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  constexpr Autocast kLower{Cast::Lower, Cast::Lower}, kLowerOnCuda{Cast::None, Cast::Lower},
      kWidestOnCuda{Cast::None, Cast::Widest};
  // clang-format off
  for (const Record& each : {
      record<true,  2, 2, 2>("addmm",   "?mn,mk,kn->mn",     "mat1",   "mat2",   kLower),
      record<false, 2, 2, 2>("mm",      "mk,kn->mn",         "self",   "mat2",   kLower),
      record<true,  3, 3, 3>("baddbmm", "?bmn,bmk,bkn->bmn", "batch1", "batch2", kLower),
      record<false, 3, 3, 3>("bmm",     "bmk,bkn->bmn",      "self",   "mat2",   kLower),
      record<true,  3, 3, 2>("addbmm",  "?mn,bmk,bkn->mn",   "batch1", "batch2", kLower),
      record<true,  2, 1, 1>("addmv",   "?m,mk,k->m",        "mat",    "vec",    kLowerOnCuda),
      record<false, 2, 1, 1>("mv",      "mk,k->m",           "self",   "vec",    kLowerOnCuda, "addmv"),
      record<false, 1, 1, 0>("dot",     "k,k->",             "self",   "tensor", kWidestOnCuda),
  }) define_with_int16_twin(library, each);
  // clang-format on
}

}  // namespace myops
