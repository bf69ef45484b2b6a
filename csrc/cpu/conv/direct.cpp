// Direct convolution: the microkernel finds each window through a table of offsets, so nothing is
// unfolded. A task first copies a box of the input if that needs padding, widening or quantizing.
// The sums are those of im2col, in the same order.
#include <cstring>
#include <utility>
#include <vector>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/boxes.h"
#include "cpu/conv/convolution.h"
#include "cpu/conv/walks.h"
#include "cpu/conv/weight_source.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// Of a box's input. With dilation, even that of one tile can be larger.
constexpr int64_t kMostStagedBytes = 4 << 20;

const GemmConfig& config_of(const Convolution& job) {
  return job.is_quantized() ? config_for(*job.packed, job.dtype) : plain_config(job.dtype);
}

// The input along one axis, as the kernels see it. Where a window has one tap, the elements that a
// stride skips are left out.
struct InputAxis : Slide {
  int64_t stride;  // in the tensor, from one coordinate to the next

  int64_t spacing() const { return taps == 1 ? step : 1; }
  int64_t held(int64_t count) const { return taps == 1 ? count : extent(count); }
  int64_t held_step() const { return taps == 1 ? 1 : step; }

  // Of the elements that are held for these pixels: those that are not padding.
  Range inside(Range range) const {
    const int64_t from = first + range.first * step, count = held(range.count);
    const auto before = [&](int64_t end) {
      return smaller(ceil_div(larger(end - from, 0), spacing()), count);
    };
    return {before(0), before(size) - before(0)};
  }
  int64_t coordinate(Range range, int64_t index) const {
    return first + range.first * step + index * spacing();
  }
};

struct Axes {
  InputAxis images, deep, high, wide;

  explicit Axes(const Correlation& conv) {
    InputAxis* const all[] = {&images, &deep, &high, &wide};
    for (int axis = 0; axis < kAxes; ++axis)
      *all[axis] = {conv.input.axes[axis], conv.job.input.strides[axis ? axis + 1 : 0]};
    Im2col joined = conv.input;
    joined.simplify();
    const Slide& line = joined.axes[kAxes - 1];
    is_flat = joined.taps() == 1 && joined.is_one_line() && !line.is_padded();
    if (!is_flat) return;
    origin = joined.origin, images = deep = high = {{}, 0};
    wide = {plain_slide(line.pixels, line.pixel_stride), line.pixel_stride};
  }

  bool is_padded() const { return deep.is_padded() || high.is_padded() || wide.is_padded(); }

  bool is_flat;  // all pixels are one line
  int64_t origin = 0;
};

