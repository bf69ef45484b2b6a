// The GEMV driver: up to one or two tiles of rows, which reads each weight once from end to end.
// Memory bounds it, so the threads share out the panels.
#include "cpu/gemm/plan.h"
#include "cpu/gemm/shared_source.h"
#include "cpu/runtime/read_ahead.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// The accumulators of the widest call of any kernel, and their carried totals.
constexpr int64_t kMostAccumulatorBytes = 3 << 10;

struct Rows {
  const Gemm& gemm;
  const GemmConfig& config;
  InPlace a;
  int summary;

  // Whole panels go to the GEMV kernel if it takes this many rows, and the rest to the GEMM kernel.
  void multiply(int64_t batch, const Gemm::Part& part, Range cols) const {
    const GemmConfig& kernels = config.for_values(summary, part.b->summary());
    const int64_t width = config.panel_cols;
    int64_t col = cols.first;
    if (gemm.m <= config.gemv_rows || gemm.m > config.mr) {
      const int64_t end = config.format == Format::Floats ? cols.end() & -width : cols.end();
      // Calls of like widths, since each needs several streams.
      const int most = gemm.m == 1          ? config.gemv_cols_of_one_row
                       : gemm.m > config.mr ? config.nr
                                            : config.gemv_cols;
      const RowTiles calls(larger(ceil_div(end - col, width), 1), most / config.panel_cols);
      for (int64_t call = 0, count; col < end; ++call, col += count) {
        count = std::min(calls.height(call) * width, end - col);
        multiply(kernels, batch, part, {col, count}, /*is_gemv=*/true);
      }
    }
    for (; col < cols.end(); col += config.nr)
      multiply(kernels, batch, part, {col, smaller(config.nr, cols.end() - col)},
               /*is_gemv=*/false);
  }

  void multiply(const GemmConfig& kernels, int64_t batch, const Gemm::Part& part, Range cols,
                bool is_gemv) const {
    alignas(kLineBytes) char acc[3 * kMostAccumulatorBytes];
    const int64_t acc_stride = (cols.count + config.nr - 1) & -config.nr;
    const Accumulators target{nullptr, acc, acc_stride * config.acc_bytes};
    // Lanes that no kernel writes would else give the epilogue subnormals to work on.
    if (cols.count < acc_stride) std::fill_n(acc, gemm.m * target.to_stride, 0);
    if (const auto offset = part.epilogue->offset_of(cols))
      part.epilogue->prefetch(batch, {0, gemm.m}, *offset, cols.count);
    for (int64_t k = 0; k < gemm.k; k += config.segment) {
      const Patch patch{batch, cols, {k, std::min(config.segment, gemm.k - k)}};
      const InPlace b = part.b->in_place(Side::B, patch);
      TileOperands operands{
          a.data + config.a_bytes(k), b.data, a.stride, b.stride, gemm.run_length, b.col_bytes};
      if (is_gemv) {
        kernels.gemv(gemm.m, cols.count, patch.depth.count, operands, target);
      } else {
        Prefetch walk = tuning::stream_lead_bytes() ? part.b->prefetch(patch, 1) : Prefetch{};
        walk.line += tuning::stream_lead_bytes();
        for (int64_t row = 0; row < gemm.m; row += config.mr, operands.a += config.mr * a.stride) {
          (kernels.gemm_widening ? kernels.gemm_widening : kernels.gemm)(
              smaller(config.mr, gemm.m - row), cols.count, patch.depth.count, operands,
              {nullptr, acc + row * target.to_stride, target.to_stride}, walk);
        }
      }
      if (gemm.k > config.segment) {
        config.carry(acc + kMostAccumulatorBytes, acc, gemm.m * target.to_stride, k == 0,
                     patch.depth.end() == gemm.k);
      }
    }
    part.epilogue->apply({batch, {0, gemm.m}, cols, acc, acc_stride});
  }
};

}  // namespace

void multiply_gemv(const Gemm& gemm, const GemmConfig& config) {
  const int threads = gemm.threads(config);
  const int64_t width = gemm.unit_width(config.panel_cols), units = gemm.units(width);
  const int64_t parts = threads == 1 ? 1 : std::min(units, ceil_div(threads, gemm.batches));
  const Axis cols{units * width, width, units, parts, 0};
  const Matrices& strided = gemm.a->strided;
  const bool is_in_place = gemm.a->is_quantized() || (strided.data && strided.col_stride == 1 &&
                                                      config.conversion == Conversion::None);
  std::optional<SharedSource> shared;
  if (!is_in_place && parts > 1 && is_better_shared(gemm, config, Side::A, parts - 1, threads))
    shared.emplace(gemm, config, Side::A, threads);
  const int64_t row_bytes = config.a_row_bytes(gemm.k);
  const Scratch scratch(threads, gemm.m * row_bytes, shared ? shared->bytes() : 0);
  if (shared) shared->place_at(scratch.shared());
  std::optional<ReadAhead::Shares> shares;
  if (ReadAhead* const read_ahead = current_read_ahead();
      read_ahead && gemm.batches == 1 && parts > 1)
    shares.emplace(*read_ahead, units, parts);
  parallel_tasks(gemm.batches * parts, threads, [&](int64_t task, int worker) {
    const int64_t batch = gemm.batches == 1 ? 0 : task / parts;
    const Patch all{batch, {0, gemm.m}, {0, gemm.k}};
    const Range share = shares ? shares->claim(worker) : cols.share(task - batch * parts);
    ReadAhead::Trail* const trail = shares && worker ? &shares->start_on(worker) : nullptr;
    Rows rows{gemm, config, {}, kAnyValues};
    const Source* held = nullptr;
    if (shared) shared->complete();
    for (int i = 0; i < gemm.part_count; ++i) {
      const Range columns = gemm.columns_of(i, share, width);
      if (columns.count <= 0) continue;
      const Source* const a = gemm.parts[i].a ? gemm.parts[i].a : gemm.a;
      if (a == gemm.a ? is_in_place || shared : a->is_quantized()) {
        const Source& ready = shared && a == gemm.a ? *shared : *a;
        rows.a = ready.in_place(Side::A, all), rows.summary = ready.summary();
      } else if (a != held) {
        rows.a = {scratch.of(worker), row_bytes};
        rows.summary = a->pack({{scratch.of(worker), row_bytes}, config, Side::A}, all);
      }
      held = a;
      if (trail) {
        const InPlace b = gemm.parts[i].b->in_place(Side::B, {batch, columns, all.depth});
        trail->note(b.data, columns.count * b.col_bytes);
      }
      rows.multiply(batch, gemm.parts[i], columns);
      gemm.finish(i, all.lines, columns);
    }
  });
  if (shares) shares->learn(gemm.packed_bytes(config, Side::B), has_waited());
}

}  // namespace myops::cpu
