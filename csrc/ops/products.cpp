// addmm, addmv, addbmm and baddbmm, and mm, mv and bmm. addr is elementwise.
#include "ops/common/checks.h"
#include "ops/common/definition.h"
#include "ops/common/product.h"

namespace myops {
namespace {

struct Family {
  const char* name;
  bool adds_self;
  const char *first, *second;  // the factors' argument names
  int first_dims, second_dims, result_dims;
  bool has_out_dtype;
};

// clang-format off
constexpr Family kFamilies[] = {
    {"addmm",   true,  "mat1",   "mat2",   2, 2, 2, true},
    {"mm",      false, "self",   "mat2",   2, 2, 2, true},
    {"addmv",   true,  "mat",    "vec",    2, 1, 1, false},
    {"mv",      false, "self",   "vec",    2, 1, 1, false},
    {"baddbmm", true,  "batch1", "batch2", 3, 3, 3, true},
    {"bmm",     false, "self",   "mat2",   3, 3, 3, true},
    {"addbmm",  true,  "batch1", "batch2", 3, 3, 2, false},
};
// clang-format on

void check_dims(const Family& f, const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() == f.first_dims && b.dim() == f.second_dims) return;
  const bool first_is_wrong = a.dim() != f.first_dims;
  const char* kinds[] = {"", "a vector", "a matrix", "a 3D tensor"};
  const std::string cause = c10::str(first_is_wrong ? f.first : f.second, " must be ",
                                     kinds[first_is_wrong ? f.first_dims : f.second_dims],
                                     ", but its size is ", (first_is_wrong ? a : b).sym_sizes());
  // Where ATen reads a size before it counts dimensions, it raises IndexError.
  const bool lacks_a_size = f.adds_self ? f.first_dims == 3 && (a.dim() < 2 || b.dim() < 3)
                                        : f.second_dims == 1 && a.dim() == 0;
  MYOPS_CHECK_AS(IndexError, f.name, !lacks_a_size, cause);
  MYOPS_CHECK(f.name, false, cause);
}

std::string times_text(const at::Tensor& tensor) {
  return c10::Join("x", tensor.sym_sizes());
}

c10::SymDimVector result_sizes(const Family& f, const at::Tensor& a, const at::Tensor& b) {
  check_dims(f, a, b);
  const c10::SymIntArrayRef x = a.sym_sizes(), y = b.sym_sizes();
  const bool batched = f.first_dims == 3;
  MYOPS_CHECK(f.name, expect_equal(x.back(), y[batched]) && (!batched || expect_equal(x[0], y[0])),
              f.first, " and ", f.second, " shapes cannot be multiplied (", times_text(a), " and ",
              times_text(b), ")");
  if (f.result_dims == 1) return {x[0]};
  if (f.result_dims == 2) return {x[batched], y.back()};
  return {x[0], x[1], y[2]};
}

at::ScalarType result_type(const Family& f, const ProductCall& call, const c10::IValue* out_dtype) {
  const at::ScalarType type = call.a.scalar_type();
  MYOPS_CHECK(f.name, call.b.scalar_type() == type, f.first, " and ", f.second,
              " must have the same dtype, but got ", type, " and ", call.b.scalar_type());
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

at::Tensor product(const Family& f, Form form, bool has_out_dtype, Arguments arguments) {
  const c10::IValue* next = arguments.data();
  ProductCall call;
  call.name = f.name;
  if (f.adds_self) call.self = &next++->toTensor();
  call.a = next++->toTensor();
  call.b = next++->toTensor();
  call.sizes = result_sizes(f, call.a, call.b);
  call.type = result_type(f, call, has_out_dtype ? next++ : nullptr);
  if (f.adds_self) {
    check_expands(f.name, *call.self, call.sizes, form == Form::InPlace);
    call.beta = coefficient(f.name, "beta", next++->toScalar(), call.type);
    call.alpha = coefficient(f.name, "alpha", next++->toScalar(), call.type);
  }
  if (form != Form::Functional) call.out = form == Form::Out ? &next->toTensor() : call.self;
  return run_product(call);
}

void define_overload(torch::Library& library, const Family& f, Form form, const char* overload,
                     bool has_out_dtype) {
  const std::string arguments =
      c10::str(f.adds_self ? "Tensor self, " : "", "Tensor ", f.first, ", Tensor ", f.second,
               has_out_dtype ? ", ScalarType out_dtype" : "",
               f.adds_self ? ", *, Scalar beta=1, Scalar alpha=1" : "");
  define(library, schema_of(form, f.name, overload, arguments),
         boxed([&f, form, has_out_dtype](Arguments given) {
           return product(f, form, has_out_dtype, given);
         }));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  for (const Family& f : kFamilies) {
    define_overload(library, f, Form::Functional, "", false);
    define_overload(library, f, Form::Out, "out", false);
    if (f.adds_self) define_overload(library, f, Form::InPlace, "", false);
    if (f.has_out_dtype) {
      define_overload(library, f, Form::Functional, "dtype", true);
      define_overload(library, f, Form::Out, "dtype_out", true);
    }
  }
}

}  // namespace myops
