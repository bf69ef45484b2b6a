// Rows of keys and values, into a page and out of it.
#include "cpu/paged/kernels.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
constexpr int N = kCount<V>;

// Brings the row's largest element to between 2^13 and 2^14. That leaves float16 all its digits for
// elements down to 2^-27 of it, and no rounding can overflow.
template <class T>
MYOPS_INLINE float factor_for(const T* row, int64_t size) {
  V most = splat<V>(0x1p-100f);
  each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
    const V value = load_as<V>(row + at, count...);
    most = max(is_finite(value) ? fabs(value) : V{}, most);
  });
  return bit_cast<float>(bits_of(largest_lane(most)) & 0x7f800000) * 0x1p-13f;
}

// The lanes of one vector of keys, in the first line of their panel.
template <class Stored>
MYOPS_INLINE Stored* lanes_at(Stored* keys, int slot, int64_t size) {
  return keys + slot / kPanelKeys * kPanelKeys * size + slot % kPanelKeys;
}

template <class Stored, class T>
void write(char* page, const PageLayout& layout, bool are_values, int slot, const PlainRows& from) {
  const int64_t size = are_values ? layout.value_size : layout.key_size, end = slot + from.count;
  float* const factors = as<float>(page + are_values * PageLayout::kValueFactors);
  const auto row_at = [&](int64_t place) MYOPS_LAMBDA {
    return as<T>(from.rows.row(0, 0, smaller(larger(place, slot), end - 1) - slot));
  };
  for (int place = slot; place < end; ++place) {
    factors[place] = layout.is_scaled ? factor_for(row_at(place), size) : 1;
    if (!are_values) continue;
    Stored* const to = as<Stored>(page + layout.values()) + place * padded(size);
    const float inverse = 1 / factors[place];
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      store_as(to + at, load_as<V>(row_at(place) + at, count...) * inverse);
    });
  }
  for (int first = slot & -N; !are_values && first < end; first += N) {
    Stored* const lanes = lanes_at(as<Stored>(page + PageLayout::kKeys), first, size);
    const V place = lane_numbers<V>() + float(first);
    const auto is_new = (place >= float(slot)) & (place < float(end));
    const V inverse = 1 / (is_new ? load<V>(factors + first) : splat<V>(1));
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      V square[N];
      unroll<N>([&](auto i)
                    MYOPS_LAMBDA { square[i] = load_as<V>(row_at(first + i) + at, count...); });
      transpose(square);
      for (int i = 0; i < smaller(N, size - at); ++i) {
        Stored* const line = lanes + (at + i) * kPanelKeys;
        store_as(line, is_new ? square[i] * inverse : load_as<V>(line));
      }
    });
  }
}

template <class Stored, class T>
void read(const char* page, const PageLayout& layout, bool are_values, int slot,
          const PlainRows& to) {
  const int64_t size = are_values ? layout.value_size : layout.key_size, end = slot + to.count;
  const float* const factors = as<float>(page + are_values * PageLayout::kValueFactors);
  const auto row_at = [&](int place)
                          MYOPS_LAMBDA { return as<T>(to.rows.row(0, 0, place - slot)); };
  for (int place = slot; are_values && place < end; ++place) {
    const Stored* const from = as<Stored>(page + layout.values()) + place * padded(size);
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      store_as(row_at(place) + at, load_as<V>(from + at) * factors[place], count...);
    });
  }
  for (int first = slot & -N; !are_values && first < end; first += N) {
    const Stored* const lanes = lanes_at(as<Stored>(page + PageLayout::kKeys), first, size);
    each_vector<V>(size, [&](int64_t at, auto... count) MYOPS_LAMBDA {
      V square[N];
      unroll<N>([&](auto i) MYOPS_LAMBDA {
        square[i] = load_as<V>(lanes + smaller(at + i, size - 1) * kPanelKeys);
      });
      transpose(square);
      for (int place = larger(first, slot); place < smaller(first + N, end); ++place)
        store_as(row_at(place) + at, square[place - first] * factors[place], count...);
    });
  }
}

// With the types of the page and of the plain rows, which differ only if it is scaled.
template <class Visitor>
MYOPS_INLINE void visit_both(const PageLayout& layout, Visitor visitor) {
  if (layout.is_scaled) return visitor(Half{}, float{});
  visit_paged(layout.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    visitor(T{}, T{});
  });
}

}  // namespace

void add_copying_kernels(PagedKernels& kernels) {
  kernels.write = [](char* page, const PageLayout& layout, bool are_values, int slot,
                     const PlainRows& rows) {
    visit_both(layout, [&](auto stored, auto plain) {
      write<decltype(stored), decltype(plain)>(page, layout, are_values, slot, rows);
    });
  };
  kernels.read = [](const char* page, const PageLayout& layout, bool are_values, int slot,
                    const PlainRows& rows) {
    visit_both(layout, [&](auto stored, auto plain) {
      read<decltype(stored), decltype(plain)>(page, layout, are_values, slot, rows);
    });
  };
}

}  // namespace myops::MYOPS_ISA
