// sspaddmm. The host sorts the indices into runs of the result; the device computes the values.
#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors.h>

#include "ops/backends/backend.h"
#include "ops/common/allocation.h"
#include "ops/common/checks.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"

namespace myops {
namespace {

constexpr const char* kName = "sspaddmm";

void check_sparse(const char* argument, const at::Tensor& tensor) {
  MYOPS_CHECK(kName, tensor.is_sparse(), argument,
              " must be a sparse COO tensor, but its layout is ", tensor.layout());
  MYOPS_CHECK(kName, tensor.sparse_dim() == 2 && tensor.dense_dim() == 0, argument,
              " must be a matrix with scalar values, but its size is ", tensor.sym_sizes(),
              " with ", tensor.dense_dim(), " dense dimensions");
}

void check_inputs(const at::Tensor& self, const at::Tensor& factor, const at::Tensor& dense) {
  check_sparse("self", self);
  check_sparse("mat1", factor);
  MYOPS_CHECK(kName, dense.layout() == at::kStrided && dense.dim() == 2,
              "mat2 must be a strided matrix, but its layout is ", dense.layout(), " and its size ",
              dense.sym_sizes());
  MYOPS_CHECK(kName,
              expect_equal(factor.sym_size(1), dense.sym_size(0)) &&
                  expect_equal(self.sym_size(0), factor.sym_size(0)) &&
                  expect_equal(self.sym_size(1), dense.sym_size(1)),
              "the sizes ", self.sym_sizes(), " + ", factor.sym_sizes(), " x ", dense.sym_sizes(),
              " do not fit together");
  const at::ScalarType type = self.scalar_type();
  MYOPS_CHECK(kName, factor.scalar_type() == type && dense.scalar_type() == type,
              "self, mat1 and mat2 must have the same dtype, but got ", type, ", ",
              factor.scalar_type(), " and ", dense.scalar_type());
  check_dtype(kName, type,
              dtype_of(type) && type != at::kBool && !at::isBarebonesUnsignedType(type));
  check_same_device(kName, self.device(), factor);
  check_same_device(kName, self.device(), dense);
  check_allocated(kName, dense);
}

// A sparse input's entries by row and column; repeated ones keep their order.
class SortedEntries {
 public:
  SortedEntries(const char* argument, const at::Tensor& tensor, bool is_read)
      : values(tensor._values().resolve_conj().resolve_neg()) {
    if (!is_read) return;
    const at::Tensor indices = tensor._indices().cpu();
    const int64_t* index = indices.const_data_ptr<int64_t>();
    const int64_t count = indices.size(1), step = indices.stride(1), to_col = indices.stride(0);
    const int64_t height = tensor.size(0), width = tensor.size(1), value_step = values.stride(0);
    rows_.resize(count);
    entries.resize(count);
    bool is_sorted = true;
    for (int64_t i = 0; i < count; ++i, index += step) {
      const int64_t row = index[0], col = index[to_col];
      // No refusal: ATen would write outside its result.
      TORCH_CHECK(row >= 0 && row < height && col >= 0 && col < width, "myops.", kName, ": index (",
                  row, ", ", col, ") of ", argument, " is out of bounds for size ", tensor.sizes());
      rows_[i] = row;
      entries[i] = {col, i * value_step};
      is_sorted = is_sorted && (i == 0 || key(i - 1) <= key(i));
    }
    if (!is_sorted) sort();
  }

  int64_t row() const { return next < static_cast<int64_t>(rows_.size()) ? rows_[next] : kEnd; }

  static constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
  const at::Tensor values;
  std::vector<SparseEntry> entries;
  int64_t next = 0;

 private:
  std::pair<int64_t, int64_t> key(int64_t i) const { return {rows_[i], entries[i].col}; }

  void sort() {
    std::vector<std::array<int64_t, 3>> sorted(rows_.size());
    for (size_t i = 0; i < sorted.size(); ++i)
      sorted[i] = {rows_[i], entries[i].col, entries[i].offset};
    std::sort(sorted.begin(), sorted.end());
    for (size_t i = 0; i < sorted.size(); ++i) {
      rows_[i] = sorted[i][0];
      entries[i] = {sorted[i][1], sorted[i][2]};
    }
  }

  std::vector<int64_t> rows_;
};

std::vector<SparseRun> plan_runs(SortedEntries& factor, SortedEntries& self, int64_t cols) {
  std::vector<SparseRun> runs;
  int64_t position = 0;
  for (int64_t row; (row = std::min(factor.row(), self.row())) != SortedEntries::kEnd;) {
    const bool is_whole = factor.row() == row;
    const int64_t col = is_whole ? 0 : self.entries[self.next].col;
    runs.push_back({position, row, col, factor.next, self.next});
    MYOPS_CHECK(kName, !__builtin_add_overflow(position, is_whole ? cols : 1, &position),
                "the result has too many non-zeros");
    while (factor.row() == row) ++factor.next;
    while (self.row() == row && (is_whole || self.entries[self.next].col == col)) ++self.next;
  }
  runs.push_back({position, 0, 0, factor.next, self.next});
  return runs;
}

// A host table where the device can read it.
template <class T>
class DeviceTable {
 public:
  DeviceTable(const std::vector<T>& table, at::Device device) : data(table.data()) {
    if (device.is_cpu() || table.empty()) return;
    const int64_t words = table.size() * sizeof(T) / sizeof(int64_t);
    const at::Tensor host = allocate(at::IntArrayRef{words}, {}, at::kLong, at::kCPU);
    std::memcpy(host.mutable_data_ptr(), data, host.nbytes());
    copy_ = host.to(device);
    data = static_cast<const T*>(copy_.const_data_ptr());
  }

