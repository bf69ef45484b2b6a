#include "cpu/conv/staging.h"

#include <algorithm>
#include <cstring>

#include "cpu/conv/convolution.h"
#include "cpu/epilogue/epilogue.h"

namespace myops::cpu {
namespace {

constexpr int64_t kMostStagedBytes = 4 << 20;

InputAxes axes_for(const Correlation& conv, Staging::Vectors vectors) {
  InputAxes axes(conv);
  if (vectors == Staging::kAlongPixels) axes.wide.spacing = axes.wide.step;
  return axes;
}

}  // namespace

InputAxes::InputAxes(const Correlation& conv) {
  InputAxis* const all[] = {&images, &deep, &high, &wide};
  for (int axis = 0; axis < kAxes; ++axis)
    *all[axis] = {conv.input.axes[axis], conv.job.input.strides[axis ? axis + 1 : 0]};
  Im2col joined = conv.input;
  joined.simplify();
  const Slide& line = joined.axes[kAxes - 1];
  is_flat = joined.taps() == 1 && joined.is_one_line() && !line.is_padded();
  if (!is_flat) return;
  origin = joined.origin, images = deep = high = {};
  wide = {plain_slide(line.pixels, line.pixel_stride), line.pixel_stride};
}

Staging::Staging(const Correlation& conv, const GemmConfig& config, Vectors vectors,
                 const Boxes& boxes, int64_t most_groups)
    : conv_(conv),
      job_(conv.job),
      config_(config),
      boxes_(boxes),
      axes_(axes_for(conv, vectors)),
      size_(element_size(job_.dtype)),
      most_channels_(most_groups * conv.input.channels),
      is_along_pixels_(vectors == kAlongPixels),
      copies_(is_along_pixels_ || config.conversion != Conversion::None || job_.gate ||
              axes_.deep.is_padded() || axes_.high.is_padded() || axes_.wide.is_padded()),
      is_planar_(is_along_pixels_ || (!job_.is_quantized() && conv.input.channel_stride != 1)),
      layout_(lay_out()),
      bytes_(!copies_     ? 0
             : is_planar_ ? most_channels_ * layout_.step
                          : most_rows() * layout_.row + kLineBytes) {}

bool Staging::can_hold(const Correlation& conv) {
  double window = conv.job.input.sizes[1] * sizeof(double);
  for (const Slide& axis : conv.input.axes) {
    if (axis.taps > 1 && axis.step > axis.reach()) return false;
    window *= axis.reach();
  }
  // Offsets within an image have 32 bits.
  const int64_t others = (conv.job.input.sizes[0] - 1) * conv.job.input.strides[0];
  return window <= kMostStagedBytes && conv.input.span - others <= INT32_MAX / 8;
}

bool Staging::is_wasteful() const {
  const int64_t unfolded =
      boxes_.most_size() * conv_.input.taps() * config_.a_bytes(most_channels_);
  return bytes_ > std::clamp(2 * unfolded, this_cpu.l1_bytes, kMostStagedBytes);
}

int64_t Staging::most_rows() const {
  const int64_t images = boxes_.most_images(axes_.high.pixels);
  return (boxes_.most_lines() - images) * axes_.high.held_step() + images * axes_.high.held(1);
}

Staging::Layout Staging::lay_out() const {
  const auto& [images, deep, high, wide, is_flat, origin] = axes_;
  if (!copies_) {
    return {conv_.input.channel_stride * size_, high.stride * high.spacing * size_,
            deep.stride * size_, 0, wide.stride * wide.spacing * size_};
  }
  const int64_t cols =
      wide.held(round_up(boxes_.most_cols(), is_along_pixels_ ? config_.vector_cols : 1));
  const int64_t step = config_.a_step_bytes,
                pixel = is_planar_ ? step : config_.a_bytes(most_channels_);
  const int64_t phase = round_up(cols * pixel, kLineBytes), plane = wide.phases() * phase,
                row = deep.held(1) * plane;
  // An odd number of lines spreads the channels over the cache's sets.
  return {is_planar_ ? (most_rows() * row + kLineBytes) | kLineBytes : step, row, plane, phase,
          pixel};
}

std::vector<int32_t> Staging::step_offsets() const {
  const int64_t taps = conv_.input.taps(), per_tap = config_.steps(conv_.input.channels);
  std::vector<int32_t> offsets(taps * per_tap);
  const auto [of_tap, of_step] =
      conv_.input.has_taps_innermost ? Range{1, taps} : Range{per_tap, 1};
  const InputAxis& wide = axes_.wide;
  TapCounter tap(conv_.input.axes, 0);
  for (int64_t index = 0; index < taps; ++index, tap.advance(1)) {
    const int64_t across = tap.at[kWide] * wide.dilation;
    const int64_t first = tap.at[kDeep] * axes_.deep.dilation * layout_.plane +
                          tap.at[kHigh] * axes_.high.dilation * layout_.row +
                          across % wide.spacing * layout_.phase +
                          across / wide.spacing * layout_.pixel;
    for (int64_t step = 0; step < per_tap; ++step)
      offsets[index * of_tap + step * of_step] = first + step * layout_.step;
  }
  return offsets;
}

void Staging::find_windows(const char** to, int lanes, const Box& box, Range groups,
                           char* room) const {
  const InputAxis &images = axes_.images, &deep = axes_.deep, &high = axes_.high,
                  &wide = axes_.wide;
  const int64_t down = high.held_step() * layout_.row, across = lanes * pixel_bytes(),
                per_line = ceil_div(box.cols.count, lanes);
  box.each_image(high.pixels, [&](int64_t, int64_t plane, Range lines) {
    const Range slab{plane % deep.pixels, 1};
    const int64_t offset = axes_.origin + groups.first * conv_.input.group_stride +
                           (images.first + plane / deep.pixels) * images.stride +
                           deep.start(slab) * deep.stride + high.start(lines) * high.stride +
                           wide.start(box.cols) * wide.stride;
    const char* corner = job_.input.data + offset * size_;
    if (copies_) {
      stage(room, corner, slab, lines, box.cols, groups.count * conv_.input.channels);
      corner = room, room += high.held(lines.count) * layout_.row;
    }
    for (int64_t y = 0; y < lines.count; ++y) {
      const char* window = corner + y * down;
      for (const char** const end = to + per_line; to != end; window += across) *to++ = window;
    }
  });
}

// Packers pad with zeros to whole vectors, so this writes in the order of memory. Zero bytes are
// zeros in the quantized formats too.
void Staging::stage(char* to, const char* corner, Range slab, Range lines, Range cols,
                    int64_t channels) const {
  const InputAxis &deep = axes_.deep, &high = axes_.high, &wide = axes_.wide;
  const Range planes = deep.inside(slab), rows = high.inside(lines);
  const int64_t width = is_along_pixels_ ? layout_.phase : wide.held(cols.count) * layout_.pixel;
  const int64_t height = high.held(lines.count), depth = deep.held(1), phases = wide.phases();
  const Range of_one_phase = wide.inside(cols);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t z = 0; z < depth; ++z) {
      for (int64_t phase = 0; phase < phases; ++phase, to += layout_.phase) {
        const bool is_inside =
            y >= rows.first && y < rows.end() && z >= planes.first && z < planes.end();
        const Range pixels = !is_inside ? Range{0, 0}
                             : phase    ? wide.inside(cols, phase)
                                        : of_one_phase;
        const int64_t before = pixels.first * layout_.pixel, end = pixels.end() * layout_.pixel;
        // Whole lines of the cache are quicker to clear, and the copy then covers the surplus.
        for (int64_t i = 0; i < (is_planar_ ? channels : 1); ++i) {
          char* const line = to + i * layout_.step;
          for (int64_t at = 0; at < before; at += kLineBytes) std::memset(line + at, 0, kLineBytes);
          for (int64_t at = end & -kLineBytes; end < width && at < width; at += kLineBytes)
            std::memset(line + at, 0, kLineBytes);
        }
        if (pixels.count == 0) continue;
        const int64_t offset =
            y * high.stride * high.spacing + z * deep.stride + phase * wide.stride;
        const Matrices line{const_cast<char*>(corner) + offset * size_,
                            job_.dtype,
                            false,
                            0,
                            wide.stride * wide.spacing,
                            conv_.input.channel_stride};
        copy(to + before, line.from(0, pixels.first, 0), pixels.count, channels);
      }
    }
  }
}

