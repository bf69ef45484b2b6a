// Runs a grid one block at a time. Each thread runs as far as it can before the next one starts, so
// a missing barrier shows in at least one of the two orders.
#include <cuda_runtime.h>
#include <ucontext.h>

#include <memory>
#include <mutex>
#include <vector>

dim3 threadIdx, blockIdx;
char* dynamic_shared_memory;

namespace emulation {

bool is_reversed = false;
int64_t launches = 0;

namespace {

constexpr unsigned kMostThreads = 1024, kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;

struct Barrier {
  unsigned arrived = 0, generation = 0;

  void release_if(bool is_complete) {
    if (!is_complete) return;
    arrived = 0;
    ++generation;
  }
};

// A fibre runs one thread after another until one of them has to wait.
struct Fibre {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  bool is_done;
  const Barrier* awaited;
  unsigned generation;
};

struct Block {
  const std::function<void()>* body;
  unsigned threads, started = 0, finished = 0;
  Barrier whole = {}, warps[kMostThreads / kWarp] = {};
};

Block block;
uint64_t offers[2][kMostThreads];  // a thread may be one exchange ahead of its warp
ucontext_t scheduler;
Fibre* running;

void run_threads() {
  while (block.started < block.threads) {
    const unsigned next = block.started++;
    threadIdx = dim3(is_reversed ? block.threads - 1 - next : next, 0, 0);
    (*block.body)();
    ++block.finished;
  }
  running->is_done = true;
}

void wait_at(Barrier& barrier, unsigned expected) {
  const dim3 own = threadIdx;
  running->awaited = &barrier;
  running->generation = barrier.generation;
  barrier.release_if(++barrier.arrived == expected);
  swapcontext(&running->context, &scheduler);
  threadIdx = own;
}

void resume(Fibre& fibre) {
  running = &fibre;
  swapcontext(&scheduler, &fibre.context);
}

cudaError_t run_block() {
  static std::vector<std::unique_ptr<Fibre>> fibres;
  size_t used = 0;
  while (block.started < block.threads) {
    if (used == fibres.size()) fibres.push_back(std::make_unique<Fibre>());
    Fibre& fibre = *fibres[used++];
    fibre.is_done = false;
    getcontext(&fibre.context);
    fibre.context.uc_stack = {fibre.stack.get(), 0, kStackBytes};
    fibre.context.uc_link = &scheduler;
    makecontext(&fibre.context, run_threads, 0);
    resume(fibre);
  }
  while (block.finished < block.threads) {
    bool has_moved = false;
    for (size_t i = 0; i < used; ++i) {
      Fibre& fibre = *fibres[i];
      if (fibre.is_done || fibre.awaited->generation == fibre.generation) continue;
      resume(fibre);
      has_moved = true;
    }
    if (!has_moved) return "some threads never reach a barrier or a shuffle that others wait at";
  }
  return cudaSuccess;
}

}  // namespace

uint64_t exchange(uint64_t offered, int flipped) {
  Barrier& warp = block.warps[threadIdx.x / kWarp];
  uint64_t* const round = offers[warp.generation % 2];
  round[threadIdx.x] = offered;
  wait_at(warp, kWarp);
  return round[threadIdx.x ^ flipped];
}

cudaError_t run_grid(const std::function<void()>& thread, dim3 grid, dim3 threads,
                     size_t parameter_bytes, size_t shared_bytes) {
  if (grid.y * grid.z * threads.y * threads.z != 1)
    return "only one-dimensional launches are emulated";
  if (grid.x == 0 || grid.x > INT32_MAX) return "invalid grid size";
  if (threads.x == 0 || threads.x > kMostThreads) return "invalid block size";
  if (shared_bytes > 48 << 10) return "too much shared memory";
  if (parameter_bytes > 4096) return "too large kernel parameters";
  static std::mutex one_grid_at_a_time;
  const std::lock_guard lock(one_grid_at_a_time);
  ++launches;
  for (unsigned i = 0; i < grid.x; ++i) {
    // Exactly as large as asked for, and full of NaNs.
    std::vector<char> shared(shared_bytes, -1);
    dynamic_shared_memory = shared.data();
    blockIdx = dim3(is_reversed ? grid.x - 1 - i : i, 0, 0);
    block = {&thread, threads.x};
    if (const cudaError_t error = run_block()) return error;
  }
  return cudaSuccess;
}

}  // namespace emulation

void __syncthreads() {
  emulation::wait_at(emulation::block.whole, emulation::block.threads);
}
