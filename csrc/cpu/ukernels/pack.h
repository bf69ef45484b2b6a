// Packers that copy a strided block into row-major scratch, in the accumulators' type.
#pragma once

#include "cpu/ukernels/tile.h"

namespace myops::MYOPS_ISA {

template <class L, class T>
MYOPS_INLINE void widen_run(L* to, const T* from, int64_t count) {
  using V = Vec<L>;
  int64_t i = 0;
  for (; i + kCount<V> <= count; i += kCount<V>) store(to + i, load_as<V>(from + i));
  if (i < count) store(to + i, load_as<V>(from + i, count - i));
}

// to[row][col] = from[col * col_bytes][row]. The source need not be aligned to its element.
template <class L, class T, bool RowsInOrder = false>
void widen_transposed(L* to, int64_t to_stride, const char* from, int64_t col_bytes, int64_t rows,
                      int64_t cols) {
  using V = Vec<L>;
  constexpr int N = kCount<V>;
  for (int64_t done = 0; done < cols; done += N) {
    const int64_t col = RowsInOrder ? (cols - 1) / N * N - done : done;
    for (int64_t row = 0; row < rows; row += N) {
      const char* source = from + col * col_bytes + row * sizeof(T);
      const auto column = [&](int i) { return reinterpret_cast<const T*>(source + i * col_bytes); };
      L* target = to + row * to_stride + col;
      if (row + N <= rows && col + N <= cols) {
        V square[N];
        unroll<N>([&](auto i) MYOPS_LAMBDA { square[i] = load_as<V>(column(i)); });
        transpose(square);
        unroll<N>([&](auto i) MYOPS_LAMBDA { store(target + i * to_stride, square[i]); });
      } else {
        const int64_t height = smaller(N, rows - row);
        V square[N];
        if (height == N) {
          unroll<N>([&](auto i)
                        MYOPS_LAMBDA { square[i] = col + i < cols ? load_as<V>(column(i)) : V{}; });
        } else {
          unroll<N>([&](auto i) MYOPS_LAMBDA {
            square[i] = col + i < cols ? load_as<V>(column(i), height) : V{};
          });
        }
        transpose(square);
        unroll<N>([&](auto i) MYOPS_LAMBDA {
          if (i < height) store(target + i * to_stride, square[i]);
        });
      }
    }
  }
}

// Each row is padded with zeros to a whole vector. `to_stride` counts lanes. With RowsInOrder
// the padding may fall on the next row, which is then written over it.
template <class T, bool RowsInOrder = false>
void widen_block(WideLane<T>* to, int64_t to_stride, const Matrices& source, int64_t rows,
                 int64_t cols) {
  using L = WideLane<T>;
  constexpr int P = kParts<T>, kRowsAhead = 6;
  const T* from = reinterpret_cast<const T*>(source.data);
  const int64_t row_stride = source.row_stride, col_stride = source.col_stride;
  if (col_stride == 1 || cols == 1) {
    const int64_t prefetched_bytes =
        row_stride * sizeof(T) < 1024 ? 0 : smaller(cols * sizeof(T), 1024);
    for (int64_t row = 0; row < rows; ++row) {
      const auto* run = reinterpret_cast<const Real<T>*>(from + row * row_stride);
      // The hardware prefetcher does not follow short runs that lie far apart.
      const auto* later =
          reinterpret_cast<const char*>(from + smaller(row + kRowsAhead, rows - 1) * row_stride);
      for (int64_t byte = 0; byte < prefetched_bytes; byte += 64) __builtin_prefetch(later + byte);
      widen_run(to + row * to_stride, run, cols * P);
    }
  } else if (row_stride == 1 && rows > 1 && sizeof(T) <= 8) {
    if constexpr (!kIsComplex<T>) {
      widen_transposed<L, T, RowsInOrder>(to, to_stride, source.data, col_stride * sizeof(T), rows,
                                          cols);
    } else {
      widen_transposed<uint64_t, uint64_t>(reinterpret_cast<uint64_t*>(to), to_stride / 2,
                                           source.data, col_stride * sizeof(T), rows, cols);
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      L* target = to + row * to_stride;
      store(target + (cols * P - 1) / kLanes<L> * kLanes<L>, Vec<L>{});
      for (int64_t col = 0; col < cols; ++col) {
        const auto* parts =
            reinterpret_cast<const Real<T>*>(from + row * row_stride + col * col_stride);
        for (int part = 0; part < P; ++part) target[col * P + part] = load_as<L>(parts + part);
      }
    }
  }
  if constexpr (kIsComplex<T>) {
    if (!source.conj) return;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t lane = 0; lane < cols * P; lane += kLanes<L>) {
        L* z = to + row * to_stride + lane;
        store(z, load<Vec<L>>(z) * alternate<Vec<L>>(1, -1));
      }
    }
  }
}

template <class T>
int pack_a(char* to, int64_t row_bytes, const Matrices& a, int64_t rows, int64_t depth) {
  using L = WideLane<T>;
  widen_block<T>(reinterpret_cast<L*>(to), row_bytes / sizeof(L), a, rows, depth);
  return kAnyValues;
}

// A complex product runs on the real kernel: a row of A stays (re, im, ...), and each row of B is
// followed by i times itself.
template <class T>
int pack_b(char* to, int64_t, const Matrices& b, int64_t cols, int64_t depth) {
  using L = WideLane<T>;
  constexpr int kStride = kParts<T> * kPanelStride<L>;
  L* first = reinterpret_cast<L*>(to);
  widen_block<T>(first, kStride, b.transposed(), depth, cols);
  if constexpr (kIsComplex<T>) {
    for (L* row = first; row < first + depth * kStride; row += kStride) {
      for (int lane = 0; lane < 2 * cols; lane += kLanes<L>)
        store(row + kPanelStride<L> + lane, times_i(load<Vec<L>>(row + lane)));
    }
  }
  return kAnyValues;
}

}  // namespace myops::MYOPS_ISA