void Staging::copy(char* to, const Matrices& from, int64_t pixels, int64_t channels) const {
  if (job_.gate) return copy_gated(to, from, pixels);
  if (job_.is_quantized()) return quantize(to, from, pixels);
  if (is_planar_)
    return void(config_.pack_a(to, layout_.step, from.transposed(), channels, pixels));
  const bool is_dense =
      from.row_stride == channels && layout_.pixel == channels * config_.a_step_bytes;
  config_.pack_a(to, layout_.pixel, from, is_dense ? 1 : pixels,
                 is_dense ? pixels * channels : channels);
}

// A pointwise layer in float32, with a dense input whose channels are last.
bool can_apply_gate(const Convolution& job) {
  const Im2col input = windows_of(job);
  Im2col joined = input;
  joined.simplify();
  const Slide& line = joined.axes[kAxes - 1];
  return job.dtype == DType::Float && job.groups == 1 && !job.is_transposed && input.taps() == 1 &&
         input.channels > 1 && input.channels <= kSegmentLength && input.channel_stride == 1 &&
         joined.is_one_line() && !line.is_padded() && line.pixel_stride == input.channels &&
         input.span == input.pixels() * input.channels;
}

void Staging::copy_gated(char* to, const Matrices& from, int64_t pixels) const {
  const int64_t channels = conv_.input.channels,
                per_image = axes_.wide.pixels / job_.input.sizes[0],
                first = (from.data - job_.input.data) / size_ / channels;
  PostOps gating{{nullptr, DType::Float, false, 0, 0, 1}, {}, {}};
  const PostOpsKernel multiply =
      MYOPS_FOR_THIS_CPU(post_ops_kernel)(DType::Float, gating, /*by_rows=*/false);
  alignas(kLineBytes) char room[kSegmentLength * sizeof(float)];
  const bool quantizes = job_.is_quantized();
  for (int64_t done = 0, count; done < pixels; done += count, to += count * layout_.pixel) {
    const int64_t image = (first + done) / per_image;
    count = smaller(pixels - done, (image + 1) * per_image - first - done);
    if (quantizes) count = smaller(count, kSegmentLength / channels);
    const Matrices gated{quantizes ? room : to, DType::Float, false, 0, channels, 1};
    gating.scale.data = reinterpret_cast<char*>(const_cast<float*>(job_.gate + image * channels));
    multiply(gating, gated, {0, {0, count}, {0, channels}, from.from(0, done, 0).data, channels});
    if (quantizes) quantize(to, gated, count);
  }
}

