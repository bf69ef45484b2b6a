#include "cpu/gemm/plan.h"

namespace myops::cpu {
namespace {

using namespace tuning;

class Planner {
 public:
  Planner(const Gemm& gemm, const GemmConfig& config)
      : gemm_(gemm),
        config_(config),
        a_(gemm.a->strided),
        b_(gemm.parts[0].b->strided),
        n_(gemm.n()) {
    plan.threads = gemm.threads(config), plan.depth = gemm.depth(config);
    const int64_t unit = gemm.unit_width(config.nr), width = unit * (1 + gemm.is_gated),
                  units = gemm.units(unit);
    plan.rows = {gemm.m, config.mr, ceil_div(gemm.m, config.mr), 1,
                 is_a_packed() ? kWorkPerElement : config.pack_a_cost};
    plan.cols = {units * width, width, units, 1, kWorkPerElement * config.speedup};
    const uint32_t panels = uint32_t(kSliceRowBytes - 1) / uint32_t(config.tile_row_bytes()) + 1;
    config.pack_b ? choose_slices(panels) : choose_quantized_slices(panels);
    keeps_b_ = can_keep_b_in_cache();
    keeps_b_ ? cut_beside_kept_b() : cut_for_caches();
    share_among_threads();
  }

  Plan plan;

 private:
  // Of a block of A. One from im2col that meets few slices would not repay its trip to L3.
  int64_t block_values() const {
    const bool is_seldom_read = !a_.data && gemm_.shape != Shape::PixelsAreRows &&
                                n_ * config_.acc_bytes <= kMostSlicesForAInPlace * kSliceRowBytes;
    const int64_t bytes = !config_.pack_b  ? quantized_block_bytes()
                          : is_seldom_read ? std::min(this_cpu.l2_bytes / 2, kBlockBytes)
                                           : kBlockBytes;
    return uint32_t(bytes) / config_.a_step_bytes * config_.kr;
  }

  bool has_long_rows() const { return gemm_.shape == Shape::PixelsAreColumns; }
  bool carries() const { return plan.depth > config_.segment; }

  void choose_slices(int64_t panels) {
    if (has_long_rows()) {
      const int64_t fitting = slice_bytes(kLeastRowsForDeepSlices) / config_.b_bytes(plan.depth);
      panels = std::max(
          panels,
          std::min<int64_t>({fitting, kLongSliceRowBytes / config_.tile_row_bytes(),
                             Plan::kMostSlicePanels, ceil_div(plan.cols.units, plan.threads)}));
    }
    plan.is_shallow = gemm_.shape == Shape::Any && config_.format == Format::Floats &&
                      !gemm_.is_gated && !gemm_.quantizer && plan.depth <= config_.least_kc &&
                      (plan.depth <= gemm_.m ||
                       plan.cols.units * config_.b_bytes(plan.depth) <= kShallowSliceBytes);
    if (plan.is_shallow) {
      panels = std::clamp<int64_t>(
          std::min(kShallowSliceBytes / config_.b_bytes(plan.depth), plan.cols.units), panels,
          Plan::kMostSlicePanels);
    }
    plan.nc = panels * config_.nr, plan.kc = config_.least_kc;
    if (plan.depth <= plan.kc) return;
    const int64_t bytes =
        config_.format == Format::Int16 ? int16_slice_bytes(gemm_.m) : slice_bytes(gemm_.m);
    const int64_t most = std::min({bytes / (panels * config_.b_step_bytes) * config_.kr,
                                   block_values() / kLeastBlockRows, config_.segment});
    if (carries()) {
      while (2 * plan.kc <= most) plan.kc *= 2;
    } else if (most > plan.kc) {
      plan.kc = round_up(ceil_div(plan.depth, ceil_div(plan.depth, most)), plan.kc);
    }
  }

  // A block of A stays in L2, while slices as deep as it pass by. Small panels share a slice.
  void choose_quantized_slices(int64_t panels) {
    plan.kc = round_up(std::min(plan.depth, kMostQuantizedDepth), config_.least_kc);
    plan.nc = config_.nr * (panels * config_.b_bytes(plan.kc) <= kLeastSliceBytes ? panels : 1);
  }

  bool is_a_packed() const { return gemm_.a->is_quantized(); }
  bool is_b_packed() const { return gemm_.parts[0].b->is_packed_for(config_); }

  bool can_keep_b_in_cache() const {
    const int64_t bytes = gemm_.packed_bytes(config_, Side::B);
    return gemm_.shape == Shape::PixelsAreRows && !config_.repacks_for_fallback() &&
           gemm_.m > kLeastBlockRows && bytes <= kept_b_bytes() &&
           gemm_.batches * bytes <= kMostSharedBytes;
  }

  // Tasks can then have few rows.
  void cut_beside_kept_b() {
    const int64_t row_bytes = std::max(config_.a_bytes(plan.depth), n_ * config_.acc_bytes);
    plan.rows.parts =
        ceil_div(plan.rows.units, std::clamp(kBlockBytesBesideKeptB / (config_.mr * row_bytes),
                                             kLeastTilesBesideKeptB, kMostTilesBesideKeptB));
  }

  void cut_for_caches() {
    const int64_t shallow_rows = std::max(kShallowRowsPerDepth * plan.depth,
                                          plan.is_shallow ? kLeastSweptRows : kLeastShallowRows);
    const int64_t most_rows =
        std::min(std::max<int64_t>(block_values() / std::min(plan.kc, plan.depth), config_.mr),
                 !config_.pack_b   ? kMostQuantizedTiles * config_.mr
                 : has_long_rows() ? gemm_.m
                                   : shallow_rows);
    if (gemm_.m > most_rows) plan.rows.parts = ceil_div(gemm_.m, most_rows);
    choose_block_depth();
    if (plan.holds_all_depth()) return;
    const int64_t acc_bytes = n_ * plan.rows.most() * config_.acc_bytes * (carries() ? 3 : 1);
    plan.cols.parts = std::min(plan.cols.units, ceil_div(acc_bytes, kMostAccumulatorBytes));
  }

