// The one loop that applies a functor to contiguous memory.
#pragma once

#include "cpu/pointwise/kernels.h"
#include "cpu/pointwise/ordinary.h"

namespace myops::MYOPS_ISA {

// How elements of T enter and leave vectors of L.
template <class T, class L>
struct Access {
  using V = Vec<L>;
  static MYOPS_INLINE V constant(const void* at) { return splat<V>(load<L>(at)); }
  static MYOPS_INLINE V read(const T* at) { return load_as<V>(at); }
  static MYOPS_INLINE void write(T* at, V v) { store_as(at, v); }
};

template <class T, class L>
struct Access<Complex<T>, L> {
  using V = Vec<L>;
  // The lanes' order does not matter, and shuffles within 16 bytes are the cheapest.
  static constexpr int kBlock = 16 / sizeof(L);
  static MYOPS_INLINE Complex<V> constant(const void* at) {
    const auto z = load<Complex<T>>(at);
    return {splat<V>(z.re), splat<V>(z.im)};
  }
  static MYOPS_INLINE Complex<V> read(const Complex<T>* at) {
    const V low = load_as<V>(&at->re), high = load_as<V>(&at->re + kCount<V>);
    return {shuffle<UnzipBlocks<kBlock, 0>>(low, high), shuffle<UnzipBlocks<kBlock, 1>>(low, high)};
  }
  static MYOPS_INLINE void write(Complex<T>* at, Complex<V> z) {
    store_as(&at->re, shuffle<ZipBlocks<kBlock, 0>>(z.re, z.im));
    store_as(&at->re + kCount<V>, shuffle<ZipBlocks<kBlock, 1>>(z.re, z.im));
  }
};

template <class F, class T>
constexpr bool kIsCostly =
    (F::kTraits & kCostly) || ((F::kTraits & kDivides) && !std::is_floating_point_v<Computed<T>>);

// Further vectors fill the gaps in a long chain of dependent instructions.
template <class F, class T>
constexpr int kInFlight =
    std::is_arithmetic_v<T> && sizeof(T) >= 4 && kIsCostly<F, T> ? kVectorBytes / 16 : 1;

// For functors that memory bounds. A row's first and last vectors overlap the others, whose stores
// are aligned. Those two are read first and written last, since the result may replace an input.
template <class F, class T, int... I>
MYOPS_INLINE void map_cheaply(T* out, const void* const* inputs, unsigned constants, int64_t count,
                              const MapRows& rows, std::integer_sequence<int, I...>) {
  using A = Access<T, KernelLane<F, T>>;
  using Value = decltype(A::read(out));
  constexpr int N = kCount<typename A::V>;
  constexpr int kLeastAlignedVectors = 6;  // that repay the further one
  const char* from[] = {static_cast<const char*>(inputs[I])...};
  const int64_t last = count - N, strides[] = {rows.strides[I]...}, out_stride = rows.out_stride;
  const uintptr_t misalignment = count >= kLeastAlignedVectors * N ? N - 1 : 0;
  for (int64_t left = rows.count; left > 0; --left) {
    const Value fixed[] = {(constants >> I & 1 ? A::constant(from[I]) : Value{})...};
    const auto compute = [&](int64_t at) MYOPS_LAMBDA {
      return F::apply(
          (constants >> I & 1 ? fixed[I] : A::read(reinterpret_cast<const T*>(from[I]) + at))...);
    };
    Value first{}, final{};
    for (int64_t at = 0;; at = last) {
      final = compute(at);
      if (at == 0) first = final;
      if (at == last) break;
    }
    for (int64_t at = N - (reinterpret_cast<uintptr_t>(out) / sizeof(T) & misalignment); at < last;
         at += N)
      A::write(out + at, compute(at));
    A::write(out, first), A::write(out + last, final);
    ((from[I] += strides[I]), ...);
    out = reinterpret_cast<T*>(reinterpret_cast<char*>(out) + out_stride);
  }
}

template <class F, class T, int... I>
MYOPS_INLINE void map_costly(T* out, const void* const* inputs, unsigned constants, int64_t count,
                             std::integer_sequence<int, I...>) {
  using A = Access<T, KernelLane<F, T>>;
  using Value = decltype(A::read(out));
  const T* const from[] = {static_cast<const T*>(inputs[I])...};
  const Value fixed[] = {(constants >> I & 1 ? A::constant(inputs[I]) : Value{})...};
  constexpr int N = kCount<typename A::V>;
  for (int64_t at = 0; at < count; at += kInFlight<F, T> * N) {
    // A last pair of vectors is computed twice over.
    const int64_t second_pair = at + 4 * N <= count ? at + 2 * N : at;
    const auto place = [=](int i) MYOPS_LAMBDA { return (i < 2 ? at : second_pair) + i % 2 * N; };
    const auto with_inputs = [&](int i, auto function) MYOPS_LAMBDA {
      return function((constants >> I & 1 ? fixed[I] : A::read(from[I] + place(i)))...);
    };
    const auto write_all = [&](auto functor) MYOPS_LAMBDA {
      Value results[kInFlight<F, T>];
      unroll<kInFlight<F, T>>([&](auto i) MYOPS_LAMBDA {
        results[i] =
            with_inputs(i, [](auto... x) MYOPS_LAMBDA { return decltype(functor)::apply(x...); });
      });
      unroll<kInFlight<F, T>>([&](auto i) MYOPS_LAMBDA { A::write(out + place(i), results[i]); });
    };
    if constexpr (OrdinaryPath<F>::kExists && kInFlight<F, T> >= 2 && std::is_floating_point_v<T>) {
      bool holds = true;
      unroll<kInFlight<F, T> / 2>([&](int pair) MYOPS_LAMBDA {
        holds &= with_inputs(2 * pair, [&](auto... x) MYOPS_LAMBDA {
          return with_inputs(2 * pair + 1, [&](auto... y) MYOPS_LAMBDA {
            return OrdinaryPath<F>::holds(x..., y...);
          });
        });
      });
      if (__builtin_expect(holds, 1)) {
        write_all(OrdinaryPath<F>{});
        continue;
      }
    }
    write_all(F{});
  }
}

template <class F, class T>
void map(void* out, const void* const* inputs, unsigned constants, int64_t count,
         [[maybe_unused]] const MapRows& rows) {
  constexpr std::make_integer_sequence<int, F::kArity> kInputs;
  if constexpr (kIsCostly<F, T>)
    map_costly<F>(static_cast<T*>(out), inputs, constants, count, kInputs);
  else
    map_cheaply<F>(static_cast<T*>(out), inputs, constants, count, rows, kInputs);
}

template <class F, class T>
constexpr MapKernel kKernelOf{
    map<F, T>, int(smaller(kInFlight<F, T>, 2)) * kLanes<KernelLane<F, T>>, kIsCostly<F, T>};

template <class F>
using AsItIs = F;

// `Adapted<F>` may be another functor with F's results.
template <class T, template <class> class Adapted = AsItIs>
MapKernel find_kernel(Function function) {
  return visit_functor(function, [](auto tag) -> MapKernel {
    using F = Adapted<typename decltype(tag)::type>;
    using Element = KernelElement<F, T>;
    if constexpr (std::is_void_v<Element>)
      return {};
    else
      return kKernelOf<F, Element>;
  });
}

}  // namespace myops::MYOPS_ISA
