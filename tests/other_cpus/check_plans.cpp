// Runs the jobs' shapes through the real drivers for 1 to 192 threads, with kernels that only
// count.
#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "cpu/attention/attention.h"
#include "cpu/attention/kernels.h"
#include "cpu/conv/convolution.h"
#include "cpu/conv/depthwise.h"
#include "cpu/conv/im2col_source.h"
#include "cpu/conv/winograd.h"
#include "cpu/epilogue/epilogue.h"
#include "cpu/formats/format.h"
#include "cpu/gemm/gemm.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"
#include "float_checks.h"

namespace {

constexpr int kMostThreads = 192;
constexpr int64_t kMostScratchBytes = 7 << 20;  // for each thread
// Of an element, in multiply-adds. Those are twice as quick with VNNI.
constexpr int kCopyCost = 8, kTransformCost = 2, kQuantizingCost = 64;

char* untouched(int64_t bytes) {
  return static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

constexpr int64_t kMemoryBytes = int64_t{1} << 30;
char *const memory = untouched(kMemoryBytes), *const scratch = untouched(2 * kMemoryBytes),
            *const shared = scratch + kMemoryBytes;

// In multiply-adds.
struct Counts {
  int threads;
  std::vector<double> loads = std::vector<double>(threads);
  int worker = 0;
  double products = 0, staged = 0, shared_packing = 0, scratch_bytes = 0;
  const char* kernel = "";

  void add(double work) { loads[worker] += work; }
  void multiply(double work, const char* name) { add(work), products += work, kernel = name; }
  // What goes to the stack is on its way to the next packer.
  void pack(const char* to, double work) {
    staged += work;
    if (to < scratch || to >= shared + kMemoryBytes) return;
    (to >= shared ? shared_packing : loads[worker]) += std::exchange(staged, 0);
  }
  double total() const { return std::accumulate(loads.begin(), loads.end(), shared_packing); }
  int active() const { return threads - std::count(loads.begin(), loads.end(), 0); }
} counts{1};

template <int Cost>
int count_packing(char* to, int64_t, const Matrices&, int64_t lines, int64_t depth) {
  counts.pack(to, 1.0 * Cost * lines * depth);
  return 127;  // which suits every row
}

template <bool IsPairs>
void count_gemm(int rows, int cols, int64_t depth, const TileOperands&, const Accumulators&,
                Prefetch&) {
  counts.multiply(1.0 * rows * cols * depth, IsPairs ? "pairs" : "other");
}

// Its time goes into reading the weight.
void count_gemv(int rows, int cols, int64_t depth, const TileOperands&, const Accumulators&) {
  counts.multiply(1.0 * rows * cols * depth, "gemv");
  counts.add(kCopyCost * cols * depth);
}

void count_im2col(const PackedBlock& to, const Im2col&, Range pixels, Range depth) {
  counts.pack(to.data, kCopyCost * pixels.count * depth.count);
}

template <bool Stages>
void count_segment(const Queries& run, int64_t first, bool, char*, char*) {
  const double values =
      2.0 * smaller(run.relay ? kKeyBlock : kKeySegment, run.job.keys - first) * run.job.size;
  counts.multiply(run.count * values, "attention");
  if (Stages) counts.add(kCopyCost * values);
}

constexpr auto kNothing = [](auto...) {};
constexpr Im2colKernels kCountingIm2col{count_im2col, count_im2col};
constexpr WinogradKernels kCountingWinograd{
    2,
    [](const Positions&, const float* const (&)[9], int64_t, int64_t channels, int64_t filters) {
      counts.add(16.0 * kTransformCost * channels * filters);
    },
    [](const Positions&, const TileLine& line) {
      counts.add(16.0 * kTransformCost * line.tiles * line.channels);
    },
    [](float*, int64_t, int, int64_t, const Positions&, int64_t) { return true; }};
const GemmConfig* counting_rows[256];

}  // namespace

namespace myops {

#define MYOPS_COUNTING_KERNELS(isa)                                                            \
  namespace isa {                                                                              \
  StoreKernel store_kernel(DType, DType, int) {                                                \
    return [](const Scaling&, const Matrices&, const Matrices&, const void*, int64_t, int64_t, \
              int64_t) {};                                                                     \
  }                                                                                            \
  PostOpsKernel post_ops_kernel(DType, const PostOps&, bool) {                                 \
    return [](const PostOps&, const Matrices&, const Tile&) {};                                \
  }                                                                                            \
  const WinogradKernels* winograd_kernels(int) {                                               \
    return &kCountingWinograd;                                                                 \
  }                                                                                            \
  CopyKernel copy_kernel(int) {                                                                \
    return kNothing;                                                                           \
  }                                                                                            \
  const Im2colKernels* im2col_kernels(DType) {                                                 \
    return &kCountingIm2col;                                                                   \
  }                                                                                            \
  DepthwiseKernel depthwise_kernel(DType, const Slide&, const Slide&) {                        \
    return [](const DepthwiseBand& band, Prefetch(&)[2]) {                                     \
      counts.multiply(1.0 * band.high.pixels * band.high.taps * band.wide.pixels *             \
                          band.wide.taps * band.channels,                                      \
                      "depthwise");                                                            \
    };                                                                                         \
  }                                                                                            \
  SegmentKernel kernel_by_panels(DType) {                                                      \
    return {count_segment<true>, [](int64_t, int64_t) { return int64_t{0}; }};                 \
  }                                                                                            \
  SegmentKernel kernel_by_rows(DType) {                                                        \
    return {count_segment<false>, [](int64_t, int64_t) { return int64_t{0}; }};                \
  }                                                                                            \
  TotalKernels total_kernels(DType) {                                                          \
    return {kNothing, kNothing, kNothing, [](const Queries&, const char*) { return false; }};  \
  }                                                                                            \
  }

MYOPS_COUNTING_KERNELS(avx2)
MYOPS_COUNTING_KERNELS(avx512)

namespace cpu {

extern const ConfigList kRealTable[];
const ConfigList kConfigTable[] = {counting_rows, nullptr};

int threads_for(double work, double work_per_thread) {
  return work < 2 * work_per_thread ? 1 : std::min<double>(counts.threads, work / work_per_thread);
}

// Each task goes to the worker that would be free first.
void run_tasks(int64_t tasks, int threads, Task run, const void* context) {
  for (int64_t task = 0; task < tasks; ++task) {
    const auto loads = counts.loads.begin();
    counts.worker = task < threads ? task : std::min_element(loads, loads + threads) - loads;
    run(context, task, counts.worker);
  }
}

ReadAhead* current_read_ahead() {
  return nullptr;
}

bool has_waited() {
  return false;
}

Scratch::Scratch(int, int64_t bytes_each, int64_t shared_bytes, Level) {
  static std::vector<char*> blocks(1 + kMostThreads, scratch);
  blocks[0] = ::shared, blocks_ = blocks.data();
  counts.scratch_bytes =
      std::max<double>(counts.scratch_bytes, bytes_each + shared_bytes / counts.threads);
}

}  // namespace cpu
}  // namespace myops

namespace {

void make_rows_count() {
  const GemmConfig** next = counting_rows;
  for (const cpu::ConfigList* list = cpu::kRealTable; *list; ++list) {
    for (cpu::ConfigList row = *list; *row; ++row) {
      GemmConfig& config = *new GemmConfig(**row);
      const bool is_floats = config.format == Format::Floats, is_pairs = config.kr == 2;
      config.pack_a = is_floats || config.format == Format::Int16 ? count_packing<kCopyCost>
                      : config.needs & cpu::kByteDot ? count_packing<2 * kQuantizingCost>
                                                     : count_packing<kQuantizingCost>;
      if (config.pack_b) config.pack_b = count_packing<kCopyCost>;
      config.gemm = is_pairs ? count_gemm<true> : count_gemm<false>;
      if (config.gemm_widening) config.gemm_widening = config.gemm;
      if (config.gemm_indirect_a) config.gemm_indirect_a = config.gemm_indirect_b = config.gemm;
      if (config.gemv) config.gemv = count_gemv;
      config.carry = kNothing, config.fallback = nullptr;
      *next++ = &config;
    }
  }
}

struct Job {
  std::string name;
  double products;  // that it must make
  double grain;     // the least work worth a thread: about 5 microseconds, and a whole tile
  std::function<void()> run;
  double direct_products = 0;  // that Winograd stands for
};

double most_repeated = 0, least_active = 1, longest = 0;

void check(const Job& job) {
  double alone = 0;
  for (int threads = 1; threads <= kMostThreads; threads += threads < 16         ? 1
                                                            : job.products > 1e8 ? 11
                                                                                 : 1) {
    counts = {threads};
    job.run();
    if (threads == 1) alone = counts.total();
    // Winograd's tasks repeat transforms, so it is held to the time of the sums that it replaces.
    if (job.direct_products) alone = job.direct_products;
    const double repeated = counts.total() / alone;
    const double enough = std::clamp(std::floor(job.products / job.grain), 1.0, 1.0 * threads);
    const double active = counts.active() / enough;
    const double slowest = *std::max_element(counts.loads.begin(), counts.loads.end()) /
                           ((job.direct_products ? alone : counts.total()) / enough);
    most_repeated = std::max(most_repeated, repeated),
    least_active = std::min(least_active, active);
    longest = std::max(longest, slowest);
    // Tasks are rectangles of whole tiles, so the last of them may go round twice.
    const bool is_good = counts.products == job.products && repeated < 1.2 && active > 0.5 &&
                         slowest <= 2 && counts.scratch_bytes <= kMostScratchBytes;
    if (!is_good) {
      std::printf(
          "%s, %d threads: %.2f of the products, %.2f times the work, %d of %.0f threads, %.2f "
          "times an even share, %.0f bytes\n",
          job.name.c_str(), threads, counts.products / job.products, repeated, counts.active(),
          enough, slowest, counts.scratch_bytes);
    }
    expect(is_good, "a plan");
  }
}

std::string name_of(std::string kind, std::initializer_list<int64_t> sizes) {
  for (int64_t size : sizes) kind += " " + std::to_string(size);
  return kind;
}

Matrices rows_of(DType dtype, int64_t cols) {
  return {memory, dtype, false, 0, cols, 1};
}

double grain_of(const GemmConfig& config, int64_t m, int64_t k) {
  return std::max<double>(config.speedup << 18, smaller(m, config.mr) * config.nr * k);
}

void check_linear(Format format, DType dtype, int64_t m, int64_t n, int64_t k, int count = 1,
                  bool is_gated = false) {
  Linear layer{rows_of(dtype, n), cpu::traits_of(format).lay_out(dtype, n, k), {}};
  layer.weight.data = memory;
  const std::vector<Linear> layers(count, layer);
  check({name_of("linear", {int(format), int(dtype), m, n, k, count}), 1.0 * m * n * k * count,
         grain_of(cpu::config_for(layer.weight, dtype), m, k * (1 + is_gated)),
         [&] { cpu::multiply(Linears{rows_of(dtype, k), m, layers.data(), count, is_gated}); }});
}

void check_scratch_of_deep_layer(Format format, DType dtype) {
  constexpr int64_t kDepth = 30'000'000;
  Linear layer{rows_of(dtype, 64), cpu::traits_of(format).lay_out(dtype, 64, kDepth), {}};
  layer.weight.data = memory;
  for (int64_t m : {1, 7}) {
    counts = {4};
    cpu::multiply(Linears{rows_of(dtype, kDepth), m, &layer, 1, false});
    expect(counts.scratch_bytes <= kMostScratchBytes, "a deep layer's scratch",
           counts.scratch_bytes);
  }
}

void check_product(DType dtype, int64_t m, int64_t n, int64_t k, bool is_transposed) {
  const Matrices b = is_transposed ? rows_of(dtype, k).transposed() : rows_of(dtype, n);
  const Product product{
      rows_of(dtype, n), rows_of(dtype, n), rows_of(dtype, k), b, 1, 1, m, n, k, kOne, {}};
  check({name_of("product", {int(dtype), m, n, k, is_transposed}), 1.0 * m * n * k,
         grain_of(*cpu::fastest_config(dtype), m, k), [&] { cpu::multiply(product); }});
}

void check_convolution(bool is_packed, DType dtype, bool is_last, std::array<int64_t, 6> shape) {
  const auto [channels, filters, side, taps, stride, groups] = shape;
  const auto volume = [](int64_t count, int64_t depth, int64_t size, bool has_channels_last) {
    const int64_t pixel = has_channels_last ? depth : 1;
    return Volume{
        memory,
        {count, depth, 1, size, size},
        {depth * size * size, has_channels_last ? 1 : size * size, 0, size * pixel, pixel}};
  };
  const int64_t results = (side - 1) / stride + 1, k = channels / groups * taps * taps;
  const Window window{stride, taps / 2, 1};
  Convolution job{{dtype,
                   volume(1, channels, side, is_last),
                   volume(filters, channels / groups, taps, is_last || is_packed),
                   volume(1, filters, results, is_last),
                   {{}, window, window},
                   groups}};
  Weight weight = cpu::traits_of(Format::Floats).lay_out(dtype, filters, k);
  weight.data = memory;
  if (is_packed) job.packed = &weight, job.order = SumOrder::Fixed;
  const GemmConfig& config = *cpu::fastest_config(dtype);
  const bool is_winograd = taps == 3 && stride == 1 && groups == 1;
  const double products = is_winograd ? 16 * ceil_div(results, 2) * ceil_div(results, 2) * channels
                                      : results * results * k;
  check({name_of("convolution",
                 {is_packed, int(dtype), is_last, channels, filters, side, taps, groups}),
         products * filters, grain_of(config, config.mr, k), [&] { cpu::convolve(job); },
         is_winograd * 1.0 * results * results * filters * k});
  if (groups == 1 && k % 2 == 0 && !is_winograd)
    expect((counts.kernel == std::string("pairs")) == (config.kr == 2), "a convolution's kernel");
}

void check_attention(int64_t batches, int64_t key_heads, int64_t group, int64_t queries,
                     int64_t keys, int64_t size) {
  const Heads heads{memory, 0, 0, 0};
  const Attention job{DType::Float, batches, key_heads, group, queries, keys, size,
                      heads,        heads,   heads,     heads, heads,   {},   1};
  // A panel of queries, or a few with a block of keys.
  const int64_t rows = group * queries;
  const double grain =
      2.0 * size *
      (rows <= kMostFewQueries ? rows * kKeyBlock : smaller(rows, kWidestPanel) * keys);
  check({name_of("attention", {batches, key_heads, group, queries, keys}),
         2.0 * batches * key_heads * rows * keys * size,
         std::max(grain, rows <= kMostFewQueries ? 0x1p16 : 0x1p18), [&] { cpu::attend(job); }});
}

void check_jobs() {
  using P = std::pair<Format, DType>;
  for (const auto& [format, dtype] :
       {P{Format::Floats, DType::Float}, P{Format::Floats, DType::BFloat16},
        P{Format::Int16, DType::Float}, P{Format::Int8, DType::Float},
        P{Format::Int4, DType::Float}}) {
    for (int64_t m : {1, 4, 16, 32, 257, 512}) {
      // MiniLM, BERT and SmolLM2.
      for (const auto& [width, hidden] : {std::pair(384, 1536), {768, 3072}, {576, 1536}}) {
        check_linear(format, dtype, m, width, width), check_linear(format, dtype, m, width, hidden);
        check_linear(format, dtype, m, hidden, width),
            check_linear(format, dtype, m, width, width, 3);
      }
      check_linear(format, dtype, m, 1536, 576, 2, /*is_gated=*/true);
    }
    check_linear(format, dtype, 1, 49152, 576), check_linear(format, dtype, 4096, 384, 384);
    check_scratch_of_deep_layer(format, dtype);
  }
  for (DType dtype : {DType::Float, DType::BFloat16}) {
    for (bool flag : {false, true}) {
      check_product(dtype, 512, 768, 3072, flag), check_product(dtype, 512, 1536, 384, flag);
      check_product(dtype, 32, 3072, 768, flag), check_product(dtype, 384, 384, 512, flag);
      // ResNet-50, and a depthwise layer of MobileNetV3.
      for (const std::array<int64_t, 6>& shape : {std::array<int64_t, 6>{3, 64, 224, 7, 2, 1},
                                                  {64, 64, 56, 3, 1, 1},
                                                  {64, 256, 56, 1, 1, 1},
                                                  {256, 256, 14, 3, 1, 1},
                                                  {1024, 256, 14, 1, 1, 1},
                                                  {512, 512, 7, 3, 1, 1},
                                                  {672, 672, 14, 5, 1, 672}}) {
        for (bool is_packed : {false, true}) check_convolution(is_packed, dtype, flag, shape);
      }
    }
  }
  for (int64_t keys : {256, 512, 2048})
    check_attention(1, 3, 3, 1, keys, 64), check_attention(8, 3, 3, 1, keys, 64);
  check_attention(1, 3, 3, 256, 256, 64), check_attention(1, 6, 1, 1500, 1500, 64);
  check_attention(1, 12, 1, 32, 32, 64), check_attention(32, 12, 1, 64, 64, 32);
}

}  // namespace

int main() {
  using namespace cpu;
  make_rows_count();
  constexpr Features kZen3 = kSse2 | kAvx2, kIceLake = kZen3 | kAvx512 | kAvx512Vnni,
                     kZen4 = kIceLake | kAvx512Bf16;
  for (const CpuInfo& info :
       {CpuInfo{kZen3, kZen3}, CpuInfo{kIceLake, kIceLake, 48 << 10, 1280 << 10},
        CpuInfo{kZen4, kZen4, 32 << 10, 1 << 20}}) {
    this_cpu = info;
    check_jobs();
  }
  std::printf(
      "plans: %d checked; at most %.2f times the work, at least %.2f of the threads, at most %.2f "
      "times an even share\n",
      checks, most_repeated, least_active, longest);
}
