// Products with too few rows, or too small, to repay packing B.
#include "cpu/gemm/pack.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T>
void widen_rows(void* to, int64_t to_stride, const Matrices& a, int64_t rows, int64_t count) {
  widen_block<T>(static_cast<WideLane<T>*>(to), to_stride * kParts<T>, a, rows, count);
}

// Rows x Cols dot products along k. Columns past `cols` repeat the last one and are dropped.
template <class T, int Rows, int Cols>
MYOPS_INLINE void dot_tile(int64_t cols, int64_t lanes, const WideLane<T>* a, int64_t a_stride,
                           const Real<T>* b, int64_t b_stride, WideLane<T>* sums,
                           int64_t sums_stride, bool accumulate) {
  using V = Vec<WideLane<T>>;
  constexpr int P = kParts<T>;

  constexpr bool kPrefetches = Rows > 1 || sizeof(T) < 4;  // else the hardware keeps up
  const Real<T>* column[Cols];
  unroll<Cols>([&](auto c) MYOPS_LAMBDA { column[c] = b + smaller(c, cols - 1) * b_stride; });
  V tile[Rows][Cols][P] = {};
  const auto step = [&](int64_t at, auto... partial) MYOPS_LAMBDA {
    V row[Rows];
    unroll<Rows>([&](auto r) MYOPS_LAMBDA { row[r] = load<V>(a + r * a_stride + at); });
    unroll<Cols>([&](auto c) MYOPS_LAMBDA {
      if (kPrefetches) __builtin_prefetch(column[c] + at + Cols * b_stride, 0, 2);
      const V value = load_as<V>(column[c] + at, partial...);
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        tile[r][c][0] = mul_add(row[r], value, tile[r][c][0]);
        if constexpr (P == 2) {
          tile[r][c][1] = mul_add(row[r], shuffle<SwapBlocks<1>>(value, value), tile[r][c][1]);
        }
      });
    });
  };
  int64_t at = 0;
  for (; at + kCount<V> <= lanes; at += kCount<V>) step(at);
  if (at < lanes) step(at, lanes - at);
  unroll<Rows * Cols * P>([&](auto i) MYOPS_LAMBDA {
    constexpr int r = i / (Cols * P), c = i / P % Cols, part = i % P;
    if (c >= cols) return;
    V terms = tile[r][c][part];
    if constexpr (P == 2 && part == 0) terms *= alternate<V>(1, -1);
    auto& sum = sums[r * sums_stride + c * P + part];
    sum = accumulate ? sum + sum_lanes(terms) : sum_lanes(terms);
  });
}

template <class T>
void dot(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride, const Matrices& b,
         void* sums, int64_t sums_stride, bool accumulate) {
  using L = WideLane<T>;
  constexpr int P = kParts<T>;
  constexpr int kCols = 4 / P, kRows = kVectorRegisters == 32 ? 4 : 2;
  int64_t col = 0;
  // A single row waits for memory, which more streams keep busier.
  for (; rows == 1 && col + 2 * kCols <= cols; col += 2 * kCols) {
    dot_tile<T, 1, 2 * kCols>(cols - col, count * P, static_cast<const L*>(a), 0,
                              reinterpret_cast<const Real<T>*>(b.data) + col * b.col_stride * P,
                              b.col_stride * P, static_cast<L*>(sums) + col * P, 0, accumulate);
  }
  for (; col < cols; col += kCols) {
    for (int row = 0; row < rows; row += kRows) {
      with_constant<kRows>(rows - row, [&](auto height) {
        dot_tile<T, height, kCols>(
            cols - col, count * P, static_cast<const L*>(a) + row * a_stride * P, a_stride * P,
            reinterpret_cast<const Real<T>*>(b.data) + col * b.col_stride * P, b.col_stride * P,
            static_cast<L*>(sums) + (row * sums_stride + col) * P, sums_stride * P, accumulate);
      });
    }
  }
}

