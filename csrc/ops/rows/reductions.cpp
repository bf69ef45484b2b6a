// sum, mean, var and var_mean.
#include "ops/rows/reductions.h"

#include <bitset>

#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/rows/family.h"

namespace myops::rows {
namespace {

enum Kind { kSum, kMean, kVar, kVarMean };
constexpr const char* kNames[] = {"sum", "mean", "var", "var_mean"};

using DimSet = std::bitset<64>;

// None and an empty list stand for all.
DimSet reduced_dims(const char* name, const at::Tensor& self, const c10::IValue& given) {
  DimSet dims;
  MYOPS_CHECK(name, self.dim() < static_cast<int64_t>(dims.size()),
              "only tensors with under 64 dims are supported");
  if (given.isNone() || given.toListRef().empty()) return dims.set();
  for (const c10::IValue& each : given.toListRef()) {
    const int64_t dim = wrapped_dim(name, each.toInt(), std::max<int64_t>(self.dim(), 1));
    MYOPS_CHECK(name, !dims[dim], "dim ", dim, " appears multiple times in the list of dims");
    dims.set(dim);
  }
  return dims;
}

Layout reduced_layout(const at::Tensor& self, DimSet dims, bool keeps_dims, at::ScalarType type) {
  Layout layout{{}, {}, type};
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (!dims[d] || keeps_dims) layout.sizes.push_back(dims[d] ? 1 : self.sym_size(d));
  }
  return layout;
}

// Sorts axes by their strides, and joins those that continue each other.
void simplify(Axis* axes, int& count) {
  if (count == 0) axes[count++] = {1, 1, 1};
  std::stable_sort(axes, axes + count, [](const Axis& a, const Axis& b) {
    return static_cast<uint64_t>(a.stride - 1) < static_cast<uint64_t>(b.stride - 1);  // 0 is last
  });
  int last = 0;
  for (int d = 1; d < count; ++d) {
    Axis& own = axes[last];
    if (axes[d].stride == own.stride * own.size && axes[d].out_stride == own.out_stride * own.size)
      own.size *= axes[d].size;
    else
      axes[++last] = axes[d];
  }
  count = last + 1;
}

// The results are contiguous.
void describe(Reduction& job, const at::Tensor& self, DimSet dims) {
  job.data = input_data(self);
  job.dtype = *dtype_of(self.scalar_type());
  job.kept_count = job.reduced_count = 0;
  for (int64_t d = self.dim() - 1, step = 1; d >= 0; --d) {
    const int64_t size = self.sizes()[d], stride = self.strides()[d];
    if (size == 1) continue;
    if (dims[d]) {
      job.reduced[job.reduced_count++] = {size, stride, 0};
    } else {
      job.kept[job.kept_count++] = {size, stride, step};
      step *= size;
    }
  }
  simplify(job.kept, job.kept_count);
  simplify(job.reduced, job.reduced_count);
}

// The same shape, with each row in one piece and in order.
at::Tensor with_contiguous_rows(const at::Tensor& self, DimSet dims, at::ScalarType type) {
  at::DimVector strides(self.dim());
  int64_t step = 1;
  bool is_so = type == self.scalar_type() && !self.is_neg();
  for (const bool is_reduced : {true, false}) {
    for (int64_t d = self.dim() - 1; d >= 0; --d) {
      if (dims[d] != is_reduced) continue;
      strides[d] = std::exchange(step, step * self.size(d));
      is_so &= !is_reduced || self.size(d) == 1 || self.stride(d) == strides[d];
    }
  }
  if (is_so) return self;
  const at::Tensor copy = allocate_scratch(self.sizes(), strides, type, self.device());
  copy_elements(copy, self);
  return copy;
}

void reduce(Reduction& job, const at::Tensor& self, DimSet dims, at::ScalarType type) {
  // A narrower dtype rounds the terms, as in ATen. Layouts decide the order of summation.
  const bool is_readable =
      (type == self.scalar_type() || (type == at::kFloat && self.element_size() == 2)) &&
      !self.is_neg();
  const at::Tensor terms =
      is_readable && !fixes_order(self)
          ? self
          : with_contiguous_rows(self, dims, is_readable ? self.scalar_type() : type);
  describe(job, terms, dims);
  backend_of(self.device()).reduce(job, self.device());
}

struct SumCall {
  const at::Tensor& self;
  DimSet dims;
  bool keeps_dims;
  at::ScalarType type;

