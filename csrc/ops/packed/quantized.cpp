// quantize_weight, and the checks of what it makes.
#include "ops/packed/quantized.h"

#include "cpu/quantized/quantized.h"
#include "ops/common/allocation.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char* kName = "quantize_weight";
constexpr const char* kDamaged = "the quantized weight is damaged or cut short";

void check_type(const char* name, at::ScalarType type) {
  MYOPS_CHECK(name, type == at::kFloat || type == at::kHalf || type == at::kBFloat16,
              "a quantized weight serves float32, bfloat16 and float16, but not ", type);
}

QuantizedWeight checked_header(const char* name, const Tensor& bytes) {
  check_allocated(name, bytes);
  MYOPS_CHECK(name,
              is_quantized(bytes) && bytes.dim() == 1 && bytes.is_contiguous() && !bytes.is_neg(),
              "a quantized weight is a contiguous vector of uint8, but got dtype ",
              bytes.scalar_type(), " and size ", bytes.sizes());
  MYOPS_CHECK(name, bytes.nbytes() >= sizeof(QuantizedHeader), kDamaged);
  QuantizedWeight weight;
  weight.data = input_data(bytes);
  std::memcpy(static_cast<QuantizedHeader*>(&weight), weight.data, sizeof(QuantizedHeader));
  MYOPS_CHECK(name, weight.magic == QuantizedHeader::kMagic,
              "these bytes are no quantized weight, or their start is damaged");
  MYOPS_CHECK(name, weight.version <= QuantizedHeader::kVersion,
              "the quantized weight has format version ", weight.version,
              ", but this myops reads up to version ", QuantizedHeader::kVersion,
              ". Upgrade myops, or quantize the original weights again.");
  MYOPS_CHECK(name,
              weight.version > 0 && (weight.bits == 8 || weight.bits == 4) &&
                  is_countable(weight.n, weight.k) &&
                  weight.bytes() == static_cast<int64_t>(bytes.nbytes()),
              kDamaged);
  return weight;
}

auto accept(Arguments arguments) {
  const Tensor& values = arguments[0].toTensor();
  QuantizedHeader header;
  std::tie(header.n, header.k) = checked_matrix(kName, values);
  check_type(kName, values.scalar_type());
  header.bits = arguments[1].toInt();
  MYOPS_CHECK_AS(ValueError, kName, header.bits == 8 || header.bits == 4,
                 "bits must be 8 or 4, but got ", header.bits);
  return [&values, header] {
    Tensor bytes = allocate(at::IntArrayRef{header.bytes()}, {}, at::kByte, values.device());
    if (values.is_meta()) return bytes;
    QuantizedWeight weight{header, static_cast<char*>(bytes.mutable_data_ptr())};
    const bool is_finite = cpu::quantize(weight, matrices_of(values.resolve_neg(), 2));
    MYOPS_CHECK_AS(ValueError, kName, is_finite,
                   "the weight holds a value that is not finite, or above 2^100");
    return bytes;
  };
}

// Reads all of it, as loading should.
std::vector<int64_t> describe(const Tensor& bytes) {
  const QuantizedWeight weight = checked_header("pack", bytes);
  MYOPS_CHECK("pack", cpu::has_its_checksum(weight), kDamaged, ": its checksum is wrong");
  return {weight.bits, weight.n, weight.k};
}

}  // namespace

QuantizedWeight read_quantized(const char* name, const Tensor& bytes, const WeightShape& shape,
                               at::ScalarType type) {
  check_type(name, type);
  shape.check(name);
  if (bytes.is_meta()) return {};
  const QuantizedWeight weight = checked_header(name, bytes);
  shape.check_equals(name, weight.n, weight.k);
  return weight;
}

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, packed_record(kName, "nk->p",
                                {"quantize_weight(Tensor weight, int bits) -> Tensor",
                                 in_two_steps(accept)}));
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("describe_quantized(Tensor weight) -> int[]",
              torch::dispatch(c10::DispatchKey::CPU, describe));
}

}  // namespace myops
