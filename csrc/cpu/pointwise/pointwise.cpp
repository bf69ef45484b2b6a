// The elementwise driver. Operands that are contiguous in the kernel's dtype are used where they
// lie; the others pass through cache-sized buffers, a tile at a time.
#include "cpu/pointwise/pointwise.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>

#include "cpu/pointwise/staging.h"
#include "cpu/pointwise/tables.h"
#include "cpu/pointwise/tiling.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"
#include "cpu/runtime/subnormals.h"

namespace myops::cpu {
namespace {

constexpr int64_t kTileBytes = 8 << 10;
constexpr int64_t kStackBytes = 4 << 10;  // spares a small job the thread-local pool
constexpr int64_t kUnstagedTileElements = 16 << 10;
constexpr int64_t kLeastRowBytes = 1 << 10;  // for a costly kernel's call per row
constexpr int64_t kTransposedRunBytes = 512;
constexpr int64_t kTransposedCols = 256;
constexpr int64_t kElementsPerThread = 32 << 10;
// Of all operands. Two such shares, which L2 delivers in some 4 µs, repay waking a thread.
constexpr int64_t kCheapBytesPerThread = 192 << 10;
constexpr int64_t kCostlyBytesPerThread = 16 << 10;  // some 3 µs, which is what waking one costs
constexpr int64_t kShortVectorsPerThread = 768;      // likewise
// Too little for a table or a second thread, even one that is awake.
constexpr int64_t kMostDirectElements = 2 << 10, kMostDirectBytes = kCheapBytesPerThread / 2;
constexpr int64_t kLeastStreamedBytes = 32 << 20, kCacheBytesPerThread = 4 << 20;

enum class Source : uint8_t { Constant, ConstantPerRow, InPlace, Staged };

// Cuts `size` into equal parts, as many for each thread.
int64_t even_part(int64_t size, int64_t most, int64_t granule, int threads = 1) {
  if (size <= most) return size;
  const int64_t parts = round_up(ceil_div(size, most), threads);
  return std::min(most, round_up(ceil_div(size, parts), granule));
}

// Of some twenty instructions.
bool is_short(Function function) {
  using F = Function;
  constexpr F kShort[] = {F::Rsqrt, F::Exp,   F::Exp2,    F::ExpOfMinusSize, F::Log,
                          F::Log2,  F::Log10, F::Sigmoid, F::Silu,           F::Gelu};
  return std::find(std::begin(kShort), std::end(kShort), function) != std::end(kShort);
}

class Plan {
 public:
  explicit Plan(Pointwise& job)
      : job_(job),
        dtype_(job.kernel_dtype()),
        size_(element_size(dtype_)),
        kernel_(tabulated(kernel_for(job.function, dtype_), job, dtype_)),
        threads_(job.ordered_writes ? 1 : threads_for(job.numel(), elements_per_thread())) {
    widest_ = std::max(size_, element_size(job.result));
    job.each_tensor(
        [&](Operand& operand) { widest_ = std::max(widest_, element_size(operand.dtype)); });
    const bool transposed = job.expose_transposition();
    by_rows_ = job.dims == 1 || is_long_enough(job.sizes[0]);
    cols_ = transposed ? even_part(job.sizes[0], kTransposedCols, 16) : job.sizes[0];
    choose_sources(transposed);
    if (transposed) {
      rows_ = even_part(
          job.sizes[1],
          std::max(kTransposedRunBytes / widest_, kTileBytes / widest_ / cols_ / 16 * 16), 16);
    } else {
      const int64_t share = round_up(ceil_div(job.numel(), threads_), 64);
      const int64_t capacity =
          staged_ > 0 ? kTileBytes / widest_ : std::min(kUnstagedTileElements, share);
      cols_ = even_part(cols_, capacity, 64, job.dims == 1 ? threads_ : 1);
      rows_ = job.dims == 1 ? 1 : even_part(job.sizes[1], capacity / cols_, 1, threads_);
    }
    rows_ = job.dims > 1 ? std::min(rows_, job.sizes[1]) : 1;
  }

  void run() const {
    const bool streams = is_worth_streaming();
    const int64_t bytes = (job_.arity + 3) * buffer_bytes();
    std::optional<Scratch> scratch;
    if (bytes > kStackBytes) scratch.emplace(threads_, bytes);
    parallel_ranges(TileWalk::count(job_, rows_, cols_), threads_, 1,
                    [&](int64_t begin, int64_t end, int worker) {
                      alignas(64) char little[kStackBytes];
                      run_tiles(begin, end, scratch ? scratch->of(worker) : little, streams);
                    });
  }

