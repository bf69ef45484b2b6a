// pack_weight, quantize_weight and unpack_weight, and the checks of what the first two make.
#include "ops/packed/weight.h"

#include "cpu/formats/format.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "ops/products/derivative.h"
#include "ops/record/routed.h"
#include "ops/transforms/batching.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char* kDamaged = "the weight is damaged or cut short";
constexpr const char* kForeign =
    "weight is not a result of myops.pack_weight, and no quantized weight";

// All that Meta can know of a format.
bool is_bytes(const Tensor& tensor) {
  return tensor.itemsize() == 1;
}

void check_served_by_bytes(const char* name, at::ScalarType type) {
  MYOPS_CHECK(name, type == at::kFloat || type == at::kHalf || type == at::kBFloat16,
              "a quantized weight serves float32, bfloat16 and float16, but not ", type);
}

// The work of packing `values` in a format.
auto accept_encoding(const char* name, const Tensor& values, const cpu::FormatTraits& format,
                     Taps taps = {}) {
  MYOPS_CHECK(name, values.dim() == 2, "weight must be a matrix, but its size is ",
              values.sym_sizes());
  const at::ScalarType type = values.scalar_type();
  check_dtype(name, type, set_of(type) & kFloats);
  if (format.bits) check_served_by_bytes(name, type);
  check_allocated(name, values);
  const int64_t n = values.sym_size(0).guard_int(__FILE__, __LINE__),
                k = values.sym_size(1).guard_int(__FILE__, __LINE__);
  MYOPS_CHECK(name, is_countable(n, k), "a weight of ", n, " x ", k, " is too large");
  return [=, &values, &format] {
    Weight weight = format.lay_out(*dtype_of(type), n, k);
    const at::ScalarType held = format.bits ? at::kByte : type;
    Tensor result =
        allocate(at::IntArrayRef{weight.bytes / static_cast<int64_t>(c10::elementSize(held))}, {},
                 held, values.device());
    if (values.is_meta()) return result;
    weight.data = static_cast<char*>(result.mutable_data_ptr()), weight.taps = taps;
    const bool is_in_range =
        format.encode(weight, matrices_of(taps[0] ? densely(values) : values.resolve_neg(), 2));
    MYOPS_CHECK_AS(ValueError, name, is_in_range,
                   "the weight holds a value that is not finite, or above 2^100");
    return result;
  };
}

auto accept_packing(Arguments arguments) {
  return accept_encoding("pack_weight", arguments[0].toTensor(),
                         arguments[1].toBool() ? cpu::kFloatRowsFormat : cpu::kFloatsFormat);
}

auto accept_quantizing(Arguments arguments) {
  constexpr const char* kName = "quantize_weight";
  const int64_t bits = arguments[1].toInt();
  const auto format = std::ranges::find(cpu::kFormats, bits, &cpu::FormatTraits::bits);
  MYOPS_CHECK_AS(ValueError, kName, bits != 0 && format != std::end(cpu::kFormats),
                 "bits must be 16, 8 or 4, but got ", bits);
  const bool is_table = arguments[2].toBool();
  MYOPS_CHECK_AS(ValueError, kName, !is_table || bits != 4, "a table has 16 or 8 bits, but got ",
                 bits);
  const Arguments sizes = arguments[3].toListRef();
  Taps taps{};
  for (size_t i = 0; i < sizes.size(); ++i) {
    MYOPS_CHECK_AS(ValueError, kName,
                   i < taps.size() && sizes[i].toInt() > 0 && sizes[i].toInt() <= INT32_MAX,
                   "kernel_size must have up to three positive sizes, but got ", arguments[3]);
    taps[i] = sizes[i].toInt();
  }
  return accept_encoding(kName, arguments[0].toTensor(),
                         !is_table   ? **format
                         : bits == 8 ? cpu::kInt8RowsFormat
                                     : cpu::kInt16RowsFormat,
                         taps);
}

