#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include "cpu/gemm/gemm.h"
#include "cpu/join.h"
#include "cpu/pointwise/pointwise.h"
#include "cpu/random/random.h"
#include "cpu/rows/rows.h"
#include "cpu/sparse/sparse.h"
#include "ops/backends/backend.h"
#include "ops/common/spare_blocks.h"

namespace myops {
namespace {

class CpuBackend final : public Backend {
  at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                      at::Device) const override {
    size_t bytes = c10::elementSize(type);
    for (const int64_t size : sizes) bytes *= size;
    if (c10::Allocator* const reusing = reusing_allocator(bytes)) {
      constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::CPU);
      return strides.empty()
                 ? at::detail::empty_generic(sizes, reusing, kKeys, type, std::nullopt)
                 : at::detail::empty_strided_generic(sizes, strides, reusing, kKeys, type);
    }
    return strides.empty() ? at::detail::empty_cpu(sizes, type)
                           : at::detail::empty_strided_cpu(sizes, strides, type);
  }

  void map(Pointwise& job, at::Device) const override { cpu::map(job); }
  void map_rows(const RowJob& job, at::Device) const override { cpu::map_rows(job); }
  void reduce(const Reduction& job, at::Device) const override { cpu::reduce(job); }
  void multiply(const Product& job, at::Device) const override { cpu::multiply(job); }
  void multiply_sparse(const SparseProduct& job, at::Device) const override {
    cpu::multiply_sparse(job);
  }
  void join(const Join& job, at::Device) const override { cpu::join(job); }

  void fill_normal(const NormalFill& job, const std::optional<at::Generator>& generator,
                   at::Device) const override {
    cpu::fill_normal(job, {draw_cpu_key(generator), 0});
  }
};

const CpuBackend kOwn;
const Backend* cpu_backend = &kOwn;

}  // namespace

uint64_t draw_cpu_key(const std::optional<at::Generator>& generator) {
  auto* source = at::get_generator_or_default<at::CPUGeneratorImpl>(
      generator, at::detail::getDefaultCPUGenerator());
  const std::lock_guard lock(source->mutex_);
  return source->random64();
}

const Backend& backend_of(at::Device device) {
  if (device.is_cpu()) return *cpu_backend;
  TORCH_CHECK_NOT_IMPLEMENTED(device.is_cuda(), "myops has no kernels for device ", device);
  if (cuda_backend() == nullptr) refuse_cuda("myops");
  return *cuda_backend();
}

void replace_cpu_backend(const Backend* backend) {
  cpu_backend = backend ? backend : &kOwn;
}

void refuse_cuda(const std::string& name) {
  TORCH_CHECK(
      false, name,
      ": this build has no CUDA kernels. With a CUDA build of torch and nvcc installed, rebuild "
      "it from its source: FORCE_CUDA=1 pip install --no-build-isolation --force-reinstall "
      "--no-deps .");
}

}  // namespace myops
