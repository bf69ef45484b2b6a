#include "override/survey/survey.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <dlfcn.h>
#include <pthread.h>

#include <bit>
#include <mutex>

#include "override/survey/clock.h"
#include "override/survey/profile.h"

namespace myops::survey {
namespace {

// Beyond this many, calls of new shapes are timed but not tried.
constexpr size_t kMostKinds = 4096;

// Trials come in bursts, within which ATen's code is as warm as ours. The bursts spread out, since
// a program's first calls are its least typical.
constexpr int64_t kBurstStarts[] = {0, 32, 256, 2048, 16384}, kBurstLength = 8;

// No trial starts once they have taken this long, plus this share of the program's own time.
struct Allowance {
  double seconds, share;
};
constexpr Allowance kForOpenings{4, 1}, kForRepeats{1, 0.25};

// Calls of one overload whose operands are alike in dtype, layout and rough size.
struct Kind {
  const Record* record = nullptr;
  int64_t calls = 0, refusals = 0;
  double seconds = 0;
  std::vector<Outcome> tried;
  Reason obstacle = nullptr;
};

size_t key_of(const Call& call) {
  size_t key = std::hash<const Route*>()(&call.route);
  const auto add = [&](size_t part) { key = c10::hash_combine(key, part); };
  const auto describe = [&](const at::Tensor& tensor) {
    add(static_cast<size_t>(tensor.scalar_type()));
    add(tensor.layout() == at::kStrided && tensor.is_contiguous());
    for (const size_t size : tensor.sizes()) add(std::bit_width(size));
  };
  for (const c10::IValue& argument : call.arguments) {
    if (argument.isTensor() && argument.toTensor().defined()) {
      describe(argument.toTensor());
    } else if (argument.isTensorList() && !argument.toListRef().empty()) {
      add(std::bit_width(argument.toListRef().size()));
      describe(argument.toListRef()[0].toTensor());
    }
  }
  return key;
}

c10::IValue fields(std::initializer_list<std::pair<const char*, c10::IValue>> given) {
  c10::impl::GenericDict all(c10::StringType::get(), c10::AnyType::get());
  for (const auto& [name, value] : given) all.insert(name, value);
  return all;
}

c10::IValue described(const Outcome& outcome) {
  constexpr const char* kTurns[] = {"opening", "ours first", "ATen first"};
  const Trial& trial = *outcome.trial;
  const auto& difference = trial.difference;
  return fields({{"turn", kTurns[static_cast<int>(trial.turn)]},
                 {"ours", outcome.seconds},
                 {"aten", trial.aten},
                 {"ours_again", trial.ours_again},
                 {"difference", difference ? difference->largest : c10::IValue()},
                 {"relative_difference", difference ? difference->relative : c10::IValue()}});
}

class Ledger {
 public:
  // The kind's place stays valid.
  std::pair<Kind*, std::optional<Turn>> plan(const Call& call) {
    size_t key = key_of(call);
    const Record* record = &call.route.ours.record;
    const std::lock_guard lock(mutex_);
    const bool has_room = kinds_.size() < kMostKinds || kinds_.count(key);
    Kind& kind = kinds_[has_room ? key : std::hash<const Record*>()(record)];
    kind.record = record;
    return {&kind, has_room ? turn_for(kind) : std::nullopt};
  }

  void enter(Kind& kind, const Outcome& outcome, double aside) {
    const std::lock_guard lock(mutex_);
    aside_ += aside;
    kind.refusals += outcome.refusal != nullptr;
    if (outcome.refusal) return;
    ++kind.calls;
    kind.seconds += outcome.seconds;
    if (outcome.obstacle) kind.obstacle = outcome.obstacle;
    if (!outcome.trial) return;
    kind.tried.push_back(outcome);
    tried_operators_.insert(kind.record);
  }