class Direct {
 public:
  Direct(const Correlation& conv, const Source& weight)
      : conv_(conv),
        job_(conv.job),
        weight_(weight),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/true)) {}

  void run() const {
    const int64_t unfolded = boxes_.most_size() * most_groups() * config_.a_bytes(k_);
    if (staged_bytes_ > std::clamp(2 * unfolded, this_cpu.l1_bytes, kMostStagedBytes))
      return correlate_after(kDirect, conv_);
    const std::vector<int32_t> steps = step_offsets();
    const int64_t row_bytes = padded(boxes_.most_size()) * sizeof(char*);
    const Scratch scratch(boxes_.workers(), acc_bytes_ + weight_bytes_ + row_bytes + staged_bytes_);
    std::vector<int64_t> held(boxes_.workers(), -1);  // the first panel whose weights a worker has
    boxes_.each([&](const Box& box, const Box& next, Range panels, int worker) {
      char *const acc = scratch.of(worker), *const weights = acc + acc_bytes_;
      const auto rows = reinterpret_cast<const char**>(weights + weight_bytes_);
      if (!is_packed_ && std::exchange(held[worker], panels.first) != panels.first)
        pack_weights(weights, panels);
      const Range groups = groups_of(panels);
      find_windows(rows, box, {groups.first * channels_, groups.count * channels_},
                   weights + weight_bytes_ + row_bytes);
      convolve({box, next, panels, rows, steps.data(), weights, acc});
    });
  }

 private:
  struct Task {
    const Box &box, &next;
    Range panels;
    const char* const* rows;
    const int32_t* steps;
    const char* weights;
    char* acc;
  };

  // Some filters of a group, or several narrow groups, which then share the epilogue.
  struct Panel {
    Range groups, filters;
  };

  Panel panel_at(int64_t index) const {
    const int64_t group = index / group_panels_ * bundle_,
                  first = index % group_panels_ * config_.nr;
    return {{group, smaller(bundle_, job_.groups - group)},
            {first, smaller(config_.nr, filters_ - first)}};
  }

  Range groups_of(Range panels) const {
    const int64_t first = panel_at(panels.first).groups.first;
    return {first, panel_at(panels.end() - 1).groups.end() - first};
  }

  Range columns_of(const Panel& panel) const {
    return {panel.groups.first * filters_ + panel.filters.first,
            panel.groups.count * panel.filters.count};
  }

  Boxes cut() const {
    const int64_t pixels = conv_.pixels.pixels(),
                  panels = ceil_div(job_.groups, bundle_) * group_panels_;
    const int threads = tuning::threads_for_gemm(job_.groups, pixels, filters_, k_,
                                                 config_.acc_bytes, config_.speedup);
    const int64_t most_panels =
        is_packed_ ? panels : larger(this_cpu.l2_bytes / (bundle_ * panel_bytes_), 1);
    const int64_t per_pixel = config_.a_bytes(channels_) * job_.groups * axes_.deep.held(1) *
                              axes_.high.held_step() * axes_.wide.held_step();
    const int64_t size =
        std::clamp<int64_t>(tune("A", 256 << 10) / per_pixel, tune("L", 54), tune("M", 240));
    return {{pixels / axes_.wide.pixels, axes_.wide.pixels, panels, size, size, most_panels,
             (stages_ ? config_.pack_a_cost : tuning::kWorkPerElement) * 1.0 / conv_.input.taps() /
                 config_.nr,
             tuning::kWorkPerElement * config_.speedup},
            threads};
  }

  // In bytes, where the kernels read the input. A step of k may have several channels.
  struct Layout {
    int64_t step, row, plane, pixel;
  };

  int64_t most_groups() const {
    return smaller(job_.groups, (ceil_div(boxes_.most_panels() - 1, group_panels_) + 1) * bundle_);
  }

  int64_t most_staged_rows() const {
    const int64_t images = boxes_.most_images(axes_.high.pixels);
    return (boxes_.most_lines() - images) * axes_.high.held_step() + images * axes_.high.held(1);
  }

  // The planes of a row follow each other, so that no stride depends on a box's height.
  Layout layout() const {
    const auto& [images, deep, high, wide, is_flat, origin] = axes_;
    if (!stages_) {
      return {conv_.input.channel_stride * size_, high.stride * high.spacing() * size_,
              deep.stride * size_, wide.stride * wide.spacing() * size_};
    }
    const int64_t cols = wide.held(boxes_.most_cols()), step = config_.a_step_bytes;
    const int64_t pixel = is_planar_ ? step : config_.a_bytes(most_groups() * channels_);
    const int64_t plane = round_up(cols * pixel, kLineBytes), row = deep.held(1) * plane;
    return {is_planar_ ? (most_staged_rows() * row + kLineBytes) | kLineBytes : step, row, plane,
            pixel};
  }

  // None where they follow each other, as the plain kernel reads them.
  std::vector<int32_t> step_offsets() const {
    if (axes_.is_flat && layout_.step == config_.a_step_bytes) return {};
    const int64_t taps = conv_.input.taps(), per_tap = config_.steps(channels_);
    std::vector<int32_t> offsets(taps * per_tap);
    const auto [of_tap, of_step] =
        conv_.input.has_taps_innermost ? Range{1, taps} : Range{per_tap, 1};
    TapCounter tap(conv_.input.axes, 0);
    for (int64_t index = 0; index < taps; ++index, tap.advance(1)) {
      const int64_t first = tap.at[kDeep] * axes_.deep.dilation * layout_.plane +
                            tap.at[kHigh] * axes_.high.dilation * layout_.row +
                            tap.at[kWide] * axes_.wide.dilation * layout_.pixel;
      for (int64_t step = 0; step < per_tap; ++step)
        offsets[index * of_tap + step * of_step] = first + step * layout_.step;
    }
    return offsets;
  }

  void pack_weights(char* to, Range panels) const {
    for (int64_t index = panels.first; index < panels.end(); ++index) {
      const auto [groups, filters] = panel_at(index);
      for (int64_t i = 0; i < groups.count; ++i) {
        char* const panel = to + ((index - panels.first) * bundle_ + i) * panel_bytes_;
        weight_.pack({{panel, config_.tile_row_bytes(), panel_bytes_}, config_, Side::B},
                     {groups.first + i, filters, {0, k_}});
      }
    }
  }

  void find_windows(const char** rows, const Box& box, Range channels, char* room) const {
    const auto& [images, deep, high, wide, is_flat, origin] = axes_;
    const int64_t down = high.held_step() * layout_.row, across = wide.held_step() * layout_.pixel;
    box.each_image(high.pixels, [&, &axes = axes_](int64_t, int64_t plane, Range lines) {
      const Range slab{plane % axes.deep.pixels, 1};
      const int64_t offset = axes.origin + channels.first * conv_.input.channel_stride +
                             (axes.images.first + plane / axes.deep.pixels) * axes.images.stride +
                             axes.deep.coordinate(slab, 0) * axes.deep.stride +
                             axes.high.coordinate(lines, 0) * axes.high.stride +
                             axes.wide.coordinate(box.cols, 0) * axes.wide.stride;
      const char* corner = job_.input.data + offset * size_;
      if (stages_) {
        stage(room, corner, slab, lines, box.cols, channels.count);
        corner = room, room += axes.high.held(lines.count) * layout_.row;
      }
      for (int64_t y = 0; y < lines.count; ++y) {
        const char* window = corner + y * down;
        for (const char** const end = rows + box.cols.count; rows != end; window += across)
          *rows++ = window;
      }
    });
  }

  // Packers pad with zeros to whole vectors, so this writes in the order of memory. Zero bytes are
  // zeros in the quantized formats too.
  void stage(char* to, const char* corner, Range slab, Range lines, Range cols,
             int64_t channels) const {
    const InputAxis &deep = axes_.deep, &high = axes_.high, &wide = axes_.wide;
    const Range planes = deep.inside(slab), rows = high.inside(lines), pixels = wide.inside(cols);
    const int64_t width = wide.held(cols.count) * layout_.pixel,
                  before = pixels.first * layout_.pixel, end = pixels.end() * layout_.pixel;
    const int64_t pixel_stride = wide.stride * wide.spacing(), step = conv_.input.channel_stride;
    for (int64_t y = 0; y < high.held(lines.count); ++y) {
      for (int64_t z = 0; z < deep.held(1); ++z, to += layout_.plane) {
        const bool is_inside = y >= rows.first && y < rows.end() && z >= planes.first &&
                               z < planes.end() && pixels.count > 0;
        const int64_t offset = y * high.stride * high.spacing() + z * deep.stride;
        const Matrices from = Matrices{const_cast<char*>(corner) + offset * size_,
                                       job_.dtype,
                                       false,
                                       0,
                                       pixel_stride,
                                       step}
                                  .from(0, pixels.first, 0);
        for (int64_t i = 0; i < (is_planar_ ? channels : 1); ++i) {
          char* const line = to + i * layout_.step;
          if (const int64_t bytes = is_inside ? before : width) std::memset(line, 0, bytes);
          if (is_inside && end < width) std::memset(line + end, 0, width - end);
        }
        if (is_inside) copy(to + before, from, pixels.count, channels);
      }
    }
  }

  void copy(char* to, const Matrices& from, int64_t pixels, int64_t channels) const {
    if (job_.gate) return copy_gated(to, from, pixels);
    if (job_.is_quantized()) return quantize(to, from, pixels);
    if (is_planar_)
      return void(config_.pack_a(to, layout_.step, from.transposed(), channels, pixels));
    const bool is_dense =
        from.row_stride == channels && layout_.pixel == channels * config_.a_step_bytes;
    config_.pack_a(to, layout_.pixel, from, is_dense ? 1 : pixels,
                   is_dense ? pixels * channels : channels);
  }

  void copy_gated(char* to, const Matrices& from, int64_t pixels) const {
    const int64_t per_image = conv_.pixels.pixels() / job_.input.sizes[0],
                  first = (from.data - job_.input.data) / size_ / channels_;
    PostOps gating{{nullptr, DType::Float, false, 0, 0, 1}, {}, {}};
    const PostOpsKernel multiply = MYOPS_FOR_THIS_CPU(post_ops_kernel)(DType::Float, gating, false);
    alignas(kLineBytes) float room[kSegmentLength];
    const bool quantizes = job_.is_quantized();
    for (int64_t done = 0, count; done < pixels; done += count, to += count * layout_.pixel) {
      count = smaller(pixels - done, per_image - (first + done) % per_image);
      if (quantizes) count = smaller(count, kSegmentLength / channels_);
      const Matrices gated{
          quantizes ? reinterpret_cast<char*>(room) : to, DType::Float, false, 0, channels_, 1};
      gating.scale.data = reinterpret_cast<char*>(
          const_cast<float*>(job_.gate + (first + done) / per_image * channels_));
      multiply(gating, gated,
               {0, {0, count}, {0, channels_}, from.from(0, done, 0).data, channels_});
      if (quantizes) quantize(to, gated, count);
    }
  }

  void quantize(char* to, const Matrices& from, int64_t pixels) const {
    const Target target{{to, layout_.pixel}, config_, Side::A};
    const BFloat16* const balance = job_.packed->balance;
    if (from.col_stride == 1) return void(target.pack(from, pixels, channels_, balance));
    constexpr int64_t kPixels = 32, kChannels = 128;  // whole groups of any format
    alignas(kLineBytes) char room[kPixels * kChannels * sizeof(float)];
    const Matrices turned{room, DType::Float, false, 0, kChannels, 1};
    for (int64_t channel = 0; channel < channels_; channel += kChannels) {
      for (int64_t pixel = 0; pixel < pixels; pixel += kPixels) {
        const int64_t rows = smaller(kPixels, pixels - pixel),
                      depth = smaller(kChannels, channels_ - channel);
        plain_config(from.dtype)
            .pack_a(room, kChannels * sizeof(float), from.from(0, pixel, channel), rows, depth);
        target.from(pixel, channel)
            .pack(turned, rows, depth, balance ? balance + channel : nullptr);
      }
    }
  }

  // A part of the next box's input, for each of a task's panels.
  void plan_input(Walks& walks, const Task& task, int64_t index) const {
    if (axes_.deep.size > 1) return;
    Volume input = job_.input;
    input.data += axes_.origin * size_, input.strides[4] = axes_.wide.stride;
    const Range groups = groups_of(task.panels),
                cols = axes_.wide.part(task.next.cols).read_inside();
    const auto share = [&](Range all) {
      const int64_t first = all.count * index / task.panels.count;
      return Range{all.first + first, all.count * (index + 1) / task.panels.count - first};
    };
    task.next.each_image(axes_.high.pixels, [&](int64_t, int64_t image, Range lines) {
      const Range channels{groups.first * channels_, groups.count * channels_},
          rows = axes_.high.part(lines).read_inside();
      image += axes_.images.first;
      if (input.strides[1] != 1)
        return walks.add(input, job_.dtype, {image, share(channels), rows, cols});
      if (rows.count == 1)
        return walks.add(input, job_.dtype, {image, channels, rows, share(cols)});
      for (int64_t y = 0; y < rows.count; y += axes_.high.spacing())
        walks.add(input, job_.dtype, {image, channels, {rows.first + y, 1}, share(cols)});
    });
  }

  void plan_results(Walks& walks, Range pixels, Range cols) const {
    if (!placement_.is_one_line() || epilogue_.out.col_stride != 1) return;
    const char* const first = epilogue_.out.from(0, pixels.first, cols.first).data;
    const auto add = [&](const char* at) {
      walks.add(Footprint{at, cols.count * size_, pixels.count, epilogue_.out.row_stride * size_});
    };
    add(first);
    if (const char* const residual = job_.post_ops.residual.data)
      add(residual + (first - job_.out.data));
  }

  Range pixels_of(const Box& box) const {
    return {box.lines.first * axes_.wide.pixels + box.cols.first, box.size()};
  }

  InPlace weights_of(const Task& task, int64_t index, int64_t group, int64_t k) const {
    const Panel panel = panel_at(index);
    if (is_packed_)
      return weight_.in_place(Side::B, {panel.groups.first + group, panel.filters, {k, 1}});
    return {task.weights + ((index - task.panels.first) * bundle_ + group) * panel_bytes_ +
                config_.b_bytes(k),
            config_.tile_row_bytes()};
  }

  void convolve(const Task& task) const {
    const Range pixels = pixels_of(task.box);
    const RowTiles tiles(pixels.count, config_.mr);
    for (int64_t index = task.panels.first; index < task.panels.end(); ++index) {
      const bool has_next = index + 1 < task.panels.end();
      for (int64_t k = 0; k < k_; k += kc_) {
        const Range depth{k, smaller(kc_, k_ - k)};
        const bool is_last = depth.end() == k_;
        Walks walks;
        const Panel next = panel_at(!is_last ? index : has_next ? index + 1 : task.panels.first);
        if (is_packed_ && job_.groups == 1 && (!is_last || has_next || task.next.size()) &&
            (tune("PW", 1))) {
          const int64_t at = is_last ? 0 : depth.end();
          walks.add(weight_.prefetch({0, next.filters, {at, smaller(kc_, k_ - at)}}, 1));
        }
        if (is_last && tune("PO", 1))
          plan_results(walks, has_next ? pixels : pixels_of(task.next), columns_of(next));
        if (is_last && tune("PI", 1)) plan_input(walks, task, index - task.panels.first);
        walks.spread_over(tiles.count * bundle_, tune("Q", 64));
        multiply(task, tiles, index, depth, walks);
      }
    }
  }

  void multiply(const Task& task, const RowTiles& tiles, int64_t index, Range depth,
                Walks& walks) const {
    const Panel panel = panel_at(index);
    const Range pixels = pixels_of(task.box), cols = columns_of(panel);
    const bool is_last = depth.end() == k_;
    const int64_t group_bytes = config_.steps(channels_) * layout_.step,
                  skipped = panel.groups.first - groups_of(task.panels).first;
    const GemmKernel kernel = task.steps ? config_.gemm_indirect : config_.gemm;
    const int64_t ahead = task.steps ? 0 : config_.a_bytes(depth.first), acc_stride = acc_stride_;
    TileOperands operands[kMostBundle];
    for (int64_t i = 0; i < panel.groups.count; ++i) {
      const auto [b, b_stride, b_col_bytes] = weights_of(task, index, i, depth.first);
      operands[i] = {nullptr, b, layout_.pixel, b_stride, run_length_, b_col_bytes};
      if (task.steps) operands[i].a_steps = task.steps + config_.steps(depth.first);
    }
    // Tiles that are finished at once take the first ones' place.
    const bool is_near = is_last && depth.first == 0;
    for (uint32_t first = 0; first < tiles.count; first += tiles_at_once_) {
      const uint32_t end = smaller(first + tiles_at_once_, tiles.count);
      const Range rows{tiles.first_row(first), tiles.first_row(end) - tiles.first_row(first)};
      char* const acc = task.acc + (is_near ? 0 : rows.first * acc_stride);
      for (int64_t i = 0; i < panel.groups.count; ++i) {
        TileOperands& tile_operands = operands[i];
        Accumulators sums{nullptr, acc + i * filters_ * config_.acc_bytes, acc_stride, nullptr, 0,
                          is_near};
        const int64_t further = (skipped + i) * group_bytes + ahead;
        tile_operands.a_rows = task.rows + rows.first;
        for (uint32_t tile = first; tile < end; ++tile) {
          const int height = tiles.height(tile);
          tile_operands.a = *tile_operands.a_rows + further;
          if (depth.first) sums.earlier = sums.to;
          kernel(height, panel.filters.count, depth.count, tile_operands, sums, walks.next());
          tile_operands.a_rows += height, sums.to += height * acc_stride;
        }
      }
      if (is_last)
        epilogue_.apply({0,
                         {pixels.first + rows.first, rows.count},
                         cols,
                         acc,
                         acc_stride / config_.acc_bytes});
    }
  }

  static constexpr int64_t kMostBundle = 16;

  const Correlation& conv_;
  const Convolution& job_;
  const Source& weight_;
  Placement placement_;
  const Epilogue epilogue_;  // whose columns are taken to run through the groups

  const GemmConfig& config_ = config_of(job_);
  const Axes axes_{conv_};
  const int64_t size_ = element_size(job_.dtype), channels_ = conv_.input.channels,
                filters_ = conv_.filters(), k_ = conv_.input.depth();
  const bool stages_ = config_.conversion != Conversion::None || axes_.is_padded() || job_.gate,
             is_planar_ = !job_.is_quantized() && conv_.input.channel_stride != 1,
             is_packed_ = weight_.is_packed_for(config_) && !config_.gemm_widening;

  const int64_t kc_ =
      round_up(ceil_div(k_, ceil_div(config_.b_bytes(k_), tune("S", this_cpu.l2_bytes / 4))),
               config_.least_kc);
  const int64_t group_panels_ = ceil_div(filters_, config_.nr), panel_bytes_ = config_.b_bytes(k_);
  const int64_t bundle_ = kc_ < k_ || 2 * filters_ > config_.nr
                              ? 1
                              : std::min({job_.groups, 64 / filters_, kMostBundle});
  const int run_length_ = run_length_of(conv_);
  // Their sums stay in L1 for the epilogue, which transposes whole vectors for a contiguous result.
  const int tiles_at_once_ = epilogue_.out.col_stride == 1 ? 2 : 8;
  const Boxes boxes_ = cut();
  const Layout layout_ = layout();
  const int64_t acc_stride_ = bundle_ > 1 ? (padded(bundle_ * filters_) + 16) * config_.acc_bytes
                                          : config_.tile_row_bytes();
  const int64_t acc_bytes_ = boxes_.most_size() * acc_stride_,
                weight_bytes_ = is_packed_ ? 0 : boxes_.most_panels() * bundle_ * panel_bytes_;
  const int64_t staged_bytes_ = !stages_     ? 0
                                : is_planar_ ? most_groups() * channels_ * layout_.step
                                             : most_staged_rows() * layout_.row + kLineBytes;
};

