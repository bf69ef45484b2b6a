// The blocked driver. A task owns a block of the result and its accumulators. Within it, a slice of
// B stays in a cache while the rows of a block of A pass by, and the tiles prefetch the next slice.
#include <utility>

#include "cpu/gemm/float_groups.h"
#include "cpu/gemm/plan.h"
#include "cpu/gemm/shared_source.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// What all tasks of a GEMM have in common. A task's scratch has one slice of B or two, a block of
// A, and the accumulators of its unfinished columns.
struct Job {
  Job(const Gemm& gemm, const GemmConfig& config, const GemmConfig* in_floats)
      : gemm(gemm),
        config(config),
        in_floats(in_floats),
        plan(plan_blocks(gemm, config)),
        a(gemm.a),
        carries(plan.depth > config.segment),
        a_row_bytes(config.a_row_bytes(std::min(plan.block_depth, plan.depth))),
        panel_bytes(config.b_bytes(plan.is_shallow ? plan.depth : plan.kc)),
        slice_bytes(config.pack_b ? uint32_t(plan.nc) / config.nr * panel_bytes : 0),
        a_offset(slice_bytes * (plan.b == Packing::Interleaved ? 2 : 1)),
        acc_offset(a_offset + (reads_in_place(plan.a) ? 0 : plan.rows.most() * a_row_bytes)) {}

  static bool reads_in_place(Packing packing) {
    return packing == Packing::Never || packing == Packing::Once;
  }

  // A panel's accumulators are followed by its carried totals.
  int64_t acc_bytes(int64_t rows, int64_t cols) const {
    return rows * cols * config.acc_bytes * (carries ? 3 : 1);
  }

  int64_t scratch_bytes() const { return acc_end() + (in_floats ? FloatGroups::kScratchBytes : 0); }

  int64_t acc_end() const {
    return acc_offset + acc_bytes(plan.is_shallow ? config.mr : plan.rows.most(),
                                  plan.holds_all_depth() ? plan.nc : plan.cols.most());
  }

  const Gemm& gemm;
  const GemmConfig& config;
  const GemmConfig* const in_floats;
  const Plan plan;
  const Source *a, *shared_b = nullptr;
  const bool carries;  // from one segment to the next
  const int64_t a_row_bytes, panel_bytes, slice_bytes, a_offset, acc_offset;
};

class BlockTask {
 public:
  BlockTask(const Job& job, int64_t task, char* scratch)
      : job_(job),
        plan_(job.plan),
        config_(&job.config),
        batch_(task / plan_.rows.parts / plan_.cols.parts),
        rows_(rows_of(plan_.rows.share(task % plan_.rows.parts))),
        units_(plan_.cols.share(task / plan_.rows.parts % plan_.cols.parts)),
        tiles_(rows_.count, config_->mr),
        a_(scratch + job.a_offset),
        b_(scratch),
        next_b_(a_ - job.slice_bytes),
        acc_(scratch + job.acc_offset) {
    if (job.in_floats)
      in_floats_.emplace(job.gemm, *job.in_floats, batch_, scratch + job.acc_end());
  }

  void run() {
    for (Slice slice = first_slice(0), next; slice.block < plan_.depth; slice = next) {
      next = slice_after(slice);
      if (slice.cols_before == 0 && slice.at == slice.block) pack_block(slice.block);
      plan_.is_shallow ? sweep(slice) : multiply(slice, next);
    }
  }

 private:
  struct Slice {
    int64_t block, at;  // the first k of the block of A, and its own
    int part;
    Range cols;
    int64_t cols_before;  // in the task, as whole panels
  };

  // One panel of a slice, ready for the tiles.
  struct Panel {
    InPlace b;
    Range cols;
    std::optional<int64_t> offset;  // of the columns in a row of the result, in the last slice
  };

  Range rows_of(Range tiles) const {
    const int64_t first = tiles.first * config_->mr;
    return {first, std::min(tiles.count * config_->mr, job_.gemm.m - first)};
  }

  // The first from column `col` of `part` on.
  Slice find_slice(int64_t block, int part, int64_t col, int64_t cols_before) const {
    for (; part < job_.gemm.part_count; ++part, col = 0) {
      const Range all = job_.gemm.columns_of(part, units_, job_.gemm.unit_width(config_->nr));
      col = std::max(col, all.first);
      if (col < all.end())
        return {block, block, part, {col, std::min(plan_.nc, all.end() - col)}, cols_before};
    }
    return first_slice(block + plan_.block_depth);
  }

