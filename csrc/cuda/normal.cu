// `normal_`: a thread per Philox block.
#include "cuda/pointwise/access.cuh"
#include "math/philox.h"

namespace myops::cuda {
namespace {

struct Draw {
  DeviceOperand out;
  PhiloxState state;
  double mean, std;
  int64_t count;
  bool is_packed;  // contiguous and aligned
  int dims;
  int64_t sizes[kMaxDims], strides[kMaxDims];
};

template <class T>
MYOPS_KERNEL draw(const __grid_constant__ Draw p) {
  using C = Computed<T>;
  using L = Real<C>;
  constexpr int N = kWidestAccess / sizeof(C), kPairs = kWidestAccess / sizeof(L) / 2;
  const int64_t first = thread_index() * N;
  if (first >= p.count) return;
  const bool is_captured = p.state.captured_key != nullptr;
  const PhiloxStream stream{
      is_captured ? *p.state.captured_key : p.state.key,
      (p.state.offset + (is_captured ? *p.state.captured_offset : 0)) / kWordsPerFill};
  PhiloxWords<uint64_t> words = philox_counter<uint64_t>(stream, thread_index());
#pragma unroll
  for (int round = 0; round < kPhiloxRounds; ++round)
    words = philox_round(words, stream.key, round);

  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < kPairs; ++i) {
    const Complex<L> z =
        normal_pair<L>(paired_words(words, 0) >> 32 * i, paired_words(words, 1) >> 32 * i);
    const Complex<L> pair{mul_add<L>(z.re, p.std, p.mean), mul_add<L>(z.im, p.std, p.mean)};
    if constexpr (kIsComplex<T>) {
      pack.values[i] = view_bits(p.out).applied_to(pair);
    } else {
      pack.values[2 * i] = converted<T>(view_bits(p.out).applied_to(pair.re));
      pack.values[2 * i + 1] = converted<T>(view_bits(p.out).applied_to(pair.im));
    }
  }
  if (p.is_packed && first + N <= p.count) {
    reinterpret_cast<Pack<T, N>*>(p.out.data)[thread_index()] = pack;
    return;
  }
#pragma unroll
  for (int i = 0; i < N; ++i) {
    int64_t index = first + i, offset = 0;
    if (index >= p.count) return;
    for (int d = 0; d < p.dims; index /= p.sizes[d++]) offset += index % p.sizes[d] * p.strides[d];
    *reinterpret_cast<T*>(p.out.data + offset) = pack.values[i];
  }
}

}  // namespace

void fill_normal(const NormalFill& job, PhiloxState state, Queue& queue) {
  const Pointwise& target = job.target;
  const Operand& out = target.out;
  const bool is_packed = target.dims == 1 && out.strides[0] == element_size(out.dtype) &&
                         is_aligned(out.data, kWidestAccess);
  Draw p{{out.data, out.dtype, out.conj, out.neg, false, {}},
         state,
         job.mean,
         job.std,
         target.numel(),
         is_packed,
         target.dims,
         {},
         {}};
  for (int d = 0; d < target.dims; ++d) {
    p.sizes[d] = target.sizes[d];
    p.strides[d] = out.strides[d];
  }
  visit(out.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (!std::is_integral_v<T>)
      launch(draw<T>, ceil_div(p.count * sizeof(Computed<T>), kWidestAccess * kBlockThreads), queue,
             p);
  });
}

}  // namespace myops::cuda
