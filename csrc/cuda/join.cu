// `cat`: each launch copies as many pieces as its parameters can describe.
#include <algorithm>

#include "cuda/launch.cuh"

namespace myops::cuda {
namespace {

constexpr int kBoxesPerLaunch = 42;
constexpr int kUnitsPerThread = 4, kUnitsPerBlock = kUnitsPerThread * kBlockThreads;

// A piece in units of `unit` bytes. Dimension 0 is the fastest.
struct Box {
  char *to, *from;
  int64_t sizes[3], to_strides[3], from_strides[3];
  int unit;
  uint32_t first_block;

  MYOPS_INLINE int64_t units() const { return sizes[0] * sizes[1] * sizes[2]; }
};

struct Boxes {
  Box boxes[kBoxesPerLaunch];
  int count;
};

template <int Bytes>
__device__ inline void copy_units(const Box& box) {
  using Unit =
      std::conditional_t<(Bytes < 4), Pack<uint8_t, Bytes>, Pack<uint32_t, (Bytes + 3) / 4>>;
  const int64_t first = int64_t{blockIdx.x - box.first_block} * kUnitsPerBlock + threadIdx.x,
                count = box.units();
  Unit units[kUnitsPerThread] = {};
  int64_t targets[kUnitsPerThread] = {};
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    const int64_t index = first + i * kBlockThreads;
    if (index >= count) continue;
    const int64_t line = index < box.sizes[0] ? 0 : index / box.sizes[0],
                  z = line < box.sizes[1] ? 0 : line / box.sizes[1];
    const int64_t x = index - line * box.sizes[0], y = line - z * box.sizes[1];
    units[i] = *reinterpret_cast<const Unit*>(box.from + x * box.from_strides[0] +
                                              y * box.from_strides[1] + z * box.from_strides[2]);
    targets[i] = x * box.to_strides[0] + y * box.to_strides[1] + z * box.to_strides[2];
  }
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    if (first + i * kBlockThreads < count) *reinterpret_cast<Unit*>(box.to + targets[i]) = units[i];
  }
}

MYOPS_KERNEL copy_boxes(const __grid_constant__ Boxes p) {
  int low = 0;
  for (int high = p.count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (p.boxes[middle].first_block <= blockIdx.x ? low : high) = middle;
  }
  const Box& box = p.boxes[low];
  // clang-format off
  switch (box.unit) {
    case 1: return copy_units<1>(box);
    case 2: return copy_units<2>(box);
    case 4: return copy_units<4>(box);
    case 8: return copy_units<8>(box);
    default: return copy_units<16>(box);
  }
  // clang-format on
}

// Merges the dimensions that both sides walk as one, and widens the unit as far as alignment
// allows.
Box box_of(const Join& job, const Piece& piece) {
  const int64_t sizes[] = {job.inner, piece.length, job.outer};
  const int64_t to[] = {job.out.inner, job.out.along, job.out.outer};
  const int64_t from[] = {piece.strides.inner, piece.strides.along, piece.strides.outer};
  Box box{piece.to, piece.from, {1, 1, 1}, {}, {}, job.element_bytes, 0};
  for (int d = 0, last = -1; d < 3; ++d) {
    if (sizes[d] == 1) continue;
    if (last < 0 || to[d] != box.to_strides[last] * box.sizes[last] ||
        from[d] != box.from_strides[last] * box.sizes[last]) {
      ++last;
      box.to_strides[last] = to[d];
      box.from_strides[last] = from[d];
    }
    box.sizes[last] *= sizes[d];
  }
  if (box.to_strides[0] != box.unit || box.from_strides[0] != box.unit) return box;
  const int64_t run = box.sizes[0] * box.unit;
  const uint64_t multiples = kWidestAccess | run | reinterpret_cast<uintptr_t>(box.to) |
                             reinterpret_cast<uintptr_t>(box.from) | box.to_strides[1] |
                             box.to_strides[2] | box.from_strides[1] | box.from_strides[2];
  box.to_strides[0] = box.from_strides[0] = box.unit = multiples & -multiples;
  box.sizes[0] = run / box.unit;
  return box;
}

}  // namespace

void join(const Join& job, Queue& queue) {
  for (size_t first = 0; first < job.pieces.size(); first += kBoxesPerLaunch) {
    Boxes p{};
    p.count = std::min<size_t>(kBoxesPerLaunch, job.pieces.size() - first);
    int64_t blocks = 0;
    for (int i = 0; i < p.count; ++i) {
      p.boxes[i] = box_of(job, job.pieces[first + i]);
      p.boxes[i].first_block = blocks;
      blocks += ceil_div(p.boxes[i].units(), kUnitsPerBlock);
    }
    launch(copy_boxes, blocks, queue, p);
  }
}

}  // namespace myops::cuda
