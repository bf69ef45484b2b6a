// match: the squared distances between all rows of two tensors.
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using namespace autograd;

// The factors are rows, or stacks of them.
auto accept_rows(const at::Tensor& first, const at::Tensor& second, const at::Scalar& gain,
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
  const Tensor a = first.resolve_neg(), b = second.resolve_neg().mT();
  call.a = &a;
  call.b = &b;
  call.out = out;
  call.sizes.assign(first.sym_sizes().begin(), first.sym_sizes().end());
  call.sizes.back() = second.sym_size(-2);
  call.type = type;
  call.alpha = coefficient("match", "gain", gain, type);
  call.summand = Summand::SquaredDifference;
  check_product(call);
  return [call, a, b]() mutable {
    call.a = &a;
    call.b = &b;
    return run_product(call);
  };
}

auto accept(Form form, Arguments arguments) {
  const at::Tensor &m1 = arguments[0].toTensor(), &m2 = arguments[1].toTensor();
  for (const Tensor* input : {&m1, &m2}) check_allocated("match", *input);  // as_rows may copy
  return accept_rows(as_rows(m1), as_rows(m2), arguments[2].toScalar(),
                     form == Form::Out ? &arguments[3].toTensor() : nullptr);
}

auto accept_batches(Form, Arguments arguments) {
  const at::Tensor &m1 = arguments[0].toTensor(), &m2 = arguments[1].toTensor();
  MYOPS_CHECK("match",
              m1.dim() == 3 && m2.dim() == 3 && expect_equal(m1.sym_size(0), m2.sym_size(0)),
              "expected two stacks of equally many matrices, but got ", m1.sym_sizes(), " and ",
              m2.sym_sizes());
  return accept_rows(m1, m2, arguments[2].toScalar(), nullptr);
}

// The derivatives of match are differences of products, which cancel as the squared distance
// itself would. Rows are therefore moved to their mean, and widened to float64.
template <int RowDim>
std::array<Tensor, 2> centred_rows(const SavedCall& p) {
  const Tensor first = as_rows(p.tensor(0), RowDim).to(at::kDouble),
               second = as_rows(p.tensor(1), RowDim).to(at::kDouble);
  const Tensor centre = second.detach().mean(RowDim, /*keepdim=*/true).nan_to_num(0, 0, 0);
  return {apply("sub", first, centre), apply("sub", second, centre)};
}

template <int RowDim>
Derivative match_derivative() {
  const auto twice_gain = [](const SavedCall& p, const Tensor& share) {
    return scaled(times(share, 2), p.arguments[2]).to(p.type);
  };
  const auto backward = [=](const SavedCall& p, size_t i, const Tensor& gradient) {
    const auto rows = centred_rows<RowDim>(p);
    const Tensor g = (i == 0 ? gradient : gradient.mT()).to(at::kDouble);
    return twice_gain(p, apply("sub", times(rows[i], g.sum(-1, true)), product(g, rows[1 - i])))
        .reshape_symint(p.sizes[i]);
  };
  const auto forward = [=](const SavedCall& p, size_t i, const Tensor& tangent) {
    const auto rows = centred_rows<RowDim>(p);
    const Tensor t = as_rows(tangent, RowDim).to(at::kDouble);
    const Tensor share =
        twice_gain(p, apply("sub", times(t, rows[i]).sum(-1, true), product(t, rows[1 - i].mT())));
    return i == 0 ? share : share.mT();
  };
  return from_partials({kSelf | kSecond, kSelf | kSecond, 0}, backward, forward);
}

Tensor batch_match(const Batch& batch) {
  return call("_myops::match_batches", "",
              {as_rows(batch[0], 1), as_rows(batch[1], 1), batch.arguments[2]});
}

Tensor batch_match_batches(const Batch& batch) {
  const Tensor first = batch[0];
  return call(batch.op, {first.flatten(0, 1), batch[1].flatten(0, 1), batch.arguments[2]})
      .unflatten_symint(0, first.sym_sizes().slice(0, 2));
}

constexpr const char* kArguments = "Tensor m1, Tensor m2, Scalar gain=1";

Record record(Family family, const char* dims, std::vector<Overload> overloads,
              Derivative derivative, BatchRule vmap) {
  return {.name = "match",
          .family = family,
          .dims = dims,
          .overloads = std::move(overloads),
          .devices = Devices::CpuAndCuda,
          .further_keys = {},
          .validation = kLongSum,
          .routing = kNotRouted,
          .transforms = Transforms{.derivative = std::move(derivative),
                                   .vmap = vmap,
                                   .mutation = as_functional_and_copy,
                                   .autocast = {Cast::Float32, Cast::Float32},  // as for cdist
                                   .sharding = Sharding::Rows}};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, record(Family::Distance, "mk,nk->mn",
                         overloads_of("match", Signature{kArguments, "", nullptr, "out"}, accept),
                         match_derivative<0>(), batch_match));
}

// What vmap turns match into.
TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(library, record(Family::Internal, "bmk,bnk->bmn",
                         overloads_of("match_batches", Signature{kArguments, "", nullptr, nullptr},
                                      accept_batches),
                         match_derivative<1>(), batch_match_batches));
}

}  // namespace myops