  Slice first_slice(int64_t block) const { return find_slice(block, 0, 0, 0); }

  Slice slice_after(Slice slice) const {
    slice.at += plan_.kc;
    if (slice.at < std::min(slice.block + plan_.block_depth, plan_.depth)) return slice;
    const int64_t cols = (slice.cols.count + config_->nr - 1) & -config_->nr;
    return find_slice(slice.block, slice.part, slice.cols.end(), slice.cols_before + cols);
  }

  Range depth_of(const Slice& slice) const {
    return {slice.at, std::min(plan_.kc, plan_.depth - slice.at)};
  }

  const Source& b_of(const Slice& slice) const {
    return job_.shared_b ? *job_.shared_b : *job_.gemm.parts[slice.part].b;
  }

  int pack_a(Range rows, Range depth) const {
    return job_.a->pack({{a_, job_.a_row_bytes}, *config_, Side::A}, {batch_, rows, depth});
  }

  void pack_block(int64_t block) {
    a_summary_ = plan_.a == Packing::PerBlock
                     ? pack_a(rows_, {block, std::min(plan_.block_depth, plan_.depth - block)})
                     : job_.a->summary();
  }

  Target room_of_b(char* at) const {
    return {{at, config_->tile_row_bytes(), job_.panel_bytes}, *config_, Side::B};
  }

  // Goes on from `packed_depth_` to `depth`.
  void pack_b(char* to, const Slice& slice, int64_t depth) {
    if (depth == packed_depth_) return;
    const Patch patch{batch_, slice.cols, {slice.at + packed_depth_, depth - packed_depth_}};
    packed_summary_ =
        std::min(packed_summary_, b_of(slice).pack(room_of_b(to).from(0, packed_depth_), patch));
    packed_depth_ = depth;
  }

  // Returns the summary of the slice. If the packers fail on it, the rest of the task falls back.
  int prepare(const Slice& slice, Panel* panel) {
    const Source& b = b_of(slice);
    const Range depth = depth_of(slice);
    const bool is_in_place = Job::reads_in_place(plan_.b);
    if (!is_in_place) pack_b(b_, slice, depth.count);
    const int summary = is_in_place ? b.summary() : std::exchange(packed_summary_, kAnyValues);
    packed_depth_ = 0;
    if (config_->repacks_for_fallback() && !config_->suits(a_summary_, summary)) {
      config_ = config_->fallback;
      pack_block(slice.block);
      return prepare(slice, panel);
    }
    const Epilogue& epilogue = *job_.gemm.parts[slice.part].epilogue;
    Target room = room_of_b(b_);
    for (int64_t col = slice.cols.first; col < slice.cols.end();
         col += config_->nr, room.data += job_.panel_bytes, ++panel) {
      const Patch patch{batch_, {col, smaller(config_->nr, slice.cols.end() - col)}, depth};
      // Kernels read whole vectors, which a weight has and a plain matrix may not.
      const bool is_ragged =
          is_in_place && b.strided.data && !config_->fills_vectors(patch.lines.count);
      if (is_ragged) b.pack(room, patch);
      *panel = {is_in_place && !is_ragged ? b.in_place(Side::B, patch)
                                          : InPlace{room.data, room.row_bytes},
                patch.lines,
                depth.end() == plan_.depth ? epilogue.offset_of(patch.lines) : std::nullopt};
    }
    return summary;
  }

  Prefetch lookahead(const Slice& slice, const Slice& next, uint32_t calls) const {
    if (plan_.lookahead == Lookahead::NextSliceOfB && next.block < plan_.depth)
      return b_of(next).prefetch({batch_, next.cols, depth_of(next)}, calls);
    // The tiles themselves fetch the rows of an A that is read in place.
    const Range below{rows_.end(), std::min(rows_.count, job_.gemm.m - rows_.end())};
    if (plan_.lookahead == Lookahead::NextBlockOfA && plan_.a != Packing::Never &&
        below.count > 0 && slice.at == 0 && slice.cols_before == 0)
      return job_.a->prefetch({batch_, below, {0, plan_.depth}}, calls);
    return {};
  }

  GemmKernel kernel_for(int b_summary) const {
    const bool widens = config_->gemm_widening && plan_.b == Packing::Never;
    return widens ? config_->gemm_widening : config_->for_values(a_summary_, b_summary).gemm;
  }

