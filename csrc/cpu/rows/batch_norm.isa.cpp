#include "cpu/rows/batch_norm.h"

#include "math/simd/mul_add.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T>
void find_coefficients(const BatchNorm& job, char* coefficients, int64_t stride) {
  using L = Computed<T>;
  using V = Vec<L>;
  L* const to = as<L>(coefficients);
  each_vector<V>(job.channels, [&](int64_t at, auto... count) MYOPS_LAMBDA {
    const auto read = [&](const Values& own, L absent) MYOPS_LAMBDA {
      if (!own.data) return splat<V>(absent);
      return own.dtype == job.dtype ? load_as<V>(as<T>(own.data) + at, count...)
                                    : load_as<V>(as<L>(own.data) + at, count...);
    };
    store(to + at, read(job.mean, 0));
    store(to + stride + at, read(job.weight, 1) / sqrt(read(job.variance, 1) + L(job.eps)));
    store(to + 2 * stride + at, read(job.bias, 0));
  });
}

// out = normalized(x, at). The hardware's prefetcher would start anew in each page.
template <class T, class Normalized>
MYOPS_INLINE void map_row(T* out, const T* x, int64_t length, Normalized normalized) {
  using V = Vec<Computed<T>>;
  constexpr int kLead = 2048 / sizeof(T);
  if (length < kCount<V>) return store_first(out, normalized(load_as<V>(x, length), 0), length);
  each_whole_vector<V>(length, [=](int64_t at) MYOPS_LAMBDA {
    __builtin_prefetch(x + at + kLead), __builtin_prefetch(out + at + kLead, 1);
    store_as(out + at, normalized(load_as<V>(x + at), at));
  });
}

template <class T>
void across(const BatchNorm& job, const char* coefficients, int64_t stride, int64_t length,
            int64_t first, int64_t end) {
  using V = Vec<Computed<T>>;
  const auto* const mean = as<Computed<T>>(coefficients);
  for (; first < end; first += length) {
    map_row(as<T>(job.out) + first, as<T>(job.input) + first, smaller(length, end - first),
            [=](V x, int64_t at) MYOPS_LAMBDA {
              return mul_add(x - load<V>(mean + at), load<V>(mean + stride + at),
                             load<V>(mean + 2 * stride + at));
            });
  }
}

template <class T>
void along(const BatchNorm& given, const char* coefficients, int64_t stride, int64_t first,
           int64_t end) {
  using V = Vec<Computed<T>>;
  const BatchNorm job = given;
  for (int64_t row = first, channel = first % job.channels; row < end; ++row) {
    const auto* const own = as<Computed<T>>(coefficients) + channel;
    const V mean = splat<V>(own[0]), scale = splat<V>(own[stride]),
            bias = splat<V>(own[2 * stride]);
    map_row(as<T>(job.out) + row * job.inner, as<T>(job.input) + row * job.inner, job.inner,
            [=](V x, int64_t) MYOPS_LAMBDA { return mul_add(x - mean, scale, bias); });
    if (++channel == job.channels) channel = 0;
  }
}

template <class T>
constexpr BatchNormKernels kKernels = {find_coefficients<T>, across<T>, along<T>};

}  // namespace

const BatchNormKernels* batch_norm_kernels(DType dtype) {
  return visit_float(dtype, [](auto tag) { return &kKernels<typename decltype(tag)::type>; });
}

}  // namespace myops::MYOPS_ISA
