// The gradient of a depthwise convolution's weight. A task is a chunk of bands in a block of
// channels.
#include <cstring>
#include <vector>

#include "cpu/conv/bands.h"
#include "cpu/conv/depthwise.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {

bool weight_gradient_depthwise(const WeightGradient& job) {
  const Im2col input = windows_of(job);
  if (!input.is_depthwise() || job.out.sizes[1] != job.groups || !can_stage(input)) return false;
  const DType acc_dtype = computed(job.dtype);
  const Bands bands = staged_bands(
      input, job.groups, job.input.strides[1] == 1 ? kMostBlockChannels : kLeastBlockChannels);
  const int64_t taps = input.taps(), size = element_size(acc_dtype), block = bands.block,
                count = bands.per_block();
  // Enough tasks for any number of threads, in a split that does not depend on it.
  const int64_t chunks = std::clamp<int64_t>(kRunsPerSegment / bands.blocks(), 1, count);
  const int64_t sum_bytes = taps * block * size, input_bytes = bands.input_pixels() * block * size;
  const int64_t total_bytes = taps * block * sizeof(double);
  std::vector<char> sums(bands.blocks() * chunks * sum_bytes);
  const int threads = depthwise_threads(input, job.groups);
  const Scratch scratch(
      threads, total_bytes + sum_bytes + input_bytes + bands.rows * bands.cols * block * size);
  parallel_tasks(bands.blocks() * chunks, threads, [&](int64_t task, int worker) {
    char *const totals = scratch.of(worker), *const acc = totals + total_bytes,
                *const x = acc + sum_bytes, *const gradient = x + input_bytes;
    std::memset(totals, 0, total_bytes + sum_bytes);
    const int64_t chunk = task % chunks, end = (chunk + 1) * count / chunks;
    for (int64_t index = chunk * count / chunks; index < end; ++index) {
      const Bands::Band band = bands.at(task / chunks, index);
      const Slide high = bands.high.part(band.rows), line = bands.wide.part(band.cols);
      if (band.channels.count < block)
        std::memset(x, 0, input_bytes + bands.rows * bands.cols * block * size);
      stage(x, block * size, job.input, job.dtype, band, high.read(), line.read());
      stage(gradient, block * size, job.out, job.dtype, band, band.rows, band.cols);
      MYOPS_FOR_THIS_CPU(add_depthwise_gradient)(
          acc_dtype, {x, gradient, line.read().count, high, line, block, acc});
      MYOPS_FOR_THIS_CPU(carry_to_doubles)(reinterpret_cast<double*>(totals), acc, acc_dtype,
                                           taps * block, index + 1 == end);
    }
    std::memcpy(sums.data() + task * sum_bytes, acc, sum_bytes);
  });
  const Epilogue epilogue({job.weight.data, job.dtype, false, 0, 1, taps}, {});
  for (int64_t i = 0; i < bands.blocks(); ++i) {
    char* const acc = sums.data() + i * chunks * sum_bytes;
    MYOPS_FOR_THIS_CPU(add_slabs)(acc_dtype, acc, acc, chunks, taps * block);
    epilogue.apply(
        {0, {0, taps}, {i * block, std::min(block, job.groups - i * block)}, acc, block});
  }
  return true;
}

}  // namespace myops::cpu
