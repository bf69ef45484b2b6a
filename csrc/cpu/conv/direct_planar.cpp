// Direct convolution with vectors along the pixels, for few filters, narrow groups and contiguous
// results. The sums are those of im2col, in the same order.
#include <utility>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/staging.h"
#include "cpu/conv/weight_source.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kPanelFilters = 48;  // whole tiles and whole vectors
// A box's input and its sums stay in L2. With fewer pixels, most rows would be copied again for
// the next box.
constexpr int64_t kBoxBytes = 192 << 10, kLeastBoxPixels = 128, kMostBoxPixels = 1024;

class Planar {
 public:
  Planar(const Correlation& conv, const Source& weight)
      : conv_(conv),
        job_(conv.job),
        weight_(weight),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/transposes_)) {}

  void run() const {
    if (staging_.is_wasteful()) return correlate_after(kDirectPlanar, conv_);
    const std::vector<int32_t> steps = staging_.step_offsets();
    const int64_t acc_bytes = panel_rows_ * acc_stride_,
                  turned_bytes =
                      transposes_ ? kTurnedPixels * padded(panel_rows_) * config_.acc_bytes : 0,
                  weight_bytes = boxes_.most_panels() * panel_rows_ * filter_bytes_,
                  window_bytes = padded(most_vectors_) * sizeof(char*);
    const Scratch scratch(boxes_.workers(), acc_bytes + turned_bytes + weight_bytes + window_bytes +
                                                staging_.bytes());
    std::vector<int64_t> held(boxes_.workers(), -1);  // the first panel whose weights a worker has
    boxes_.each([&](const Box& box, const Box& next, Range panels, int worker) {
      char *const acc = scratch.of(worker), *weights = acc + acc_bytes + turned_bytes;
      const auto windows = reinterpret_cast<const char**>(weights + weight_bytes);
      char* const staged = weights + weight_bytes + window_bytes;
      const bool has_weights = std::exchange(held[worker], panels.first) == panels.first;
      for (int64_t index = panels.first; index < panels.end();
           ++index, weights += panel_rows_ * filter_bytes_) {
        const Panel panel = panel_at(index);
        if (!has_weights) pack_weights(weights, panel);
        if (index == panels.first || panel.filters.first == 0)
          staging_.find_windows(windows, config_.vector_cols, box, panel.groups, staged);
        const bool is_last = index + 1 == panels.end();
        const Panel later = panel_at(is_last ? panels.first : index + 1);
        Walks walks;
        if (is_last || later.filters.first == 0)
          staging_.plan(walks, is_last ? next : box, later.groups, 0, 1);
        plan_results(walks, box, panel);
        multiply(box, panel,
                 {weights, nullptr, filter_bytes_, 0, run_length_of(conv_), 0, nullptr, windows,
                  steps.data()},
                 acc, walks);
        finish(box, panel, acc, acc + acc_bytes);
      }
    });
  }

 private:
  static constexpr int64_t kTurnedPixels = 32;  // whose sums stay in L1 for the epilogue

  // Some filters of a group, or a bundle of narrow groups, whose channels then fill a vector.
  struct Panel {
    Range groups, filters;
  };

  Panel panel_at(int64_t index) const {
    const int64_t group = index / group_panels_ * bundle_,
                  first = index % group_panels_ * kPanelFilters;
    return {{group, smaller(bundle_, job_.groups - group)},
            {first, smaller(kPanelFilters, filters_ - first)}};
  }

  Range rows_of(const Panel& panel) const {
    return {panel.groups.first * filters_ + panel.filters.first,
            panel.groups.count * panel.filters.count};
  }

  Boxes cut() const {
    const int64_t panels = ceil_div(job_.groups, bundle_) * group_panels_;
    const int64_t per_pixel =
        config_.acc_bytes * (panel_rows_ + bundle_ * conv_.input.channels * axes_.deep.held(1) *
                                               axes_.high.held_step() * axes_.wide.held_step());
    const int64_t size = std::clamp(kBoxBytes / per_pixel, kLeastBoxPixels, kMostBoxPixels);
    return {{axes_.lines(), axes_.wide.pixels, panels, size, size,
             larger(this_cpu.l2_bytes / 2 / (panel_rows_ * filter_bytes_), 1),
             job_.groups > 1 ? 0 : tuning::kWorkPerElement / conv_.input.taps() / panel_rows_,
             tuning::kWorkPerElement},
            tuning::threads_for_gemm(job_.groups, conv_.pixels.pixels(), filters_, k_,
                                     config_.acc_bytes)};
  }

  void pack_weights(char* to, const Panel& panel) const {
    for (int64_t group = panel.groups.first; group < panel.groups.end();
         ++group, to += filters_ * filter_bytes_)
      weight_.pack({{to, filter_bytes_}, config_, Side::A}, {group, panel.filters, {0, k_}});
  }

  void plan_results(Walks& walks, const Box& box, const Panel& panel) const {
    if (!placement_.is_one_line()) return;
    const Range pixels = axes_.pixels_of(box), filters = rows_of(panel);
    const auto [rows, cols] = transposes_ ? std::pair(pixels, filters) : std::pair(filters, pixels);
    const int64_t size = element_size(job_.dtype);
    walks.add(Footprint{epilogue_.out.from(0, rows.first, cols.first).data, cols.count * size,
                        rows.count, epilogue_.out.row_stride * size});
  }

  void multiply(const Box& box, const Panel& panel, const TileOperands& first, char* acc,
                Walks& walks) const {
    const int64_t lanes = config_.vector_cols, per_tile = config_.nr / lanes,
                  vectors = box.lines.count * ceil_div(box.cols.count, lanes);
    const RowTiles tiles(panel.filters.count, config_.mr);
    walks.spread_over(panel.groups.count * ceil_div(vectors, per_tile) * tiles.count, k_);
    for (int64_t group = 0; group < panel.groups.count; ++group) {
      TileOperands operands = first;
      for (int64_t vector = 0; vector < vectors; vector += per_tile, operands.starts += per_tile) {
        operands.a = first.a + group * filters_ * filter_bytes_;
        operands.b = *operands.starts + group * staging_.group_bytes();
        Accumulators sums{
            nullptr,     acc + group * filters_ * acc_stride_ + vector * lanes * config_.acc_bytes,
            acc_stride_, nullptr,
            0,           true};
        for (uint32_t tile = 0; tile < tiles.count; ++tile) {
          const int rows = tiles.height(tile);
          config_.gemm_indirect_b(rows, smaller(per_tile, vectors - vector) * lanes, k_, operands,
                                  sums, walks.next());
          operands.a += rows * filter_bytes_, sums.to += rows * acc_stride_;
        }
      }
    }
  }

  void finish(const Box& box, const Panel& panel, char* acc, char* turned) const {
    const int64_t size = config_.acc_bytes, pitch = round_up(box.cols.count, config_.vector_cols);
    const int64_t joined = pitch == box.cols.count ? box.lines.count : 1, row = padded(panel_rows_);
    const Range filters = rows_of(panel);
    for (int64_t line = 0; line < box.lines.count; line += joined, acc += joined * pitch * size) {
      const Range pixels{axes_.pixels_of(box).first + line * box.cols.count,
                         joined * box.cols.count};
      if (!transposes_) epilogue_.apply({0, filters, pixels, acc, acc_stride_ / size});
      for (int64_t done = 0; transposes_ && done < pixels.count; done += kTurnedPixels) {
        const int64_t count = smaller(kTurnedPixels, pixels.count - done);
        const Matrices sums{acc + done * size, computed(job_.dtype), false, 0, 1,
                            acc_stride_ / size};
        plain_config(sums.dtype).pack_a(turned, row * size, sums, count, filters.count);
        epilogue_.apply({0, {pixels.first + done, count}, filters, turned, row});
      }
    }
  }

  const Correlation& conv_;
  const Convolution& job_;
  const Source& weight_;
  const bool transposes_ = job_.out.strides[1] == 1 && job_.out.sizes[1] > 1;
  Placement placement_;
  const Epilogue epilogue_;  // whose filters are taken to run through the groups

  const GemmConfig& config_ = plain_config(job_.dtype);
  const InputAxes axes_{conv_};
  const int64_t filters_ = conv_.filters(), k_ = conv_.input.depth();
  const int64_t group_panels_ = ceil_div(filters_, kPanelFilters),
                bundle_ =
                    std::clamp<int64_t>(padded(1) / smaller(filters_, conv_.input.channels), 1,
                                        smaller(job_.groups, larger(kPanelFilters / filters_, 1))),
                panel_rows_ = bundle_ * smaller(filters_, kPanelFilters),
                filter_bytes_ = config_.a_row_bytes(k_);
  const Boxes boxes_ = cut();
  const int64_t most_vectors_ =
                    boxes_.most_lines() * ceil_div(boxes_.most_cols(), config_.vector_cols),
                acc_stride_ = config_.a_row_bytes(most_vectors_ * config_.vector_cols);
  const Staging staging_{conv_, config_, Staging::kAlongPixels, boxes_, bundle_};
};