// Reads all of it, as loading should. Gives the bits, the sizes, whether it is a table, and any
// taps.
std::vector<int64_t> describe_quantized(const Tensor& bytes, int64_t count) {
  MYOPS_CHECK("pack", is_bytes(bytes), "a quantized weight is a vector of uint8, but got ",
              bytes.scalar_type());
  MYOPS_CHECK("pack", count > 0, "a stack cannot hold ", count, " weights");
  std::vector<int64_t> first;
  for (int64_t index = 0; index < count; ++index) {
    const Weight weight = checked_header("pack", bytes, {index, count});
    const cpu::FormatTraits& format = cpu::traits_of(weight.format);
    MYOPS_CHECK("pack", format.has_its_checksum && format.has_its_checksum(weight), kDamaged,
                ": its checksum is wrong");
    std::vector<int64_t> found{format.bits, weight.n, weight.k, weight.nr == 1};
    found.insert(found.end(), weight.taps.begin(), std::ranges::find(weight.taps, 0u));
    if (index == 0) first = found;
    MYOPS_CHECK("pack", found == first, kDamaged, ": its experts differ in size or format");
  }
  return first;
}

auto accept_unpacking(Arguments arguments) {
  constexpr const char* kName = "unpack_weight";
  const Tensor& panels = arguments[0].toTensor();
  const WeightShape shape{arguments[1].toSymInt(), arguments[2].toSymInt()};
  const at::ScalarType type = arguments[4].toOptional<at::ScalarType>().value_or(
      is_bytes(panels) ? at::kFloat : panels.scalar_type());
  MYOPS_CHECK(kName, is_bytes(panels) || type == panels.scalar_type(), "a weight of ",
              panels.scalar_type(), " cannot give ", type);
  const Weight weight = read_weight(kName, panels, shape, type);
  c10::SymDimVector sizes{shape.out_features};
  if (!arguments[3].isNone()) {
    const Tensor& rows = arguments[3].toTensor();
    check_indices(kName, "rows", rows, panels.device());
    sizes.assign(rows.sym_sizes().begin(), rows.sym_sizes().end());
  }
  sizes.push_back(shape.in_features);
  return [&panels, &given = arguments[3], weight, type,
          layout = Layout{std::move(sizes), {}, type}](const Tensor& planned) {
    const Tensor rows =
        given.isNone() || panels.is_meta() ? Tensor() : plain_indices(given.toTensor());
    if (rows.defined()) check_range(kName, rows, weight.n);
    Tensor result = allocate(layout, panels.device(), planned);
    if (result.is_meta() || result.numel() == 0) return result;
    const Matrices to{static_cast<char*>(result.mutable_data_ptr()),
                      *dtype_of(type),
                      false,
                      0,
                      result.size(-1),
                      1};
    cpu::unpack(to, weight, rows.defined() ? rows.const_data_ptr<int64_t>() : nullptr,
                rows.defined() ? rows.numel() : 0);
    return result;
  };
}

Tensor batch_unpacking(const Batch& batch) {
  MYOPS_CHECK(batch.name, !batch.has(batch.arguments[0].toTensor()),
              "vmap cannot batch packed weights");
  Stack physical = batch.arguments.vec();
  physical[3] = batch[3];
  return call(batch.op, std::move(physical));
}

}  // namespace

Weight checked_header(const char* name, const Tensor& tensor, Member member) {
  check_allocated(name, tensor);
  MYOPS_CHECK(name, tensor.dim() == 1 && tensor.is_contiguous() && !tensor.is_neg(), kForeign,
              ": those are contiguous vectors, but its size is ", tensor.sizes());
  const int64_t bytes = tensor.nbytes() / member.count;
  MYOPS_CHECK(name, bytes >= Weight::kHeaderBytes && tensor.numel() % member.count == 0, kForeign,
              ", or ", kDamaged);
  char* const data = input_data(tensor) + member.index * bytes;
  uint32_t start[2];
  std::memcpy(start, data, sizeof start);
  const auto [magic, version] = start;
  bool is_known = false;
  for (const cpu::FormatTraits* format : cpu::kFormats) {
    if (format->magic != magic) continue;
    is_known = true;
    MYOPS_CHECK(name, format->version == 0 || version <= format->version,
                "the quantized weight has format version ", version,
                ", but this myops reads up to version ", format->version,
                ". Upgrade myops, or quantize the original weights again.");
    std::optional<Weight> weight = format->read_header(data);
    if (!weight || weight->bytes != bytes) continue;
    if (format->bits ? !is_bytes(tensor) : weight->dtype != dtype_of(tensor.scalar_type()))
      continue;
    weight->data = data;
    return *weight;
  }
  MYOPS_CHECK(name, is_known, kForeign, ", or its start is damaged");
  MYOPS_CHECK(name, false, kDamaged);
}

