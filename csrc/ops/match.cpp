// match: the squared distances between all rows of two tensors.
#include "ops/common/checks.h"
#include "ops/common/definition.h"
#include "ops/common/product.h"

namespace myops {
namespace {

// The factors are rows, or stacks of them.
at::Tensor match_rows(const at::Tensor& first, const at::Tensor& second, const at::Scalar& gain,
                      const at::Tensor* out) {
  const at::ScalarType type = first.scalar_type();
  MYOPS_CHECK("match", second.scalar_type() == type, "m1 and m2 must have the same dtype, but got ",
              type, " and ", second.scalar_type());
  check_dtype("match", type,
              !is_complex(checked_dtype("match", type)) && type != at::kBool &&
                  !at::isBarebonesUnsignedType(type));
  MYOPS_CHECK("match", expect_equal(first.sym_size(-1), second.sym_size(-1)),
              "the rows of m1 have ", first.sym_size(-1), " elements, but those of m2 have ",
              second.sym_size(-1));
  ProductCall call;
  call.name = "match";
  call.a = first.resolve_neg();
  call.b = second.resolve_neg().mT();
  call.out = out;
  call.sizes.assign(first.sym_sizes().begin(), first.sym_sizes().end());
  call.sizes.back() = second.sym_size(-2);
  call.type = type;
  call.alpha = coefficient("match", "gain", gain, type);
  call.summand = Summand::SquaredDifference;
  return run_product(call);
}

at::Tensor match(Form form, Arguments arguments) {
  const at::Tensor &m1 = arguments[0].toTensor(), &m2 = arguments[1].toTensor();
  return match_rows(as_rows(m1), as_rows(m2), arguments[2].toScalar(),
                    form == Form::Out ? &arguments[3].toTensor() : nullptr);
}

at::Tensor match_batches(Arguments arguments) {
  const at::Tensor &m1 = arguments[0].toTensor(), &m2 = arguments[1].toTensor();
  MYOPS_CHECK("match",
              m1.dim() == 3 && m2.dim() == 3 && expect_equal(m1.sym_size(0), m2.sym_size(0)),
              "expected two stacks of equally many matrices, but got ", m1.sym_sizes(), " and ",
              m2.sym_sizes());
  return match_rows(m1, m2, arguments[2].toScalar(), nullptr);
}

constexpr const char* kArguments = "Tensor m1, Tensor m2, Scalar gain=1";

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  for (Form form : {Form::Functional, Form::Out}) {
    define(library, schema_of(form, "match", form == Form::Out ? "out" : "", kArguments),
           boxed([form](Arguments given) { return match(form, given); }));
  }
}

// What vmap turns match into.
TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library, schema_of(Form::Functional, "match_batches", "", kArguments),
         boxed(&match_batches));
}

}  // namespace myops
