// A few rows of A times a B that is read where it lies.
#include "cpu/gemm/tuning.h"
#include "cpu/ukernels/vectors.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

// Rows x Cols dot products along k, in lanes of L. Columns past `cols` repeat the last one.
template <class T, Operation Summed, int Rows, int Cols, class L, class B>
MYOPS_INLINE void dot_tile(int64_t cols, int64_t lanes, const L* a, int64_t a_stride, const B* b,
                           int64_t b_stride, WideLane<T>* acc, int64_t acc_stride) {
  using V = Vec<L>;
  constexpr int P = kParts<T>, N = kCount<V>, kAtOnce = smaller(Cols * P, N);

  // A partial load of narrow lanes is slow, so their last vector repeats some, times zero.
  constexpr bool kOverlaps = kIsInteger<V> && sizeof(B) < 4 && Summed == Operation::Product;
  // Otherwise the hardware keeps up. It does not with the short rows of a search.
  constexpr bool kPrefetches = Rows > 1 || sizeof(B) < 4 || Summed == Operation::SquaredDifference;
  // The next tile, or a later one if that lies too near to hide memory's latency.
  const int64_t lead = b_stride == lanes
                           ? larger(Cols * b_stride, cpu::tuning::kOneStreamLeadBytes / sizeof(B))
                           : Cols * b_stride;
  const B* column[Cols];
  unroll<Cols>([&](auto c) MYOPS_LAMBDA { column[c] = b + smaller(c, cols - 1) * b_stride; });
  for (int64_t first = 0; first < lanes; first += kRunLength * N) {
    V tile[Rows][Cols * P] = {};
    const auto step = [&](int64_t at, int repeated, auto... partial) MYOPS_LAMBDA {
      V row[Rows];
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        row[r] = load_as<V>(a + r * a_stride + at, partial...);
        if constexpr (kOverlaps) row[r] = lane_numbers<V>() < L(repeated) ? V{} : row[r];
      });
      unroll<Cols>([&](auto c) MYOPS_LAMBDA {
        if (kPrefetches) __builtin_prefetch(column[c] + at + lead, 0, 2);
        const V value = load_as<V>(column[c] + at, partial...);
        unroll<Rows>([&](auto r) MYOPS_LAMBDA {
          V* parts = &tile[r][c * P];
          if constexpr (Summed == Operation::SquaredDifference)
            parts[0] = mul_add(row[r] - value, row[r] - value, parts[0]);
          else
            parts[0] = mul_add(row[r], value, parts[0]);
          if constexpr (P == 2)
            parts[1] = mul_add(row[r], shuffle<SwapBlocks<1>>(value, value), parts[1]);
        });
      });
    };
    const int64_t last = smaller(first + kRunLength * N, lanes);
    int64_t at = first;
    for (; at + N <= last; at += N) step(at, 0);
    if (at < last) kOverlaps&& last >= N ? step(last - N, at + N - last) : step(at, 0, last - at);
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      if constexpr (P == 2)
        unroll<Cols>([&](auto c) MYOPS_LAMBDA { tile[r][c * P] *= alternate<V>(1, -1); });
      unroll<Cols * P / kAtOnce>([&](auto group) MYOPS_LAMBDA {
        using Sums = Vec<WideLane<T>, kAtOnce>;
        const V folded = fold_each<kAtOnce>(&tile[r][group * kAtOnce],
                                            [](V x, V y) MYOPS_LAMBDA { return x + y; });
        const Sums run = convert<WideLane<T>>(
            resize<Vec<L, kAtOnce>>(shuffle<EveryNth<N / kAtOnce>>(folded, folded)));
        WideLane<T>* to = acc + r * acc_stride + group * kAtOnce;
        store(to, first == 0 ? run : load<Sums>(to) + run);
      });
    });
  }
}