void check_weight(const char* name, const Tensor& tensor, const WeightShape& shape,
                  at::ScalarType type) {
  const auto& [n, k] = shape;
  MYOPS_CHECK(name,
              tensor.dim() == 1 && (is_bytes(tensor) || set_of(tensor.scalar_type()) == kFloats),
              kForeign, ", but has dtype ", tensor.scalar_type(), " and size ", tensor.sym_sizes());
  if (is_bytes(tensor)) check_served_by_bytes(name, type);
  MYOPS_CHECK(name, is_bytes(tensor) || tensor.scalar_type() == type,
              "input and weight must have the same dtype, but got ", type, " and ",
              tensor.scalar_type());
  MYOPS_CHECK(name, !known_less(n, 0) && !known_less(k, 0), "a weight cannot be ", n, " x ", k);
}

Weight read_weight(const char* name, const Tensor& tensor, const WeightShape& shape,
                   at::ScalarType type, Member member) {
  check_weight(name, tensor, shape, type);
  if (tensor.is_meta()) return {};
  Weight weight = checked_header(name, tensor, member);
  const auto& [n, k] = shape;
  MYOPS_CHECK(name, n == weight.n && k == weight.k, "expected a weight of ", n, " x ", k,
              " (output x input features), but it was packed from ", weight.n, " x ", weight.k);
  weight.dtype = *dtype_of(type);
  return weight;
}

void check_indices(const char* name, const char* what, const Tensor& indices, at::Device device) {
  MYOPS_CHECK(name, indices.scalar_type() == at::kLong || indices.scalar_type() == at::kInt, what,
              " must be int32 or int64, but got ", indices.scalar_type());
  check_same_device(name, device, indices);
  check_allocated(name, indices);
}

Tensor plain_indices(const Tensor& indices) {
  const bool is_plain =
      indices.scalar_type() == at::kLong && indices.is_contiguous() && !indices.is_neg();
  return is_plain ? indices : indices.resolve_neg().to(at::kLong).contiguous();
}

void check_range(const char* name, const Tensor& indices, int64_t rows) {
  for (int64_t index : at::IntArrayRef(indices.const_data_ptr<int64_t>(), indices.numel())) {
    MYOPS_CHECK_AS(IndexError, name, static_cast<uint64_t>(index) < static_cast<uint64_t>(rows),
                   "index ", index, " is out of range for a weight with ", rows, " rows");
  }
}

Record packed_record(const char* name, const char* dims, Overload overload,
                     std::optional<autograd::Derivative> derivative, BatchRule vmap) {
  return {.name = name,
          .family = Family::Packed,
          .dims = dims,
          .overloads = {std::move(overload)},
          .devices = Devices::Cpu,
          .further_keys = {},
          .validation = kLongSum,
          .routing = kNotRouted,
          .transforms = Transforms{.derivative = std::move(derivative),
                                   .vmap = vmap,
                                   .mutation = nullptr,
                                   .autocast = kUncast,
                                   .sharding = Sharding::None}};
}

Record fused_record(const char* name, Overload overload) {
  Record record = packed_record(name, "", std::move(overload));
  record.family = Family::Internal, record.transforms = kRouted;
  return record;
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, packed_record("pack_weight", "nk->p",
                                {"pack_weight(Tensor weight, bool as_table=False) -> Tensor",
                                 in_two_steps(accept_packing)}));
  define(library, packed_record("quantize_weight", "nk->p",
                                {"quantize_weight(Tensor weight, int bits, bool as_table=False, "
                                 "int[] kernel_size=[]) -> Tensor",
                                 in_two_steps(accept_quantizing)}));
  define(library,
         packed_record("unpack_weight", "p->nk",
                       {"unpack_weight(Tensor weight, SymInt out_features, SymInt "
                        "in_features, Tensor? rows=None, ScalarType? dtype=None) -> Tensor",
                        in_two_steps(accept_unpacking)},
                       std::nullopt, batch_unpacking));
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("describe_quantized(Tensor weight, int count=1) -> int[]",
              torch::dispatch(c10::DispatchKey::CPU, describe_quantized));
}

}  // namespace myops