// Each pixel's channels must be whole groups, and have the same balance at each tap.
bool can_quantize_once(const Correlation& conv) {
  const Weight& weight = *conv.job.packed;
  const int64_t channels = conv.input.channels;
  if (weight.k == channels) return true;
  return channels % weight.kr == 0 &&
         (!weight.balance || !std::memcmp(weight.balance, weight.balance + channels,
                                          (weight.k - channels) * sizeof(BFloat16)));
}

bool supports(const Correlation& conv) {
  const Convolution& job = conv.job;
  if (job.gate) return true;
  const GemmConfig& config = config_of(job);
  const Axes axes(conv);
  const int64_t k = conv.input.depth(), pixels = conv.pixels.pixels();
  const double window = 1.0 * axes.deep.held(1) * axes.high.held(1) * axes.wide.held(config.mr) *
                        job.groups * config.a_bytes(conv.input.channels);
  if (k > config.segment || window > kMostStagedBytes ||
      conv.input.span / job.input.sizes[0] > INT32_MAX / 8)
    return false;
  if (!tune("D", 1)) return false;
  for (const Slide& axis : conv.input.axes) {
    if (axis.taps > 1 && axis.step > axis.reach()) return false;
  }
  if (axes.is_flat && pixels <= 2 * config.mr) return false;
  if (job.is_quantized()) return config.gemm_indirect && can_quantize_once(conv);
  if (job.may_use_int16 && int16_config(pixels, conv.filters(), k, job.dtype) &&
      conv.filters() >= 128)
    return false;
  return tune("D", 1) == 2 || job.out.strides[1] == 1;
}

}  // namespace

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

const Algorithm kDirect{supports, [](const Correlation& conv) {
                          with_weight_source(
                              conv, [&](const Source& weight) { Direct(conv, weight).run(); });
                        }};

}  // namespace myops::cpu