template <class T, class B = Real<T>, Operation Summed = Operation::Product, class L = WideLane<T>>
void dot(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride, const Matrices& b,
         void* acc, int64_t acc_stride) {
  using Sum = WideLane<T>;
  constexpr int P = kParts<T>;
  constexpr int kCols = 4 / P, kRows = sizeof(L) < sizeof(Sum) ? 1 : kVectorRegisters == 32 ? 4 : 2;
  int64_t col = 0;
  // A single row waits for memory, which more streams keep busier, unless they are too short to
  // be followed.
  constexpr int64_t kLeastStreamBytes = 1024;
  const bool streams =
      rows == 1 && (Summed == Operation::Product || count * sizeof(T) >= kLeastStreamBytes);
  for (; streams && col + 2 * kCols <= cols; col += 2 * kCols) {
    dot_tile<T, Summed, 1, 2 * kCols>(2 * kCols, count * P, static_cast<const L*>(a), 0,
                                      reinterpret_cast<const B*>(b.data) + col * b.col_stride * P,
                                      b.col_stride * P, static_cast<Sum*>(acc) + col * P, 0);
  }
  for (; col < cols; col += kCols) {
    for (int row = 0; row < rows; row += kRows) {
      with_constant<kRows>(rows - row, [&](auto height) {
        dot_tile<T, Summed, height, kCols>(
            cols - col, count * P, static_cast<const L*>(a) + row * a_stride * P, a_stride * P,
            reinterpret_cast<const B*>(b.data) + col * b.col_stride * P, b.col_stride * P,
            static_cast<Sum*>(acc) + (row * acc_stride + col) * P, acc_stride * P);
      });
    }
  }
}

// A result of 8 or 16 bits wraps, so lanes of 16 are enough.
template <class T>
void narrow_dot(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride,
                const Matrices& b, void* acc, int64_t acc_stride) {
  if (rows > 1 || count < 2 * kLanes<uint16_t>)
    return dot<T>(rows, cols, count, a, a_stride, b, acc, acc_stride);
  uint16_t row[kSegmentLength];
  for (int64_t i = 0; i < count; ++i) row[i] = static_cast<const uint32_t*>(a)[i];
  dot<T, T, Operation::Product, uint16_t>(1, cols, count, row, 0, b, acc, 0);
}

// Rows of B that one sweep reads side by side: as many streams as hardware prefetchers follow.
constexpr int kStreamDepth = 8;

// A sweep's place in its run. An unfinished run lies `run` lanes after the accumulators of the
// finished.
struct Sweep {
  bool continues_run, ends_run, follows_runs;
  int64_t run;
  const void* end_of_b;
};

// Rows x Vectors accumulators over a few rows of B. A partial vector reads `partial` lanes.
template <class T, int Rows, int Vectors, bool Prefetches, class... Partial>
MYOPS_INLINE void stream_tile(int64_t count, const WideLane<T>* a, int64_t a_stride,
                              const Real<T>* b, int64_t b_stride, WideLane<T>* acc,
                              int64_t acc_stride, const Sweep& sweep, Partial... partial) {
  using V = Vec<WideLane<T>>;
  constexpr int N = kCount<V>, P = kParts<T>;
  V tile[Rows][Vectors] = {};
  const auto each_sum = [&](int64_t offset, auto body) MYOPS_LAMBDA {
    unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
      constexpr int r = i / Vectors, v = i % Vectors;
      body(tile[r][v], acc + offset + r * acc_stride + v * N);
    });
  };
  if (sweep.continues_run)
    each_sum(sweep.run, [](V& sum, auto* at) MYOPS_LAMBDA { sum = load<V>(at); });
  const auto step = [&](int64_t k) MYOPS_LAMBDA {
    V row[Vectors];
    unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
      if (Prefetches && v * N * sizeof(*b) % kLineBytes == 0) {
        __builtin_prefetch(b + kStreamDepth * b_stride + v * N, 0, 2);
      }
      // Lanes past a row's end are not used, and a partial load of narrow lanes is slow.
      const bool reads_on =
          std::is_integral_v<T> && sizeof(T) < 4 && b + (v + 1) * N <= sweep.end_of_b;
      row[v] = reads_on ? load_as<V>(b + v * N) : load_as<V>(b + v * N, partial...);
    });
    unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
      constexpr int r = i / Vectors, v = i % Vectors;
      const WideLane<T>* value = a + r * a_stride + k * P;
      tile[r][v] = mul_add(splat<V>(value[0]), row[v], tile[r][v]);
      if constexpr (P == 2) tile[r][v] = mul_add(splat<V>(value[1]), times_i(row[v]), tile[r][v]);
    });
    b += b_stride;
  };
  // Unrolled, each load instruction walks along one row, as stride prefetchers need.
  if (Rows <= 2 && Vectors > 1 && count == kStreamDepth) {
    unroll<kStreamDepth>(step);
  } else {
    for (int64_t k = 0; k < count; ++k) step(k);
  }
  if (sweep.ends_run && sweep.follows_runs)
    each_sum(0, [](V& sum, auto* at) MYOPS_LAMBDA { sum += load<V>(at); });
  each_sum(sweep.ends_run ? 0 : sweep.run, [](V& sum, auto* at) MYOPS_LAMBDA { store(at, sum); });
}