  void multiply(const Slice& slice, const Slice& next) {
    const int b_summary = prepare(slice, panels_);
    const GemmConfig& config = *config_;
    const Epilogue& epilogue = *job_.gemm.parts[slice.part].epilogue;
    const Range depth = depth_of(slice);
    const int panel_count = (slice.cols.count + config.nr - 1) >> __builtin_ctz(config.nr);
    GemmKernel kernel = kernel_for(b_summary);
    Prefetch walk = lookahead(slice, next, tiles_.count * panel_count);

    const int64_t in_segment = slice.at & (config.segment - 1);
    const bool is_last = depth.end() == plan_.depth;
    const bool carries = job_.carries && (is_last || in_segment + depth.count == config.segment);
    const bool may_write =
        is_last && !job_.carries && !config.has_dense_accumulators && epilogue.only_adds_rows();
    const int64_t size = config.acc_bytes, row_bytes = config.tile_row_bytes();
    // Accumulators that are finished at once all take the first tile's place.
    const int64_t dense = slice.at == 0 && is_last ? 0 : row_bytes;
    const int64_t panel_acc_bytes = dense ? job_.acc_bytes(rows_.count, config.nr) : 0;
    char* const slice_acc =
        acc_ + (plan_.holds_all_depth() ? 0 : job_.acc_bytes(rows_.count, slice.cols_before));
    char* const out = epilogue.out.from(batch_, rows_.first, 0).data;
    const char* const bias =
        epilogue.scaling.beta.is_zero() ? nullptr : epilogue.self.from(batch_, rows_.first, 0).data;
    const int64_t out_stride = epilogue.out.row_stride * size,
                  bias_stride = epilogue.self.row_stride * size;
    const Source* const of_part = job_.gemm.parts[slice.part].a;
    InPlace a = of_part || Job::reads_in_place(plan_.a)
                    ? (of_part ? of_part : job_.a)->in_place(Side::A, {batch_, rows_, depth})
                    : InPlace{a_ + config.a_bytes(slice.at - slice.block), job_.a_row_bytes};

    for (int64_t tile = 0, row = 0; tile < tiles_.count; ++tile) {
      const Range rows{rows_.first + row, tiles_.height(tile)};
      if (plan_.a == Packing::Interleaved) {
        a.data = a_, a_summary_ = pack_a(rows, depth), kernel = kernel_for(b_summary);
        walk = job_.a->prefetch({batch_, {rows.end(), config.mr}, depth}, panel_count);
      }
      char* panel_acc = slice_acc;
      for (int i = 0; i < panel_count; ++i, panel_acc += panel_acc_bytes) {
        const auto& [b, cols, offset] = panels_[i];
        char* const acc = panel_acc + row * dense;
        Accumulators target{in_segment == 0 ? nullptr : acc, acc, row_bytes};
        const bool writes = may_write && offset && config.fills_vectors(cols.count);
        if (writes) {
          target = {target.earlier, out + row * out_stride + *offset * size, out_stride,
                    bias ? bias + row * bias_stride + cols.first * size : nullptr, bias_stride};
        } else if (offset) {
          epilogue.prefetch(batch_, rows, *offset, cols.count);
        }
        kernel(rows.count, cols.count, depth.count,
               {a.data, b.data, a.stride, b.stride, job_.gemm.run_length, b.col_bytes,
                in_floats_ ? in_floats_->of_tile(slice.part, rows, cols, slice.at) : nullptr},
               target, walk);
        if (carries) {
          config.carry(panel_acc + (rows_.count + 2 * row) * dense, acc, rows.count * row_bytes,
                       slice.at == in_segment, is_last);
        }
        if (is_last && !writes) epilogue.apply({batch_, rows, cols, acc, config.nr});
      }
      // The share of the next slice that the tiles above have fetched.
      if (plan_.b == Packing::Interleaved && next.block < plan_.depth)
        pack_b(next_b_, next, depth_of(next).count * row / rows_.count & -config.kr);
      row += rows.count, a.data += rows.count * a.stride;
    }
    if (is_last) job_.gemm.finish(slice.part, rows_, slice.cols);
    std::swap(b_, next_b_);
  }

