// The three ways to apply a functor: to rows of packs, to strided and to transposed operands.
#pragma once

#include "cuda/pointwise/access.cuh"
#include "cuda/pointwise/evaluate.cuh"
#include "cuda/pointwise/window.cuh"

namespace myops::cuda {

template <int Operands>
struct Offsets {
  uint32_t of[Operands] = {};

  // Of element `index` of the dimensions from `first_dim` on.
  MYOPS_INLINE Offsets(const StridedMap& p, int first_dim, uint32_t index) {
#pragma unroll 1
    for (int d = first_dim; d < p.dims; ++d) {
      const uint32_t rest = p.sizes[d].quotient(index), at = index - rest * p.sizes[d].divisor;
      unroll<Operands>([&](int i) { of[i] += at * p.strides[d][i]; });
      index = rest;
    }
  }
};

// Each thread takes 16 bytes of a row. All operands hold T, and along a row an input is contiguous
// or repeats one element.
template <class F, class T>
MYOPS_KERNEL_OF(T)
map_packed(const __grid_constant__ StridedMap p) {
  using C = Computed<T>;
  constexpr int N = kWidestAccess / sizeof(T);
  const uint32_t index = blockIdx.x * kBlockThreads + threadIdx.x;
  if (index >= p.count) return;
  const uint32_t row = p.sizes[0].quotient(index);
  const Offsets<F::kArity + 1> offsets(p, 1, row);
  const Window<T> window{static_cast<int>(index - row * p.sizes[0].divisor) * N - p.skipped,
                         p.row_length};
  Words loaded[F::kArity] = {};
  T repeated[F::kArity] = {};
#pragma unroll
  for (int i = 0; i < F::kArity; ++i) {
    const T* from = reinterpret_cast<const T*>(p.operands[i + 1].data + offsets.of[i + 1]);
    if (p.strides[0][i + 1] != 0)
      loaded[i] = window.load(from);
    else if (from != nullptr)
      repeated[i] = *from;
  }
  C inputs[N][F::kArity];
#pragma unroll
  for (int i = 0; i < F::kArity; ++i) {
    const DeviceOperand& operand = p.operands[i + 1];
    const C same = operand.data != nullptr ? converted<C>(repeated[i]) : constant_of<C>(operand);
    const auto pack = bit_cast<Pack<T, N>>(loaded[i]);
#pragma unroll
    for (int j = 0; j < N; ++j)
      inputs[j][i] = p.strides[0][i + 1] != 0 ? converted<C>(pack.values[j]) : same;
  }
  Pack<T, N> results;
#pragma unroll
  for (int j = 0; j < N; ++j) results.values[j] = converted<T>(apply_to<F>(inputs[j]));
  window.store(reinterpret_cast<T*>(p.operands[0].data + offsets.of[0]), results);
}

// Cheap functors need several loads in flight to keep memory busy.
template <class F, class C>
constexpr int kStridedPerThread = kIsComplex<C> || (F::kTraits & (kCostly | kDivides)) ? 1 : 4;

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
      kernels.packed = map_packed<F, Element>;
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
