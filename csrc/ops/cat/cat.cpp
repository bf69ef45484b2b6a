#include <ATen/native/TypeProperties.h>

#include <numeric>

#include "ops/backends/backend.h"
#include "ops/cat/cat.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/strides.h"
#include "ops/transforms/transforms.h"

namespace myops {
namespace {

template <class Int>
struct Joined {
  c10::SmallVector<Int, 6> sizes{0};
  int64_t dim = 0;
  at::ScalarType type;
  at::MemoryFormat format;
};

template <class Int>
void add_length(Joined<Int>& joined, c10::ArrayRef<Int> own, size_t position) {
  MYOPS_CHECK("cat", own.size() == joined.sizes.size(),
              "Tensors must have same number of dimensions: got ", joined.sizes.size(), " and ",
              own.size());
  for (int64_t d = 0; d < static_cast<int64_t>(own.size()); ++d) {
    MYOPS_CHECK("cat", d == joined.dim || expect_equal(own[d], joined.sizes[d]),
                "Sizes of tensors must match except in dimension ", joined.dim, ". Expected size ",
                joined.sizes[d], " but got size ", own[d], " for tensor number ", position,
                " in the list.");
  }
  Int& length = joined.sizes[joined.dim];
  if constexpr (std::is_integral_v<Int>) {
    MYOPS_CHECK("cat", !__builtin_add_overflow(length, own[joined.dim], &length),
                "the result's size overflows");
  } else {
    length += own[joined.dim];
  }
}

template <class Int>
Joined<Int> check_inputs(Arguments inputs, int64_t dim, at::Device device) {
  Joined<Int> joined;
  joined.type = inputs[0].toTensor().scalar_type();
  joined.format = inputs[0].toTensor().suggest_memory_format();
  bool has_shape = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const at::Tensor& input = inputs[i].toTensor();
    MYOPS_CHECK_AS(NotImplementedError, "cat",
                   input.layout() == at::kStrided && !input.is_quantized(), "tensor number ", i,
                   " is ", input.is_quantized() ? "quantized" : "not strided", "; use torch.cat");
    MYOPS_CHECK("cat", input.dim() > 0, "zero-dimensional tensor (at position ", i,
                ") cannot be concatenated");
    check_same_device("cat", device, input);
    check_allocated("cat", input);
    if (input.scalar_type() != joined.type)
      joined.type = c10::promoteTypes(joined.type, input.scalar_type());
    if (joined.format != at::MemoryFormat::Contiguous &&
        input.suggest_memory_format() != joined.format) {
      joined.format = at::MemoryFormat::Contiguous;
    }
    if (is_skipped_by_cat(input)) continue;
    const c10::ArrayRef<Int> own = at::symint::sizes<Int>(input);
    if (!std::exchange(has_shape, true)) {
      joined.dim = wrapped_dim("cat", dim, input.dim());
      joined.sizes.assign(own.begin(), own.end());
      joined.sizes[joined.dim] = 0;
    }
    add_length(joined, own, i);
  }
  return joined;
}

// Some dimensions of the result, fastest first.
struct Group {
  at::DimVector dims;
  int64_t size = 1;

  // In bytes, if `tensor` walks them as one dimension.
  std::optional<int64_t> stride_in(const at::Tensor& tensor, int64_t element_bytes) const {
    if (dims.empty()) return element_bytes;
    const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
    for (size_t i = 1; i < dims.size(); ++i) {
      if (strides[dims[i]] != strides[dims[i - 1]] * sizes[dims[i - 1]]) return std::nullopt;
    }
    return strides[dims[0]] * element_bytes;
  }
};

class ThreeLevels {
 public:
  ThreeLevels(const at::Tensor& out, int64_t dim) : dim_(dim), element_bytes_(out.element_size()) {
    at::DimVector order(out.dim());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](int64_t a, int64_t b) { return out.stride(a) < out.stride(b); });
    for (int64_t d : order) {
      if (d == dim || out.size(d) == 1) continue;
      Group& group = out.stride(d) < out.stride(dim) ? inner : outer;
      group.dims.push_back(d);
      group.size *= out.size(d);
    }
  }

  std::optional<JoinStrides> strides_of(const at::Tensor& tensor) const {
    const auto slow = outer.stride_in(tensor, element_bytes_),
               fast = inner.stride_in(tensor, element_bytes_);
    if (!slow || !fast) return std::nullopt;
    return JoinStrides{*slow, tensor.strides()[dim_] * element_bytes_, *fast};
  }

  Group outer, inner;

 private:
  int64_t dim_, element_bytes_;
};

// The elementwise engine tiles a large transposition, which pays for a job of its own.
bool is_large_and_transposed(const at::Tensor& input, const JoinStrides& strides, const Join& job) {
  constexpr int64_t kLarge = 1 << 16;
  return input.numel() >= kLarge && (job.inner > 1 ? strides.inner : strides.along) > 64 &&
         !input.is_contiguous();
}

