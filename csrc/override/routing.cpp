// Switches routes on and off, and reports their counts.
//
// The control operators live in `_myops`, so that `myops` holds the catalogue alone.
#include <mutex>

#include "ops/backends/backend.h"
#include "ops/common/product.h"
#include "ops/common/spare_blocks.h"
#include "override/route.h"

namespace myops {
namespace {

constexpr c10::DispatchKey kRouteKey = c10::DispatchKey::BackendSelect;

// One operator's routes.
class Switch {
 public:
  explicit Switch(const Operator& own) : name(own.record.name) {
    for (const Definition& definition : own.definitions) {
      if (const auto theirs = replaced_by(definition))
        routes_.emplace_back(definition, *theirs, tally);
    }
  }

  void watch(const Switch& other) {
    for (Route& route : routes_) {
      for (const Route& beneath : other.routes_) route.watch_if_beneath(beneath);
    }
  }

  void prepare(bool takes_all_cuda) {
    for (Route& route : routes_) route.prepare(takes_all_cuda);
  }

  void turn_on() {
    if (library_) return;
    library_.emplace(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
    for (const Route& route : routes_) {
      const auto add = [&](c10::DispatchKey key, torch::CppFunction kernel) {
        if (route.theirs.hasKernelForDispatchKey(key)) return;  // another library's
        library_->impl(c10::toString(route.theirs.operator_name()).c_str(),
                       torch::dispatch(key, std::move(kernel)));
      };
      add(kRouteKey, kernel_of(route));
      if (!decomposes(route.theirs)) continue;
      add(c10::DispatchKey::AutogradCPU, kernel_above_route());
      if (cuda_backend() && route.ours.record.devices == Devices::CpuAndCuda)
        add(c10::DispatchKey::AutogradCUDA, kernel_above_route());
    }
  }

  void turn_off() { library_.reset(); }

  const char* const name;
  Tally tally;

 private:
  std::deque<Route> routes_;
  std::optional<torch::Library> library_;
};

// Made once and never freed: a call may be under way while another thread turns its route off.
std::deque<Switch>& switches() {
  static auto* all = [] {
    auto* made = new std::deque<Switch>;
    for (const Operator& own : operators()) made->emplace_back(own);
    for (Switch& each : *made) {
      for (const Switch& other : *made) each.watch(other);
    }
    return made;
  }();
  return *all;
}

// Takes over exactly the operators in `names`.
void select(const std::vector<std::string>& names, bool takes_all_cuda, bool batch_invariant,
            bool int16) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  set_batch_invariant(batch_invariant);
  set_int16(int16);
  static std::optional<KeepSpareBlocks> keeper;
  if (names.empty()) keeper.reset();
  if (!names.empty() && !keeper) keeper.emplace();
  for (Switch& each : switches()) each.prepare(takes_all_cuda);  // those that are off are watched
  for (Switch& each : switches()) {
    const bool is_wanted = std::find(names.begin(), names.end(), each.name) != names.end();
    is_wanted ? each.turn_on() : each.turn_off();
  }
}

using Names = std::vector<std::string>;

// Columns of operator, dtype, reason and calls. The calls taken have no dtype or reason.
std::tuple<Names, Names, Names, std::vector<int64_t>> counts(bool reset) {
  Names names, types, reasons;
  std::vector<int64_t> calls;
  for (Switch& each : switches()) {
    each.tally.read(reset, [&](at::ScalarType type, Reason reason, int64_t count) {
      if (count == 0) return;
      names.push_back(each.name);
      types.emplace_back(reason ? c10::getDtypeNames(type).first : "");
      reasons.push_back(reason ? reason : "");
      calls.push_back(count);
    });
  }
  return {names, types, reasons, calls};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("route(str[] operators, bool cuda, bool batch_invariant, bool int16) -> ()", select);
  // In one call, since a guard of compiled code makes it each time.
  library.def("switches() -> (bool batch_invariant, bool int16)",
              [] { return std::tuple(is_batch_invariant(), allows_int16()); });
  library.def("is_batch_invariant() -> bool", is_batch_invariant);
  library.def("counts(bool reset) -> (str[], str[], str[], int[])", counts);
}

}  // namespace myops
