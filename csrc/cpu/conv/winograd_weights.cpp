#include "cpu/conv/winograd_weights.h"

#include <cstdlib>

#include "cpu/formats/format.h"

namespace myops::cpu {

void WinogradWeights::transform(Positions to, const Block& block, float* room) const {
  const bool is_in_place = job_.dtype == DType::Float && weight_.is_packed_for(config_);
  // The taps of a copy fill whole vectors, and fit L1.
  const int64_t filters = job_.is_quantized() ? kQuantizedCols : block.filters.count,
                channels = job_.is_quantized() || is_in_place ? block.channels.count : 16;
  for (int64_t filter = 0; filter < block.filters.count; filter += filters) {
    for (int64_t channel = 0; channel < block.channels.count; channel += channels) {
      const Block part{
          block.group,
          {block.filters.first + filter, smaller(filters, block.filters.count - filter)},
          {block.channels.first + channel, smaller(channels, block.channels.count - channel)},
          block.plane};
      Taps taps;
      const int64_t stride = is_in_place           ? in_place(taps, part)
                             : job_.is_quantized() ? from_quantized(taps, part, room)
                             : job_.packed         ? from_panels(taps, part, room)
                                                   : from_strided(taps, part, room);
      kernels_.transform_weights(
          {to.data + channel * to.row_stride + filter, to.stride, to.row_stride}, taps, stride,
          part.channels.count, part.filters.count);
    }
  }
}

int64_t WinogradWeights::in_place(Taps& taps, const Block& block) const {
  InPlace rows;
  for (int tap = 0; tap < 9; ++tap) {
    rows = weight_.in_place(Side::B, {block.group, block.filters, {k_of(block, tap), 1}});
    taps[tap] = reinterpret_cast<const float*>(rows.data);
  }
  return rows.stride / sizeof(float);
}

int64_t WinogradWeights::from_panels(Taps& taps, const Block& block, float* room) const {
  for (int tap = 0; tap < 9; ++tap, room += block.channels.count * config_.nr) {
    weight_.pack(rows_at(room),
                 {block.group, block.filters, {k_of(block, tap), block.channels.count}});
    taps[tap] = room;
  }
  return config_.nr;
}

int64_t WinogradWeights::from_quantized(Taps& taps, const Block& block, float* room) const {
  const int64_t skipped = block.filters.first % kQuantizedCols;
  for (int tap = 0; tap < 9; ++tap, room += kTapFloats) {
    const int64_t k = k_of(block, tap), before = k % kBlockFeatures;
    traits_of(job_.packed->format)
        .decode_panel(room, *job_.packed, block.filters.first - skipped,
                      {k - before, before + block.channels.count});
    taps[tap] = room + before * kQuantizedCols + skipped;
  }
  return kQuantizedCols;
}

int64_t WinogradWeights::from_strided(Taps& taps, const Block& block, float* room) const {
  const Im2col& weight = conv_.weight;
  const int64_t down = weight.axes[kHigh - 1].tap_stride,
                across = weight.axes[kWide - 1].tap_stride,
                filter_stride = weight.axes[kWide].pixel_stride, channels = block.channels.count;
  const int64_t first = weight.origin + block.group * weight.group_stride +
                        block.filters.first * filter_stride +
                        block.channels.first * weight.channel_stride +
                        block.plane * weight.axes[kDeep - 1].tap_stride;
  const auto pack = [&](int64_t row, int64_t offset, int64_t rows, int64_t stride) {
    char* const data = const_cast<char*>(weight.data) + (first + offset) * element_size(job_.dtype);
    rows_at(room + row * config_.nr)
        .pack({data, job_.dtype, false, 0, filter_stride, stride}, block.filters.count, rows);
  };
  if (std::abs(across) != 1 || down != 3 * across) {
    for (int tap = 0; tap < 9; ++tap) {
      pack(tap * channels, tap / 3 * down + tap % 3 * across, channels, weight.channel_stride);
      taps[tap] = room + tap * channels * config_.nr;
    }
    return config_.nr;
  }
  // The taps lie side by side, in the reverse order if the convolution is transposed.
  for (int tap = 0; tap < 9; ++tap) taps[tap] = room + (across > 0 ? tap : 8 - tap) * config_.nr;
  const int64_t joined = weight.channel_stride == 9 ? channels : 1;
  for (int64_t channel = 0; channel < channels; channel += joined)
    pack(9 * channel, channel * weight.channel_stride - (across > 0 ? 0 : 8), 9 * joined, 1);
  return 9 * config_.nr;
}

void WinogradWeights::plan(Walks& walks, const Block& block) const {
  const auto [group, filters, channels, plane] = block;
  if (const Weight* const packed = job_.packed) {
    for (int64_t col = filters.first; col < filters.end() && !job_.is_transposed;
         col += packed->nr) {
      const auto [data, stride] = packed->step_at(group * conv_.filters() + col, k_of(block, 0));
      const char* const next_tap =
          packed->step_at(group * conv_.filters() + col, k_of(block, 1)).data;
      walks.add(Footprint{data, ceil_div(channels.count, packed->kr) * stride, 9, next_tap - data});
    }
    return;
  }
  if (job_.weight.sizes[2] > 1) return;
  const int64_t *const strides = job_.weight.strides, size = element_size(job_.dtype);
  const auto [outer, inner] =
      job_.is_transposed ? std::pair(channels, filters) : std::pair(filters, channels);
  const int64_t row = group * job_.weight.sizes[0] / job_.groups + outer.first;
  const char* const data = job_.weight.data + size * (row * strides[0] + inner.first * strides[1]);
  if (strides[1] == 9)
    walks.add(Footprint{data, 9 * inner.count * size, outer.count, strides[0] * size});
  if (strides[1] == 1)
    walks.add(Footprint{data, inner.count * size, 9 * outer.count, strides[4] * size});
}

}  // namespace myops::cpu
