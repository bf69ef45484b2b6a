// Connects the CUDA kernels to torch's streams, allocator, generator and cuBLAS handle.
#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <cublas_v2.h>

#include "cuda/jobs.h"
#include "ops/backends/backend.h"

namespace myops {
namespace {

void check_blas(cublasStatus_t status) {
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS,
              "myops: cuBLAS failed: ", cublasGetStatusString(status));
}

cudaDataType blas_type(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Half: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float: return CUDA_R_32F;
    case DType::Double: return CUDA_R_64F;
    case DType::ComplexFloat: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
  // clang-format on
}

cublasOperation_t blas_op(cuda::BlasOp op) {
  return op == cuda::BlasOp::Plain        ? CUBLAS_OP_N
         : op == cuda::BlasOp::Transposed ? CUBLAS_OP_T
                                          : CUBLAS_OP_C;
}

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

  void gemm(const cuda::BlasCall& call) override {
    const DType wide = computed(call.a.dtype);
    alignas(16) char alpha[16], beta[16];
    call.alpha.store_as(wide, alpha);
    call.beta.store_as(wide, beta);
    const cublasComputeType_t compute = wide == DType::Float || wide == DType::ComplexFloat
                                            ? CUBLAS_COMPUTE_32F
                                            : CUBLAS_COMPUTE_64F;
    const cuda::BlasMatrices &a = call.a, &b = call.b, &c = call.c;

    // torch has set the handle's stream, and its math mode to the TF32 setting.
    const cublasHandle_t handle = at::cuda::getCurrentCUDABlasHandle();
    cublasMath_t mode;
    check_blas(cublasGetMathMode(handle, &mode));
    check_blas(cublasSetMathMode(
        handle,
        static_cast<cublasMath_t>(mode | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)));
    const cublasStatus_t status =
        call.batches == 1
            ? cublasGemmEx(handle, blas_op(a.op), blas_op(b.op), call.m, call.n, call.k, alpha,
                           a.data, blas_type(a.dtype), a.leading, b.data, blas_type(b.dtype),
                           b.leading, beta, c.data, blas_type(c.dtype), c.leading, compute,
                           CUBLAS_GEMM_DEFAULT)
            : cublasGemmStridedBatchedEx(
                  handle, blas_op(a.op), blas_op(b.op), call.m, call.n, call.k, alpha, a.data,
                  blas_type(a.dtype), a.leading, a.batch_stride, b.data, blas_type(b.dtype),
                  b.leading, b.batch_stride, beta, c.data, blas_type(c.dtype), c.leading,
                  c.batch_stride, call.batches, compute, CUBLAS_GEMM_DEFAULT);
    check_blas(cublasSetMathMode(handle, mode));
    check_blas(status);
  }

 private:
  std::vector<c10::DataPtr> blocks_;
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
};

}  // namespace

const Backend* cuda_backend() {
  static const CudaBackend backend;
  return &backend;
}

}  // namespace myops
