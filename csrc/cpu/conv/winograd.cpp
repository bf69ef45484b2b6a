// 3 x 3 correlations, of any depth, by Winograd's minimal filtering. A task transforms the input of
// a box of tiles, multiplies each position by that of the weights, and transforms the sums back.
// The weights are transformed as they are needed, so a packed one keeps its values and its size.
#include "cpu/conv/winograd.h"

#include <atomic>
#include <utility>
#include <vector>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/boxes.h"
#include "cpu/conv/walks.h"
#include "cpu/conv/weight_source.h"
#include "cpu/conv/winograd_weights.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kLineFloats = kLineBytes / sizeof(float);

// A box has few tiles if it can then stay in L2 beside the transformed weights, and otherwise
// enough to repay fetching or transforming those.
constexpr int64_t kLeastTiles = 14, kTilesBesideWeights = 30, kMostTiles = 56;
constexpr int64_t kMostLineTiles = 31;  // so that a box has two lines, which share input
// Contiguous images are read best in long runs, and a plain weight takes long to transpose.
constexpr int64_t kMostTilesOfStrided = 128;
// Of a box's transforms, and of the weights' that a worker keeps from box to box: a share of L3.
constexpr int64_t kMostBoxBytes = 3 << 20, kMostKeptBytes = 3 << 20;
constexpr int64_t kLeastChannels = 16;  // and filters: with fewer, the transforms take all the gain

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
        config_(plain_config(DType::Float)),
        widening_(plain_config(job_.dtype)),
        kernels_(*MYOPS_FOR_THIS_CPU(winograd_kernels)(results_for(conv))),
        weights_(conv, weight, kernels_),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/true)),
        is_spoilt_(conv.input.axes[kImages].pixels) {}

  void run() {
    const Scratch scratch(
        boxes_.workers(),
        sizeof(float) * (input_floats_ + weight_floats_ + sum_floats_ + passing_floats_),
        shares_weights_ ? sizeof(float) * panels_ * chunks_ * chunk_floats_ : 0);
    float* const shared = reinterpret_cast<float*>(scratch.shared());
    const auto room_of = [&](int worker) {
      float *const input = reinterpret_cast<float*>(scratch.of(worker)), *const sums =
                                                                             input + input_floats_;
      return Room{input, sums + sum_floats_ + passing_floats_, sums, sums + sum_floats_};
    };
    if (shares_weights_) {
      parallel_tasks(panels_ * chunks_, boxes_.workers(), [&](int64_t task, int worker) {
        transform_weights(shared + task * chunk_floats_, panel_at(task / chunks_), task % chunks_,
                          room_of(worker).passing);
      });
    }
    std::vector<int64_t> held(boxes_.workers(), -1);  // the first panel whose weights a worker has
    boxes_.each([&](const Box& box, const Box& next, Range panels, int worker) {
      Room room = room_of(worker);
      if (shares_weights_) room.weights = shared + panels.first * chunks_ * chunk_floats_;
      const bool has_kept =
          std::exchange(held[worker], panels.first) == panels.first && keeps_weights_;
      convolve(box, next, panels, room, shares_weights_ || has_kept);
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

  // The depth goes in chunks: some channels at one of the planes that a window covers.
  WinogradWeights::Block block_at(const Panel& panel, int64_t chunk) const {
    const int64_t first = chunk % plane_chunks_ * chunk_;
    return {panel.group,
            panel.filters,
            {first, smaller(chunk_, channels_ - first)},
            chunk / plane_chunks_};
  }

  // A chunk of its weights takes a quarter of L2. It is narrower if the threads would otherwise
  // each transform those for few tiles.
  int64_t panel_width() const {
    int64_t width = larger(config_.nr, this_cpu.l2_bytes >= 1 << 20 ? 64 : 32);
    while (width > kLineFloats && tiles_ * job_.out.sizes[1] < threads_ * width * kLeastTiles)
      width /= 2;
    return width;
  }

  Boxes cut() const {
    const int64_t lines = conv_.input.axes[kImages].pixels * deep_.pixels * height_,
                  width = ceil_div(wide_.pixels, side_);
    const int64_t weight_bytes = panels_ * chunks_ * chunk_floats_ * sizeof(float),
                  tile_bytes = positions_ * (chunks_ * chunk_ + row_) * sizeof(float);
    const bool has_planes = job_.input.strides[1] != 1 || job_.out.strides[1] != 1;
    const bool transposes_again = !job_.packed && weight_bytes > kMostKeptBytes;
    const int64_t wanted = transposes_again || (has_planes && width > kMostLineTiles)
                               ? kMostTilesOfStrided
                           : weight_bytes <= this_cpu.l2_bytes / 2 ? kTilesBesideWeights
                                                                   : kMostTiles;
    const int64_t most = std::clamp(kMostBoxBytes / tile_bytes, int64_t{config_.mr}, wanted);
    return {{lines, width, panels_, has_planes ? most : smaller(most, kMostLineTiles), most,
             panels_, 16.0 / panel_width_, job_.packed ? 2.0 : 6.0},
            threads_};
  }

  // Of the input, in its own coordinates.
  Range read_by(const Slide& axis, Range tiles) const {
    const int64_t first = tiles.first * side_;
    return axis.part({first, smaller(tiles.count * side_, axis.pixels - first)}).read_inside();
  }

  void transform_input(const Box& box, const Panel& panel, const Room& room) const {
    box.each_image(height_, [&](int64_t done, int64_t slab, Range lines) {
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        const WinogradWeights::Block block = block_at(panel, chunk);
        const int64_t first = panel.group * channels_ + block.channels.first,
                      end = first + block.channels.count;
        const int64_t plane =
            deep_.first + slab % deep_.pixels * deep_.step + block.plane * deep_.dilation;
        float* const to =
            room.input + chunk * positions_ * input_stride_ + done * box.cols.count * input_row_;
        for (const auto& [volume, channels] : parts_of_input(job_)) {
          const int64_t begin = larger(first, channels.first),
                        count = smaller(end, channels.end()) - begin;
          const Region tiles{conv_.first_image() + slab / deep_.pixels,
                             {begin - channels.first, count},
                             lines,
                             box.cols};
          if (count > 0) transform_lines(to + begin - first, *volume, tiles, plane, room.passing);
        }
      }
    });
  }

  // The rows and columns of `tiles` count those.
  void transform_lines(float* to, const Volume& volume, const Region& tiles, int64_t plane,
                       float* passing) const {
    const int64_t* const strides = volume.strides;
    const Range rows = deep_.has(plane) ? read_by(high_, tiles.rows) : Range{0, 0},
                cols = read_by(wide_, tiles.cols);
    char* const image =
        volume.data + (tiles.image * strides[0] + plane * strides[2]) * element_size(job_.dtype);
    const Matrices whole{image, job_.dtype, false, strides[3], strides[4], strides[1]};
    Matrices from = whole.from(rows.first, cols.first, tiles.channels.first);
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

  void transform_weights(float* to, const Panel& panel, int64_t chunk, float* passing) const {
    for (int64_t part = 0; part * config_.nr < panel.filters.count; ++part) {
      weights_.transform({to + part * chunk_ * part_row_, weight_stride_, part_row_},
                         block_at({panel.group, part_of(panel, part)}, chunk), passing);
    }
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
      if (index == panels.first || panel.filters.first == 0) transform_input(box, panel, room);
      const int64_t parts = ceil_div(panel.filters.count, config_.nr);
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        const int64_t place =
            shares_weights_ || keeps_weights_ ? (index - panels.first) * chunks_ + chunk : 0;
        float* const weights = room.weights + place * chunk_floats_;
        if (!has_weights) transform_weights(weights, panel, chunk, room.passing);
        Walks walks;
        const bool is_last = chunk + 1 == chunks_, has_next = index + 1 < panels.end();
        if (!has_weights && (!is_last || has_next))
          weights_.plan(walks, block_at(panel_at(index + is_last), is_last ? 0 : chunk + 1));
        if (is_last && deep_.size == 1) {
          plan_results(walks, box, panel);
          if (!has_next) plan_input(walks, next, panel_at(panels.first).group);
        }
        walks.spread_over(positions_ * parts * tiles.count, chunk_);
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
    // Short runs make the small tiles as accurate as ATen's direct sums, for 4% of the time.
    const int run_length = side_ == 2 ? kShortRunLength : kRunLength;
    const auto bytes = [](const float* at) { return reinterpret_cast<const char*>(at); };
    const int64_t depth = block_at(panel, chunk).channels.count,
                  a_stride = input_row_ * sizeof(float), acc_stride = sum_row_ * sizeof(float);
    for (int position = 0; position < positions_; ++position) {
      for (int64_t part = 0; part * config_.nr < panel.filters.count; ++part) {
        TileOperands operands{
            bytes(room.input + (chunk * positions_ + position) * input_stride_),
            bytes(weights + position * weight_stride_ + part * chunk_ * part_row_), a_stride,
            part_row_ * int64_t{sizeof(float)}, run_length};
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
    box.each_image(height_, [&](int64_t done, int64_t slab, Range lines) {
      for (int64_t line = 0; line < lines.count; ++line) {
        const int64_t top = (lines.first + line) * side_, rows = smaller(side_, high_.pixels - top);
        for (int64_t part = 0; part * config_.nr < panel.filters.count; ++part) {
          float* const sums = sums_of(room, part) + (done + line) * box.cols.count * sum_row_;
          if (!kernels_.transform_output(room.passing + part * config_.nr, row_, rows, cols,
                                         {sums, sum_stride_, sum_row_}, part_of(panel, part).count))
            is_spoilt_[slab / deep_.pixels].store(true, std::memory_order_relaxed);
        }
        const int64_t joined = cols == wide_.pixels ? rows : 1;
        for (int64_t row = 0; row < rows; row += joined) {
          const int64_t first = (slab * high_.pixels + top + row) * wide_.pixels + left;
          epilogue_.apply({panel.group,
                           {first, joined * cols},
                           panel.filters,
                           reinterpret_cast<char*>(room.passing + row * cols * row_),
                           row_});
        }
      }
    });
  }

  const Correlation& conv_;
  const Convolution& job_;
  const GemmConfig &config_, &widening_;
  const WinogradKernels& kernels_;
  const WinogradWeights weights_;
  Placement placement_;
  const Epilogue epilogue_;
  std::vector<std::atomic<bool>> is_spoilt_;  // for each image

  const Slide &deep_ = conv_.input.axes[kDeep], &high_ = conv_.input.axes[kHigh],
              &wide_ = conv_.input.axes[kWide];
  const int64_t side_ = kernels_.results, positions_ = (side_ + 2) * (side_ + 2);
  const int64_t height_ = ceil_div(high_.pixels, side_), channels_ = conv_.input.channels;

  // A chunk starts a run, so this decides bits.
  const int64_t chunk_ = smaller(channels_, kBlockFeatures),
                plane_chunks_ = ceil_div(channels_, chunk_), chunks_ = deep_.taps * plane_chunks_;
  const int64_t tiles_ = conv_.input.axes[kImages].pixels * deep_.pixels * tiles_of(conv_, side_);
  const int threads_ = tuning::threads_for_gemm(job_.groups * positions_, tiles_, conv_.filters(),
                                                deep_.taps* channels_, sizeof(float));
  const int64_t panel_width_ = panel_width();
  const int64_t group_panels_ = ceil_div(conv_.filters(), panel_width_),
                panels_ = job_.groups * group_panels_;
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
  // The threads transform the weights together if each would do so for few tiles.
  const bool shares_weights_ = boxes_.workers_per_panel() > 1 &&
                               tiles_ < boxes_.workers_per_panel() * kLeastTiles &&
                               panels_ * chunks_ * chunk_floats_ * int64_t{sizeof(float)} <=
                                   boxes_.workers() * kMostKeptBytes;
  const bool keeps_weights_ = !shares_weights_ &&
                              boxes_.tasks() > boxes_.workers() && boxes_.count() > 1 &&
                              kept_floats_* int64_t{sizeof(float)} <= kMostKeptBytes;
  const int64_t input_floats_ = chunks_ * positions_ * input_stride_,
                weight_floats_ = keeps_weights_ ? kept_floats_ : chunk_floats_,
                sum_floats_ = positions_ * sum_stride_;
  const int64_t passing_floats_ =
      std::max({(smaller(boxes_.most_lines(), height_) * side_ + 2) *
                    (boxes_.most_cols() * side_ + 2) * input_row_,
                WinogradWeights::kRoomFloats, side_ * side_ * boxes_.most_cols() * row_});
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
  return in_floats < 9 * pixels * (1 + quantizing / conv.filters()) / speedup;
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
  if (conv.job.dtype == DType::Double || high.pixels != conv.job.out.sizes[3] ||
      wide.pixels != conv.job.out.sizes[4] || deep.taps * conv.input.channels > kSegmentLength)
    return false;
  // A part is transformed in whole vectors.
  if (conv.job.joined.data && parts_of_input(conv.job)[0].channels.count % kLineFloats)
    return false;
  if (conv.job.is_quantized() && !beats_integers(conv)) return false;
  return smaller(conv.input.channels, conv.filters()) >= kLeastChannels &&
         work_of(conv, 2) < 8 * high.pixels * wide.pixels;
}

}  // namespace

const Algorithm kWinograd{supports, [](const Correlation& conv) {
                            with_weight_source(
                                conv, [&](const Source& weight) { Winograd(conv, weight).run(); });
                          }};

}  // namespace myops::cpu
