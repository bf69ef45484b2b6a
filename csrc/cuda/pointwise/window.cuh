// A thread's 16 bytes of a contiguous row, moved in the widest pieces that their address allows.
#pragma once

#include "cuda/launch.cuh"

namespace myops::cuda {

// What was loaded. Taking narrower elements out of it has to wait for the load.
using Words = Pack<uint32_t, kWidestAccess / sizeof(uint32_t)>;

// It may reach past either end of the row.
template <class T>
struct Window {
  static constexpr int N = kWidestAccess / sizeof(T);
  // Below this, pieces are single elements: each further width lengthens every kernel.
  static constexpr int kNarrowest = 4;

  int first, row_length;

  // Outside the row it repeats the nearest element.
  template <int Bytes = kWidestAccess>
  MYOPS_INLINE Words load(const T* row) const {
    Words words;
    if constexpr (has_pieces_of(Bytes)) {
      if (!allows(row, Bytes)) return load<Bytes / 2>(row);
      using Piece = Pack<uint32_t, Bytes / sizeof(uint32_t)>;
      Piece pieces[kWidestAccess / Bytes];
#pragma unroll
      for (int i = 0; i < kWidestAccess / Bytes; ++i)
        pieces[i] = reinterpret_cast<const Piece*>(row + first)[i];
      std::memcpy(&words, pieces, sizeof words);
    } else {
      Pack<T, N> pack;
#pragma unroll
      for (int i = 0; i < N; ++i)
        pack.values[i] = row[first + i < 0 ? 0 : is_inside(i) ? first + i : row_length - 1];
      std::memcpy(&words, &pack, sizeof words);
    }
    return words;
  }

  template <int Bytes = kWidestAccess>
  MYOPS_INLINE void store(T* row, const Pack<T, N>& pack) const {
    if constexpr (has_pieces_of(Bytes)) {
      if (!allows(row, Bytes)) return store<Bytes / 2>(row, pack);
      using Piece = Pack<T, Bytes / sizeof(T)>;
      Piece pieces[kWidestAccess / Bytes];
      std::memcpy(pieces, &pack, sizeof pack);
#pragma unroll
      for (int i = 0; i < kWidestAccess / Bytes; ++i)
        reinterpret_cast<Piece*>(row + first)[i] = pieces[i];
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (is_inside(i)) row[first + i] = pack.values[i];
      }
    }
  }

 private:
  static constexpr bool has_pieces_of(int bytes) {
    return bytes == kWidestAccess || (bytes >= kNarrowest && bytes > static_cast<int>(sizeof(T)));
  }

  MYOPS_INLINE bool is_inside(int i) const { return first + i >= 0 && i < row_length - first; }

  MYOPS_INLINE bool allows(const T* row, int bytes) const {
    return is_inside(0) && is_inside(N - 1) &&
           reinterpret_cast<uintptr_t>(row + first) % bytes == 0;
  }
};

}  // namespace myops::cuda
