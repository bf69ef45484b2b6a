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

// The hardware's prefetcher starts anew in each page.
template <class T>
MYOPS_INLINE void fetch_ahead(const T* x, T* out) {
  constexpr int kLead = 2048 / sizeof(T);
  __builtin_prefetch(x + kLead), __builtin_prefetch(out + kLead, 1);
}

template <class T>
void across(const BatchNorm& job, const char* coefficients, int64_t stride, int64_t length,
            int64_t first, int64_t end) {
  using V = Vec<Computed<T>>;
  const auto* const mean = as<Computed<T>>(coefficients);
  for (int64_t row = first; row < end; ++row) {
    const T* const x = as<T>(job.input) + row * length;
    T* const out = as<T>(job.out) + row * length;
    const auto normalized = [=](int64_t at, auto... count) MYOPS_LAMBDA {
      return mul_add(load_as<V>(x + at, count...) - load<V>(mean + at), load<V>(mean + stride + at),
                     load<V>(mean + 2 * stride + at));
    };
    if (length < kCount<V>) {
      store_first(out, normalized(0, length), length);
    } else {
      each_whole_vector<V>(length, [=](int64_t at) MYOPS_LAMBDA {
        fetch_ahead(x + at, out + at);
        store_as(out + at, normalized(at));
      });
    }
  }
}

template <class T>
void along(const BatchNorm& job, const char* coefficients, int64_t stride, int64_t first,
           int64_t end) {
  using V = Vec<Computed<T>>;
  for (int64_t row = first, channel = first % job.channels; row < end; ++row) {
    const auto* const own = as<Computed<T>>(coefficients) + channel;
    const V mean = splat<V>(own[0]), scale = splat<V>(own[stride]),
            bias = splat<V>(own[2 * stride]);
    const T* const x = as<T>(job.input) + row * job.inner;
    T* const out = as<T>(job.out) + row * job.inner;
    each_whole_vector<V>(job.inner, [=](int64_t at) MYOPS_LAMBDA {
      fetch_ahead(x + at, out + at);
      store_as(out + at, mul_add(load_as<V>(x + at) - mean, scale, bias));
    });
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
