// The most that this machine can do: multiply-adds in registers, and plain reads.
#include <stdint.h>

#if defined(__AVX512F__)
enum { kBytes = 64 };
#elif defined(__AVX__)
enum { kBytes = 32 };
#else
enum { kBytes = 16 };
#endif

typedef float Floats __attribute__((vector_size(kBytes)));
typedef uint64_t Words __attribute__((vector_size(kBytes)));

volatile float sink;

void multiply_add(int64_t flops, int threads) {
  enum { kChains = 12 };  // hide the latency of two to four FMA units
#pragma omp parallel num_threads(threads)
  {
    Floats sums[kChains], one = (Floats){0} + (sink * 0 + 1);
    for (int i = 0; i < kChains; ++i) sums[i] = one * (float)i;
    for (int64_t left = flops / threads / (2 * kChains * kBytes / 4); left > 0; --left) {
#pragma GCC unroll 12
      for (int i = 0; i < kChains; ++i) sums[i] = sums[i] * one + one;
    }
    for (int i = 1; i < kChains; ++i) sums[0] += sums[i];
    sink = sums[0][0];
  }
}

// Each thread reads its share as `streams` parts side by side, prefetching `ahead` bytes on.
void read_all(const char* data, int64_t bytes, int threads, int streams, int ahead) {
  const int64_t part = bytes / threads / streams / 256 * 256;
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) {
    Words seen = {0};
    for (int64_t at = 0; at < part; at += 256) {
      for (int stream = 0; stream < streams; ++stream) {
        const char* from = data + (thread * streams + stream) * part + at;
#pragma GCC unroll 16
        for (int byte = 0; byte < 256; byte += kBytes) {
          if (ahead && byte % 64 == 0) __builtin_prefetch(from + byte + ahead, 0, 2);
          seen |= *(const Words*)(from + byte);
        }
      }
    }
    uint64_t all = 0;
    for (int lane = 0; lane < kBytes / 8; ++lane) all |= seen[lane];
    sink = all & 1;
  }
}
