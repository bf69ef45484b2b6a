// 3 x 3 correlations by Winograd's minimal filtering. A task transforms the input of a box of
// tiles, multiplies each position by that of the weights, and transforms the sums back. The weights
// are transformed as they are needed, so a packed one keeps its values and its size.
#include "cpu/conv/winograd.h"

#include <atomic>
#include <utility>
#include <vector>

#include "core/grouping.h"
#include "cpu/conv/algorithms.h"
#include "cpu/conv/boxes.h"
#include "cpu/conv/walks.h"
#include "cpu/conv/weight_source.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kLineFloats = kLineBytes / sizeof(float);

int64_t tiles_of(const Correlation& conv, int results) {
  return ceil_div(conv.input.axes[kHigh].pixels, results) *
         ceil_div(conv.input.axes[kWide].pixels, results);
}

// The multiplications for one image, channel and filter. To transform a position of the weights
// takes as long as two tiles.
int64_t work_of(const Correlation& conv, int results) {
  return (tiles_of(conv, results) + 2) * (results + 2) * (results + 2);
}

int results_for(const Correlation& conv) {
  return conv.job.may_lose_precision && work_of(conv, 4) < work_of(conv, 2) ? 4 : 2;
}

// Sizes count floats.
class Winograd {
 public:
  Winograd(const Correlation& conv, const Source& weight)
      : conv_(conv),
        job_(conv.job),
        weight_(weight),
        config_(plain_config(DType::Float)),
        widening_(plain_config(job_.dtype)),
        kernels_(*MYOPS_FOR_THIS_CPU(winograd_kernels)(results_for(conv))),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/true)),
        is_spoilt_(conv.input.axes[kImages].pixels) {}

  void run() {
    const Scratch scratch(boxes_.workers(), sizeof(float) * (input_floats_ + weight_floats_ +
                                                             sum_floats_ + passing_floats_));
    std::vector<int64_t> held(boxes_.workers(), -1);  // the first panel whose weights a worker has
    boxes_.each([&](const Box& box, const Box& next, Range panels, int worker) {
      Room room;
      room.input = reinterpret_cast<float*>(scratch.of(worker));
      room.weights = room.input + input_floats_, room.sums = room.weights + weight_floats_;
      room.passing = room.sums + sum_floats_;
      const bool has_weights = std::exchange(held[worker], panels.first) == panels.first;
      convolve(box, next, panels, room, keeps_weights_ && has_weights);
    });
    // The transforms turn infinities into NaN, spread both, and may overflow.
    const int64_t images = is_spoilt_.size();
    for (int64_t first = 0, end; first < images; first = end + 1) {
      for (end = first; end < images && is_spoilt_[end];) ++end;
      if (first < end) correlate_after(kWinograd, conv_.of_images({first, end - first}));
    }
  }

 private:
  struct Room {
    float *input, *weights, *sums;  // transformed
    float* passing;                 // for any of the three, before or after its transform
  };

  // Some filters of a group, which share the input's trips through the caches.
  struct Panel {
    int64_t group;
    Range filters;
  };

  Panel panel_at(int64_t index) const {
    const int64_t first = index % group_panels_ * panel_width_;
    return {index / group_panels_, {first, smaller(panel_width_, conv_.filters() - first)}};
  }

  Range chunk_at(int64_t index) const {
    return {index * chunk_, smaller(chunk_, channels_ - index * chunk_)};
  }

  Boxes cut() const {
    const int64_t lines = conv_.input.axes[kImages].pixels * height_,
                  width = ceil_div(wide_.pixels, side_), panels = job_.groups * group_panels_;
    const int threads = tuning::threads_for_gemm(job_.groups * positions_, lines * width,
                                                 conv_.filters(), channels_, sizeof(float));
    const int64_t weight_bytes = panels * chunks_ * chunk_floats_ * sizeof(float);
    const int64_t tile_bytes = positions_ * (channels_ + row_) * sizeof(float);
    const int64_t most = tune("T", weight_bytes <= this_cpu.l2_bytes / 2 ? 30 : 56);
    const int64_t fitting = larger(tune("V", 3 << 20) / tile_bytes, config_.mr);
    return {{lines, width, panels, tune("W", 31), smaller(most, fitting), panels,
             16.0 / panel_width_, 2},
            threads};
  }

  // Of the input, in its own coordinates.
  Range read_by(const Slide& axis, Range tiles) const {
    const int64_t first = tiles.first * side_;
    return axis.part({first, smaller(tiles.count * side_, axis.pixels - first)}).read_inside();
  }

  void transform_input(const Box& box, int64_t group, const Room& room) const {
    box.each_image(height_, [&](int64_t done, int64_t image, Range lines) {
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        const int64_t first = group * channels_ + chunk_at(chunk).first,
                      end = first + chunk_at(chunk).count;
        float* const to =
            room.input + chunk * positions_ * input_stride_ + done * box.cols.count * input_row_;
        for (const auto& [volume, channels] : parts_of_input(job_)) {
          const int64_t begin = larger(first, channels.first),
                        count = smaller(end, channels.end()) - begin;
          if (count > 0)
            transform_lines(
                to + begin - first, *volume,
                {conv_.first_image() + image, {begin - channels.first, count}, lines, box.cols},
                room.passing);
        }
      }
    });
  }

  // The rows and columns of `tiles` count those.
  void transform_lines(float* to, const Volume& volume, const Region& tiles, float* passing) const {
    const int64_t* const strides = volume.strides;
    const Range rows = read_by(high_, tiles.rows), cols = read_by(wide_, tiles.cols);
    Matrices from = Matrices{volume.data + tiles.image * strides[0] * element_size(job_.dtype),
                             job_.dtype,
                             false,
                             strides[3],
                             strides[4],
                             strides[1]}
                        .from(rows.first, cols.first, tiles.channels.first);
    if (job_.dtype != DType::Float || strides[1] != 1)
      from = staged(passing, from, rows.count, cols.count, tiles.channels.count);
    const int64_t left = wide_.first + tiles.cols.first * side_ - cols.first;
    for (int64_t line = tiles.rows.first; line < tiles.rows.end();
         ++line, to += tiles.cols.count * input_row_) {
      const int64_t top = high_.first + line * side_ - rows.first;
      kernels_.transform_input({to, input_stride_, input_row_},
                               {reinterpret_cast<const float*>(from.from(top, left, 0).data),
                                from.batch_stride,
                                from.row_stride,
                                {-top, rows.count},
                                {-left, cols.count},
                                tiles.cols.count,
                                tiles.channels.count});
    }
  }

  // Both have a batch for each row of pixels.
  Matrices staged(float* room, const Matrices& from, int64_t rows, int64_t cols,
                  int64_t channels) const {
    const Matrices to{
        reinterpret_cast<char*>(room), DType::Float, false, cols * input_row_, input_row_, 1};
    const int64_t joined = from.batch_stride == cols * from.row_stride ? rows : 1;
    for (int64_t row = 0; row < rows && cols > 0; row += joined) {
      widening_.pack_a(to.from(row, 0, 0).data, input_row_ * sizeof(float), from.from(row, 0, 0),
                       joined * cols, channels);
    }
    return to;
  }

  // Of filters that one microkernel takes.
  void transform_weights(Positions to, int64_t group, Range filters, Range channels,
                         float* passing) const {
    const float* taps[9];
    if (weight_.is_packed_for(config_) && job_.dtype == DType::Float) {
      InPlace rows;
      for (int tap = 0; tap < 9; ++tap) {
        rows = weight_.in_place(Side::B, {group, filters, {tap * channels_ + channels.first, 1}});
        taps[tap] = reinterpret_cast<const float*>(rows.data);
      }
      return kernels_.transform_weights(to, taps, rows.stride / sizeof(float), channels.count,
                                        filters.count);
    }
    if (job_.is_quantized()) return transform_quantized(to, filters, channels, passing);
    for (int64_t done = 0; done < channels.count; done += kPassingChannels) {
      const Range some{channels.first + done, smaller(kPassingChannels, channels.count - done)};
      const int64_t stride = job_.packed ? unpack_taps(taps, passing, group, filters, some)
                                         : pack_taps(taps, passing, group, filters, some);
      kernels_.transform_weights(to, taps, stride, some.count, filters.count);
      to.data += some.count * to.row_stride;
    }
  }

  void transform_quantized(Positions to, Range filters, Range channels, float* passing) const {
    const auto decode = traits_of(job_.packed->format).decode_panel;
    for (int64_t done = 0; done < filters.count;
         done += kQuantizedCols, to.data += kQuantizedCols) {
      const float* taps[9];
      const int64_t first = filters.first + done, skipped = first % kQuantizedCols;
      for (int tap = 0; tap < 9; ++tap) {
        const int64_t k = tap * channels_ + channels.first, before = k % kBlockFeatures;
        float* const rows = passing + tap * kDecodedFloats;
        decode(rows, *job_.packed, first - skipped, {k - before, before + channels.count});
        taps[tap] = rows + before * kQuantizedCols + skipped;
      }
      kernels_.transform_weights(to, taps, kQuantizedCols, channels.count,
                                 smaller(kQuantizedCols, filters.count - done));
    }
  }

  Target rows_at(float* room) const {
    return {{reinterpret_cast<char*>(room), config_.tile_row_bytes()}, widening_, Side::B};
  }

  // These two copy the weights to rows of filters, and return the stride from channel to channel.
  int64_t unpack_taps(const float* (&taps)[9], float* room, int64_t group, Range filters,
                      Range channels) const {
    for (int tap = 0; tap < 9; ++tap, room += channels.count * config_.nr) {
      weight_.pack(rows_at(room),
                   {group, filters, {tap * channels_ + channels.first, channels.count}});
      taps[tap] = room;
    }
    return config_.nr;
  }

  int64_t pack_taps(const float* (&taps)[9], float* room, int64_t group, Range filters,
                    Range channels) const {
    const Im2col& weight = conv_.weight;
    const int64_t down = weight.axes[kHigh - 1].tap_stride,
                  across = weight.axes[kWide - 1].tap_stride;
    const Matrices whole{const_cast<char*>(weight.data) + weight.origin * element_size(job_.dtype),
                         job_.dtype,
                         false,
                         weight.group_stride,
                         weight.axes[kWide].pixel_stride,
                         weight.channel_stride};
    Matrices from = whole.from(group, filters.first, channels.first);
    const auto moved = [&](int64_t elements) {
      Matrices further = from;
      further.data += elements * element_size(job_.dtype);
      return further;
    };
    if (std::abs(across) != 1 || down != 3 * across) {
      for (int tap = 0; tap < 9; ++tap, room += channels.count * config_.nr) {
        rows_at(room).pack(moved(tap / 3 * down + tap % 3 * across), filters.count, channels.count);
        taps[tap] = room;
      }
      return config_.nr;
    }
    // The taps lie side by side, in the reverse order if the convolution is transposed.
    for (int tap = 0; tap < 9; ++tap) taps[tap] = room + (across > 0 ? tap : 8 - tap) * config_.nr;
    from = moved(across > 0 ? 0 : -8), from.col_stride = 1;
    const int64_t joined = weight.channel_stride == 9 ? channels.count : 1;
    for (int64_t channel = 0; channel < channels.count; channel += joined) {
      rows_at(room + 9 * channel * config_.nr)
          .pack(moved(channel * weight.channel_stride), filters.count, 9 * joined);
    }
    return 9 * config_.nr;
  }

  void plan_weights(Walks& walks, const Panel& panel, Range channels) const {
    const int64_t size = element_size(job_.dtype), first = panel.group * conv_.filters();
    if (const Weight* const packed = job_.packed) {
      for (int64_t col = 0; col < panel.filters.count && !job_.is_transposed; col += packed->nr) {
        const auto at = [&](int64_t k) {
          return packed->step_at(first + panel.filters.first + col, k);
        };
        const auto [data, stride] = at(channels.first);
        walks.add(Footprint{data, ceil_div(channels.count, packed->kr) * stride, 9,
                            at(channels_ + channels.first).data - data});
      }
      return;
    }
    const int64_t* const strides = job_.weight.strides;
    const auto [outer, inner] = job_.is_transposed ? std::pair(channels, panel.filters)
                                                   : std::pair(panel.filters, channels);
    const int64_t of_group = panel.group * job_.weight.sizes[0] / job_.groups;
    const char* const data = job_.weight.data + size * ((of_group + outer.first) * strides[0] +
                                                        inner.first * strides[1]);
    if (strides[1] == 9)
      walks.add(Footprint{data, 9 * inner.count * size, outer.count, strides[0] * size});
    if (strides[1] == 1)
      walks.add(Footprint{data, inner.count * size, 9 * outer.count, strides[4] * size});
  }

  void plan_results(Walks& walks, const Box& box, const Panel& panel) const {
    Volume residual = job_.out;
    residual.data = job_.post_ops.residual.data;
    const auto results = [&](const Slide& axis, Range tiles) {
      return Range{tiles.first * side_,
                   smaller(tiles.count * side_, axis.pixels - tiles.first * side_)};
    };
    box.each_image(height_, [&](int64_t, int64_t image, Range lines) {
      const Region region{
          conv_.first_image() + image,
          {panel.group * conv_.filters() + panel.filters.first, panel.filters.count},
          results(high_, lines),
          results(wide_, box.cols)};
      walks.add(job_.out, job_.dtype, region);
      if (residual.data) walks.add(residual, job_.dtype, region);
    });
  }

  void plan_input(Walks& walks, const Box& box, int64_t group) const {
    box.each_image(height_, [&](int64_t, int64_t image, Range lines) {
      for (const auto& [volume, all] : parts_of_input(job_)) {
        const Range channels =
            job_.groups > 1 ? Range{group * channels_, channels_} : Range{0, all.count};
        if (all.count > 0)
          walks.add(*volume, job_.dtype,
                    {conv_.first_image() + image, channels, read_by(high_, lines),
                     read_by(wide_, box.cols)});
      }
    });
  }

  void convolve(const Box& box, const Box& next, Range panels, const Room& room, bool has_weights) {
    const RowTiles tiles(box.size(), config_.mr);
    for (int64_t index = panels.first; index < panels.end(); ++index) {
      const Panel panel = panel_at(index);
      if (index == panels.first || panel.filters.first == 0)
        transform_input(box, panel.group, room);
      const int64_t parts = ceil_div(panel.filters.count, config_.nr);
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        const Range channels = chunk_at(chunk);
        const int64_t place = keeps_weights_ ? (index - panels.first) * chunks_ + chunk : 0;
        float* const weights = room.weights + place * chunk_floats_;
        for (int64_t part = 0; part < parts && !has_weights; ++part) {
          transform_weights({weights + part * chunk_ * part_row_, weight_stride_, part_row_},
                            panel.group, part_of(panel, part), channels, room.passing);
        }
        Walks walks;
        const bool is_last = chunk + 1 == chunks_;
        if (!has_weights && (!is_last || index + 1 < panels.end()))
          plan_weights(walks, panel_at(index + is_last), chunk_at(is_last ? 0 : chunk + 1));
        if (is_last && tune("PO", 1)) plan_results(walks, box, panel);
        if (is_last && index + 1 == panels.end() && tune("PI", 1))
          plan_input(walks, next, panel_at(panels.first).group);
        walks.spread_over(positions_ * parts * tiles.count, channels.count / 4);
        multiply(tiles, panel, chunk, room, weights, walks);
      }
      transform_output(box, panel, room);
    }
  }

  Range part_of(const Panel& panel, int64_t part) const {
    return {panel.filters.first + part * config_.nr,
            smaller(config_.nr, panel.filters.count - part * config_.nr)};
  }

  void multiply(const RowTiles& tiles, const Panel& panel, int64_t chunk, const Room& room,
                const float* weights, Walks& walks) const {
    const auto bytes = [](const float* at) { return reinterpret_cast<const char*>(at); };
    const int64_t depth = chunk_at(chunk).count, a_stride = input_row_ * sizeof(float),
                  acc_stride = sum_row_ * sizeof(float);
    for (int position = 0; position < positions_; ++position) {
      for (int64_t part = 0; part * config_.nr < panel.filters.count; ++part) {
        TileOperands operands{
            bytes(room.input + (chunk * positions_ + position) * input_stride_),
            bytes(weights + position * weight_stride_ + part * chunk_ * part_row_), a_stride,
            part_row_ * int64_t{sizeof(float)}, side_ == 2 ? kShortRunLength : kRunLength};
        char* acc = reinterpret_cast<char*>(sums_of(room, part) + position * sum_stride_);
        const int cols = part_of(panel, part).count;
        for (uint32_t tile = 0; tile < tiles.count; ++tile) {
          const int rows = tiles.height(tile);
          config_.gemm(rows, cols, depth, operands, {chunk ? acc : nullptr, acc, acc_stride},
                       walks.next());
          operands.a += rows * a_stride, acc += rows * acc_stride;
        }
      }
    }
  }

  float* sums_of(const Room& room, int64_t part) const {
    return room.sums + part * boxes_.most_size() * sum_row_;
  }

  void transform_output(const Box& box, const Panel& panel, const Room& room) {
    const int64_t left = box.cols.first * side_,
                  cols = smaller(box.cols.count * side_, wide_.pixels - left);
    box.each_image(height_, [&](int64_t done, int64_t image, Range lines) {
      for (int64_t line = 0; line < lines.count; ++line) {
        const int64_t top = (lines.first + line) * side_, rows = smaller(side_, high_.pixels - top);
        for (int64_t part = 0; part * config_.nr < panel.filters.count; ++part) {
          float* const sums = sums_of(room, part) + (done + line) * box.cols.count * sum_row_;
          if (!kernels_.transform_output(room.passing + part * config_.nr, row_, rows, cols,
                                         {sums, sum_stride_, sum_row_}, part_of(panel, part).count))
            is_spoilt_[image].store(true, std::memory_order_relaxed);
        }
        const int64_t joined = cols == wide_.pixels ? rows : 1;
        for (int64_t row = 0; row < rows; row += joined) {
          const int64_t first = (image * high_.pixels + top + row) * wide_.pixels + left;
          epilogue_.apply({panel.group,
                           {first, joined * cols},
                           panel.filters,
                           reinterpret_cast<char*>(room.passing + row * cols * row_),
                           row_});
        }
      }
    });
  }

  static constexpr int64_t kDecodedFloats = (2 * kBlockFeatures + 1) * kQuantizedCols;  // of a tap
  static constexpr int64_t kPassingChannels = 16;  // whose taps fill whole vectors, and fit L1

  const Correlation& conv_;
  const Convolution& job_;
  const Source& weight_;
  const GemmConfig &config_, &widening_;
  const WinogradKernels& kernels_;
  Placement placement_;
  const Epilogue epilogue_;
  std::vector<std::atomic<bool>> is_spoilt_;  // for each image

  const Slide &high_ = conv_.input.axes[kHigh], &wide_ = conv_.input.axes[kWide];
  const int64_t side_ = kernels_.results, positions_ = (side_ + 2) * (side_ + 2);
  const int64_t height_ = ceil_div(high_.pixels, side_), channels_ = conv_.input.channels;

  // The channels of a chunk are one run, so this decides bits.
  const int64_t chunk_ = smaller(channels_, kBlockFeatures), chunks_ = ceil_div(channels_, chunk_);
  // A chunk of its weights takes a quarter of L2.
  const int64_t panel_width_ = larger(config_.nr, this_cpu.l2_bytes >= 1 << 20 ? 64 : 32);
  const int64_t group_panels_ = ceil_div(conv_.filters(), panel_width_);
  const int64_t row_ = padded(smaller(panel_width_, conv_.filters()));
  const int64_t part_row_ = smaller(config_.nr, row_), parts_ = ceil_div(row_, config_.nr);
  // A further line spreads the positions over the cache's sets.
  const int64_t weight_stride_ = parts_ * chunk_ * part_row_ + kLineFloats,
                chunk_floats_ = positions_ * weight_stride_;

  const Boxes boxes_ = cut();
  const int64_t input_row_ = padded(chunk_), sum_row_ = chunks_ > 1 ? config_.nr : part_row_;
  const int64_t input_stride_ = boxes_.most_size() * input_row_ | kLineFloats,
                sum_stride_ = padded(parts_ * boxes_.most_size() * sum_row_) | kLineFloats;
  const int64_t kept_floats_ = boxes_.most_panels() * chunks_ * chunk_floats_;
  const bool keeps_weights_ = boxes_.tasks() > boxes_.workers() && boxes_.count() > 1 &&
                              kept_floats_ * 4 <= tune("U", 3 << 20);
  const int64_t input_floats_ = chunks_ * positions_ * input_stride_,
                weight_floats_ = keeps_weights_ ? kept_floats_ : chunk_floats_,
                sum_floats_ = positions_ * sum_stride_;
  const int64_t passing_floats_ =
      std::max({(smaller(boxes_.most_lines(), height_) * side_ + 2) *
                    (boxes_.most_cols() * side_ + 2) * input_row_,
                9 * larger(kPassingChannels * config_.nr, kDecodedFloats),
                side_ * side_ * boxes_.most_cols() * row_});
};

