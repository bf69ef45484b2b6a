// Direct convolution with vectors along the filters. The microkernel finds each window through a
// table, so nothing is unfolded. The sums are those of im2col, in the same order.
#include <cstring>
#include <utility>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/staging.h"
#include "cpu/conv/weight_source.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// A box's input stays in L2. Fewer pixels would not repay fetching the weights again, and more
// gain nothing.
constexpr int64_t kBoxBytes = 256 << 10, kLeastBoxPixels = 54, kMostBoxPixels = 480;
constexpr int64_t kMostBundle = 16, kBundleFilters = 64;

const GemmConfig& config_of(const Convolution& job) {
  return job.is_quantized() ? config_for(*job.packed, job.dtype) : plain_config(job.dtype);
}

class Direct {
 public:
  Direct(const Correlation& conv, const Source& weight)
      : conv_(conv),
        job_(conv.job),
        weight_(weight),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/true)) {}

  void run() const {
    // The GEMM's threads can pack a weight together.
    const bool repacks =
        !is_packed_ && (boxes_.workers_per_panel() - 1) * tuning::kWorkPerElement >
                           tuning::kMostRepeatedPacking / 2 * conv_.pixels.pixels();
    if (!job_.gate && (repacks || staging_.is_wasteful())) return correlate_after(kDirect, conv_);
    const std::vector<int32_t> steps =
        staging_.is_a_matrix() ? std::vector<int32_t>() : staging_.step_offsets();
    const int64_t acc_bytes = boxes_.most_size() * acc_stride_,
                  weight_bytes = is_packed_ ? 0 : boxes_.most_panels() * bundle_ * panel_bytes_,
                  window_bytes = padded(boxes_.most_size()) * sizeof(char*);
    const Scratch scratch(boxes_.workers(),
                          acc_bytes + weight_bytes + window_bytes + staging_.bytes());
    std::vector<int64_t> held(boxes_.workers(), -1);  // the first panel whose weights a worker has
    boxes_.each([&](const Box& box, const Box& next, Range panels, int worker) {
      char *const acc = scratch.of(worker), *const weights = acc + acc_bytes;
      const auto windows = reinterpret_cast<const char**>(weights + weight_bytes);
      if (!is_packed_ && std::exchange(held[worker], panels.first) != panels.first)
        pack_weights(weights, panels);
      staging_.find_windows(windows, 1, box, groups_of(panels),
                            weights + weight_bytes + window_bytes);
      convolve({axes_.pixels_of(box), next, panels, windows, steps.empty() ? nullptr : steps.data(),
                weights, acc});
    });
  }

 private:
  struct Task {
    Range pixels;
    const Box& next;
    Range panels;
    const char* const* windows;
    const int32_t* steps;
    const char* weights;
    char* acc;
  };

  // Some filters of a group, or a bundle of narrow groups, which then share the epilogue.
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
    const int64_t panels = ceil_div(job_.groups, bundle_) * group_panels_;
    const int64_t most_panels =
        is_packed_ ? panels : larger(this_cpu.l2_bytes / (bundle_ * panel_bytes_), 1);
    const int64_t per_pixel = config_.a_bytes(job_.input.sizes[1]) * axes_.deep.held(1) *
                              axes_.high.held_step() * axes_.wide.held_step();
    const int64_t size = std::clamp(kBoxBytes / per_pixel, kLeastBoxPixels, kMostBoxPixels);
    // Threads that share pixels also fetch those from each other's caches.
    const double input_cost = 4.0 * config_.pack_a_cost / conv_.input.taps() / config_.nr;
    return {{axes_.lines(), axes_.wide.pixels, panels, size, size, most_panels, input_cost,
             tuning::kWorkPerElement * config_.speedup},
            tuning::threads_for_gemm(job_.groups, conv_.pixels.pixels(), filters_, k_,
                                     config_.acc_bytes, config_.speedup)};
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

  InPlace weights_of(const Task& task, int64_t index, int64_t group, int64_t k) const {
    const Panel panel = panel_at(index);
    if (is_packed_)
      return weight_.in_place(Side::B, {panel.groups.first + group, panel.filters, {k, 1}});
    return {task.weights + ((index - task.panels.first) * bundle_ + group) * panel_bytes_ +
                config_.b_bytes(k),
            config_.tile_row_bytes()};
  }

  void plan_results(Walks& walks, Range pixels, Range cols) const {
    if (!has_rows_) return;
    const char* const first = epilogue_.out.from(0, pixels.first, cols.first).data;
    const int64_t size = element_size(job_.dtype);
    const auto add = [&](const char* at) {
      walks.add(Footprint{at, cols.count * size, pixels.count, epilogue_.out.row_stride * size});
    };
    add(first);
    if (const char* const residual = job_.post_ops.residual.data)
      add(residual + (first - job_.out.data));
  }

  // The tiles fetch the next slice of the weights, the next panel's results and the next box.
  void convolve(const Task& task) const {
    constexpr int64_t kMostPairs = 64;  // which a tile has time for
    const RowTiles tiles(task.pixels.count, config_.mr);
    for (int64_t index = task.panels.first; index < task.panels.end(); ++index) {
      const bool has_next = index + 1 < task.panels.end();
      for (int64_t k = 0; k < k_; k += kc_) {
        const Range depth{k, smaller(kc_, k_ - k)};
        const bool is_last = depth.end() == k_;
        const Panel next = panel_at(!is_last ? index : has_next ? index + 1 : task.panels.first);
        Walks walks;
        if (is_packed_ && job_.groups == 1 && (!is_last || has_next || task.next.size())) {
          const int64_t at = is_last ? 0 : depth.end();
          walks.add(weight_.prefetch({0, next.filters, {at, smaller(kc_, k_ - at)}}, 1));
        }
        if (is_last) {
          plan_results(walks, has_next ? task.pixels : axes_.pixels_of(task.next),
                       columns_of(next));

          staging_.plan(walks, task.next, groups_of(task.panels), index - task.panels.first,
                        task.panels.count);
        }
        walks.spread_over(tiles.count * bundle_, kMostPairs);
        multiply(task, tiles, index, depth, walks);
      }
    }
  }

  void multiply(const Task& task, const RowTiles& tiles, int64_t index, Range depth,
                Walks& walks) const {
    const Panel panel = panel_at(index);
    const Range cols = columns_of(panel);
    const int64_t skipped = panel.groups.first - groups_of(task.panels).first,
                  size = config_.acc_bytes;
    const GemmKernel kernel = task.steps ? config_.gemm_indirect_a : config_.gemm;
    const int64_t ahead = task.steps ? 0 : config_.a_bytes(depth.first), acc_stride = acc_stride_;
    TileOperands operands[kMostBundle];
    for (int64_t i = 0; i < panel.groups.count; ++i) {
      const auto [b, b_stride, b_col_bytes] = weights_of(task, index, i, depth.first);
      operands[i] = {nullptr, b, staging_.pixel_bytes(), b_stride, run_length_, b_col_bytes};
      if (task.steps) operands[i].steps = task.steps + config_.steps(depth.first);
    }
    const bool is_last = depth.end() == k_;
    const bool writes = is_last && has_rows_ && !config_.has_dense_accumulators &&
                        epilogue_.only_adds_rows() && config_.fills_vectors(panel.filters.count);
    // Tiles that are finished at once take the first ones' place.
    const bool is_near = is_last && depth.first == 0;
    for (uint32_t first = 0; first < tiles.count; first += tiles_at_once_) {
      const uint32_t end = smaller(first + tiles_at_once_, tiles.count);
      const Range rows{tiles.first_row(first), tiles.first_row(end) - tiles.first_row(first)};
      char* const acc = task.acc + (is_near ? 0 : rows.first * acc_stride);
      for (int64_t i = 0; i < panel.groups.count; ++i) {
        Accumulators sums{depth.first ? acc : nullptr,
                          acc + i * filters_ * size,
                          acc_stride,
                          nullptr,
                          0,
                          is_near};
        if (writes) {
          const int64_t col = cols.first + i * filters_;
          sums = {sums.earlier, epilogue_.out.from(0, task.pixels.first + rows.first, col).data,
                  epilogue_.out.row_stride * size,
                  epilogue_.scaling.beta.is_zero() ? nullptr : epilogue_.self.from(0, 0, col).data};
        }
        const int64_t further = (skipped + i) * staging_.group_bytes() + ahead;
        TileOperands& tile = operands[i];
        tile.starts = task.windows + rows.first;
        for (uint32_t done = first; done < end; ++done) {
          const int height = tiles.height(done);
          tile.a = *tile.starts + further;
          kernel(height, panel.filters.count, depth.count, tile, sums, walks.next());
          tile.starts += height, sums.to += height * sums.to_stride;
          if (sums.earlier) sums.earlier += height * acc_stride;
        }
      }
      if (is_last && !writes)
        epilogue_.apply(
            {0, {task.pixels.first + rows.first, rows.count}, cols, acc, acc_stride / size});
    }
  }

  const Correlation& conv_;
  const Convolution& job_;
  const Source& weight_;
  Placement placement_;
  const Epilogue epilogue_;  // whose columns are taken to run through the groups

  const GemmConfig& config_ = config_of(job_);
  const InputAxes axes_{conv_};
  const int64_t filters_ = conv_.filters(), k_ = conv_.input.depth();
  const int run_length_ = run_length_of(conv_);
  const bool is_packed_ = weight_.is_packed_for(config_) && !config_.gemm_widening,
             has_rows_ = placement_.is_one_line() && epilogue_.out.col_stride == 1;
  // Their sums stay in L1 for the epilogue, which transposes whole vectors for a contiguous result.
  const int tiles_at_once_ = epilogue_.out.col_stride == 1 ? 2 : 8;

  // Even slices, of up to a quarter of L2.
  const int64_t panel_bytes_ = config_.b_bytes(k_);
  const int64_t kc_ =
      round_up(ceil_div(k_, ceil_div(panel_bytes_, this_cpu.l2_bytes / 4)), config_.least_kc);
  const int64_t group_panels_ = ceil_div(filters_, config_.nr);
  const int64_t bundle_ = kc_ < k_ || 2 * filters_ > config_.nr
                              ? 1
                              : std::min({job_.groups, kBundleFilters / filters_, kMostBundle});
  // The last group of a bundle writes whole vectors too.
  const int64_t acc_stride_ = bundle_ > 1
                                  ? (padded(bundle_ * filters_) + padded(1)) * config_.acc_bytes
                                  : config_.tile_row_bytes();
  const Boxes boxes_ = cut();
  const Staging staging_{
      conv_, config_, Staging::kAlongFilters, boxes_,
      smaller(job_.groups, (ceil_div(boxes_.most_panels() - 1, group_panels_) + 1) * bundle_)};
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
  const bool is_flat = InputAxes(conv).is_flat;
  if (conv.input.depth() > config.segment || !Staging::can_hold(conv) ||
      (is_flat && conv.pixels.pixels() <= 2 * config.mr))
    return false;
  if (job.is_quantized()) return config.gemm_indirect_a && can_quantize_once(conv);
  // A contiguous result must be transposed. Deep sums repay that, and so does sparing im2col a
  // stride, or a transposed weight its gathering.
  const int64_t k = conv.input.depth();
  const bool repays_transposing =
      conv.input.taps() > 1 &&
      (k >= kDeepSum || ((job.is_transposed || conv.input.axes[kWide].step > 1) && k > kRunLength));
  return (job.out.strides[1] == 1 || repays_transposing) && !has_quicker_row(conv);
}

}  // namespace

const Algorithm kDirect{supports, [](const Correlation& conv) {
                          with_weight_source(
                              conv, [&](const Source& weight) { Direct(conv, weight).run(); });
                        }};

}  // namespace myops::cpu
