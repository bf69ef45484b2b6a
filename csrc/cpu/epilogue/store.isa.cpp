// Stores a tile: scales its accumulators, adds the broadcast self and rounds once.
#include "cpu/epilogue/epilogue.h"
#include "cpu/ukernels/vectors.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

// Any strides and coefficients.
template <class Out, class Self, class Sum>
void store_elements(const Scaling& e, const Matrices& out, const Matrices& self, const Sum* acc,
                    int64_t acc_stride, int64_t rows, int64_t cols) {
  using W = Wide<Out>;
  const Blend blend(e.alpha, e.beta);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; ++col) {
      using Stored = std::conditional_t<kIsComplex<Out>, W, Sum>;
      const W sum =
          to_wide<W>(load<Stored>(acc + (row * acc_stride + col) * kParts<Out>), e.conj_acc);
      const W added = blend.beta.is_zero() ? W{} : to_wide(self.at<Self>(0, row, col), self.conj);
      out.at<Out>(0, row, col) = from_wide<Out>(blend(sum, added));
    }
  }
}

// Rows that are contiguous in out, and contiguous or constant in self; real coefficients.
template <class Out, class Self, class Sum>
void store_rows(const Scaling& e, const Matrices& out, const Matrices& self, const Sum* acc,
                int64_t acc_stride, int64_t rows, int64_t cols) {
  using L = WideLane<Out>;
  using V = Vec<L>;
  constexpr int P = kParts<Out>;
  const V alpha = splat<V>(e.alpha.as<L>()), beta = splat<V>(e.beta.as<L>());
  const int64_t lanes = cols * P;
  const auto each_row = [&](auto combine) MYOPS_LAMBDA {
    const int64_t out_stride = out.row_stride * P, self_stride = self.row_stride * P;
    auto* to = reinterpret_cast<Real<Out>*>(out.data);
    const auto* from = reinterpret_cast<const Real<Self>*>(self.data);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t at = 0;
      for (; at + kCount<V> <= lanes; at += kCount<V>) {
        store_as(to + at, combine(alpha * load_as<V>(acc + at), from, at));
      }
      if (const int64_t rest = lanes - at) {
        store_as(to + at, combine(alpha * load_as<V>(acc + at, rest), from, at, rest), rest);
      }
      to += out_stride;
      from += self_stride;
      acc += acc_stride * P;
    }
  };
  if (e.beta.is_zero()) {
    each_row([](V scaled, auto...) MYOPS_LAMBDA { return scaled; });
  } else if (self.col_stride == 1) {
    each_row([&](V scaled, auto* from, int64_t at, auto... partial)
                 MYOPS_LAMBDA { return mul_add(beta, load_as<V>(from + at, partial...), scaled); });
  } else {
    each_row([&](V scaled, auto* from, auto...)
                 MYOPS_LAMBDA { return mul_add(beta, splat<V>(load_as<L>(from)), scaled); });
  }
}

// Columns that are contiguous in out, and contiguous or constant in self.
template <class Out, class Self, class L>
void store_columns(const Scaling& e, const Matrices& out, const Matrices& self, const L* acc,
                   int64_t acc_stride, int64_t rows, int64_t cols) {
  using V = Vec<L>;
  constexpr int N = kCount<V>;
  const V alpha = splat<V>(e.alpha.as<L>()), beta = splat<V>(e.beta.as<L>());
  const bool adds = !e.beta.is_zero(), adds_columns = self.row_stride == 1;
  const int64_t out_stride = out.col_stride, self_stride = self.col_stride;
  for (int64_t col = 0; col < cols; col += N) {
    const int64_t width = smaller(N, cols - col);
    for (int64_t row = 0; row < rows; row += N) {
      const int64_t height = smaller(N, rows - row);
      const L* const first = acc + row * acc_stride + col;
      V square[N];
      if (width == N && height == N) {
        unroll<N>([&](auto i)
                      MYOPS_LAMBDA { square[i] = alpha * load<V>(first + i * acc_stride); });
      } else {
        unroll<N>([&](auto i) MYOPS_LAMBDA {
          square[i] = i < height ? alpha * load_as<V>(first + i * acc_stride, width) : V{};
        });
      }
      transpose(square);
      const Self* const added = &self.at<Self>(0, row, col);
      for (int i = 0; adds && i < width; ++i) {
        const Self* const column = added + i * self_stride;
        const V values = !adds_columns ? splat<V>(load_as<L>(column))
                         : height == N ? load_as<V>(column)
                                       : load_as<V>(column, height);
        square[i] = mul_add(beta, values, square[i]);
      }
      Out* to = &out.at<Out>(0, row, col);
      for (int i = 0; i < width; ++i, to += out_stride)
        height == N ? store_as(to, square[i]) : store_first(to, square[i], height);
    }
  }
}