 private:
  int64_t elements_per_thread() const {
    if (kernel_.look_up) return kElementsPerThread / 2;
    // `lanes` counts two vectors.
    if (is_short(job_.function) && !is_complex(dtype_))
      return kShortVectorsPerThread * kernel_.lanes / 2;
    if (kernel_.costly) return kCostlyBytesPerThread / std::min(size_, 8);
    // Elements that are strided or converted take as long as wide ones.
    int64_t bytes = 0;
    job_.each_tensor([&](const Operand& operand) {
      const bool is_plain = operand.strides[0] <= size_ && operand.dtype == job_.compute;
      bytes += is_plain ? size_ : std::max(4, element_size(job_.compute));
    });
    return kCheapBytesPerThread / bytes;
  }

  bool is_long_enough(int64_t row) const {
    if (!kernel_.costly) return row >= kernel_.lanes;
    return row * size_ >= kLeastRowBytes / (row % kernel_.lanes == 0 ? 4 : 1);
  }

  bool is_converted(const Operand& input) const { return !input.is_stored_as(job_.compute); }

  bool is_usable_in_place(const Operand& operand) const {
    return operand.is_stored_as(dtype_) && operand.strides[0] == size_ &&
           (by_rows_ || operand.strides[1] == cols_ * size_);
  }

  void choose_sources(bool transposed) {
    for (int i = 0; i < job_.arity; ++i) {
      const Operand& input = job_.inputs[i];
      sources_[i] = input.data == nullptr                              ? Source::Constant
                    : by_rows_ && !transposed && input.strides[0] == 0 ? Source::ConstantPerRow
                    : is_usable_in_place(input)                        ? Source::InPlace
                                                                       : Source::Staged;
      if (sources_[i] <= Source::ConstantPerRow) constants_ |= 1u << i;
      staged_ += sources_[i] == Source::Staged ||
                 (sources_[i] == Source::ConstantPerRow && is_converted(input));
    }
    stages_out_ = job_.result != dtype_ || !is_usable_in_place(job_.out);
    staged_ += stages_out_;
    only_moves_ = job_.function == Function::Copy && !transposed && staged_ > 0 &&
                  job_.result == dtype_ && !job_.ordered_writes && job_.out.is_stored_as(dtype_) &&
                  job_.inputs[0].data && job_.inputs[0].is_stored_as(dtype_);
  }

  // If memory bounds the job, no cache can keep its result, and the result is not read anyway.
  bool is_worth_streaming() const {
    const auto is_result = [&](const Operand& input) { return input.data == job_.out.data; };
    return job_.sizes[0] * size_ >=
               std::max(kLeastStreamedBytes, threads_ * kCacheBytesPerThread) &&
           rows_ == 1 && staged_ == 0 && !kernel_.costly && !kernel_.look_up &&
           this_cpu.has_fast_streaming_stores() &&
           reinterpret_cast<uintptr_t>(job_.out.data) % size_ == 0 &&
           std::none_of(job_.inputs, job_.inputs + job_.arity, is_result);
  }

  // The odd number of lines keeps the buffers out of each other's cache sets.
  int64_t buffer_bytes() const {
    return staged_ > 0 ? round_up(rows_ * cols_ * widest_, 128) + 320 : 64;
  }

  void apply(Block out, const Block* blocks, int64_t rows, int64_t cols, bool streams) const {
    const void* inputs[kMaxInputs];
    MapRows each{rows, out.row_stride};
    bool are_joined = out.row_stride == cols * size_;
    for (int i = 0; i < job_.arity; ++i) {
      inputs[i] = blocks[i].data, each.strides[i] = blocks[i].row_stride;
      are_joined &= each.strides[i] == (constants_ >> i & 1 ? 0 : cols * size_);
    }
    if (streams)
      return stream_kernel(kernel_, size_, out.data, inputs, job_.arity, constants_, cols);
    run_kernel(kernel_, size_, out.data, inputs, job_.arity, constants_,
               are_joined ? rows * cols : cols, are_joined ? kOneRow : each);
  }

