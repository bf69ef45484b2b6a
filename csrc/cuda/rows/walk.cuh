// A thread's way along its row, N neighbouring elements at a time.
//
// It goes in rounds, whose loads are in flight together. The first round stays in registers, so a
// row that its team covers in one is read once, however many passes it needs. Packs lie at aligned
// addresses. The few elements before the first and after the last are the row's edges, of which a
// thread has at most one.
#pragma once

#include "core/rows.h"
#include "cuda/team.cuh"
#include "math/library.h"
#include "math/long_sum.h"

namespace myops::cuda {

// The N of rows that allow the widest accesses. Others have 1.
template <class T>
constexpr int kPacked = kWidestAccess / sizeof(T);

// Up to 16 elements: a round of two inputs then leaves room for a second one in registers.
constexpr int packs_per_round(int elements_per_pack) {
  return elements_per_pack == 1 ? 8 : elements_per_pack == 8 ? 2 : 4;
}

// Whether a row's team has a thread for each of its edges.
constexpr bool may_have_edges(int64_t length, int elements_per_pack) {
  return length >= 4 * elements_per_pack * elements_per_pack + 16;
}

template <class Values>
constexpr int kWidthOf = sizeof(Values::of) / sizeof(Values::of[0]);

// For rows of `length` elements, of which `side_by_side` are neighbours in memory.
inline Teams teams_for(int64_t rows, int64_t side_by_side, int64_t length, int elements_per_pack) {
  constexpr int64_t kPacksPerLine = 8;  // a smaller team would read parts of cache lines
  if (length <= 8) return Teams::of(rows, side_by_side, 1);  // within a sector or two
  const int64_t packs = length / elements_per_pack;
  return Teams::of(rows, side_by_side,
                   larger(ceil_div(packs, packs_per_round(elements_per_pack)),
                          smaller(packs, kPacksPerLine / side_by_side)));
}

template <int N, class T, class L = Computed<T>>
MYOPS_DEVICE Array<L, N> load_pack(const T* from) {
  constexpr int M = N < kPacked<T> ? N : kPacked<T>;
  Array<L, N> values;
#pragma unroll
  for (int first = 0; first < N; first += M) {
    const Pack<T, M> pack = *reinterpret_cast<const Pack<T, M>*>(from + first);
#pragma unroll
    for (int i = 0; i < M; ++i) values.of[first + i] = to_wide(pack.values[i]);
  }
  return values;
}

template <class T, int N>
MYOPS_DEVICE void store_pack(T* to, Array<Computed<T>, N> values) {
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) pack.values[i] = from_wide<T>(values.of[i]);
  *reinterpret_cast<Pack<T, N>*>(to) = pack;
}

template <int N, class L>
MYOPS_DEVICE Array<L, N> repeated(L value) {
  Array<L, N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values.of[i] = value;
  return values;
}

// From a parameter of T or of its computed type.
template <class T, int N>
MYOPS_DEVICE Array<Computed<T>, N> load_parameter(const Values& values, int64_t index) {
  if constexpr (N > 1) {
    if (index % N != 0) {
      Array<Computed<T>, N> pack;
#pragma unroll
      for (int i = 0; i < N; ++i) pack.of[i] = load_parameter<T, 1>(values, index + i).of[0];
      return pack;
    }
  }
  if (kIsHalfWidth<T> && values.dtype == DType::Float)
    return load_pack<N>(reinterpret_cast<const Computed<T>*>(values.data) + index);
  return load_pack<N>(reinterpret_cast<const T*>(values.data) + index);
}

template <class L>
MYOPS_DEVICE void store_value(const Values& values, int64_t index, L value) {
  if (values.data == nullptr) return;
  if (values.dtype == DType::Double)
    reinterpret_cast<double*>(values.data)[index] = value;
  else if (values.dtype == DType::Float)
    reinterpret_cast<float*>(values.data)[index] = value;
  else if (values.dtype == DType::Half)
    reinterpret_cast<Half*>(values.data)[index] = from_wide<Half>(value);
  else
    reinterpret_cast<BFloat16*>(values.data)[index] = from_wide<BFloat16>(value);
}

template <class Function, class L, int N, class... Others>
MYOPS_DEVICE Array<L, N> mapped(Function function, Array<L, N> first, Others... others) {
#pragma unroll
  for (int i = 0; i < N; ++i) first.of[i] = function(first.of[i], others.of[i]...);
  return first;
}

// The sums of the `terms` of Count elements, as a balanced tree.
template <int First, int Count, class Terms, class... Packs>
MYOPS_DEVICE auto sums_of(Terms terms, const Packs&... packs) {
  if constexpr (Count == 1) {
    return terms(packs.of[First]...);
  } else {
    return mapped([](auto a, auto b) { return a + b; }, sums_of<First, Count / 2>(terms, packs...),
                  sums_of<First + Count / 2, Count / 2>(terms, packs...));
  }
}