void Staging::quantize(char* to, const Matrices& from, int64_t pixels) const {
  const Target target{{to, layout_.pixel}, config_, Side::A};
  const BFloat16* const balance = job_.packed->balance;
  const int64_t channels = conv_.input.channels;
  if (from.col_stride == 1) return void(target.pack(from, pixels, channels, balance));
  constexpr int64_t kPixels = 32, kChannels = 128;  // whole groups of any format
  alignas(kLineBytes) char room[kPixels * kChannels * sizeof(float)];
  const Matrices turned{room, DType::Float, false, 0, kChannels, 1};
  for (int64_t channel = 0; channel < channels; channel += kChannels) {
    for (int64_t pixel = 0; pixel < pixels; pixel += kPixels) {
      const int64_t rows = smaller(kPixels, pixels - pixel),
                    depth = smaller(kChannels, channels - channel);
      plain_config(from.dtype)
          .pack_a(room, kChannels * sizeof(float), from.from(0, pixel, channel), rows, depth);
      target.from(pixel, channel).pack(turned, rows, depth, balance ? balance + channel : nullptr);
    }
  }
}

void Staging::plan(Walks& walks, const Box& box, Range groups, int64_t share,
                   int64_t shares) const {
  if (axes_.deep.size > 1) return;
  Volume input = job_.input;
  input.data += axes_.origin * size_, input.strides[4] = axes_.wide.stride;
  const auto share_of = [&](Range all) {
    const int64_t first = all.count * share / shares;
    return Range{all.first + first, all.count * (share + 1) / shares - first};
  };
  box.each_image(axes_.high.pixels, [&](int64_t, int64_t image, Range lines) {
    Region region{axes_.images.first + image,
                  {groups.first * conv_.input.channels, groups.count * conv_.input.channels},
                  axes_.high.part(lines).read_inside(),
                  axes_.wide.part(box.cols).read_inside()};
    Range& shared = input.strides[1] == 1 ? region.cols : region.channels;
    shared = share_of(shared);
    if (axes_.high.spacing == 1) return walks.add(input, job_.dtype, region);
    for (const Range rows = region.rows; region.rows.first < rows.end();
         region.rows.first += axes_.high.spacing)
      region.rows.count = 1, walks.add(input, job_.dtype, region);
  });
}

}  // namespace myops::cpu
