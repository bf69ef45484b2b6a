// Puts the emulated CUDA kernels behind the operator layer, for CPU tensors.
#include "ops/backends/backend.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <torch/library.h>

#include "cuda_runtime.h"
#include "host_queue.h"
#include "ops/backends/blas_settings.h"

namespace emulation {
namespace {

using namespace myops;

template <class Job>
void run(void (*work)(Job&, cuda::Queue&), Job& job) {
  HostQueue queue;
  work(job, queue);
}

class EmulatedBackend final : public Backend {
  at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                      at::Device) const override {
    return strides.empty() ? at::detail::empty_cpu(sizes, type)
                           : at::detail::empty_strided_cpu(sizes, strides, type);
  }

  void map(Pointwise& job, at::Device) const override { run(cuda::map, job); }
  void map_rows(const RowJob& job, at::Device) const override { run(cuda::map_rows, job); }
  void reduce(const Reduction& job, at::Device) const override { run(cuda::reduce, job); }
  void multiply(const Product& job, at::Device) const override { run(cuda::multiply, job); }
  void multiply_sparse(const SparseProduct& job, at::Device) const override {
    run(cuda::multiply_sparse, job);
  }
  void join(const Join& job, at::Device) const override { run(cuda::join, job); }

  // Keyed as on the CPU, so that the two can be compared. Every other call plays a captured graph.
  void fill_normal(const NormalFill& job, const std::optional<at::Generator>& generator,
                   at::Device) const override {
    const int64_t key = at::get_generator_or_default<at::CPUGeneratorImpl>(
                            generator, at::detail::getDefaultCPUGenerator())
                            ->random64();
    const int64_t offset = 0;
    HostQueue queue;
    cuda::fill_normal(job,
                      launches % 2 ? cuda::PhiloxState{0, 0, &key, &offset}
                                   : cuda::PhiloxState{static_cast<uint64_t>(key), 0},
                      queue);
  }
};

const EmulatedBackend kBackend;
bool has_unsplit_kernel = true;

}  // namespace

bool HostQueue::may_split(DType dtype) const {
  return allows_split_k(dtype);
}

void HostQueue::check_gemm(const cuda::BlasCall& call) {
  if (!may_split(call.a.dtype) && !has_unsplit_kernel) refuse_for_split_k();
}

TORCH_LIBRARY(_emulation, library) {
  library.def("install(bool is_on, bool is_reversed) -> ()", [](bool is_on, bool reversed) {
    is_reversed = reversed;
    replace_cpu_backend(is_on ? &kBackend : nullptr);
  });
  library.def("launches() -> int", [] { return launches; });
  library.def("blas_calls() -> int", [] { return blas_calls; });
  library.def("set_has_bias_kernel(bool has) -> ()", [](bool has) { has_bias_kernel = has; });
  library.def("set_has_unsplit_kernel(bool has) -> ()", [](bool has) { has_unsplit_kernel = has; });
  library.def("planted(str fault, Tensor values) -> ()",
              [](const std::string& fault, const at::Tensor& values) {
                run_planted(fault.c_str(), values.data_ptr<float>());
              });
}

}  // namespace emulation
