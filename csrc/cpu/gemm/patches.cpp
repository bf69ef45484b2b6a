#include "cpu/gemm/patches.h"

#include <algorithm>
#include <cstring>

namespace myops {

int64_t Lattice::places() const {
  return axes[0].places * axes[1].places * axes[2].places * axes[3].places;
}

int64_t Lattice::taps() const {
  return axes[0].taps * axes[1].taps * axes[2].taps * axes[3].taps;
}

void Lattice::simplify() {
  const auto is_plain = [](const Slide& axis) { return axis.taps == 1 && !axis.is_padded(); };
  int kept = kAxes;
  for (int next = kAxes - 1; next >= 0; --next) {
    const Slide outer = axes[next];
    if (is_plain(outer) && outer.places == 1) continue;
    if (kept < kAxes && is_plain(outer) && is_plain(axes[kept]) &&
        outer.place_stride == axes[kept].places * axes[kept].place_stride) {
      axes[kept] = plain_slide(outer.places * axes[kept].places, axes[kept].place_stride);
    } else {
      axes[--kept] = outer;
    }
  }
  std::fill(axes, axes + kept, Slide{});
}

std::optional<Matrices> Patches::as_matrices() const {
  int64_t count = 1, stride = 1, place_stride = 1, lines = 0;
  bool is_regular = true;
  const auto continue_terms = [&](int64_t own_count, int64_t own_stride) {
    if (own_count == 1) return;
    if (count == 1) stride = own_stride;
    is_regular &= own_stride == count * stride;
    count *= own_count;
  };
  if (!has_taps_innermost) continue_terms(channels, channel_stride);
  for (int i = kAxes - 1; i >= 0; --i) {
    continue_terms(axes[i].taps, axes[i].tap_stride);
    is_regular &= !axes[i].is_padded();
    if (axes[i].places > 1) ++lines, place_stride = axes[i].place_stride;
  }
  if (has_taps_innermost) continue_terms(channels, channel_stride);
  if (!is_regular || lines > 1 || stride < 0) return {};
  char* const first = const_cast<char*>(data) + origin * element_size(dtype);
  return Matrices{first, dtype, false, group_stride, place_stride, stride};
}

namespace cpu {

void Unfolded::pack(const PackedBlock& to, int64_t batch, Range rows, Range cols) const {
  Patches own = patches;
  own.origin += batch % groups * own.group_stride;
  Range places = has_row_per_place ? rows : cols;
  places.first += batch / groups * chunk_places;
  if (const int64_t left = own.places() - places.first; left < places.count) {
    const int64_t bytes = cols.count * element_size(computed(own.dtype));
    for (int64_t panel = 0; panel < (to.panel_bytes ? ceil_div(bytes, to.row_bytes) : 1); ++panel) {
      for (int64_t row = 0; row < rows.count; ++row)
        std::memset(to.data + panel * to.panel_bytes + row * to.row_bytes, 0,
                    to.panel_bytes ? to.row_bytes : round_up(bytes, kLineBytes));
    }
    if (left <= 0) return;
    places.count = left;
  }
  const UnfoldKernels& kernels = *MYOPS_FOR_THIS_CPU(unfold_kernels)(own.dtype);
  has_row_per_place ? kernels.row_per_place(to, own, places, cols)
                    : kernels.row_per_term(to, own, places, rows);
}

Footprint Unfolded::footprint(int64_t batch, Range rows, Range cols) const {
  const Patches& p = patches;
  const Range terms = has_row_per_place ? cols : rows;
  Range places = has_row_per_place ? rows : cols;
  places.first += batch / groups * chunk_places;
  places.count = std::min(places.count, p.places() - places.first);
  if (places.count <= 0) return {};
  const int64_t taps = p.taps(), size = element_size(p.dtype),
                last_term = terms.first + terms.count - 1;
  Range channels{terms.first / taps, last_term / taps - terms.first / taps + 1};
  int64_t tap = taps - 1;
  if (!p.has_taps_innermost) {
    tap = last_term / p.channels;
    channels = {terms.count < p.channels ? terms.first % p.channels : 0,
                std::min(terms.count, p.channels)};
  }
  const PlaceCounter place(p.axes, places.first);
  const char* const first =
      p.data + size * (p.origin + batch % groups * p.group_stride + place.offset +
                       TapCounter(p.axes, tap).offset + channels.first * p.channel_stride);
  const int64_t step = p.axes[kAxes - 1].place_stride;
  if (p.channel_stride == 1) return {first, channels.count * size, places.count, step * size};
  // Strides of up to 2 x 2 count as distance, but a jump to the next image must not.
  const int64_t distance =
      PlaceCounter(p.axes, places.first + places.count - 1).offset - place.offset;
  const int64_t length = std::clamp(distance + 1, places.count, places.count * 4);
  return {first, length * size, channels.count, p.channel_stride * size};
}

}  // namespace cpu
}  // namespace myops
