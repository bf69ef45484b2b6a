// Connects the CUDA kernels to torch's streams, allocator and generator.
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <ATen/cuda/tunable/Tunable.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include "cuda/jobs.h"
#include "ops/backends/backend.h"
#include "ops/backends/blas_settings.h"
#include "ops/backends/cublas.h"

namespace myops {
namespace {

class TorchQueue final : c10::cuda::CUDAGuard, public cuda::Queue {
 public:
  explicit TorchQueue(at::Device device)
      : CUDAGuard(device), Queue(c10::cuda::getCurrentCUDAStream().stream()) {}

  // The allocator reuses a freed block only after the work queued on its stream.
  char* scratch(int64_t bytes) override {
    try {
      blocks_.push_back(c10::cuda::CUDACachingAllocator::get()->allocate(bytes));
    } catch (const c10::OutOfMemoryError&) {
      throw std::bad_alloc();  // as on the CPU, where ATen may then do without
    }
    return static_cast<char*>(blocks_.back().get());
  }

  void check_gemm(const cuda::BlasCall& call) override { cublas_.check_gemm(call); }
  void gemm(const cuda::BlasCall& call) override { cublas_.gemm(call); }
  bool gemm_with_bias(const cuda::BlasCall& call, const char* bias) override {
    return cublas_.try_lt(call, bias);
  }
  bool may_split(DType dtype) const override { return allows_split_k(dtype); }

 private:
  std::vector<c10::DataPtr> blocks_;
  Cublas cublas_{*this};
};

template <class Job>
void run(void (*work)(Job&, cuda::Queue&), Job& job, at::Device device) {
  TorchQueue queue(device);
  work(job, queue);
}

class CudaBackend final : public Backend {
  at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                      at::Device device) const override {
    return strides.empty() ? at::detail::empty_cuda(sizes, type, device, std::nullopt)
                           : at::detail::empty_strided_cuda(sizes, strides, type, device);
  }

  void map(Pointwise& job, at::Device device) const override { run(cuda::map, job, device); }
  void map_rows(const RowJob& job, at::Device device) const override {
    run(cuda::map_rows, job, device);
  }
  void reduce(const Reduction& job, at::Device device) const override {
    run(cuda::reduce, job, device);
  }
  void multiply(const Product& job, at::Device device) const override {
    run(cuda::multiply, job, device);
  }
  void multiply_sparse(const SparseProduct& job, at::Device device) const override {
    run(cuda::multiply_sparse, job, device);
  }
  void join(const Join& job, at::Device device) const override { run(cuda::join, job, device); }

  void fill_normal(const NormalFill& job, const std::optional<at::Generator>& generator,
                   at::Device device) const override {
    TorchQueue queue(device);
    auto* source = at::get_generator_or_default<at::CUDAGeneratorImpl>(
        generator, at::cuda::detail::getDefaultCUDAGenerator(device.index()));
    std::unique_lock lock(source->mutex_);
    const at::PhiloxCudaState state = source->philox_cuda_state(cuda::kWordsPerFill);
    lock.unlock();
    cuda::fill_normal(job,
                      state.captured_ ? cuda::PhiloxState{0, state.offset_intragraph_,
                                                          state.seed_.ptr, state.offset_.ptr}
                                      : cuda::PhiloxState{state.seed_.val, state.offset_.val},
                      queue);
  }

  bool runs_on(at::Device device) const override {
    enum Answer : uint8_t { kUnknown, kYes, kNo };
    static std::atomic<Answer> answers[C10_COMPILE_TIME_MAX_GPUS];
    // A fake tensor may name a GPU that is not there.
    if (std::max<int>(device.index(), 0) >= c10::cuda::device_count()) return false;
    std::atomic<Answer>& answer =
        answers[device.has_index() ? device.index() : c10::cuda::current_device()];
    if (answer == kUnknown) {
      const c10::cuda::CUDAGuard guard(device);
      if (const auto runs = cuda::runs_on_current_device()) answer = *runs ? kYes : kNo;
    }
    return answer == kYes;
  }

  bool tunes_products() const override {
    return at::cuda::tunable::getTuningContext()->IsTunableOpEnabled();
  }
};

}  // namespace

const Backend* cuda_backend() {
  static const CudaBackend backend;
  return &backend;
}

}  // namespace myops
