#include "override/route.h"

#include "cpu/gemm/tuning.h"
#include "ops/backends/backend.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"
#include "override/processor.h"
#include "override/survey/survey.h"

namespace myops {
struct DispatchTable;
}

// torch's public query copies the kernel and leaves a token behind, which is too much for every
// call. OperatorHandle makes each specialisation of this template its friend.
template <>
class c10::TypedOperatorHandle<myops::DispatchTable> {
 public:
  static const KernelFunction& entry(const OperatorHandle& op, DispatchKey key) {
    return op.operatorDef_->op.lookup(DispatchKeySet(key));
  }
};

namespace myops {
namespace {

using Key = c10::DispatchKey;

// ATen would read memory that is not there. It allocates for an out= that it resizes.
void check_safe_for_aten(const Definition& own, Arguments arguments) {
  const size_t outs = own.form == Form::Out ? own.op.schema().returns().size() : 0;
  each_tensor(arguments.slice(0, arguments.size() - outs), [&](const at::Tensor& tensor) {
    if (tensor.has_storage() && !tensor._is_zerotensor() && !tensor.is_nested())
      check_allocated(own.record.name, tensor);
  });
}

std::optional<at::Device> gpu_of(Arguments arguments) {
  std::optional<at::Device> gpu;
  each_tensor(arguments, [&](const at::Tensor& tensor) {
    if (!gpu && tensor.is_cuda()) gpu = tensor.device();
  });
  return gpu;
}

// Why a call that we take ignores precision="int16" at any size. Python knows the first words.
Reason reason_for_floats(const Record& record, at::ScalarType type) {
  const Family family = record.family;
  if (!is_int16_asked_for() || !(set_of(type) & kFloats) || type == at::kDouble ||
      !(family == Family::Product || family == Family::Attention || family == Family::Convolution))
    return nullptr;
  if (is_batch_invariant()) return "computed in floats: batch_invariant=True rules out int16";
  // Attention's second product is in float32 for every dtype.
  const DType dtype = family == Family::Attention ? DType::Float : *dtype_of(type);
  return cpu::tuning::is_quicker_in_int16(dtype, cpu::this_cpu)
             ? nullptr
             : "computed in floats: this processor gains nothing from int16";
}

}  // namespace

Route::Route(const Definition& ours, c10::OperatorHandle theirs, Tally& tally)
    : ours(ours), theirs(std::move(theirs)), tally_(tally), processor_(this_processor()) {}

void Route::look_at(Device& device, Key key) const {
  if (!theirs.hasComputedKernelForDispatchKey(key)) {
    device = {};
    return;
  }
  device.key = key;
  device.current = &c10::TypedOperatorHandle<DispatchTable>::entry(theirs, key);
  if (device.atens.isValid()) return;
  // Kernels say where they were registered: ATen's in its generated Register<key>.cpp.
  const std::string origin = theirs.getComputedKernelForDispatchKey(key).debug();
  if (origin.find("ATen/Register") == std::string::npos) return;
  device.atens = *device.current;
  device.is_composite = origin.find("ATen/RegisterComposite") != std::string::npos;
}

// A composite calls its operator's other overloads, or those of the one that its record names.
void Route::watch_if_beneath(const Route& other) {
  const char* const called = ours.record.routing.aten_calls;
  if (&other.ours.record == &ours.record ||
      (called && std::string_view(called) == other.ours.record.name))
    beneath_.push_back(&other);
}

bool Route::is_overridden(Device Route::* device) const {
  const auto has_override = [device](const Route* own) { return (own->*device).is_overridden(); };
  return has_override(this) || ((this->*device).is_composite &&
                                std::any_of(beneath_.begin(), beneath_.end(), has_override));
}

void Route::prepare(bool takes_all_cuda) {
  const bool is_sparse = ours.record.family == Family::SparseProduct;
  look_at(cpu_, is_sparse ? Key::SparseCPU : Key::CPU);
  if (cuda_backend()) look_at(cuda_, is_sparse ? Key::SparseCUDA : Key::CUDA);
  const std::vector<Key>& further = ours.record.further_keys;
  if (std::count(further.begin(), further.end(), Key::NestedTensorCPU))
    look_at(nested_, Key::NestedTensorCPU);
  takes_all_cuda_ = takes_all_cuda;
}

bool Route::take(c10::DispatchKeySet keys, Arguments arguments, Attempt& attempt) const {
  const bool is_on_cuda = keys.highestPriorityTypeId() == cuda_.key;
  const bool is_surveyed = survey::is_on() && !is_on_cuda;
  if (is_surveyed && survey::stage() == survey::Stage::Aside) return false;
  Circumstances circumstances{processor_, is_on_cuda, takes_all_cuda_};
  if (is_on_cuda) {
    circumstances.gpu = gpu_of(arguments);
    if (is_batch_invariant()) {
      TORCH_WARN_ONCE(
          "myops: batch_invariant=True holds on the CPU only, and this call is on a GPU");
    }
  }
  auto [type, reason] = decide(ours.record, arguments, circumstances);
  const bool is_nested = keys.highestPriorityTypeId() == nested_.key;
  if (is_overridden(is_on_cuda ? &Route::cuda_ : is_nested ? &Route::nested_ : &Route::cpu_)) {
    tally_.count_left(type, "another library overrides it");
    return false;
  }
  if (!reason) {
    reason = is_surveyed ? survey::try_to_run({*this, keys, arguments, attempt})
                         : ours.try_to_run(arguments, attempt);
  }
  if (!reason) {
    tally_.count_taken();
    if (const Reason why = is_on_cuda ? nullptr : reason_for_floats(ours.record, type))
      tally_.count_left(type, why);
    return true;
  }
  TORCH_CHECK_WITH(OutOfMemoryError,
                   is_on_cuda || !is_batch_invariant() || std::string_view(reason) != kNoRoom,
                   "myops.", ours.record.name,
                   ": cannot allocate its working memory, and batch_invariant=True rules out ATen");
  check_safe_for_aten(ours, arguments);
  tally_.count_left(type, reason);
  return false;
}

}  // namespace myops