  // Blocks of equal depth, where the slices allow it.
  void choose_block_depth() {
    plan.block_depth = plan.kc;
    if (plan.depth <= plan.kc) return;
    const int64_t blocks =
        keeps_b_ ? 1 : ceil_div(plan.rows.most() * plan.depth, block_values() * 9 / 8);
    plan.block_depth *= ceil_div(ceil_div(plan.depth, plan.kc), blocks);
  }

  void share_among_threads() {
    const Axis rows = plan.rows, cols = plan.cols;
    cut_for_threads();
    if (plan.threads == 1 || config_.repacks_for_fallback()) return;
    if (plan.a != Packing::Never &&
        is_better_shared(gemm_, config_, Side::A, plan.cols.parts - cols.parts, plan.threads)) {
      plan.rows = rows, plan.cols = cols, plan.rows.cost = kWorkPerElement;
      cut_for_threads();
      plan.a = Packing::Once;
    }
    if (plan.b != Packing::Never && plan.b != Packing::Once &&
        is_better_shared(gemm_, config_, Side::B, plan.rows.parts - rows.parts, plan.threads)) {
      if (is_b_packed() || gemm_.part_count == 1)
        plan.b = is_b_packed() ? Packing::Never : Packing::Once;
    }
  }

  void cut_for_threads() {
    partition(plan.threads, gemm_.batches, plan.rows, plan.cols);
    choose_block_depth();
    plan.a = packing_of_a(), plan.b = packing_of_b();
    plan.lookahead = plan.is_shallow ? Lookahead::Nothing
                     : keeps_b_      ? Lookahead::NextBlockOfA
                     : plan.b == Packing::Never && b_.data && is_b_compact()
                         ? Lookahead::Nothing
                         : Lookahead::NextSliceOfB;
  }

  bool can_skip_packing(const Matrices& operand) const {
    return operand.data && config_.conversion == Conversion::None && gemm_.terms == 1 &&
           element_size(operand.dtype) == config_.acc_bytes;
  }

  Packing packing_of_a() const {
    if (is_a_packed()) return Packing::Never;
    if (!a_.data || a_.col_stride != 1) return Packing::PerBlock;
    // Rows crowd into a part of L2's sets if a large power of two divides their stride.
    const int64_t stride = a_.row_stride * config_.acc_bytes, period = stride & -stride;
    const bool fits = period <= plan.block_depth * config_.acc_bytes ||
                      plan.rows.most() * period <= this_cpu.l2_bytes / 2;
    const int64_t cols = plan.cols.most();
    if (can_skip_packing(a_) && (fits || cols <= kMostSlicesForAInPlace * plan.nc))
      return Packing::Never;
    const bool is_read_once = (has_long_rows() || keeps_b_) && cols <= plan.nc;
    return is_read_once && !config_.repacks_for_fallback() ? Packing::Interleaved
                                                           : Packing::PerBlock;
  }

  bool is_b_compact() const {
    return std::min(gemm_.k, plan.kc) * b_.col_stride * config_.acc_bytes <= in_place_b_bytes();
  }

  Packing packing_of_b() const {
    const int64_t rows = keeps_b_ ? gemm_.m : plan.rows.most();
    if (is_b_packed() &&
        (!config_.gemm_widening || rows <= most_widening_tiles(gemm_.m) * config_.mr))
      return Packing::Never;
    if (keeps_b_) return Packing::Once;
    if (!b_.data || b_.row_stride != 1) return Packing::PerBlock;
    const int64_t step_bytes = b_.col_stride * config_.acc_bytes;
    // Long, aligned rows are read well for longer.
    const int64_t most_tiles =
        kMostTilesForBInPlace * (has_long_rows() && step_bytes % kLineBytes == 0 ? 2 : 1);
    const bool is_seldom_read =
        rows <= most_tiles * config_.mr && config_.tile_row_bytes() >= kLeastStepBytesInPlace;
    const bool crowds_l1 = keeps_slice_in_l1(gemm_.m) && step_bytes % (2 * kSliceRowBytes) == 0;
    if (can_skip_packing(b_) && (is_b_compact() || (is_seldom_read && !crowds_l1)))
      return Packing::Never;
    return has_long_rows() || gemm_.terms > 1 || plan.is_shallow ? Packing::PerBlock
                                                                 : Packing::Interleaved;
  }

  const Gemm& gemm_;
  const GemmConfig& config_;
  const Matrices &a_, &b_;
  const int64_t n_;
  bool keeps_b_ = false;  // whole in each core's L2
};

}  // namespace

Plan plan_blocks(const Gemm& gemm, const GemmConfig& config) {
  return Planner(gemm, config).plan;
}

bool is_better_shared(const Gemm& gemm, const GemmConfig& config, Side side, int64_t further,
                      int threads) {
  const double m = gemm.m, n = gemm.n();
  const double a = m * config.pack_a_cost, b = n * kWorkPerElement;
  const double allowed =
      kMostRepeatedPacking * (config.pack_b ? 0.5 : 1) * (std::max(m * n, b) + a);
  if (further * (side == Side::A ? a : b) <= allowed) return false;
  return gemm.batches * gemm.packed_bytes(config, side) <= threads * kMostSharedBytes;
}

}  // namespace myops::cpu
