// Writing results straight to memory, which saves reading the bytes that they replace.
#include "cpu/pointwise/kernels.h"
#include "math/simd/vec.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;

MYOPS_INLINE void stream(char* to, V v) {
#if defined(__AVX512F__)
  _mm512_stream_ps(reinterpret_cast<float*>(to), v);
#elif defined(__AVX2__)
  _mm256_stream_ps(reinterpret_cast<float*>(to), v);
#elif defined(__x86_64__)
  _mm_stream_ps(reinterpret_cast<float*>(to), v);
#else
  store(to, v);
#endif
}

}  // namespace

void stream_pieces(const MapKernel& kernel, int element_bytes, char* out, const void* const* inputs,
                   int arity, unsigned constants, int64_t pieces) {
  const void* from[kMaxInputs] = {};
  int64_t steps[kMaxInputs] = {};
  for (int i = 0; i < arity; ++i) {
    from[i] = inputs[i];
    steps[i] = constants >> i & 1 ? 0 : kStreamedPieceBytes;
  }
  const int64_t elements = kStreamedPieceBytes / element_bytes;
  constexpr int kVectors = kStreamedPieceBytes / kVectorBytes;
  for (; pieces > 0; --pieces, out += kStreamedPieceBytes) {
    V piece[kVectors];
    kernel.run(piece, from, constants, elements, kOneRow);
    unroll<kVectors>([&](auto i) MYOPS_LAMBDA { stream(out + i * kVectorBytes, piece[i]); });
    unroll<kMaxInputs>(
        [&](auto i) MYOPS_LAMBDA { from[i] = static_cast<const char*>(from[i]) + steps[i]; });
  }
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace myops::MYOPS_ISA