  const T* data;

 private:
  at::Tensor copy_;
};

struct NonZeros {
  at::Tensor indices, values;

  NonZeros(int64_t count, const at::Tensor& like)
      : indices(allocate(at::IntArrayRef{2, count}, {}, at::kLong, like.device())),
        values(allocate(at::IntArrayRef{count}, {}, like.scalar_type(), like.device())) {}
};

NonZeros compute(const at::Tensor& self, const at::Tensor& mat1, const at::Tensor& mat2,
                 const Number& beta, const Number& alpha) {
  const at::Device device = self.device();
  if (device.is_meta()) return {0, self};
  SortedEntries factor("mat1", mat1, !alpha.is_zero() && self.size(1) > 0),
      added("self", self, !beta.is_zero());
  const std::vector<SparseRun> runs = plan_runs(factor, added, self.size(1));
  const NonZeros result(runs.back().position, self);
  if (runs.size() == 1) return result;

  const DeviceTable run_table(runs, device);
  const DeviceTable factor_table(factor.entries, device), self_table(added.entries, device);
  const SparseProduct job{run_table.data,
                          static_cast<int64_t>(runs.size()) - 1,
                          factor_table.data,
                          self_table.data,
                          input_data(factor.values),
                          input_data(added.values),
                          matrices_of(mat2, 2),
                          mat2.is_neg() ? alpha.negated() : alpha,
                          beta,
                          runs.back().position,
                          result.indices.mutable_data_ptr<int64_t>(),
                          static_cast<char*>(result.values.mutable_data_ptr())};
  backend_of(device).multiply_sparse(job, device);
  return result;
}

at::Tensor as_sparse(const NonZeros& result, const at::Tensor& self) {
  return at::_sparse_coo_tensor_with_dims_and_tensors_symint(2, 0, self.sym_sizes(), result.indices,
                                                             result.values, self.options(), true);
}

void store(const NonZeros& result, const at::Tensor& self, const at::Tensor& out) {
  auto* stored = static_cast<at::SparseTensorImpl*>(out.unsafeGetTensorImpl());
  stored->raw_resize_(2, 0, at::DimVector(self.sizes()));
  stored->set_indices_and_values_unsafe(result.indices, result.values);
  stored->set_coalesced(true);
}

auto accept(Form form, Arguments arguments) {
  const at::Tensor &self = arguments[0].toTensor(), &mat1 = arguments[1].toTensor(),
                   &mat2 = arguments[2].toTensor();
  check_inputs(self, mat1, mat2);
  const at::ScalarType type = self.scalar_type();
  if (form == Form::Out) {
    const at::Tensor& out = arguments.back().toTensor();
    MYOPS_CHECK(kName, out.is_sparse() && out.scalar_type() == type,
                "out must be a sparse COO tensor of dtype ", type);
    check_same_device(kName, self.device(), out);
  }
  const Number beta = coefficient(kName, "beta", arguments[3].toScalar(), type),
               alpha = coefficient(kName, "alpha", arguments[4].toScalar(), type);
  return [=, &self, &mat1, &mat2] {
    const NonZeros result = compute(self, mat1, mat2, beta, alpha);
    if (form == Form::Functional) return as_sparse(result, self);
    store(result, self, arguments.back().toTensor());
    return at::Tensor();
  };
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  using Key = c10::DispatchKey;
  const Signature signature{
      "Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1", "", nullptr,
      "out"};
  define(library, {.name = kName,
                   .family = Family::SparseProduct,
                   .dims = "mn,mk,kn->mn",
                   .overloads = overloads_of(kName, signature, accept),
                   .devices = Devices::CpuAndCuda,
                   .further_keys = {Key::SparseCPU, Key::SparseCUDA, Key::SparseMeta,
                                    Key::SparseCsrCPU, Key::SparseCsrCUDA},
                   .validation = kLongSum,
                   .routing = {.taken = Taken::ByDefault,
                               .dtypes = kNumbers,
                               .dtypes_on_cuda = kNumbers,  // ATen has no CUDA kernel
                               .fallback = never_falls_back,
                               .compiled = Compiled::ByInductor},
                   // The transforms take no sparse tensors, and ATen has no derivative either.
                   .transforms = Transforms{.derivative = std::nullopt,
                                            .vmap = nullptr,
                                            .mutation = nullptr,
                                            .autocast = kUncast,
                                            .sharding = Sharding::None}});
}

}  // namespace myops
