// One row times one column. The terms are summed in a tree fixed by k alone, so the error grows
// with the logarithm of the length.
#include "cpu/pointwise/kernels.h"
#include "cpu/runtime/parallel.h"
#include "cpu/ukernels/vectors.h"

namespace myops::MYOPS_ISA {
namespace {

constexpr int kChains = 8;         // cover the latency of two FMA units
constexpr int kStepsPerLeaf = 16;  // additions in a row: more would drift, fewer cost calls
constexpr int kMostPieces = 64;    // for threads; their sums lie on the stack
constexpr int64_t kLeastPieceBytes = 64 << 10;  // pays for waking a thread

template <class T>
class InnerProduct {
  // A result of 8 or 16 bits wraps.
  using L = std::conditional_t<std::is_integral_v<T> && sizeof(T) <= 2, uint16_t, WideLane<T>>;
  using V = Vec<L>;
  static constexpr int P = kParts<T>, N = kCount<V>, kVectors = kChains / P;
  static constexpr int64_t kLeaf = kStepsPerLeaf * kVectors * N / P;

  // For complex numbers, the products of like parts and of unlike parts.
  struct Sums {
    V of[P];

    MYOPS_INLINE Sums& operator+=(const Sums& other) {
      unroll<P>([&](int part) MYOPS_LAMBDA { of[part] += other.of[part]; });
      return *this;
    }
  };

 public:
  static void run(const Product& p, void* sum) {
    const int64_t least = kLeastPieceBytes / sizeof(T), share = ceil_div(p.k, kMostPieces);
    const int64_t length = round_up(share > least ? share : least, kLeaf);
    const int64_t pieces = ceil_div(p.k, length);
    Sums sums[kMostPieces];
    cpu::parallel_ranges(pieces, cpu::threads_for(p.k, least), 1,
                         [&](int64_t begin, int64_t end, int) {
                           for (int64_t i = begin; i < end; ++i)
                             sums[i] = tree(p, i * length, smaller(length, p.k - i * length));
                         });
    for (int64_t step = 1; step < pieces; step *= 2) {
      for (int64_t i = 0; i + step < pieces; i += 2 * step) sums[i] += sums[i + step];
    }
    if constexpr (P == 1) {
      store<WideLane<T>>(sum, sum_lanes(sums[0].of[0]));
    } else {
      const V like = sums[0].of[0], unlike = sums[0].of[1], signs = alternate<V>(1, -1);
      store(sum, T{sum_lanes(p.a.conj ? like : like * signs),
                   sum_lanes(p.a.conj ? unlike * signs : unlike)});
    }
  }

 private:
  static Sums tree(const Product& p, int64_t first, int64_t count) {
    if (count <= kLeaf) return leaf(p, first, count);
    const int64_t half = round_up(ceil_div(count, 2), kLeaf);
    Sums sums = tree(p, first, half);
    return sums += tree(p, first + half, count - half);
  }

  static MYOPS_INLINE const Real<T>* contiguous(const T* from, int64_t stride, int64_t count,
                                                T* buffer) {
    if (stride == 1) return reinterpret_cast<const Real<T>*>(from);
    constexpr int64_t kSize = sizeof(T);
    copy_kernel(kSize)({reinterpret_cast<char*>(buffer), 0, kSize},
                       {reinterpret_cast<char*>(const_cast<T*>(from)), 0, stride * kSize}, 1,
                       count);
    return reinterpret_cast<const Real<T>*>(buffer);
  }

  static MYOPS_OUTLINE Sums leaf(const Product& p, int64_t first, int64_t count) {
    T buffers[2][kLeaf];
    const Real<T>*a = contiguous(&p.a.at<T>(0, 0, first), p.a.col_stride, count, buffers[0]),
          *b = contiguous(&p.b.at<T>(0, first, 0), p.b.row_stride, count, buffers[1]);
    const auto add = [&](Sums& sums, int64_t at, auto... partial) MYOPS_LAMBDA {
      const V x = load_as<V>(a + at, partial...), y = load_as<V>(b + at, partial...);
      sums.of[0] = mul_add(x, y, sums.of[0]);
      if constexpr (P == 2) sums.of[1] = mul_add(x, shuffle<SwapBlocks<1>>(y, y), sums.of[1]);
    };
    Sums chains[kVectors] = {};
    const int64_t lanes = count * P;
    int64_t at = 0;
    for (; at + kVectors * N <= lanes; at += kVectors * N)
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA { add(chains[v], at + v * N); });
    for (; at < lanes; at += N) add(chains[0], at, smaller(N, lanes - at));
    unroll<kVectors / 2>([&](auto v) MYOPS_LAMBDA { chains[v] += chains[v + kVectors / 2]; });
    unroll<kVectors / 2 - 1>([&](auto v) MYOPS_LAMBDA { chains[0] += chains[v + 1]; });
    return chains[0];
  }
};

}  // namespace

void inner_product(const Product& p, void* sum) {
  visit_factor(p.a.dtype,
               [&](auto tag) { InnerProduct<typename decltype(tag)::type>::run(p, sum); });
}

}  // namespace myops::MYOPS_ISA
