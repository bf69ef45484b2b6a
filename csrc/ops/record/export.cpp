// The records, as myops.catalogue reads them.
#include "ops/record/record.h"

namespace myops {
namespace {

const char* name_of(Family family) {
  // clang-format off
  switch (family) {
    case Family::Elementwise: return "elementwise";
    case Family::Product: return "product";
    case Family::SparseProduct: return "sparse product";
    case Family::Distance: return "distance";
    case Family::Packed: return "packed";
    case Family::Rows: return "rows";
    case Family::Attention: return "attention";
    case Family::Convolution: return "convolution";
    case Family::Pooling: return "pooling";
    case Family::Filling: return "filling";
    case Family::Random: return "random";
    case Family::Joining: return "joining";
    case Family::Allocation: return "allocation";
    case Family::Internal: break;
  }
  // clang-format on
  return "internal";
}

const char* name_of(Sharding sharding) {
  // clang-format off
  switch (sharding) {
    case Sharding::Elementwise: return "elementwise";
    case Sharding::Additive: return "additive";
    case Sharding::Multilinear: return "multilinear";
    case Sharding::Quotient: return "quotient";
    case Sharding::Increasing: return "increasing";
    case Sharding::Overwriting: return "overwriting";
    case Sharding::Contraction: return "contraction";
    case Sharding::Rows: return "rows";
    case Sharding::Joined: return "joined";
    case Sharding::None: break;
  }
  // clang-format on
  return "none";
}

c10::impl::GenericDict describe(const Operator& own) {
  const Record& record = own.record;
  std::vector<std::string> names;
  for (const Definition& definition : own.definitions) {
    const std::string& full = definition.op.schema().name();
    const std::string name = full.substr(full.rfind(':') + 1);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  c10::impl::GenericDict fields(c10::StringType::get(), c10::AnyType::get());
  fields.insert("name", record.name);
  fields.insert("family", name_of(record.family));
  fields.insert("dims", record.dims);
  fields.insert("packets", names);
  fields.insert("is_public", record.transforms.has_value());
  fields.insert("has_cuda_kernel", record.devices == Devices::CpuAndCuda);
  fields.insert("ulps", record.validation.ulps);
  fields.insert("is_sum", record.validation.is_sum);
  fields.insert("low", record.validation.low);
  fields.insert("high", record.validation.high);
  fields.insert("can_be_taken", record.routing.taken != Taken::Never);
  fields.insert("is_taken_by_default", record.routing.taken == Taken::ByDefault);
  fields.insert("is_compiled_as_ours", record.routing.compiled != Compiled::ByInductor);
  fields.insert("is_better_fused", record.routing.compiled == Compiled::UnlessFused);
  fields.insert("needs_one_dtype_to_compile",
                record.routing.compiled == Compiled::UnlessDTypesDiffer);
  fields.insert("is_differentiable", record.transforms && record.transforms->derivative);
  fields.insert("sharding",
                name_of(record.transforms ? record.transforms->sharding : Sharding::None));
  return fields;
}

void list_records(const c10::OperatorHandle&, Stack* stack) {
  c10::impl::GenericList all(c10::DictType::create(c10::StringType::get(), c10::AnyType::get()));
  for (const Operator& own : operators()) {
    if (own.record.family != Family::Internal) all.push_back(describe(own));
  }
  stack->emplace_back(std::move(all));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("records() -> Dict(str, Any)[]",
              torch::CppFunction::makeFromBoxedFunction<list_records>());
}

}  // namespace myops