  // A shallow slice holds all of k. Each row of tiles runs across it with little else between, and
  // is then finished at once.
  void sweep(const Slice& slice) {
    const GemmKernel kernel = kernel_for(prepare(slice, panels_));
    const GemmConfig& config = *config_;
    const Epilogue& epilogue = *job_.gemm.parts[slice.part].epilogue;
    const int64_t size = config.acc_bytes, depth = plan_.depth, nr = config.nr;
    const int64_t panel_count = ceil_div(slice.cols.count, nr), acc_cols = panel_count * nr;
    // Those before a ragged one are written directly.
    const int64_t written =
        epilogue.only_adds_rows() ? panel_count - !config.fills_vectors(slice.cols.count) : 0;
    const Range rest{slice.cols.first + written * nr, slice.cols.count - written * nr};
    const InPlace a = Job::reads_in_place(plan_.a)
                          ? job_.a->in_place(Side::A, {batch_, rows_, {0, depth}})
                          : InPlace{a_, job_.a_row_bytes};
    TileOperands operands{a.data, nullptr, a.stride, 0, job_.gemm.run_length};
    Accumulators direct{nullptr,
                        nullptr,
                        epilogue.out.row_stride * size,
                        nullptr,
                        epilogue.self.row_stride * size,
                        /*is_near=*/true};
    Accumulators kept{nullptr, nullptr, (acc_cols - written * nr) * size,
                      nullptr, 0,       /*is_near=*/true};
    const bool adds = !epilogue.scaling.beta.is_zero();
    Prefetch none;
    for (int64_t tile = 0, row = rows_.first; tile < tiles_.count; ++tile) {
      const int height = tiles_.height(tile);
      direct.to = epilogue.out.from(batch_, row, slice.cols.first).data, kept.to = acc_;
      if (adds) direct.bias = epilogue.self.from(batch_, row, slice.cols.first).data;
      for (int64_t i = 0; i < panel_count; ++i) {
        Accumulators& target = i < written ? direct : kept;
        operands.b = panels_[i].b.data, operands.b_stride = panels_[i].b.stride;
        kernel(height, panels_[i].cols.count, depth, operands, target, none);
        target.to += nr * size;
        if (target.bias) target.bias += nr * size;
      }
      if (rest.count > 0)
        epilogue.apply({batch_, {row, height}, rest, acc_, acc_cols - written * nr});
      row += height, operands.a += height * a.stride;
    }
    job_.gemm.finish(slice.part, rows_, slice.cols);
  }

  const Job& job_;
  const Plan& plan_;
  const GemmConfig* config_;
  const int64_t batch_;
  const Range rows_, units_;
  const RowTiles tiles_;
  char *a_, *b_, *next_b_, *acc_;
  union {  // which leaves them unset: a small task would notice
    Panel panels_[Plan::kMostSlicePanels];
  };
  std::optional<FloatGroups> in_floats_;
  int a_summary_ = kAnyValues;
  // Of the slice that is being packed.
  int64_t packed_depth_ = 0;
  int packed_summary_ = kAnyValues;
};

}  // namespace

void multiply_blocked(const Gemm& gemm, const GemmConfig& config, const GemmConfig* in_floats) {
  Job job(gemm, config, in_floats);
  const Plan& plan = job.plan;
  std::optional<SharedSource> a, b;
  if (plan.a == Packing::Once) job.a = &a.emplace(gemm, config, Side::A, plan.threads);
  if (plan.b == Packing::Once) job.shared_b = &b.emplace(gemm, config, Side::B, plan.threads);
  const int64_t a_bytes = a ? a->bytes() : 0,
                tasks = gemm.batches * plan.rows.parts * plan.cols.parts;
  const Scratch scratch(smaller(plan.threads, tasks), job.scratch_bytes(),
                        a_bytes + (b ? b->bytes() : 0));
  if (a) a->place_at(scratch.shared());
  if (b) b->place_at(scratch.shared() + a_bytes);
  // A worker takes a series of small tasks, so that each finds its input fetched. A shallow
  // plan's worker takes one part of the result, the same as the elementwise work around it does.
  const int64_t series = plan.is_shallow ? ceil_div(tasks, plan.threads)
                         : plan.lookahead == Lookahead::NextBlockOfA
                             ? larger(tasks / (plan.threads * tuning::kTasksPerThread), 1)
                             : 1;
  parallel_tasks(ceil_div(tasks, series), plan.threads, [&](int64_t index, int worker) {
    if (a) a->complete();
    if (b) b->complete();
    for (int64_t task = index * series; task < std::min(tasks, (index + 1) * series); ++task)
      BlockTask(job, task, scratch.of(worker)).run();
  });
}

}  // namespace myops::cpu