constexpr int kStreamDepth = 8;

// Rows x Vectors sums over a few rows of B. A partial vector reads `partial` lanes.
template <class T, int Rows, int Vectors, bool Prefetches, class... Partial>
MYOPS_INLINE void stream_tile(int64_t count, const WideLane<T>* a, int64_t a_stride,
                              const Real<T>* b, int64_t b_stride, WideLane<T>* sums,
                              int64_t sums_stride, bool accumulate, Partial... partial) {
  using V = Vec<WideLane<T>>;
  constexpr int N = kCount<V>, P = kParts<T>;
  V tile[Rows][Vectors] = {};
  const auto step = [&](int64_t k) MYOPS_LAMBDA {
    V row[Vectors];
    unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
      if (Prefetches && v * N * sizeof(*b) % 64 == 0) {
        __builtin_prefetch(b + kStreamDepth * b_stride + v * N, 0, 2);
      }
      row[v] = load_as<V>(b + v * N, partial...);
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
  unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
    constexpr int r = i / Vectors, v = i % Vectors;
    WideLane<T>* at = sums + r * sums_stride + v * N;
    store(at, accumulate ? load<V>(at) + tile[r][v] : tile[r][v]);
  });
}

// Sweeps along a few rows of B at a time, so that memory is read in long runs.
template <class T>
void stream(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride,
            const Matrices& b, void* sums, int64_t sums_stride, bool accumulate) {
  using L = WideLane<T>;
  constexpr int N = kLanes<L>, P = kParts<T>;
  constexpr int kRows = 4, kVectors = kVectorRegisters / 8;
  constexpr size_t kCachedBytes = 1 << 20;
  const int64_t lanes = cols * P, b_stride = b.row_stride * P;
  // With little arithmetic per byte, the hardware's prefetcher keeps up.
  const bool prefetches =
      (rows > 2 || sizeof(T) < 4) && count * b_stride * sizeof(Real<T>) > kCachedBytes;
  for (int64_t k = 0; k < count; k += kStreamDepth) {
    const int64_t depth = smaller(kStreamDepth, count - k);
    const bool add = accumulate || k > 0;
    const auto* b_rows = reinterpret_cast<const Real<T>*>(b.data) + k * b_stride;
    for (int row = 0; row < rows; row += kRows) {
      const L* a_rows = static_cast<const L*>(a) + (row * a_stride + k) * P;

      L* sum_rows = static_cast<L*>(sums) + row * sums_stride * P;
      with_constant<kRows>(rows - row, [&](auto height) {
        int64_t at = 0;
        const auto run = [&](auto vectors, auto prefetching, auto... partial) MYOPS_LAMBDA {
          stream_tile<T, height, vectors, prefetching>(depth, a_rows, a_stride * P, b_rows + at,
                                                       b_stride, sum_rows + at, sums_stride * P,
                                                       add, partial...);
          at += vectors * N;
        };
        constexpr std::integral_constant<int, kVectors> whole;
        while (prefetches && row == 0 && at + kVectors * N <= lanes) run(whole, std::true_type{});
        while (at + kVectors * N <= lanes) run(whole, std::false_type{});
        while (at < lanes)
          run(std::integral_constant<int, 1>{}, std::false_type{}, smaller(N, lanes - at));
      });
    }
  }
}

template <class V, class T>
MYOPS_INLINE V load_strided(const T* from, int64_t stride) {
  if constexpr (kCount<V> > 1) {
    if (stride != 1) {
      Like<Stored<T>, V> stored{};
      unroll<kCount<V>>([&](int i)
                            MYOPS_LAMBDA { stored[i] = load<Stored<T>>(from + i * stride); });
      return widen<V, T>(stored);
    }
  }
  return load_as<V>(from);
}