  void run_tiles(int64_t begin, int64_t end, char* scratch, bool streams) const {
    const auto buffer = [scratch, bytes = buffer_bytes()](int i) { return scratch + i * bytes; };
    const Spare spare{buffer(job_.arity + 1), buffer(job_.arity + 2)};

    Block blocks[kMaxInputs];
    const char* staged_from[kMaxInputs] = {};
    for (int i = 0; i < job_.arity; ++i) {
      if (sources_[i] != Source::Constant) continue;
      blocks[i] = {buffer(i), 0, 0};
      job_.inputs[i].constant.store_as(job_.compute, buffer(i));
    }

    TileWalk walk(job_, rows_, cols_, begin);
    for (int64_t tile = begin; tile < end; ++tile, walk.advance()) {
      const int64_t rows = walk.rows(), cols = walk.cols();
      if (only_moves_) {
        MYOPS_FOR_THIS_CPU(copy_kernel)(size_)(walk.block_of(job_.out),
                                               walk.block_of(job_.inputs[0]), rows, cols);
        continue;
      }
      for (int i = 0; i < job_.arity; ++i) {
        if (sources_[i] == Source::Constant) continue;
        blocks[i] = walk.block_of(job_.inputs[i]);
        if (sources_[i] == Source::ConstantPerRow && is_converted(job_.inputs[i])) {
          stage_in(buffer(i), job_.compute, job_.inputs[i],
                   {blocks[i].data, 0, blocks[i].row_stride}, 1, rows, spare);
          blocks[i] = {buffer(i), element_size(job_.compute), 0};
        }
        if (sources_[i] != Source::Staged) continue;
        // A broadcast operand often gives the same whole tile again.
        if (blocks[i].data != staged_from[i] || cols != cols_) {
          stage_in(buffer(i), dtype_, job_.inputs[i], blocks[i], rows, cols, spare);
          staged_from[i] = rows == rows_ && cols == cols_ ? blocks[i].data : nullptr;
        }
        blocks[i] = {buffer(i), cols * size_, size_};
      }
      const Block target = walk.block_of(job_.out);
      const Block out = stages_out_ ? Block{buffer(job_.arity), cols * size_, size_} : target;
      apply(out, blocks, rows, cols, streams);
      if (stages_out_)
        stage_out(job_.out, target, out.data, dtype_, job_.result, rows, cols, spare);
    }
  }

  Pointwise& job_;
  const DType dtype_;
  const int size_;
  const MapKernel kernel_;
  const int threads_;
  int widest_;
  bool by_rows_;
  int64_t rows_, cols_;
  Source sources_[kMaxInputs];
  unsigned constants_ = 0;
  int staged_ = 0;
  bool stages_out_;
  bool only_moves_;  // which needs no buffer between
};

// A short contiguous job in one dtype costs less than its plan would.
bool run_directly(const Pointwise& job) {
  if (job.dims != 1 ||
      job.sizes[0] * element_size(job.compute) * (job.arity + 1) >= kMostDirectBytes)
    return false;
  const DType dtype = job.result;
  const int size = element_size(dtype);
  const auto is_plain = [&](const Operand& operand) {
    return operand.is_stored_as(dtype) && operand.strides[0] == size;
  };
  if (!is_plain(job.out) || computed(dtype) != job.compute) return false;
  alignas(16) char values[kMaxInputs][16];
  const void* inputs[kMaxInputs];
  unsigned constants = 0;
  for (int i = 0; i < job.arity; ++i) {
    const Operand& input = job.inputs[i];
    if (input.data && !is_plain(input)) return false;
    inputs[i] = input.data ? input.data : values[i];
    if (input.data) continue;
    input.constant.store_as(job.compute, values[i]);
    constants |= 1u << i;
  }
  const MapKernel kernel = kernel_for(job.function, dtype);
  if (kernel.costly && job.sizes[0] >= kMostDirectElements) return false;
  run_kernel(kernel, size, job.out.data, inputs, job.arity, constants, job.sizes[0]);
  return true;
}

void run(Pointwise& job) {
  if (!run_directly(job)) Plan(job).run();
}

}  // namespace

void map(Pointwise& job) {
  // A subnormal residual decides these functions' normal results.
  const bool needs_subnormals = job.function == Function::Fmod ||
                                job.function == Function::Remainder ||
                                job.function == Function::DivFloor;
  if (!needs_subnormals) return run(job);
  const FlushMode gradual(false);
  run(job);
}

bool has_zero(Pointwise& job) {
  const int size = element_size(job.out.dtype);
  const bool contiguous = job.dims == 1 && job.out.strides[0] == size;
  if (contiguous && job.sizes[0] < 2 * kElementsPerThread)
    return MYOPS_FOR_THIS_CPU(contains_zero)(job.out.data, size, job.sizes[0]);
  const int64_t capacity = contiguous ? kUnstagedTileElements : kTileBytes / size;
  const int64_t cols = std::min(job.sizes[0], capacity), rows = capacity / cols;
  bool found = false;
  const auto scan = [&](int64_t begin, int64_t end, int) {
    alignas(64) char gathered[kTileBytes];
    TileWalk walk(job, rows, cols, begin);
    for (int64_t tile = begin; tile < end; ++tile, walk.advance()) {
      const Block block = walk.block_of(job.out);
      if (!contiguous)
        stage_in(gathered, job.out.dtype, job.out, block, walk.rows(), walk.cols(), {});
      if (MYOPS_FOR_THIS_CPU(contains_zero)(contiguous ? block.data : gathered, size,
                                            walk.rows() * walk.cols())) {
        return __atomic_store_n(&found, true, __ATOMIC_RELAXED);
      }
    }
  };
  parallel_ranges(TileWalk::count(job, rows, cols), threads_for(job.numel(), kElementsPerThread), 1,
                  scan);
  return found;
}

}  // namespace myops::cpu
