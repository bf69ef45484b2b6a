// A few rows times a B that is contiguous along k, in the order of the GEMM microkernel: squares of
// B are transposed in registers, so that each lane sums one column.
#include "cpu/gemm/tuning.h"
#include "cpu/ukernels/vectors.h"

namespace myops::MYOPS_ISA {
namespace {

// A lane of a square holds one value of k, or two of bfloat16, which widen without a shuffle.
template <class T>
constexpr int kValuesPerLane = std::is_same_v<T, BFloat16> ? 2 : 1;

// Adds `count` values of k, of at most a square, to the accumulators of a vector's worth of
// columns.
template <class T, int Rows, class V, class Column, class... Partial>
MYOPS_INLINE void add_square(V* acc, const Lane<V>* a, int64_t a_stride, Column column,
                             Partial... count) {
  constexpr int N = kCount<V>, kValues = kValuesPerLane<T>;
  V square[N];
  unroll<N>([&](auto i) MYOPS_LAMBDA {
    if constexpr (kValues == 1) {
      square[i] = load_as<V>(column(i), count...);
    } else {
      square[i] = V(load_as<Vec<uint16_t>>(reinterpret_cast<const uint16_t*>(column(i)), count...));
    }
  });
  transpose(square);
  unroll<N * kValues>([&](auto k) MYOPS_LAMBDA {
    if (((k >= count) || ...)) return;
    V value = square[k / kValues];
    if constexpr (kValues == 2)
      value = V(k % 2 ? bits_of(value) & 0xffff0000 : bits_of(value) << 16);
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      acc[r] = mul_add(splat<V>(a[r * a_stride + k]), value, acc[r]);
    });
  });
}

// Groups vectors' worth of columns, or with one group fewer: the others repeat the last.
template <class T, int Rows, int Groups>
MYOPS_OUTLINE void multiply_columns(int64_t cols, int64_t count, const WideLane<T>* a,
                                    int64_t a_stride, const T* b, int64_t b_stride,
                                    WideLane<T>* acc, int64_t acc_stride) {
  using V = Vec<WideLane<T>>;
  constexpr int N = kCount<V>, kDepth = N * kValuesPerLane<T>;
  // The next columns, taken as a few stretches of memory, which they are in a contiguous B.
  constexpr int kColumnBytes = kDepth * sizeof(T);
  constexpr int kStreams = smaller(8, (N * kColumnBytes + kLineBytes - 1) / kLineBytes);
  const int64_t stream_bytes = Groups * N / kStreams * b_stride * sizeof(T);
  const char* ahead = reinterpret_cast<const char*>(b + Groups * N * b_stride);
  for (int64_t first = 0; first < count; first += kRunLength) {
    V run[Groups][Rows] = {};
    const auto step = [&](int64_t k, auto... partial) MYOPS_LAMBDA {
      unroll<Groups>([&](auto group) MYOPS_LAMBDA {
        const auto column = [&](int i) MYOPS_LAMBDA {
          if (i * kColumnBytes % kLineBytes == 0) {
            const int stream = i * kColumnBytes / kLineBytes % kStreams;
            __builtin_prefetch(ahead + stream * stream_bytes, 0, 2);
            if (stream == kStreams - 1) ahead += kLineBytes;
          }
          return b + (Groups == 1 ? smaller(i, cols - 1) : group * N + i) * b_stride + k;
        };
        add_square<T, Rows>(run[group], a + k, a_stride, column, partial...);
      });
    };
    const int64_t last = smaller(first + kRunLength, count);
    int64_t k = first;
    for (; k + kDepth <= last; k += kDepth) step(k);
    if (k < last) step(k, last - k);
    unroll<Groups * Rows>([&](auto i) MYOPS_LAMBDA {
      auto* to = acc + i % Rows * acc_stride + i / Rows * N;
      store(to, first == 0 ? run[i / Rows][i % Rows] : load<V>(to) + run[i / Rows][i % Rows]);
    });
  }
}

template <class T>
void ordered_dot(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride,
                 const Matrices& b, void* acc, int64_t acc_stride) {
  using L = WideLane<T>;
  constexpr int N = kLanes<L>;
  int64_t col = 0;
  const auto run = [&](auto kernel, int width) MYOPS_LAMBDA {
    kernel(cols - col, count, static_cast<const L*>(a), a_stride, &b.at<T>(0, 0, col), b.col_stride,
           static_cast<L*>(acc) + col, acc_stride);
    col += width;
  };
  // One row alone waits for each FMA, which is slower than memory unless that takes a whole line.
  if constexpr (N * sizeof(T) < kLineBytes) {
    while (rows == 1 && col + 2 * N <= cols) run(multiply_columns<T, 1, 2>, 2 * N);
  }
  with_constant<cpu::tuning::kMostOrderedDotRows>(rows, [&](auto height) {
    while (col < cols) run(multiply_columns<T, height, 1>, N);
  });
}

}  // namespace

SkinnyKernels::Kernel ordered_dot_kernel(DType dtype) {
  return visit(dtype, [](auto tag) -> SkinnyKernels::Kernel {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_floating_point_v<Computed<T>>) return ordered_dot<T>;
    return nullptr;
  });
}

}  // namespace myops::MYOPS_ISA
