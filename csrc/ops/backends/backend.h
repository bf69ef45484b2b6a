// What the operator layer needs of a device. Every job has been checked, and has elements.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include "core/join.h"
#include "core/normal.h"
#include "core/rows.h"
#include "core/sparse_product.h"

namespace myops {

class Backend {
 public:
  virtual ~Backend() = default;

  // Contiguous when `strides` is empty.
  virtual at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                              at::Device device) const = 0;

  virtual void map(Pointwise& job, at::Device device) const = 0;
  virtual void map_rows(const RowJob& job, at::Device device) const = 0;
  virtual void reduce(const Reduction& job, at::Device device) const = 0;
  virtual void multiply(const Product& job, at::Device device) const = 0;
  virtual void multiply_sparse(const SparseProduct& job, at::Device device) const = 0;
  virtual void join(const Join& job, at::Device device) const = 0;
  virtual void fill_normal(const NormalFill& job, const std::optional<at::Generator>& generator,
                           at::Device device) const = 0;

  // False if the build has no code that the device can run.
  virtual bool runs_on(at::Device) const { return true; }

  // Whether the user has torch search for the fastest kernel of each product.
  virtual bool tunes_products() const { return false; }
};

// The key of a new Philox stream.
uint64_t draw_cpu_key(const std::optional<at::Generator>& generator);

// Null in a build without CUDA.
const Backend* cuda_backend();

// For a CPU or CUDA device.
const Backend& backend_of(at::Device device);

// The tests of the CUDA kernels use this to run them on CPU tensors. Null restores our own.
C10_EXPORT void replace_cpu_backend(const Backend* backend);

// Raises the error that says how to get a build with CUDA.
[[noreturn]] void refuse_cuda(const std::string& name);

}  // namespace myops
