#include "override/survey/trial.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include "ops/common/memory.h"
#include "override/survey/clock.h"

namespace myops::survey {
namespace {

// Of what a call writes. A trial needs up to twice as much beside the program's own.
constexpr size_t kMostBytes = size_t{256} << 20;
constexpr Reason kTooLarge = "it writes more than 256 MiB";

// ATen's time to generate a kernel does not show in a call this long.
constexpr double kLongCall = 0.1;

thread_local Stage current_stage = Stage::Program;

class StageGuard {
 public:
  explicit StageGuard(Stage own) : before_(std::exchange(current_stage, own)) {}
  ~StageGuard() { current_stage = before_; }

 private:
  Stage before_;
};

struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

// Runs `work`, which gives an obstacle or null, unseen by the program.
template <class Work>
Reason aside(const Work& work) {
  const StageGuard stage(Stage::Aside);
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard warnings(&silence);
  try {
    return work();
  } catch (const std::exception&) {
    return "ATen refuses it, or finds no memory";
  }
}

size_t bytes_spanned(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

// With the same strides, which decide how fast a kernel runs.
at::Tensor copy_of(const at::Tensor& tensor) {
  const size_t bytes = bytes_spanned(tensor);
  at::Tensor copy = at::detail::empty_cpu({static_cast<int64_t>(bytes / tensor.itemsize())},
                                          tensor.scalar_type());
  if (bytes) std::memcpy(copy.mutable_data_ptr(), tensor.const_data_ptr(), bytes);
  copy.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides());
  copy._set_conj(tensor.is_conj());
  copy._set_neg(tensor.is_neg());
  return copy;
}

// A call's arguments, for any number of runs that leave the program's own alone.
class Replay {
 public:
  explicit Replay(const Call& call) : call_(call), ours_(call.route.ours) {
    const auto& parameters = ours_.op.schema().arguments();
    for (size_t i = 0; i < parameters.size(); ++i) {
      const c10::AliasInfo* alias = parameters[i].alias_info();
      if (alias && alias->isWrite()) written_.push_back(call.arguments[i].toTensor());
    }
  }

  // Before the program's call changes anything.
  Reason prepare() {
    if (ours_.record.family == Family::SparseProduct) return "it is sparse";
    if (call_.keys.has(c10::DispatchKey::NestedTensor)) return "it is nested";
    size_t bytes = 0;
    each_tensor(call_.arguments, [&](const at::Tensor& tensor) {
      check_allocated(ours_.record.name, tensor);
      if (changes(tensor)) bytes += bytes_spanned(tensor);
    });
    const HazardRule kills_aten = ours_.record.routing.kills_aten;
    if (const Reason hazard = kills_aten ? kills_aten(call_.arguments) : nullptr) return hazard;
    if (bytes > kMostBytes) return kTooLarge;
    for (const c10::IValue& argument : call_.arguments) {
      const bool is_changed = argument.isTensor() && changes(argument.toTensor());
      if (is_changed) copied_.push_back(saved_.size());
      saved_.push_back(is_changed ? c10::IValue(copy_of(argument.toTensor())) : argument);
    }
    // Of the random operators' arguments, the last is the generator.
    if (is_random()) saved_.back() = at::detail::createCPUGenerator();
    return nullptr;
  }

  double run_aten(Stack& results) const {
    results.clear();
    const Stack given = fresh();  // dropping a tensor's last other reference would take the GIL
    results = given;
    const double began = seconds_now();
    call_.route.theirs.redispatchBoxed(call_.keys, &results);
    return seconds_now() - began;
  }

  double run_ours() const {
    const Stack given = fresh();
    Attempt attempt;
    const double began = seconds_now();
    ours_.kernel(given, attempt);
    return seconds_now() - began;
  }

  // Of the program's call, once it is made.
  const Results& results() const { return written_.empty() ? call_.attempt.results : written_; }

  bool is_of_rows() const { return ours_.record.family == Family::Rows; }
  bool is_random() const { return ours_.record.family == Family::Random; }

 private:
  bool changes(const at::Tensor& tensor) const {
    return std::any_of(written_.begin(), written_.end(), [&](const at::Tensor& out) {
      return out.is_alias_of(tensor) || may_overlap(out, tensor);
    });
  }

  Stack fresh() const {
    Stack given = saved_;
    for (const size_t i : copied_) given[i] = copy_of(saved_[i].toTensor());
    return given;
  }

  const Call& call_;
  const Definition& ours_;
  Results written_;
  Stack saved_;
  std::vector<size_t> copied_;
};

Reason finish(Trial& trial, const Replay& replay, Stack& atens) {
  size_t bytes = 0;
  for (const at::Tensor& result : replay.results()) bytes += result.defined() ? result.nbytes() : 0;
  if (bytes > kMostBytes) return kTooLarge;
  if (trial.turn != Turn::AtenFirst) trial.aten = replay.run_aten(atens);
  if (!replay.is_random()) {
    trial.difference.emplace();
    // A norm's mean is often next to zero, where any rounding would look like a large difference.
    for (size_t i = 0; i < (replay.is_of_rows() ? 1 : atens.size()); ++i) {
      if (replay.results()[i].defined())
        trial.difference->include(difference_of(replay.results()[i], atens[i].toTensor()));
    }
  }
  atens.clear();
  trial.ours_again = replay.run_ours();
  if (trial.turn == Turn::Opening && trial.aten < kLongCall) trial.aten = replay.run_aten(atens);
  return nullptr;
}

}  // namespace

Stage stage() {
  return current_stage;
}

Outcome run_alone(const Call& call) {
  const StageGuard stage(Stage::Kernel);
  const double began = seconds_now();
  const Reason refusal = call.route.ours.try_to_run(call.arguments, call.attempt);
  return {refusal, seconds_now() - began};
}

Outcome run_beside_aten(const Call& call, Turn turn) {
  Replay replay(call);
  Trial trial{turn};
  Stack atens;
  Reason obstacle = aside([&] {
    const Reason found = replay.prepare();
    if (!found && turn == Turn::AtenFirst) trial.aten = replay.run_aten(atens);
    return found;
  });
  Outcome outcome = run_alone(call);
  if (outcome.refusal) return outcome;
  if (!obstacle) obstacle = aside([&] { return finish(trial, replay, atens); });
  outcome.obstacle = obstacle;
  if (!obstacle) outcome.trial = trial;
  return outcome;
}

}  // namespace myops::survey