// Sweeps along a few rows of B at a time, so that memory is read in long runs.
template <class T>
void stream(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride,
            const Matrices& b, void* acc, int64_t acc_stride) {
  using L = WideLane<T>;
  constexpr int N = kLanes<L>, P = kParts<T>, kRun = kRunLength / P;
  constexpr int kRows = 4, kVectors = kVectorRegisters / 8;
  const int64_t lanes = cols * P, b_stride = b.row_stride * P;
  const int64_t bytes = count * b_stride * sizeof(Real<T>);
  const auto* end_of_b = reinterpret_cast<const Real<T>*>(b.data) + (count - 1) * b_stride + lanes;
  // With little arithmetic per byte, the hardware's prefetcher keeps up.
  const bool prefetches = (rows > 2 || sizeof(T) < 4) && bytes > cpu::this_cpu.l2_bytes;
  // A compact B can be read in any order, and the accumulators stay in registers for a whole run.
  const int64_t most_depth = bytes <= cpu::tuning::in_place_b_bytes() ? kRun : kStreamDepth;
  for (int64_t k = 0; k < count; k += most_depth) {
    const int64_t depth = smaller(most_depth, count - k);
    const Sweep sweep{k % kRun != 0, (k + depth) % kRun == 0 || k + depth == count, k >= kRun,
                      k < kRun ? 0 : rows * acc_stride * P, end_of_b};
    const auto* b_rows = reinterpret_cast<const Real<T>*>(b.data) + k * b_stride;
    for (int row = 0; row < rows; row += kRows) {
      const L* a_rows = static_cast<const L*>(a) + (row * a_stride + k) * P;

      L* sum_rows = static_cast<L*>(acc) + row * acc_stride * P;
      with_constant<kRows>(rows - row, [&](auto height) {
        int64_t at = 0;
        const auto run = [&](auto vectors, auto prefetching, auto... partial) MYOPS_LAMBDA {
          stream_tile<T, height, vectors, prefetching>(depth, a_rows, a_stride * P, b_rows + at,
                                                       b_stride, sum_rows + at, acc_stride * P,
                                                       sweep, partial...);
          at += vectors * N;
        };
        constexpr std::integral_constant<int, kVectors> whole;
        while (prefetches && row == 0 && at + kVectors * N <= lanes) run(whole, std::true_type{});
        while (at + kVectors * N <= lanes) run(whole, std::false_type{});
        if (kVectors > 2 && at + 2 * N <= lanes)
          run(std::integral_constant<int, 2>{}, std::false_type{});
        while (at < lanes)
          run(std::integral_constant<int, 1>{}, std::false_type{}, smaller(N, lanes - at));
      });
    }
  }
}

}  // namespace

SkinnyKernels skinny_kernels(DType dtype) {
  return visit_factor(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    SkinnyKernels kernels{dot<T>, ordered_dot_kernel(dtype), stream<T>};
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) kernels.dot = narrow_dot<T>;
    return kernels;
  });
}

SkinnyKernels skinny_kernels_for_distances(DType dtype) {
  return visit_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return SkinnyKernels{dot<T, T, Operation::SquaredDifference>, nullptr, nullptr};
  });
}

SkinnyKernels skinny_kernels_for_bytes(DType a) {
  return a == DType::Int8 ? SkinnyKernels{dot<int8_t>, nullptr, stream<int8_t>}
                          : SkinnyKernels{dot<float, int8_t>, nullptr, nullptr};
}

}  // namespace myops::MYOPS_ISA