bool suits_shape(const Correlation& conv) {
  const Convolution& job = conv.job;
  const InputAxes axes(conv);
  const int64_t k = conv.input.depth(), filters = conv.filters(),
                lanes = plain_config(job.dtype).vector_cols;
  if (job.is_quantized() || job.gate || k > kSegmentLength || !Staging::can_hold(conv))
    return false;
  const double filled = 1.0 * axes.wide.pixels / round_up(axes.wide.pixels, lanes);
  if (job.out.strides[1] != 1 || job.out.sizes[1] == 1)
    return conv.input.taps() > 1 && filled > 0.7 &&
           (axes.wide.step == 1 || job.input.strides[1] == 1) && conv.pixels.pixels() >= 256 &&
           (k < kDeepSum || filters < 2 * lanes);
  // Cycles for a pixel of a group. Few filters wait for loads, and transposing a vector takes six.
  const int64_t moved =
      conv.input.channels * axes.high.held_step() * axes.wide.held_step() + filters;
  const double along_pixels = (k * larger(filters, 3) / 2.0 + 6 * moved) / lanes / filled;
  return (filters < lanes || (filters == lanes && job.groups > 1)) && along_pixels < 0.7 * k;
}

// The second may sample the input.
bool supports(const Correlation& conv) {
  return suits_shape(conv) && !has_quicker_row(conv);
}

}  // namespace

const Algorithm kDirectPlanar{
    supports, [](const Correlation& conv) {
      with_weight_source(conv, [&](const Source& weight) { Planar(conv, weight).run(); });
    }};

}  // namespace myops::cpu
