// Small matrices. Rows are read and written as whole vectors, without masks: what a store writes
// past its row is overwritten by the stores that follow.
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA {
namespace {

constexpr int kMostRows = 8;  // accumulators enough to cover the latency of two FMA units
constexpr int kMostOffsets = 64;

template <class T>
void stage(void* wide, const Matrices& from, int64_t count, int64_t rows, int64_t cols) {
  using L = WideLane<T>;
  L* to = static_cast<L*>(wide);
  const T* matrix = reinterpret_cast<const T*>(from.data);
  const int64_t size = rows * cols;
  if ((cols == 1 || from.col_stride == 1) && (rows == 1 || from.row_stride == cols) &&
      (count == 1 || from.batch_stride == size)) {
    return widen_run(to, matrix, count * size);
  }
  if (size <= kMostOffsets) {  // too few for vectors
    int64_t offsets[kMostOffsets];
    for (int64_t row = 0, i = 0; row < rows; ++row) {
      for (int64_t col = 0; col < cols; ++col)
        offsets[i++] = row * from.row_stride + col * from.col_stride;
    }
    // Along the batches, the loops are long and the offset is fixed.
    const int64_t batch_stride = from.batch_stride;
    for (int64_t i = 0; i < size; ++i) {
      const T* source = matrix + offsets[i];
#pragma GCC unroll 4
      for (int64_t batch = 0; batch < count; ++batch)
        to[batch * size + i] = load_as<L>(source + batch * batch_stride);
    }
    return;
  }
  for (int64_t batch = 0; batch < count; ++batch)
    widen_block<T, /*RowsInOrder=*/true>(to + batch * size, cols, from.from(batch, 0, 0), rows,
                                         cols);
}

// The same tile of `count` matrices, or `count` tiles of one, `step` elements apart.
template <class L>
struct Tiles {
  const L *a, *b;
  L* acc;
  int64_t count, a_step, b_step, acc_step;
  intptr_t to_self;  // bytes from a sum to the element that it adds
};

template <class L, int Rows, int Width, int Vectors>
MYOPS_OUTLINE void multiply_tiles(const Product& p, const Tiles<L>& tiles) {
  using V = Vec<L, Width>;
  const int64_t a_row = p.a.row_stride, a_col = p.a.col_stride, b_row = p.b.row_stride;
  const int64_t n = p.n, depth = p.k;
  auto [first_a, first_b, acc, count, a_step, b_step, acc_step, to_self] = tiles;
  const bool adds_self = p.self.data != nullptr;
  for (; count > 0; --count, first_a += a_step, first_b += b_step, acc += acc_step) {
    V tile[Rows][Vectors] = {};
    const L *a = first_a, *b = first_b;
    int64_t left = depth;
    do {
      V row[Vectors];
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA { row[v] = load<V>(b + v * Width); });
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        const V value = splat<V>(a[r * a_row]);
        unroll<Vectors>([&](auto v)
                            MYOPS_LAMBDA { tile[r][v] = mul_add(value, row[v], tile[r][v]); });
      });
      a += a_col;
      b += b_row;
    } while (--left > 0);
    if (adds_self) {
      const L* self = reinterpret_cast<const L*>(reinterpret_cast<uintptr_t>(acc) + to_self);
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        unroll<Vectors>([&](auto v) MYOPS_LAMBDA { tile[r][v] += load<V>(self + v * Width); });
        self += n;
      });
    }
    L* to = acc;
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA { store(to + v * Width, tile[r][v]); });
      to += n;
    });
  }
}

