#include "cpu/convolution/bands.h"

#include "cpu/gemm/kernel_table.h"

namespace myops::cpu {

constexpr int64_t kStagedBytes = 96 << 10;   // of a band's input: with its sums, it stays in L2
constexpr int64_t kMostWindowPixels = 4096;  // which even the smallest band stages

void widen(char* to, int64_t row_bytes, Unfolded from, Range rows, Range cols) {
  from.patches.simplify();
  const auto plain = from.patches.as_matrices();
  if (!plain) return from.pack({to, row_bytes}, 0, rows, cols);
  const Matrices whole = from.has_row_per_place ? *plain : plain->transposed();
  kernels_reading(Format::Steps, whole.dtype)
      ->pack_a(to, row_bytes, whole.from(0, rows.first, cols.first), rows.count, cols.count);
}

void stage(char* to, int64_t pixel_bytes, const Volume& volume, DType dtype,
           const Bands::Band& band, Range rows, Range cols) {
  Patches own = elements_of(volume, dtype, 1);
  own.origin = band.image * volume.strides[0];
  own.axes[kImages] = {};
  for (const auto& [axis, range] : {std::pair{kHigh, rows}, std::pair{kWide, cols}}) {
    own.axes[axis].first = range.first, own.axes[axis].places = range.count;
    own.origin += range.first * own.axes[axis].place_stride;
  }
  if (rows.count && cols.count)
    widen(to, pixel_bytes, {own, true}, {0, rows.count * cols.count}, band.channels);
}

bool can_stage(const Patches& input) {
  return input.axes[kHigh].reach() * input.axes[kWide].reach() <= kMostWindowPixels;
}

// Small images take more channels at a time, which spreads the cost of starting a band.
Bands staged_bands(const Patches& input, int64_t channels, int64_t least_block) {
  const Slide &high = input.axes[kHigh], &wide = input.axes[kWide];
  const int64_t values = kStagedBytes / element_size(computed(input.dtype));
  const int64_t fitting = values / 4 / high.read().count / wide.read().count & -kLeastBlockChannels;
  const int64_t block =
      std::min(std::clamp(fitting, least_block, kMostBlockChannels), padded(channels));
  return {input, channels, block, values / block};
}

}  // namespace myops::cpu
