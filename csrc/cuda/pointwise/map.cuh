// The three ways to apply a functor: to contiguous, to strided and to transposed operands.
#pragma once

#include "cuda/pointwise/access.cuh"
#include "math/functors/functors.h"

namespace myops::cuda {

template <class F, class C, int... I>
MYOPS_INLINE C apply_to(const C* inputs, std::integer_sequence<int, I...>) {
  using L = KernelLane<F, C>;
  using Value = std::conditional_t<kIsComplex<C>, Complex<L>, L>;
  return cast<C>(F::apply(cast<Value>(inputs[I])...));
}

template <class F, class C>
MYOPS_INLINE C apply_to(const C* inputs) {
  return apply_to<F>(inputs, std::make_integer_sequence<int, F::kArity>{});
}

// Each thread takes 16 bytes of every operand. All are aligned, and hold T.
template <class F, class T>
MYOPS_KERNEL_OF(T)
map_contiguous(const __grid_constant__ ContiguousMap p) {
  using C = Computed<T>;
  constexpr int N = kWidestAccess / sizeof(T);
  const int64_t first = thread_index() * N, left = p.count - first;
  if (left <= 0) return;
  C inputs[N][F::kArity];
#pragma unroll
  for (int i = 0; i < F::kArity; ++i) {
    const DeviceOperand& operand = p.operands[i + 1];
    const T* from = reinterpret_cast<const T*>(operand.data);
    Pack<T, N> pack{};
    if (from != nullptr && left >= N) {
      pack = *reinterpret_cast<const Pack<T, N>*>(from + first);
    } else if (from != nullptr) {
#pragma unroll
      for (int j = 0; j < N; ++j) pack.values[j] = from[first + (j < left ? j : 0)];
    }
#pragma unroll
    for (int j = 0; j < N; ++j)
      inputs[j][i] = from != nullptr ? converted<C>(pack.values[j]) : constant_of<C>(operand);
  }
  Pack<T, N> results;
#pragma unroll
  for (int j = 0; j < N; ++j) results.values[j] = converted<T>(apply_to<F>(inputs[j]));
  T* to = reinterpret_cast<T*>(p.operands[0].data) + first;
  if (left >= N) {
    *reinterpret_cast<Pack<T, N>*>(to) = results;
    return;
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (j < left) to[j] = results.values[j];
  }
}

template <int Operands>
struct Offsets {
  uint32_t of[Operands] = {};

  // Of element `index` of the dimensions from `first_dim` on.
  MYOPS_INLINE Offsets(const StridedMap& p, int first_dim, uint32_t index) {
    for (int d = first_dim; d < p.dims; ++d) {
      const uint32_t rest = p.sizes[d].quotient(index), at = index - rest * p.sizes[d].divisor;
      unroll<Operands>([&](int i) { of[i] += at * p.strides[d][i]; });
      index = rest;
    }
  }
};

// Cheap functors need several loads in flight to keep memory busy.
template <class F, class C>
constexpr int kStridedPerThread = kIsComplex<C> || (F::kTraits & kCostly) ? 1 : 4;

template <class F, class C>
MYOPS_KERNEL map_strided(const __grid_constant__ StridedMap p) {
  constexpr int N = kStridedPerThread<F, C>;
  const uint32_t first = blockIdx.x * (N * kBlockThreads) + threadIdx.x;
  if (first >= p.count) return;
  C inputs[N][F::kArity];
  uint32_t targets[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const uint32_t index = first + j * kBlockThreads;
    const Offsets<F::kArity + 1> offsets(p, 0, index < p.count ? index : first);
    targets[j] = offsets.of[0];
#pragma unroll
    for (int i = 0; i < F::kArity; ++i)
      inputs[j][i] = read<C>(p.operands[i + 1], offsets.of[i + 1]);
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (first + j * kBlockThreads < p.count)
      write(p.operands[0], targets[j], p.result, apply_to<F>(inputs[j]));
  }
}

// The spare column keeps a column's elements in different banks.
template <class C>
using Tile = C[kTileSide][kTileSide + 1];

// A block takes a square of dimensions 0 (x) and 1 (y). A transposed input is read along y, and
// turned in shared memory.
template <class F, class C>
MYOPS_KERNEL_OF(C)
map_tiled(const __grid_constant__ StridedMap p) {
  constexpr int kStep = kBlockThreads / kTileSide, N = kTileSide / kStep;
  Tile<C>& tile = shared_memory<Tile<C>>();
  const uint32_t band = p.tiles[0].quotient(blockIdx.x), plane = p.tiles[1].quotient(band);
  const uint32_t x0 = (blockIdx.x - band * p.tiles[0].divisor) * kTileSide,
                 y0 = (band - plane * p.tiles[1].divisor) * kTileSide;
  const Offsets<F::kArity + 1> base(p, 2, plane);
  const uint32_t lane = threadIdx.x % kTileSide, line = threadIdx.x / kTileSide;
  const auto is_inside = [&](uint32_t x, uint32_t y) {
    return x0 + x < p.sizes[0].divisor && y0 + y < p.sizes[1].divisor;
  };
  const auto offset = [&](int i, uint32_t x, uint32_t y) {
    return base.of[i] + (x0 + x) * p.strides[0][i] + (y0 + y) * p.strides[1][i];
  };

  C inputs[N][F::kArity];
#pragma unroll
  for (int i = 0; i < F::kArity; ++i) {
    const DeviceOperand& operand = p.operands[i + 1];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const uint32_t other = line + j * kStep, x = operand.is_transposed ? other : lane,
                     y = operand.is_transposed ? lane : other;
      inputs[j][i] = is_inside(x, y) ? read<C>(operand, offset(i + 1, x, y)) : C{};
    }
  }
#pragma unroll
  for (int i = 0; i < F::kArity; ++i) {
    if (!p.operands[i + 1].is_transposed) continue;
#pragma unroll
    for (int j = 0; j < N; ++j) tile[line + j * kStep][lane] = inputs[j][i];
    __syncthreads();
#pragma unroll
    for (int j = 0; j < N; ++j) inputs[j][i] = tile[lane][line + j * kStep];
    __syncthreads();
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const uint32_t y = line + j * kStep;
    if (is_inside(lane, y))
      write(p.operands[0], offset(0, lane, y), p.result, apply_to<F>(inputs[j]));
  }
}

template <class T>
MapKernels find_kernels(Function function) {
  return visit_functor(function, [](auto tag) {
    using F = typename decltype(tag)::type;
    using Element = KernelElement<F, T>;
    MapKernels kernels;
    if constexpr (!std::is_void_v<Element>) {
      kernels.contiguous = map_contiguous<F, Element>;
      if constexpr (!kIsHalfWidth<T>) {
        kernels.strided = map_strided<F, Element>;
        kernels.strided_per_thread = kStridedPerThread<F, Element>;
        // A function of one tensor gives its result that tensor's layout.
        constexpr bool kMayTranspose = F::kArity > 1 || std::is_same_v<F, Copy>;
        if constexpr (kMayTranspose && !kIsComplex<T>) kernels.tiled = map_tiled<F, Element>;
      }
    }
    return kernels;
  });
}

}  // namespace myops::cuda