// The columns from `col` of `count` matrices from `batch`. Several must have one tile each.
template <class L, int Width, int Vectors>
void multiply_columns(const Product& p, int64_t batch, int64_t count, int64_t col, L* acc) {
  constexpr int kRows = smaller(kMostRows, (kVectorRegisters - 4) / Vectors);
  Tiles<L> tiles{&p.a.at<L>(batch, 0, 0),
                 &p.b.at<L>(batch, 0, col),
                 acc + batch * p.m * p.n + col,
                 count,
                 p.a.batch_stride,
                 p.b.batch_stride,
                 p.m * p.n,
                 reinterpret_cast<intptr_t>(p.self.data) - reinterpret_cast<intptr_t>(acc)};
  const auto run = [&](int rows) MYOPS_LAMBDA {
    with_constant<kRows>(rows, [&](auto r) { multiply_tiles<L, r, Width, Vectors>(p, tiles); });
  };
  if (p.m <= kRows) return run(p.m);
  const auto descend = [&](int rows, int64_t times) MYOPS_LAMBDA {
    if (times == 0) return;
    tiles = {tiles.a, tiles.b,    tiles.acc,    times, rows * p.a.row_stride,
             0,       rows * p.n, tiles.to_self};
    run(rows);
    tiles.a += times * tiles.a_step;
    tiles.acc += times * tiles.acc_step;
  };
  const RowTiles heights(p.m, kRows);
  descend(heights.low + 1, heights.higher);
  descend(heights.low, heights.count - heights.higher);
}

// The narrowest vector that holds a row, or the widest.
template <class L>
MYOPS_INLINE int width_for(int64_t n) {
  int width = 16 / sizeof(L);
  while (width < n && width < kLanes<L>) width *= 2;
  return width;
}

template <class L>
int overrun(int64_t n) {
  return -n & (width_for<L>(n) - 1);
}

template <class L, int Width = 16 / sizeof(L)>
void multiply(const Product& p, void* accumulators) {
  if constexpr (Width < kLanes<L>) {
    if (p.n > Width) return multiply<L, 2 * Width>(p, accumulators);
  }
  L* const acc = static_cast<L*>(accumulators);
  if (p.n <= Width && p.m <= kMostRows)
    return multiply_columns<L, Width, 1>(p, 0, p.batches, 0, acc);
  // From the right, since the last columns overrun into the first of the next row.
  const int64_t vectors = ceil_div(p.n, Width);
  for (int64_t batch = 0; batch < p.batches; ++batch) {
    if (vectors % 2) multiply_columns<L, Width, 1>(p, batch, 1, (vectors - 1) * Width, acc);
    if constexpr (Width == kLanes<L>) {
      for (int64_t pair = vectors / 2 - 1; pair >= 0; --pair)
        multiply_columns<L, Width, 2>(p, batch, 1, 2 * pair * Width, acc);
    }
  }
}

template <class T>
void multiply_complex(const Product& p, void* accumulators) {
  const Real<T> a_sign = p.a.conj ? -1 : 1;
  T* acc = static_cast<T*>(accumulators);
  for (int64_t batch = 0; batch < p.batches; ++batch) {
    for (int64_t row = 0; row < p.m; ++row) {
      for (int64_t col = 0; col < p.n; ++col) {
        const T *a = &p.a.at<T>(batch, row, 0), *b = &p.b.at<T>(batch, 0, col);
        T sum{};
        for (int64_t k = 0; k < p.k; ++k, a += p.a.col_stride, b += p.b.row_stride) {
          sum.re += mul_add(a->re, b->re, -a_sign * a->im * b->im);
          sum.im += mul_add(a->re, b->im, a_sign * a->im * b->re);
        }
        *acc++ = sum;
      }
    }
  }
}

template <class T>
constexpr SmallKernels kKernels = {stage<T>, multiply<WideLane<T>>, overrun<WideLane<T>>};
template <class L>
constexpr SmallKernels kKernels<Complex<L>> = {nullptr, multiply_complex<Complex<L>>,
                                               [](int64_t) { return 0; }};

}  // namespace

const SmallKernels* small_kernels(DType dtype) {
  return visit_factor(dtype, [](auto tag) { return &kKernels<typename decltype(tag)::type>; });
}

}  // namespace myops::MYOPS_ISA