void join_into(const at::Tensor& out, Arguments inputs, int64_t dim) {
  char* const data = static_cast<char*>(out.mutable_data_ptr());
  const ThreeLevels levels(out, dim);
  const auto out_strides = may_overlap_itself(out) ? std::nullopt : levels.strides_of(out);
  Join job{static_cast<int>(out.element_size()),
           levels.outer.size,
           levels.inner.size,
           out_strides.value_or(JoinStrides{}),
           {}};
  job.pieces.reserve(inputs.size());
  int64_t start = 0;
  for (const c10::IValue& value : inputs) {
    const at::Tensor& input = value.toTensor();
    if (input.numel() == 0) continue;
    const int64_t length = input.sizes()[dim];
    const auto strides = levels.strides_of(input);
    if (out_strides && strides && input.dtype() == out.dtype() && has_same_view_bits(out, input) &&
        !is_large_and_transposed(input, *strides, job)) {
      job.pieces.push_back({data + start * job.out.along, input_data(input), length, *strides});
    } else {
      copy_elements(out.narrow(dim, start, length), input);
    }
    start += length;
  }
  if (!job.pieces.empty()) backend_of(out.device()).join(job, out.device());
}

// Whether an input must be read before `out` changes.
bool check_out(const at::Tensor& out, Arguments inputs, at::ScalarType type, bool resizes) {
  MYOPS_CHECK_AS(TypeError, "cat", at::canCast(type, out.scalar_type()),
                 "input types can't be cast to the desired output type ", out.scalar_type());
  MYOPS_CHECK_AS(NotImplementedError, "cat", out.layout() == at::kStrided && !out.is_quantized(),
                 "out must be a plain strided tensor");
  if (!resizes) check_allocated("cat", out);
  check_no_expansion("cat", out);
  bool is_in_the_way = false;
  for (const c10::IValue& value : inputs) {
    const at::Tensor& input = value.toTensor();
    check_no_overlap("cat", out, input);
    if (out.is_meta()) continue;
    is_in_the_way = is_in_the_way || (resizes ? out.is_alias_of(input) : may_overlap(out, input));
  }
  return is_in_the_way;
}

template <class Int>
class Joining {
 public:
  Joining(Arguments inputs, int64_t dim, const at::Tensor* out, at::Device device)
      : inputs_(inputs),
        out_(out),
        device_(device),
        joined_(check_inputs<Int>(inputs, dim, device)),
        strides_(strides_in_format("cat", Ints(joined_.sizes), joined_.format)),
        is_in_the_way_(
            out && check_out(*out, inputs, joined_.type,
                             !known_equal(at::symint::sizes<Int>(*out), Ints(joined_.sizes)))) {}

  at::Tensor operator()() const {
    const Ints sizes = joined_.sizes, strides = strides_;
    if (!out_) {
      at::Tensor made = allocate(sizes, strides, joined_.type, device_);
      fill(made);
      return made;
    }
    at::Tensor whole;
    if (is_in_the_way_) {
      whole = allocate_scratch(sizes, strides, out_->scalar_type(), device_);
      fill(whole);
    }
    resize_out(*out_, sizes, strides);
    is_in_the_way_ ? copy_elements(*out_, whole) : fill(*out_);
    return {};
  }

 private:
  using Ints = c10::ArrayRef<Int>;

  void fill(const at::Tensor& result) const {
    if (!device_.is_meta() && result.numel() > 0) join_into(result, inputs_, joined_.dim);
  }

  Arguments inputs_;
  const at::Tensor* out_;
  at::Device device_;
  Joined<Int> joined_;
  Strides<Int> strides_;
  bool is_in_the_way_;
};

auto accept(Form form, Arguments arguments) {
  const Arguments inputs = arguments[0].toListRef();
  MYOPS_CHECK_AS(ValueError, "cat", !inputs.empty(), "expected a non-empty list of Tensors");
  const at::Tensor* out = form == Form::Out ? &arguments.back().toTensor() : nullptr;
  const at::Device device = (out ? *out : inputs[0].toTensor()).device();
  const int64_t dim = arguments[1].toInt();
  using Either = std::variant<Joining<int64_t>, Joining<c10::SymInt>>;
  return [work = device.is_meta() ? Either(std::in_place_index<1>, inputs, dim, out, device)
                                  : Either(std::in_place_index<0>, inputs, dim, out, device)] {
    return std::visit([](const auto& joining) { return joining(); }, work);
  };
}

Reason for_expanded_out(Arguments arguments) {
  const c10::IValue& out = arguments.back();
  return out.isTensor() && std::ranges::count(out.toTensor().strides(), 0) > 0
             ? "a stride of 0 in out may kill the process in ATen"
             : nullptr;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  using Key = c10::DispatchKey;
  define(library, {.name = "cat",
                   .family = Family::Joining,
                   .dims = "aib,ajb->a*b",
                   .overloads = overloads_of(
                       "cat", Signature{"Tensor[] tensors, int dim=0", "", nullptr, "out"}, accept),
                   .devices = Devices::CpuAndCuda,
                   // To refuse their tensors clearly. An empty list has no device.
                   .further_keys = {Key::SparseCPU, Key::SparseCUDA, Key::SparseCsrCPU,
                                    Key::SparseCsrCUDA, Key::QuantizedCPU, Key::QuantizedCUDA,
                                    Key::MkldnnCPU, Key::CompositeExplicitAutograd},
                   .validation = {.ulps = 0.5, .is_sum = false, .low = -9, .high = 9},
                   .routing = {.taken = Taken::ByDefault,
                               .dtypes = kComputable | kOnlyStored,
                               .dtypes_on_cuda = 0,
                               .fallback = never_falls_back,
                               .compiled = Compiled::ByInductor,
                               .kills_aten = for_expanded_out},
                   .transforms = Transforms{.derivative = cat_derivative(),
                                            .vmap = batch_cat,
                                            .mutation = as_functional_and_copy,
                                            .autocast = {Cast::Widest, Cast::None},
                                            .sharding = Sharding::Joined}});
}

}  // namespace myops
