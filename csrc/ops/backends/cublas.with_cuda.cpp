#include "ops/backends/cublas.h"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <torch/version.h>

#include "ops/backends/blas_settings.h"

// torch moves these from header to header, but goes on exporting them. The build's link checks it.
extern "C" C10_IMPORT int32_t torch_get_current_cuda_blas_handle(void** handle);
namespace at::cuda {
C10_IMPORT cublasLtHandle_t getCurrentCUDABlasLtHandle();
C10_IMPORT size_t getChosenWorkspaceSize();
C10_IMPORT size_t getCUDABlasLtWorkspaceSize();
C10_IMPORT bool isCUDABlasWorkspaceCachingEnabled();
}  // namespace at::cuda

namespace myops {
namespace {

using cuda::BlasCall;
using cuda::BlasMatrices;

void check(cublasStatus_t status) {
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS,
              "myops: cuBLAS failed: ", cublasGetStatusString(status));
}

// Sets the stream and the math mode as torch keeps them, which drops a workspace of ours.
cublasHandle_t current_handle() {
  void* handle = nullptr;
  TORCH_CHECK(torch_get_current_cuda_blas_handle(&handle) == 0,
              "myops: torch has no cuBLAS handle");
  return static_cast<cublasHandle_t>(handle);
}

// cuBLAS's default one would be shared among streams (pytorch/pytorch#194311).
bool handle_has_workspace() {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 15
  return at::cuda::isCUDABlasWorkspaceCachingEnabled();
#else
  return true;
#endif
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

cublasComputeType_t compute_type(DType dtype) {
  if (dtype == DType::Double || dtype == DType::ComplexDouble) return CUBLAS_COMPUTE_64F;
  return !is_half_width(dtype) && uses_tf32() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

struct Coefficients {
  alignas(16) char alpha[16], beta[16];

  explicit Coefficients(const BlasCall& call) {
    call.alpha.store_as(call.a.dtype, alpha);
    call.beta.store_as(call.a.dtype, beta);
  }
};

// cuBLASLt's descriptors own nothing, so they can lie on the stack.
class Layout {
 public:
  Layout(const BlasMatrices& x, int rows, int cols, int32_t batches) {
    if (x.op != cuda::BlasOp::Plain) std::swap(rows, cols);
    check(cublasLtMatrixLayoutInit(&own, blas_type(x.dtype), rows, cols, x.leading));
    if (batches == 1) return;
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches);
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, x.batch_stride);
  }

  cublasLtMatrixLayoutOpaque_t own = {};

 private:
  void set(cublasLtMatrixLayoutAttribute_t name, auto value) {
    check(cublasLtMatrixLayoutSetAttribute(&own, name, &value, sizeof value));
  }
};

cublasLtMatmulDescOpaque_t describe(const BlasCall& call, const char* bias) {
  cublasLtMatmulDescOpaque_t own = {};
  check(
      cublasLtMatmulDescInit(&own, compute_type(call.a.dtype), blas_type(computed(call.a.dtype))));
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    check(cublasLtMatmulDescSetAttribute(&own, name, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, blas_op(call.a.op));
  set(CUBLASLT_MATMUL_DESC_TRANSB, blas_op(call.b.op));
  if (bias) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }
  return own;
}

// Of every matrix in the batch, up to the 256 bytes that cuBLASLt otherwise assumes.
uint32_t alignment_of(const BlasMatrices& x, int batches, const char* beside = nullptr) {
  const uint64_t step = batches > 1 ? x.batch_stride * element_size(x.dtype) : 0;
  const uint64_t bits =
      reinterpret_cast<uintptr_t>(x.data) | reinterpret_cast<uintptr_t>(beside) | step | 256;
  return bits & -bits;
}

cublasLtMatmulPreferenceOpaque_t preference(const BlasCall& call, const char* bias,
                                            uint64_t workspace_bytes) {
  cublasLtMatmulPreferenceOpaque_t own = {};
  check(cublasLtMatmulPreferenceInit(&own));
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(&own, name, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(call.a, call.batches));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(call.b, call.batches));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(call.c, call.batches));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(call.c, call.batches, bias));
  if (is_half_width(call.a.dtype)) {
    const uint32_t schemes = allows_split_k(call.a.dtype) ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                                                          : CUBLASLT_REDUCTION_SCHEME_NONE;
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes);
  }
  return own;
}

