// empty and empty.out, in every layout.
#include <ATen/Context.h>
#include <ATen/Dispatch_v2.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors.h>
#include <ATen/ops/empty_native.h>
#include <ATen/quantized/Quantizer.h>

#include "ops/common/allocation.h"
#include "ops/common/strides.h"
#include "ops/fill.h"
#include "ops/transforms/transforms.h"

namespace myops {
namespace {

using Key = c10::DispatchKey;

at::TensorOptions options_of(Arguments arguments) {
  return at::TensorOptions()
      .dtype(arguments[1].toOptional<at::ScalarType>())
      .layout(arguments[2].toOptional<at::Layout>())
      .device(arguments[3].toOptional<at::Device>())
      .pinned_memory(arguments[4].toOptional<bool>());
}

std::vector<c10::SymInt> checked_sizes(const c10::IValue& argument) {
  std::vector<c10::SymInt> sizes = argument.toSymIntVector();
  for (const c10::SymInt& size : sizes) {
    MYOPS_CHECK("empty", size.sym_ge(0).expect_true(__FILE__, __LINE__),
                "Trying to create tensor with negative dimension ", size, ": ",
                c10::SymIntArrayRef(sizes));
  }
  return sizes;
}

// In deterministic mode torch fills new memory with NaN or the largest integer.
void mark_uninitialized(const at::Tensor& tensor) {
  const at::Context& context = at::globalContext();
  if (!context.deterministicAlgorithms() || !context.deterministicFillUninitializedMemory()) return;
  const at::ScalarType type = tensor.scalar_type();
  if (at::isIntegralType(type, /*includeBool=*/true)) {
    AT_DISPATCH_V2(type, "empty",
                   AT_WRAP([&] { fill_with(tensor, std::numeric_limits<scalar_t>::max()); }),
                   at::kBool, AT_EXPAND(AT_INTEGRAL_TYPES_V2));
  } else if (dtype_of(type) || at::isFloat8Type(type) || type == at::kComplexHalf) {
    fill_with(tensor, std::numeric_limits<double>::quiet_NaN());
  }
}

at::Tensor empty_strided(c10::SymIntArrayRef sizes, const at::TensorOptions& options,
                         at::MemoryFormat format) {
  const Strides<c10::SymInt> strides = strides_in_format("empty", sizes, format);
  const at::ScalarType type = options.dtype().toScalarType();
  MYOPS_CHECK("empty", !options.pinned_memory() || !options.device().is_cuda(),
              "Only dense CPU tensors can be pinned");
  const at::Tensor tensor =
      options.pinned_memory() && options.device().is_cpu()
          ? at::Tensor(at::detail::empty_cpu(C10_AS_INTARRAYREF_SLOW(sizes), type, true, format))
          : allocate(sizes, c10::SymIntArrayRef(strides), type, options.device(), Filled::ByUser);
  mark_uninitialized(tensor);
  return tensor;
}

at::Tensor part_of(const at::TensorOptions& options, c10::SymIntArrayRef sizes,
                   at::ScalarType type) {
  return empty_strided(sizes, options.dtype(type), at::MemoryFormat::Contiguous);
}

at::Tensor empty_coo(c10::SymIntArrayRef sizes, const at::TensorOptions& options) {
  const int64_t dims = sizes.size();
  return at::_sparse_coo_tensor_with_dims_and_tensors_symint(
      dims, 0, sizes, part_of(options, {dims, 0}, at::kLong),
      part_of(options, {0}, options.dtype().toScalarType()), options, true);
}

at::Tensor empty_compressed(c10::SymIntArrayRef sizes, const at::TensorOptions& options) {
  MYOPS_CHECK("empty", options.layout() == at::kSparseCsr || options.layout() == at::kSparseCsc,
              "layout ", options.layout(), " needs a block size");
  MYOPS_CHECK("empty", sizes.size() >= 2, "layout ", options.layout(),
              " needs at least two dimensions, but got size ", sizes);
  c10::SymDimVector part(sizes.begin(), sizes.end() - 1);
  part.back() = sizes[sizes.size() - (options.layout() == at::kSparseCsr ? 2 : 1)] + 1;
  const at::Tensor pointers = part_of(options, part, at::kLong);
  fill_with(pointers, 0);
  part.back() = 0;
  return at::_sparse_compressed_tensor_unsafe_symint(
      pointers, part_of(options, part, at::kLong),
      part_of(options, part, options.dtype().toScalarType()), sizes, options);
}

at::Tensor empty(c10::SymIntArrayRef sizes, Arguments arguments) {
  const at::TensorOptions options = options_of(arguments);
  const auto format = arguments[5].toOptional<at::MemoryFormat>();
  const at::ScalarType type = options.dtype().toScalarType();
  if (options.layout() == at::kMkldnn) {  // only torch can make its opaque storage
    return at::native::empty_mkldnn(C10_AS_INTARRAYREF_SLOW(sizes), type, at::kMkldnn,
                                    options.device(), false, format);
  }
  if (options.layout() != at::kStrided) {
    MYOPS_CHECK("empty",
                format.value_or(at::MemoryFormat::Contiguous) == at::MemoryFormat::Contiguous,
                "a sparse layout has no memory format");
    return options.layout() == at::kSparse ? empty_coo(sizes, options)
                                           : empty_compressed(sizes, options);
  }
  if (at::isQIntType(type)) {
    return at::new_qtensor(C10_AS_INTARRAYREF_SLOW(sizes), options.memory_format(format),
                           at::make_unknown_quantizer(type));
  }
  return empty_strided(sizes, options, format.value_or(at::MemoryFormat::Contiguous));
}

// What depends on the layout is checked later, since `empty` has nothing to spoil.
auto accept(Arguments arguments) {
  return [arguments, sizes = checked_sizes(arguments[0])] { return empty(sizes, arguments); };
}

auto accept_out(Arguments arguments) {
  MYOPS_CHECK("empty", arguments[1].isNone(),
              "'memory_format' argument is incompatible with 'out' tensor argument");
  const at::Tensor& out = arguments[2].toTensor();
  MYOPS_CHECK_AS(NotImplementedError, "empty",
                 (out.is_sparse() || out.layout() == at::kStrided) && !out.is_quantized(),
                 "out must be a plain strided or a sparse COO tensor");
  return [&out, sizes = checked_sizes(arguments[0])] {
    if (out.is_sparse()) {
      out.sparse_resize_and_clear_(C10_AS_INTARRAYREF_SLOW(sizes), sizes.size(), 0);
    } else {
      reserve(out, sizes, Filled::ByUser);
      mark_uninitialized(out.resize__symint(sizes));
    }
    return at::Tensor();
  };
}

void as_resize(const Definition& own, Stack& stack) {
  const Arguments arguments = top_of(stack, own.op);
  arguments.back().toTensor().resize__symint(arguments[0].toSymIntVector());
  own.finish(stack, {});
}

// Without a tensor among the arguments, the options say which kernel runs.
void select_backend(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
  const at::TensorOptions options =
      options_of(torch::jit::last(*stack, op.schema().arguments().size()));
  op.redispatchBoxed(c10::DispatchKeySet(options.computeDispatchKey()), stack);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         {.name = "empty",
          .family = Family::Allocation,
          .dims = "...->...",
          .overloads = {{"empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? "
                         "layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? "
                         "memory_format=None) -> Tensor",
                         in_two_steps(accept)},
                        {schema_of(Form::Out, "empty", "out",
                                   "SymInt[] size, *, MemoryFormat? memory_format=None"),
                         in_two_steps(accept_out)}},
          .devices = Devices::CpuAndCuda,
          .further_keys = {Key::SparseCPU, Key::SparseCUDA, Key::SparseMeta, Key::SparseCsrCPU,
                           Key::SparseCsrCUDA, Key::SparseCsrMeta, Key::MkldnnCPU,
                           Key::QuantizedCPU, Key::QuantizedCUDA, Key::QuantizedMeta},
          .validation = {.ulps = 0.5, .is_sum = false, .low = -9, .high = 9},
          .routing = kNotRouted,  // it computes nothing
          // Nothing about it depends on a sample or a rank.
          .transforms = Transforms{.derivative = std::nullopt,
                                   .vmap = nullptr,
                                   .mutation = as_resize,
                                   .autocast = kUncast,
                                   .sharding = Sharding::None}});
  library.impl("empty.memory_format",
               torch::dispatch(Key::BackendSelect,
                               torch::CppFunction::makeFromBoxedFunction<select_backend>()));
}

}  // namespace myops