  c10::IValue findings() {
    const std::lock_guard lock(mutex_);
    c10::impl::GenericList kinds(c10::AnyType::get()), operators(c10::AnyType::get());
    for (const auto& [key, kind] : kinds_) {
      if (kind.calls == 0) continue;
      c10::impl::GenericList trials(c10::AnyType::get());
      for (const Outcome& outcome : kind.tried) trials.push_back(described(outcome));
      kinds.push_back(fields({{"operator", kind.record->name},
                              {"calls", kind.calls},
                              {"seconds", kind.seconds},
                              {"trials", trials},
                              {"obstacle", kind.obstacle ? kind.obstacle : c10::IValue()}}));
    }
    for (const auto& [key, time] : profile()) {
      operators.push_back(fields({{"name", key.first},
                                  {"was_taken", key.second},
                                  {"calls", time.calls},
                                  {"seconds", time.seconds}}));
    }
    return fields({{"seconds", program_seconds()},
                   {"seconds_aside", aside_},
                   {"kinds", kinds},
                   {"profile", operators}});
  }

 private:
  double program_seconds() const { return std::max(0.0, seconds_now() - began_ - aside_); }

  bool affords(Allowance allowance) const {
    return aside_ < allowance.seconds + allowance.share * program_seconds();
  }

  std::optional<Turn> turn_for(const Kind& kind) const {
    if (kind.obstacle || kind.refusals > kind.calls + kBurstLength) return {};
    if (kind.tried.empty()) {
      const bool is_due = !tried_operators_.count(kind.record) || affords(kForOpenings);
      return is_due ? std::optional(Turn::Opening) : std::nullopt;
    }
    const auto is_under_way = [&](int64_t start) {
      return kind.calls >= start && kind.calls < start + kBurstLength;
    };
    if (std::ranges::none_of(kBurstStarts, is_under_way) || !affords(kForRepeats)) return {};
    // Plain alternation would fall in step with a model's layers; the parity of the bits does not.
    return std::popcount(kind.tried.size()) % 2 ? Turn::AtenFirst : Turn::OursFirst;
  }

  std::mutex mutex_;
  std::unordered_map<size_t, Kind> kinds_;
  std::unordered_set<const Record*> tried_operators_;
  const double began_ = seconds_now();
  double aside_ = 0;
};

// Never freed: a call may be under way at exit.
Ledger& ledger() {
  static auto* one = new Ledger;
  return *one;
}

// ATen may have started threads where our kernel needed none, and a forked child would wait for
// them forever.
void end_idle_threads() {
  constexpr int kSoftPause = 1;
  // Looked up, since torch brings its own runtime, which may be older than OpenMP 5.
  static const auto pause =
      reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  if (is_on() && pause) pause(kSoftPause);
}

void stop() {
  is_switched_on = false;
}

// A process is surveyed once, from the first start on.
void start() {
  static std::once_flag once;
  std::call_once(once, [] {
    start_profile();
    pthread_atfork(end_idle_threads, nullptr, stop);
  });
  ledger();
  is_switched_on = true;
}

void report(const c10::OperatorHandle&, Stack* stack) {
  stack->push_back(ledger().findings());
}

}  // namespace

Reason try_to_run(const Call& call) {
  // Such a call is part of one that is timed already.
  if (stage() == Stage::Kernel || at::in_parallel_region())
    return call.route.ours.try_to_run(call.arguments, call.attempt);
  const double began = seconds_now();
  const at::DisableRecordFunctionGuard unprofiled;
  const auto [kind, turn] = ledger().plan(call);
  const Outcome outcome = turn ? run_beside_aten(call, *turn) : run_alone(call);
  const double seconds = seconds_now() - began;
  ledger().enter(*kind, outcome, seconds - outcome.seconds);
  exclude_from_profile(seconds, !outcome.refusal);
  return outcome.refusal;
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("start_survey() -> ()", start);
  library.def("stop_survey() -> ()", stop);
  library.def("survey_findings() -> Dict(str, Any)",
              torch::CppFunction::makeFromBoxedFunction<report>());
}

}  // namespace myops::survey
