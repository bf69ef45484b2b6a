// Sends ATen's calls to the operators of ours that have the same schema.
//
// The control operators live in `_myops`, so that `myops` holds the catalogue alone.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "ops/backends/backend.h"
#include "override/policy.h"

namespace myops {
namespace {

using c10::DispatchKey;

struct Counts {
  std::atomic<int64_t> taken{0}, left{0};
};

struct Route {
  std::string name;  // of the operator, the same for all its forms
  c10::OperatorHandle our_operator;
  c10::SafeKernelFunction ours, original;
  Declines declines;
  Counts* counts;
};

using Routes = std::unordered_map<c10::OperatorHandle, Route>;

constexpr DispatchKey kKeys[] = {DispatchKey::CPU, DispatchKey::CUDA, DispatchKey::SparseCPU,
                                 DispatchKey::SparseCUDA};

template <size_t KeyIndex>
void route_call(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack);

// Made once and never freed: a call may be under way while another thread disables its route.
class Router {
 public:
  static Router& instance() {
    static Router* router = new Router;
    return *router;
  }

  const Route& route(size_t key_index, const c10::OperatorHandle& op) const {
    return routes_[key_index].at(op);
  }

  std::map<std::string, Counts>& counts() { return counts_; }

  // Takes over exactly the operators in `names`.
  void select(const std::vector<std::string>& names) {
    const std::lock_guard lock(mutex_);
    const auto is_wanted = [&](const std::string& name) {
      return std::find(names.begin(), names.end(), name) != names.end();
    };
    for (auto entry = active_.begin(); entry != active_.end();) {
      entry = is_wanted(entry->first) ? std::next(entry) : active_.erase(entry);
    }
    for (const std::string& name : names) {
      if (active_.count(name) == 0) active_.emplace(name, take_over(name));
    }
  }

 private:
  Router() {
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    const std::string prefix = "myops::";
    for (const c10::OperatorName& full : dispatcher.getAllOpNames()) {
      if (full.name.rfind(prefix, 0) != 0) continue;
      const std::string own = full.name.substr(prefix.size());
      const c10::OperatorHandle ours = *dispatcher.findOp(full);
      const auto theirs = dispatcher.findSchema({"aten::" + own, full.overload_name});
      const std::string name = operator_of(own);
      if (!theirs || !is_replaceable(name, *theirs)) continue;
      for (size_t i = 0; i < std::size(kKeys); ++i) {
        const bool is_sparse = c10::toFunctionalityKey(kKeys[i]) == DispatchKey::Sparse;
        const bool is_built =
            cuda_backend() || c10::toBackendComponent(kKeys[i]) == c10::BackendComponent::CPUBit;
        if (!is_built || is_sparse != (name == "sspaddmm")) continue;
        if (!ours.hasKernelForDispatchKey(kKeys[i]) ||
            !theirs->hasComputedKernelForDispatchKey(kKeys[i]))
          continue;
        routes_[i].emplace(*theirs,
                           Route{name, ours, ours.getComputedKernelForDispatchKey(kKeys[i]),
                                 theirs->getComputedKernelForDispatchKey(kKeys[i]),
                                 declines_of(own, kKeys[i]), &counts_[name]});
      }
    }
  }

  template <size_t KeyIndex = 0>
  void register_routes(torch::Library& library, const std::string& name) const {
    for (const auto& [op, route] : routes_[KeyIndex]) {
      if (route.name != name) continue;
      library.impl(
          c10::toString(op.operator_name()).c_str(),
          torch::dispatch(kKeys[KeyIndex],
                          torch::CppFunction::makeFromBoxedFunction<route_call<KeyIndex>>()));
    }
    if constexpr (KeyIndex + 1 < std::size(kKeys)) register_routes<KeyIndex + 1>(library, name);
  }

  // Destroying the library restores ATen's kernels.
  std::unique_ptr<torch::Library> take_over(const std::string& name) const {
    struct Silence final : c10::WarningHandler {
      void process(const c10::Warning&) override {}
    } overriding_is_intended;
    const c10::WarningUtils::WarningHandlerGuard guard(&overriding_is_intended);
    auto library = std::make_unique<torch::Library>(torch::Library::IMPL, "aten", std::nullopt,
                                                    __FILE__, __LINE__);
    register_routes(*library, name);
    return library;
  }

  std::mutex mutex_;
  Routes routes_[std::size(kKeys)];
  std::map<std::string, Counts> counts_;
  std::map<std::string, std::unique_ptr<torch::Library>> active_;
};

template <size_t KeyIndex>
void route_call(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const Route& route = Router::instance().route(KeyIndex, op);
  const Arguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
  if (!has_foreign_tensor(arguments) && !(route.declines && route.declines(arguments))) {
    try {
      route.ours.callBoxed(route.our_operator, keys, stack);
      route.counts->taken.fetch_add(1, std::memory_order_relaxed);
      return;
    } catch (const c10::Error&) {
      // Nothing has been written, and the arguments are still there. The program gets what it would
      // have got without us: ATen's result, or ATen's own error.
    }
  }
  route.counts->left.fetch_add(1, std::memory_order_relaxed);
  route.original.callBoxed(op, keys, stack);
}

// Every operator that can be taken over, with the calls taken and the calls left to ATen.
std::tuple<std::vector<std::string>, std::vector<int64_t>, std::vector<int64_t>> stats(bool reset) {
  std::vector<std::string> names;
  std::vector<int64_t> taken, left;
  for (auto& [name, counts] : Router::instance().counts()) {
    names.push_back(name);
    taken.push_back(reset ? counts.taken.exchange(0) : counts.taken.load());
    left.push_back(reset ? counts.left.exchange(0) : counts.left.load());
  }
  return {names, taken, left};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("route(str[] operators) -> ()",
              [](const std::vector<std::string>& names) { Router::instance().select(names); });
  library.def("stats(bool reset) -> (str[], int[], int[])", stats);
}

}  // namespace myops
