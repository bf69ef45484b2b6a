#include "cpu/attention/products.h"

namespace myops::MYOPS_ISA {
namespace {

template <int Rows, int Vectors, bool IsTransposed, class L>
MYOPS_INLINE void product_tile(Grid<L> to, Onto<L> onto, Grid<L> a, Grid<L> b, int depth) {
  using V = Vec<L>;
  V tile[Rows][Vectors] = {};
  // Two pointers reach six rows with x86's addressing modes.
  const L *from[] = {a.data, IsTransposed || Rows <= 3 ? a.data : a[3]}, *panel = b.data;
  const auto step = [&](int k) MYOPS_LAMBDA {
    add_step<MultiplyAdd<L>>(tile, panel, [&](auto r) MYOPS_LAMBDA {
      return IsTransposed ? from[0][r] : from[r / 3][r % 3 * a.stride + k];
    });
    panel += b.stride;
    if (IsTransposed) from[0] += a.stride;
  };
  const auto steps = [&](auto count) MYOPS_LAMBDA {
    unroll<count>(step);
    if (!IsTransposed) from[0] += count, from[1] += count;
  };
  for (int turns = depth / 4; turns > 0; --turns) steps(std::integral_constant<int, 4>{});
  for (int left = depth % 4; left > 0; --left) steps(std::integral_constant<int, 1>{});

  const auto write = [&](auto change) MYOPS_LAMBDA {
    unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
      constexpr int r = i / Vectors, lane = i % Vectors * kCount<V>;
      store(to[r] + lane, change(to[r] + lane, lane, tile[r][i % Vectors]));
    });
  };
  if (!onto.adds) return write([](L*, int, V sum) MYOPS_LAMBDA { return sum; });
  if (!onto.factors) return write([](L* at, int, V sum) MYOPS_LAMBDA { return load<V>(at) + sum; });
  write([&](L* at, int lane, V sum)
            MYOPS_LAMBDA { return mul_add(load<V>(at), load<V>(onto.factors + lane), sum); });
}

template <int Vectors, bool IsTransposed, class L>
MYOPS_OUTLINE void product_column(Grid<L> to, Onto<L> onto, Grid<L> a, Grid<L> b, int64_t rows,
                                  int depth, RowsAhead* ahead) {
  int64_t row = 0;
  const auto run = [&](auto height) MYOPS_LAMBDA {
    if (ahead) ahead->fetch_share();
    product_tile<height, Vectors, IsTransposed>(
        to.from(row), onto, IsTransposed ? a.from(0, row) : a.from(row), b, depth);
    row += height;
  };
  // A tile of one or two rows would wait for its own sums, so the last two tiles share theirs.
  while (rows - row == kTileRows || rows - row > kTileRows + 2)
    run(std::integral_constant<int, kTileRows>{});
  while (row < rows) with_constant<kTileRows - 1>(rows - row > kTileRows ? 4 : rows - row, run);
}

}  // namespace

template <bool IsTransposed, class L>
void product(Grid<L> to, Onto<L> onto, Grid<L> a, Grid<L> b, int64_t rows, int64_t lanes, int depth,
             RowsAhead* ahead) {
  for (int64_t lane = 0; lane < lanes; lane += kPanelStride<L>) {
    const int vectors = smaller(kTileVectors, ceil_div(lanes - lane, kLanes<L>));
    const Onto<L> own{onto.adds, onto.factors ? onto.factors + lane : nullptr};
    with_constant<kTileVectors>(vectors, [&](auto width) MYOPS_LAMBDA {
      product_column<width, IsTransposed>(to.from(0, lane), own, a, b.from(0, lane), rows, depth,
                                          ahead);
    });
  }
}

#define MYOPS_INSTANTIATE(IsTransposed, L)                                                       \
  template void product<IsTransposed>(Grid<L>, Onto<L>, Grid<L>, Grid<L>, int64_t, int64_t, int, \
                                      RowsAhead*)

MYOPS_INSTANTIATE(false, float);
MYOPS_INSTANTIATE(true, float);
MYOPS_INSTANTIATE(false, double);
MYOPS_INSTANTIATE(true, double);

}  // namespace myops::MYOPS_ISA
