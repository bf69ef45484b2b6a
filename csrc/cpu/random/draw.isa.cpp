#include "cpu/random/random.h"
#include "math/philox.h"

namespace myops::MYOPS_ISA {
namespace {

using U = Vec<uint64_t>;

// Leaves the bits for sizes and for angles in alternate vectors. Several counters in flight hide
// the latency of the multiplications.
void draw_bits(U* to, PhiloxStream stream, uint64_t first, int64_t blocks) {
  constexpr int kInFlight = kVectorRegisters == 32 ? 4 : 2;
  U block;
  for (int i = 0; i < kCount<U>; ++i) block[i] = first + i;
  for (int64_t done = 0; done < blocks; done += kInFlight * kCount<U>) {
    PhiloxWords<U> x[kInFlight];
    unroll<kInFlight>([&](auto i) MYOPS_LAMBDA {
      x[i] = philox_counter(stream, block);
      block += kCount<U>;
    });
    unroll<kPhiloxRounds * kInFlight>([&](auto step) MYOPS_LAMBDA {
      x[step % kInFlight] = philox_round(x[step % kInFlight], stream.key, step / kInFlight);
    });
    unroll<2 * kInFlight>([&](auto i) MYOPS_LAMBDA { store(to++, paired_words(x[i / 2], i % 2)); });
  }
}

template <class T>
void bits_to_normals(T* values, int64_t count, T mean, T std) {
  using V = Vec<T>;
  for (T* at = values; at < values + count; at += 2 * kCount<V>) {
    const Complex<V> z = normal_pair<V>(load<Bits<V>>(at), load<Bits<V>>(at + kCount<V>));
    const V x = mul_add(z.re, splat<V>(std), splat<V>(mean)),
            y = mul_add(z.im, splat<V>(std), splat<V>(mean));
    store(at, shuffle<ZipBlocks<kCount<V>, 0>>(x, y));
    store(at + kCount<V>, shuffle<ZipBlocks<kCount<V>, 1>>(x, y));
  }
}

}  // namespace

void draw_words(void* to, PhiloxStream stream, uint64_t first, int64_t blocks) {
  using W = Vec<uint32_t>;
  draw_bits(static_cast<U*>(to), stream, first, blocks);
  uint32_t* const words = static_cast<uint32_t*>(to);
  for (uint32_t* at = words; at < words + 4 * blocks; at += 2 * kCount<W>) {
    const W even = load<W>(at), odd = load<W>(at + kCount<W>);
    store(at, shuffle<ZipBlocks<kCount<W>, 0>>(even, odd));
    store(at + kCount<W>, shuffle<ZipBlocks<kCount<W>, 1>>(even, odd));
  }
}

void toss(uint32_t* words, int64_t count, const double* probabilities, bool is_constant,
          uint32_t one) {
  const auto last_hit = [](double p) {
    return static_cast<int32_t>(p * 0x1p31 + 0x1p52 - (0x1p52 + 1));
  };
  const int32_t fixed = last_hit(*probabilities);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t last = is_constant ? fixed : last_hit(probabilities[i]);
    words[i] = static_cast<int32_t>(words[i] >> 1) <= last ? one : 0;
  }
}

void draw_normals(void* to, DType dtype, PhiloxStream stream, uint64_t first, int64_t blocks,
                  double mean, double std) {
  draw_bits(static_cast<U*>(to), stream, first, blocks);
  if (dtype == DType::Float) {
    bits_to_normals<float>(static_cast<float*>(to), 4 * blocks, mean, std);
  } else {
    bits_to_normals<double>(static_cast<double*>(to), 2 * blocks, mean, std);
  }
}

}  // namespace myops::MYOPS_ISA