// Of the distances from the mean, given the sums of `count` distances from a point near it and of
// their squares. Exact sums do not cancel.
template <class L>
MYOPS_DEVICE L squares_about_mean(L sum, L squares, L count) {
  const L mean = sum / count;
  return at_least(mul_add(-sum, mean, squares) - mean * mul_add(-mean, count, sum), 0);
}

template <int N>
using Width = std::integral_constant<int, N>;

template <class L, int N>
class Walk {
  static constexpr int kPacks = packs_per_round(N);
  using Round = Array<Array<L, N>, kPacks>;

 public:
  // `fetch(position)` gives the round that begins there.
  template <class Fetch>
  struct Input {
    Fetch fetch;
    Round first;
    Array<L, 1> edge;
  };

  // The team shares the positions from `begin` to `end`. Position 0 lies `phase` elements past an
  // aligned address.
  MYOPS_DEVICE Walk(const Member& member, int64_t begin, int64_t end, int64_t phase = 0)
      : step_(member.size * N) {
    if (!member.has_row) begin = end = 0;
    const int head = smaller(-(phase + begin) & (N - 1), end - begin);
    first_ = begin + head + member.index * N;
    end_ = end - ((end - begin - head) & (N - 1));
    const int64_t edge = member.index < head ? begin + member.index : end_ + member.index - head;
    edge_ = N > 1 && edge < end ? edge : -1;
  }

  // `read(position, width)` gives a pack, or an edge. A branch in it would make each load wait for
  // the last.
  template <class Read>
  MYOPS_DEVICE auto input(Read read) const {
    const auto fetch = [this, read](int64_t at) {
      Round round;
#pragma unroll
      for (int i = 0; i < kPacks; ++i) round.of[i] = read(safe_position(at, i), Width<N>{});
      return round;
    };
    return Input<decltype(fetch)>{fetch, first_ < end_ ? fetch(first_) : Round{},
                                  has_edge() ? read(edge_, Width<1>{}) : Array<L, 1>{}};
  }

  // change(position, pack) for each pack, computed once for those in registers.
  template <class Change, class Fetch>
  MYOPS_DEVICE auto changed(Change change, const Input<Fetch>& x) const {
    const auto apply = [this, change](int64_t at, Round round) {
#pragma unroll
      for (int i = 0; i < kPacks; ++i) round.of[i] = change(safe_position(at, i), round.of[i]);
      return round;
    };
    const auto fetch = [apply, plain = x.fetch](int64_t at) { return apply(at, plain(at)); };
    return Input<decltype(fetch)>{fetch, first_ < end_ ? apply(first_, x.first) : Round{},
                                  has_edge() ? change(edge_, x.edge) : x.edge};
  }

  // Calls body(position, a pack of each input).
  template <class Body, class... Inputs>
  MYOPS_DEVICE void each(Body body, const Inputs&... inputs) const {
    visit(first_, body, inputs.first...);
    for (int64_t at = first_ + kPacks * step_; at < end_; at += kPacks * step_)
      visit(at, body, inputs.fetch(at)...);
    if (has_edge()) body(edge_, inputs.edge...);
  }

  // This thread's K sums of terms(an element of each input).
  template <int K, class Terms, class... Inputs>
  MYOPS_DEVICE Array<L, K> sums(Terms terms, const Inputs&... inputs) const {
    LongSum<L> totals[K] = {};
    const auto add = [&](int64_t, auto pack, const auto&... others) {
      const Array<L, K> of_pack = sums_of<0, kWidthOf<decltype(pack)>>(terms, pack, others...);
#pragma unroll
      for (int k = 0; k < K; ++k) totals[k].add(of_pack.of[k]);
    };
    each(add, inputs...);
    Array<L, K> result;
#pragma unroll
    for (int k = 0; k < K; ++k) result.of[k] = totals[k].total();
    return result;
  }

 private:
  MYOPS_DEVICE bool has_edge() const { return N > 1 && edge_ >= 0; }

  // A pack past the end repeats the round's first.
  MYOPS_DEVICE int64_t safe_position(int64_t at, int pack) const {
    return at + pack * step_ < end_ ? at + pack * step_ : at;
  }

  template <class Body, class... Rounds>
  MYOPS_DEVICE void visit(int64_t at, Body& body, const Rounds&... rounds) const {
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (at + i * step_ < end_) body(at + i * step_, rounds.of[i]...);
    }
  }

  int64_t first_, end_, edge_;
  const int step_;
};

}  // namespace myops::cuda