  SumCall(const char* name, Arguments arguments, bool has_dims)
      : self(arguments[0].toTensor()),
        dims(reduced_dims(name, self, has_dims ? arguments[1] : c10::IValue())),
        keeps_dims(has_dims && arguments[2].toBool()),
        type(
            arguments[has_dims ? 3 : 1].toOptional<at::ScalarType>().value_or(self.scalar_type())) {
  }
};

template <Kind K, bool HasDims>
constexpr RoutedKernel kSumKernel{
    [](Arguments arguments) {
      const SumCall call(kNames[K], arguments, HasDims);
      check_float(kNames[K], call.self.scalar_type());
      check_float(kNames[K], call.type);
      return Layouts{reduced_layout(call.self, call.dims, call.keeps_dims, call.type)};
    },
    [](Arguments arguments, Tensors results) {
      const SumCall call(kNames[K], arguments, HasDims);
      if (call.self.numel() == 0) return fill_elements(results[0], K == kSum ? 0 : NAN);
      Reduction job;
      job.sum = values_of(results[0]);
      if (K == kMean) job.sum_divisor = call.self.numel() / results[0].numel();
      reduce(job, call.self, call.dims, call.type);
    }};

template <Kind K>
constexpr RoutedKernel kVarKernel{
    [](Arguments arguments) {
      const at::Tensor& self = arguments[0].toTensor();
      check_float(kNames[K], self.scalar_type());
      MYOPS_CHECK(kNames[K], !arguments[2].isComplexDouble(), "correction must be real");
      return Layouts(K == kVar ? 1 : 2,
                     reduced_layout(self, reduced_dims(kNames[K], self, arguments[1]),
                                    arguments[3].toBool(), self.scalar_type()));
    },
    [](Arguments arguments, Tensors results) {
      const at::Tensor& self = arguments[0].toTensor();
      const double freedom = self.numel() / std::max<int64_t>(results[0].numel(), 1) -
                             (arguments[2].isNone() ? 1 : arguments[2].toScalar().toDouble());
      if (freedom <= 0) {
        TORCH_WARN(kNames[K],
                   "(): degrees of freedom is <= 0. Correction should be strictly less than the "
                   "reduction factor (input numel divided by output numel).");
      }
      if (self.numel() == 0) {
        for (const at::Tensor& result : results) fill_elements(result, NAN);
        return;
      }
      Reduction job;
      job.squares = values_of(results[0]);
      job.squares_divisor = std::max(freedom, 0.0);
      if (K == kVarMean) job.sum = values_of(results[1]);
      reduce(job, self, reduced_dims(kNames[K], self, arguments[1]), self.scalar_type());
    }};

Record record(Kind kind, std::vector<Overload> overloads) {
  constexpr Validation kOfSums{.ulps = 4, .is_sum = true, .low = -9, .high = 9};
  return routed_record({.name = kNames[kind],
                        .family = Family::Rows,
                        .dims = "...n->...",
                        .overloads = std::move(overloads),
                        .validation = kind <= kMean ? kOfSums : kAsGoodAsAten,
                        .fallback = never_falls_back,
                        .compiled = Compiled::UnlessFused,
                        .devices = Devices::CpuAndCuda});
}

// ATen's out= forms without dims call those with them.
template <Kind K>
Record sum_record(const char* with_dims, const char* out) {
  std::vector<Overload> overloads =
      routed_overloads(kNames[K], kNames[K],
                       {"Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None",
                        with_dims, nullptr, out},
                       kSumKernel<K, true>);
  overloads.push_back(routed_overload(
      kNames[K], c10::str(kNames[K], "(Tensor self, *, ScalarType? dtype=None) -> Tensor"),
      kSumKernel<K, false>));
  return record(K, std::move(overloads));
}

}  // namespace

void sum_all_but(const at::Tensor& out, const at::Tensor& self, int64_t kept) {
  Reduction job;
  job.sum = values_of(out);
  describe(job, self, DimSet().set().reset(kept));
  backend_of(self.device()).reduce(job, self.device());
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  constexpr const char* kOfVar =
      "Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False";
  define(library, sum_record<kSum>("dim_IntList", "IntList_out"));
  define(library, sum_record<kMean>("dim", "out"));
  define(library, record(kVar, routed_overloads("var", "var",
                                                {kOfVar, "correction", nullptr, "correction_out"},
                                                kVarKernel<kVar>)));
  define(library,
         record(kVarMean,
                {routed_overload("var_mean",
                                 c10::str("var_mean.correction(", kOfVar, ") -> (Tensor, Tensor)"),
                                 kVarKernel<kVarMean>)}));
}

}  // namespace myops::rows