// By measured costs, in float32 multiplications. Few channels raise the share of the transforms,
// few tiles that of decoding the weights, and few filters that of quantizing the input.
bool beats_integers(const Correlation& conv) {
  const Weight& weight = *conv.job.packed;
  const int results = results_for(conv);
  const double least = smaller(conv.input.channels, conv.filters());
  const double in_floats =
      (tiles_of(conv, results) + 12) * (results + 2) * (results + 2) * (1.25 + 8 / least);
  const double speedup = weight.format != Format::Int16 && this_cpu.enabled & kByteDot ? 3.3 : 1.8;
  const double quantizing = conv.input.channels % weight.kr ? 80 : 16;
  const int64_t pixels = conv.input.axes[kHigh].pixels * conv.input.axes[kWide].pixels;
  return tune("I", in_floats < 9 * pixels * (1 + quantizing / conv.filters()) / speedup);
}

// An image's size decides, and its batch does not, since the choice changes bits.
bool supports(const Correlation& conv) {
  const Slide &deep = conv.input.axes[kDeep], &high = conv.input.axes[kHigh],
              &wide = conv.input.axes[kWide];
  for (int dim : {1, 2}) {
    const Window& window = conv.job.windows[dim];
    if (conv.input.axes[1 + dim].taps != 3 || window.stride != 1 || window.dilation != 1)
      return false;
  }
  if (conv.job.dtype == DType::Double || conv.job.out.sizes[2] != 1 || deep.taps != 1 ||
      deep.size != 1 || deep.is_padded() || high.pixels != conv.job.out.sizes[3] ||
      wide.pixels != conv.job.out.sizes[4] || conv.input.channels > kSegmentLength)
    return false;
  // A part is transformed in whole vectors.
  if (conv.job.joined.data && parts_of_input(conv.job)[0].channels.count % kLineFloats)
    return false;
  if (conv.job.is_quantized() && !beats_integers(conv)) return false;
  return smaller(conv.input.channels, conv.filters()) >= tune("C", 16) &&
         work_of(conv, 2) < 8 * high.pixels * wide.pixels;
}

}  // namespace

const Algorithm kWinograd{supports, [](const Correlation& conv) {
                            with_weight_source(
                                conv, [&](const Source& weight) { Winograd(conv, weight).run(); });
                          }};

}  // namespace myops::cpu
