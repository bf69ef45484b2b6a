// One vector's worth of a bundle of rows.
#pragma once

#include "cpu/rows/kernels.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

template <class V, Direction Way, bool IsWhole>
struct Place {
  static constexpr bool kIsAlong = Way == Direction::Along;
  int64_t offset, kept_offset, position, readable;
  int count;             // of lanes, unless it is whole
  bool fetches = false;  // one vector for each cache line does
  int64_t next = 0;      // elements to the next bundle

  template <class T>
  MYOPS_INLINE V read(const T* data) const {
    return read(data, offset, readable);
  }
  template <class T>
  MYOPS_INLINE void write(T* data, V v) const {
    write(data, offset, v);
  }

  // For an array of the bundle's own, whose rows or positions may lie closer together.
  MYOPS_INLINE V read_kept(const Lane<V>* data) const { return read(data, kept_offset, 0); }
  MYOPS_INLINE void keep(Lane<V>* data, V v) const { write(data, kept_offset, v); }

  // From an array with a value for each position in a row.
  MYOPS_INLINE V at_position(const Lane<V>* values) const {
    static_assert(kIsAlong);
    return read(values, position, 0);
  }

  // `v`, or `otherwise` in the lanes beyond the row's end.
  MYOPS_INLINE V inside(V v, Lane<V> otherwise = 0) const {
    if constexpr (IsWhole || !kIsAlong) return v;
    return lane_numbers<V>() < static_cast<Lane<V>>(count) ? v : splat<V>(otherwise);
  }

  // A pass that computes much keeps memory busy for the next bundle. A quick one would be slowed.
  template <class T>
  MYOPS_INLINE void fetch_next(const T* data) const {
    fetch(data, next);
  }
  template <class T>
  MYOPS_INLINE void fetch(const T* data, int64_t further = 0) const {
    const uintptr_t address = reinterpret_cast<uintptr_t>(data) + (offset + further) * sizeof(T);
    if (fetches) __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }

 private:
  template <class T>
  MYOPS_INLINE V read(const T* data, int64_t at, int64_t limit) const {
    constexpr bool kHasMask = kVectorBytes == 64 || kCount<V> * sizeof(T) == 32;
    const bool is_all_there = IsWhole || (!kHasMask && at + kCount<V> <= limit);
    return is_all_there ? load_widened<V>(data + at) : load_as<V>(data + at, count);
  }
  template <class T>
  MYOPS_INLINE void write(T* data, int64_t at, V v) const {
    IsWhole ? store_as(data + at, v) : store_first(data + at, v, count);
  }
};

}  // namespace myops::MYOPS_ISA