// A call as cuBLASLt takes it, and the best algorithm if it has one.
struct Search {
  const cublasLtHandle_t handle = at::cuda::getCurrentCUDABlasLtHandle();
  const size_t workspace_bytes = at::cuda::getCUDABlasLtWorkspaceSize();
  cublasLtMatmulDescOpaque_t product;
  Layout a, b, c;
  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;

  Search(const BlasCall& call, const char* bias)
      : product(describe(call, bias)),
        a(call.a, call.m, call.k, call.batches),
        b(call.b, call.k, call.n, call.batches),
        c(call.c, call.m, call.n, call.batches) {
    cublasLtMatmulPreferenceOpaque_t wishes = preference(call, bias, workspace_bytes);
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, &product, &a.own, &b.own, &c.own, &c.own, &wishes, 1, &best, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
      found = 0;
    else
      check(status);
  }
};

}  // namespace

char* Cublas::workspace(size_t bytes) {
  if (bytes > workspace_bytes_) {
    workspace_ = queue_.scratch(bytes);
    workspace_bytes_ = bytes;
  }
  return workspace_;
}

bool Cublas::try_lt(const BlasCall& call, const char* bias) {
  Search search(call, bias);
  if (search.found == 0) return false;
  const Coefficients by(call);
  const cublasStatus_t outcome =
      cublasLtMatmul(search.handle, &search.product, by.alpha, call.a.data, &search.a.own,
                     call.b.data, &search.b.own, by.beta, call.c.data, &search.c.own, call.c.data,
                     &search.c.own, &search.best.algo, workspace(search.workspace_bytes),
                     search.workspace_bytes, static_cast<cudaStream_t>(queue_.stream));
  if (outcome == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check(outcome);
  return true;
}

void Cublas::check_gemm(const BlasCall& call) {
  if (!allows_split_k(call.a.dtype) && Search(call, nullptr).found == 0) refuse_for_split_k();
}

void Cublas::gemm(const BlasCall& call) {
  const bool may_split = allows_split_k(call.a.dtype);
  if ((prefers_cublas_lt() || !may_split) && try_lt(call, nullptr)) return;
  TORCH_CHECK(may_split, "myops: cuBLASLt has rejected the kernel that it chose");

  const cublasHandle_t handle = current_handle();
  if (!handle_has_workspace()) {
    const size_t bytes = at::cuda::getChosenWorkspaceSize();
    check(cublasSetWorkspace(handle, workspace(bytes), bytes));
  }
  check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  const BlasMatrices &a = call.a, &b = call.b, &c = call.c;
  const Coefficients by(call);
  const cublasComputeType_t compute = compute_type(a.dtype);
  const cublasStatus_t status =
      call.batches == 1
          ? cublasGemmEx(handle, blas_op(a.op), blas_op(b.op), call.m, call.n, call.k, by.alpha,
                         a.data, blas_type(a.dtype), a.leading, b.data, blas_type(b.dtype),
                         b.leading, by.beta, c.data, blas_type(c.dtype), c.leading, compute,
                         CUBLAS_GEMM_DEFAULT)
          : cublasGemmStridedBatchedEx(
                handle, blas_op(a.op), blas_op(b.op), call.m, call.n, call.k, by.alpha, a.data,
                blas_type(a.dtype), a.leading, a.batch_stride, b.data, blas_type(b.dtype),
                b.leading, b.batch_stride, by.beta, c.data, blas_type(c.dtype), c.leading,
                c.batch_stride, call.batches, compute, CUBLAS_GEMM_DEFAULT);
  current_handle();
  check(status);
}

}  // namespace myops