// As store_rows, but for any strides in out.
template <class Out, class Self, class L>
void store_scattered(const Scaling& e, const Matrices& out, const Matrices& self, const L* acc,
                     int64_t acc_stride, int64_t rows, int64_t cols) {
  constexpr int64_t kSide = 32;  // of a block on the stack
  alignas(kLineBytes) Out dense[kSide * kSide];
  const Matrices room{reinterpret_cast<char*>(dense), out.dtype, false, 0, kSide, 1};
  const int64_t step = out.col_stride;
  for (int64_t col = 0; col < cols; col += kSide) {
    for (int64_t row = 0; row < rows; row += kSide) {
      const int64_t height = smaller(kSide, rows - row), width = smaller(kSide, cols - col);
      store_rows<Out, Self, L>(e, room, self.from(0, row, col), acc + row * acc_stride + col,
                               acc_stride, height, width);
      for (int64_t i = 0; i < height; ++i) {
        Out* const to = &out.at<Out>(0, row + i, col);
#pragma GCC unroll 4
        for (int64_t j = 0; j < width; ++j) to[j * step] = dense[i * kSide + j];
      }
    }
  }
}

template <class Out, class Self, class Sum = WideLane<Out>>
void store_tile(const Scaling& e, const Matrices& out, const Matrices& self,
                const void* accumulators, int64_t acc_stride, int64_t rows, int64_t cols) {
  using L = WideLane<Out>;
  const Sum* acc = static_cast<const Sum*>(accumulators);
  bool has_plain_scaling = true;
  if constexpr (std::is_same_v<L, float>)
    has_plain_scaling = e.alpha.fits_float() && e.beta.fits_float();
  if constexpr (kIsComplex<Out>) {
    has_plain_scaling &= e.alpha.im == 0 && e.beta.im == 0 && !e.conj_acc && !self.conj;
  }
  const auto reads_self_along = [&](int64_t stride) {
    return has_plain_scaling &&
           (e.beta.is_zero() || stride == 1 || (stride == 0 && !kIsComplex<Out>));
  };
  auto run = store_elements<Out, Self, Sum>;
  if (out.col_stride == 1 && reads_self_along(self.col_stride)) {
    run = store_rows<Out, Self, Sum>;
  } else if constexpr (std::is_floating_point_v<L> && !kIsComplex<Out>) {
    constexpr int64_t kLeastSide = 3;  // below it, vectors would be nearly empty
    if (out.row_stride == 1 && smaller(rows, cols) >= kLeastSide &&
        reads_self_along(self.row_stride)) {
      run = store_columns<Out, Self, L>;
    } else if (cols >= kLeastSide && reads_self_along(self.col_stride)) {
      run = store_scattered<Out, Self, L>;
    }
  }
  run(e, out, self, acc, acc_stride, rows, cols);
}

}  // namespace

StoreKernel store_kernel(DType out, DType self, int acc_bytes) {
  if (out == DType::Float && self == DType::Half) return store_tile<float, Half>;
  if (out == DType::Float && self == DType::BFloat16) return store_tile<float, BFloat16>;
  if (is_integral(out) && element_size(out) > acc_bytes)
    return store_tile<uint64_t, uint64_t, int32_t>;
  return visit_factor(out, [](auto tag) -> StoreKernel {
    using T = typename decltype(tag)::type;
    return store_tile<T, T>;
  });
}

}  // namespace myops::MYOPS_ISA
