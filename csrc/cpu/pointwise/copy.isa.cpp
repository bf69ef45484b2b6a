// Copies between two strided blocks of one element size.
#include "core/arithmetic.h"
#include "cpu/pointwise/kernels.h"
#include "math/simd/convert.h"

namespace myops::MYOPS_ISA {
namespace {

MYOPS_INLINE Block flipped(Block block) {
  return {block.data, block.col_stride, block.row_stride};
}

MYOPS_INLINE Block moved(Block block, int64_t row, int64_t col) {
  return {block.data + row * block.row_stride + col * block.col_stride, block.row_stride,
          block.col_stride};
}

template <class V>
MYOPS_INLINE V even_lanes(V a, V b) {
#if defined(__AVX512BW__)
  if constexpr (sizeof(Lane<V>) == 1) {  // GCC knows no quick way without VBMI
    using Half = Vec<uint8_t, 32>;
    return join(Half(_mm512_cvtepi16_epi8(__m512i(a))), Half(_mm512_cvtepi16_epi8(__m512i(b))));
  }
#endif
  return shuffle<UnzipBlocks<kCount<V>, 0>>(a, b);
}

// Returns how many it copied. The last is left, since the element after it may not exist.
template <class T>
MYOPS_INLINE int64_t copy_every_other(char* to, const char* from, int64_t count) {
  using V = Vec<T>;
  const int64_t last = count - 1 - kCount<V>;
  if (last < 0) return 0;
  const auto move = [=](int64_t i) MYOPS_LAMBDA {
    const char* const source = from + 2 * i * sizeof(T);
    store(to + i * sizeof(T), even_lanes(load<V>(source), load<V>(source + sizeof(V))));
  };
  for (int64_t i = 0; i < last; i += kCount<V>) move(i);
  move(last);
  return count - 1;
}

// Copies contiguous elements to every `step`th place, and returns how many.
template <class T>
MYOPS_INLINE int64_t spread([[maybe_unused]] char* to, [[maybe_unused]] const char* from,
                            [[maybe_unused]] int64_t count, [[maybe_unused]] int64_t step) {
  int64_t done = 0;
#if defined(__AVX512F__)
  constexpr int N = kLanes<T>;
  if (step < 2 || 2 * step >= N || count < 4 * N) return 0;
  const int per_store = ceil_div(N, step);
  unsigned mask = 0;
  Vec<T> sources{};
  for (int i = 0; i < per_store; ++i) mask |= 1u << i * step, sources[i * step] = i;
  for (; done + N <= count; done += per_store) {
    const auto values = load<__m512i>(from + done * sizeof(T));
    char* target = to + done * step * sizeof(T);
    if constexpr (sizeof(T) == 2) {
      _mm512_mask_storeu_epi16(target, mask, _mm512_permutexvar_epi16(__m512i(sources), values));
    } else if constexpr (sizeof(T) == 4) {
      _mm512_mask_storeu_epi32(target, mask, _mm512_permutexvar_epi32(__m512i(sources), values));
    } else {
      _mm512_mask_storeu_epi64(target, mask, _mm512_permutexvar_epi64(__m512i(sources), values));
    }
  }
#endif
  return done;
}

template <class T>
void copy_elements(Block to, Block from, int64_t rows, int64_t cols) {
  if (cols < 8 && rows > cols) return copy_elements<T>(flipped(to), flipped(from), cols, rows);
  for (int64_t row = 0; row < rows; ++row) {
    char* target = moved(to, row, 0).data;
    const char* source = moved(from, row, 0).data;
    if (to.col_stride == sizeof(T) && from.col_stride == 0) {
      const T value = load<T>(source);
      for (int64_t col = 0; col < cols; ++col) store(target + col * sizeof(T), value);
      continue;
    }
    int64_t done = 0;
    if constexpr (sizeof(T) <= 8) {
      if (to.col_stride == sizeof(T) && from.col_stride == 2 * sizeof(T))
        done = copy_every_other<T>(target, source, cols);
    }
    if constexpr (sizeof(T) >= 2 && sizeof(T) <= 8) {
      if (from.col_stride == sizeof(T))
        done = spread<T>(target, source, cols, to.col_stride / int64_t{sizeof(T)});
    }
#pragma GCC unroll 4
    for (int64_t col = done; col < cols; ++col) {
      store(target + col * to.col_stride, load<T>(source + col * from.col_stride));
    }
  }
}

void copy_rows(Block to, Block from, int64_t rows, int64_t bytes) {
  using V = Vec<uint8_t>;
  constexpr int64_t kMostInlineBytes = 512;  // beside more, a call costs little
  for (int64_t row = 0; row < rows; ++row, to.data += to.row_stride, from.data += from.row_stride) {
    if (kVectorBytes == 64 && bytes <= kVectorBytes) {
      store_bytes(to.data, load_bytes<V>(from.data, bytes), bytes);
    } else if (bytes >= kVectorBytes && bytes <= kMostInlineBytes) {
      const int64_t last = bytes - kVectorBytes;
      for (int64_t at = 0; at < last; at += kVectorBytes) {
        store(to.data + at, load<V>(from.data + at));
        asm("");  // or GCC makes a call of memcpy out of it
      }
      store(to.data + last, load<V>(from.data + last));
    } else {
      std::memcpy(to.data, from.data, bytes);
    }
  }
}

// `to` is contiguous along its rows, `from` along its columns.
template <class T>
void copy_transposed(Block to, Block from, int64_t rows, int64_t cols) {
  using V = Vec<T, sizeof(T) >= 4 ? kLanes<T> : 16 / sizeof(T)>;
  constexpr int N = kCount<V>;
  if (rows < N || cols < N) return copy_elements<T>(to, from, rows, cols);
  // The last squares overlap those before them.
  for (int64_t next_col = 0; next_col < cols; next_col += N) {
    for (int64_t next_row = 0; next_row < rows; next_row += N) {
      const int64_t row = smaller(next_row, rows - N), col = smaller(next_col, cols - N);
      V square[N];
      unroll<N>([&](auto i) MYOPS_LAMBDA {
        __builtin_prefetch(moved(from, row, col + N + i).data, 0, 2);
        square[i] = load<V>(moved(from, row, col + i).data);
      });
      transpose(square);
      unroll<N>([&](auto i) MYOPS_LAMBDA { store(moved(to, row + i, col).data, square[i]); });
    }
  }
}

template <class T>
void copy_block(Block to, Block from, int64_t rows, int64_t cols) {
  constexpr int64_t kSize = sizeof(T);
  if (to.col_stride == kSize && from.col_stride == kSize && (cols > 3 || rows == 1)) {
    return copy_rows(to, from, rows, cols * kSize);
  }
  if constexpr (kSize <= 8) {
    if (to.col_stride == kSize && from.row_stride == kSize && from.col_stride != 0) {
      return copy_transposed<T>(to, from, rows, cols);
    }
  }
  copy_elements<T>(to, from, rows, cols);
}

// GCC turns this loop into shuffles.
template <class T, int Count>
void interleave(char* to, const char* const* columns, int64_t rows) {
  T* __restrict const out = reinterpret_cast<T*>(to);
  const T* from[Count];
  unroll<Count>([&](int i) MYOPS_LAMBDA { from[i] = reinterpret_cast<const T*>(columns[i]); });
  for (int64_t row = 0; row < rows; ++row)
    unroll<Count>([&](int i) MYOPS_LAMBDA { out[row * Count + i] = from[i][row]; });
}

template <class T>
constexpr InterleaveKernel kInterleaving[] = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};

}  // namespace

InterleaveKernel interleave_kernel(int element_bytes, int columns) {
  constexpr const InterleaveKernel* kKernels[] = {kInterleaving<uint8_t>, kInterleaving<uint16_t>,
                                                  kInterleaving<uint32_t>, kInterleaving<uint64_t>};
  const bool exists = element_bytes <= 8 && columns >= 2 && columns <= kMostInterleaved;
  return exists ? kKernels[__builtin_ctz(element_bytes)][columns - 2] : nullptr;
}

CopyKernel copy_kernel(int element_bytes) {
  constexpr CopyKernel kKernels[] = {copy_block<uint8_t>, copy_block<uint16_t>,
                                     copy_block<uint32_t>, copy_block<uint64_t>,
                                     copy_block<Vec<uint64_t, 2>>};
  return kKernels[__builtin_ctz(element_bytes)];
}

}  // namespace myops::MYOPS_ISA
