#include "override/survey/profile.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include <mutex>

#include "override/survey/clock.h"
#include "override/survey/survey.h"

namespace myops::survey {
namespace {

// What a thread has accounted for so far. An operator's own part is the rest of its time.
struct Accounted {
  double seconds = 0;
  int64_t calls_taken = 0;
};

thread_local Accounted accounted;

struct Frame final : at::ObserverContext {
  const Accounted before = accounted;
  const double began = seconds_now();
};

struct Sums {
  std::mutex mutex;
  std::map<std::string, std::array<OperatorTime, 2>, std::less<>> by_name;
};

// Never freed: an operator may be under way at exit.
Sums& sums() {
  static auto* all = new Sums;
  return *all;
}

// The compiler's calls on fake tensors compute nothing.
bool is_tracing() {
  return c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::FAKE) ||
         c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Meta);
}

std::unique_ptr<at::ObserverContext> on_entry(const at::RecordFunction& call) {
  // The operator that opened a parallel region is charged for it.
  if (!is_on() || at::in_parallel_region() || call.isAsync() || is_tracing()) return nullptr;
  return std::make_unique<Frame>();
}

void on_exit(const at::RecordFunction& call, at::ObserverContext* context) {
  if (!context || !is_on()) return;
  const Frame& frame = *static_cast<Frame*>(context);
  const double ended = seconds_now();
  const double own = ended - frame.began - (accounted.seconds - frame.before.seconds);
  {
    const std::lock_guard lock(sums().mutex);
    auto found = sums().by_name.find(std::string_view(call.name()));
    if (found == sums().by_name.end()) found = sums().by_name.try_emplace(call.name()).first;
    OperatorTime& time = found->second[accounted.calls_taken != frame.before.calls_taken];
    ++time.calls;
    time.seconds += own;
  }
  accounted.calls_taken = frame.before.calls_taken;  // they are not its callers' too
  accounted.seconds += own + (seconds_now() - ended);
}

}  // namespace

void start_profile() {
  at::addGlobalCallback(
      at::RecordFunctionCallback(on_entry, on_exit).scopes({at::RecordScope::FUNCTION}));
}

void exclude_from_profile(double seconds, bool was_taken) {
  accounted.seconds += seconds;
  accounted.calls_taken += was_taken;
}

Profile profile() {
  const std::lock_guard lock(sums().mutex);
  Profile copy;
  for (const auto& [name, times] : sums().by_name) {
    for (const bool was_taken : {false, true}) {
      if (times[was_taken].calls) copy[{name, was_taken}] = times[was_taken];
    }
  }
  return copy;
}

}  // namespace myops::survey