// Rows x Width sums of every batch, at (row, col).
template <class T, int Rows, int Width>
__attribute__((noinline)) void tiny_tile(const Product& p, int64_t row, int64_t col,
                                         WideLane<T>* sums) {
  using L = WideLane<T>;
  using V = Vec<L, Width>;
  const Matrices a = p.a, b = p.b;
  const int64_t m = p.m, n = p.n, depth = p.k, terms = p.terms, batches = p.batches;
  const T* a_matrix = reinterpret_cast<const T*>(a.data) + row * a.row_stride;
  const T* b_matrix = reinterpret_cast<const T*>(b.data) + col * b.col_stride;
  for (int64_t batch = 0; batch < batches; ++batch) {
    V total[Rows] = {};
    for (int64_t t = 0; t < terms; ++t, a_matrix += a.batch_stride, b_matrix += b.batch_stride) {
      V term[Rows] = {};
      for (int64_t k = 0; k < depth; ++k) {
        const V b_row = load_strided<V>(b_matrix + k * b.row_stride, b.col_stride);
        unroll<Rows>([&](auto r) MYOPS_LAMBDA {
          const L value = load_as<L>(a_matrix + r * a.row_stride + k * a.col_stride);
          term[r] = mul_add(splat<V>(value), b_row, term[r]);
        });
      }
      unroll<Rows>([&](auto r) MYOPS_LAMBDA { total[r] += term[r]; });
    }
    unroll<Rows>([&](auto r)
                     MYOPS_LAMBDA { store(sums + (batch * m + row + r) * n + col, total[r]); });
  }
}

template <class T, int Width>
void tiny_columns(const Product& p, int64_t col, WideLane<T>* sums) {
  for (; col + Width <= p.n; col += Width) {
    int64_t row = 0;
    for (; row + 4 <= p.m; row += 4) tiny_tile<T, 4, Width>(p, row, col, sums);
    for (; row < p.m; ++row) tiny_tile<T, 1, Width>(p, row, col, sums);
  }
  if constexpr (Width > 1) {
    tiny_columns<T, (Width * sizeof(WideLane<T>) > 16 ? Width / 2 : 1)>(p, col, sums);
  }
}

template <class T>
void tiny_complex(const Product& p, T* sums) {
  const Real<T> a_sign = p.a.conj ? -1 : 1;
  for (int64_t batch = 0; batch < p.batches; ++batch) {
    for (int64_t row = 0; row < p.m; ++row) {
      for (int64_t col = 0; col < p.n; ++col) {
        T total{};
        for (int64_t t = batch; t < batch + p.terms; ++t) {
          const T* a =
              reinterpret_cast<const T*>(p.a.data) + t * p.a.batch_stride + row * p.a.row_stride;
          const T* b =
              reinterpret_cast<const T*>(p.b.data) + t * p.b.batch_stride + col * p.b.col_stride;
          T term{};
          for (int64_t k = 0; k < p.k; ++k, a += p.a.col_stride, b += p.b.row_stride) {
            term.re += mul_add(a->re, b->re, -a_sign * a->im * b->im);
            term.im += mul_add(a->re, b->im, a_sign * a->im * b->re);
          }
          total = {total.re + term.re, total.im + term.im};
        }
        *sums++ = total;
      }
    }
  }
}

template <class T>
void tiny(const Product& p, void* sums) {
  if constexpr (kIsComplex<T>) {
    tiny_complex(p, static_cast<T*>(sums));
  } else {
    tiny_columns<T, kLanes<WideLane<T>>>(p, 0, static_cast<WideLane<T>*>(sums));
  }
}

template <class T>
constexpr DirectKernels kKernels = {sizeof(WideLane<T>) * kParts<T>, widen_rows<T>, dot<T>,
                                    stream<T>, tiny<T>};

}  // namespace

const DirectKernels* direct_kernels(DType dtype) {
  return visit_factor(dtype, [](auto tag) { return &kKernels<typename decltype(tag)::type>; });
}

}  // namespace myops::MYOPS_ISA
