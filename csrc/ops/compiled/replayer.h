// Records a graph for each set of sizes that comes a second time, and replays it from then on.
#pragma once

#include <mutex>

#include "ops/compiled/recording.h"

namespace myops {

class Replayer {
 public:
  // A recorded call holds about 2 kB. `stays_awake` is that of Recording::replay.
  Replayer(size_t arena_bytes, size_t most_calls, bool stays_awake)
      : arena_(arena_bytes), most_calls_(most_calls), stays_awake_(stays_awake) {}

  // Gives graph(inputs), which reads `weights` too. While one thread is in here, others pass by.
  Tensors run(const Tensors& weights, Tensors inputs, c10::function_ref<Tensors(Tensors)> graph) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return graph(std::move(inputs));
    if (known_.size() >= kMostSizes || calls_ >= most_calls_ || have_moved(weights))
      forget(weights);
    std::vector<int64_t> sizes;
    for (const at::Tensor& input : inputs)
      sizes.insert(sizes.end(), input.sizes().begin(), input.sizes().end());
    const auto [place, is_new] = known_.try_emplace(std::move(sizes));
    auto& [is_tried, recording] = place->second;
    if (recording) return recording->replay(inputs, stays_awake_);
    if (is_new || is_tried) return lock.unlock(), graph(std::move(inputs));
    auto made = std::make_unique<Recording>(arena_);
    Tensors outputs = made->record(inputs, graph);
    is_tried = true;
    if (made->is_whole()) calls_ += made->calls(), recording = std::move(made);
    if (made.reset(); std::ranges::none_of(
            known_, [](const auto& entry) { return entry.second.recording != nullptr; }))
      arena_.release();
    return outputs;
  }

 private:
  static constexpr size_t kMostSizes = 1024;

  struct Known {
    bool is_tried = false;
    std::unique_ptr<Recording> recording;
  };

  static const void* address_of(const at::Tensor& weight) { return weight.const_data_ptr(); }

  // As they do when a copy on a write ends, or when they are sent to another process.
  bool have_moved(const Tensors& weights) const {
    return !std::ranges::equal(weights, addresses_, {}, address_of);
  }

  void forget(const Tensors& weights) {
    known_.clear(), calls_ = 0;
    addresses_.resize(weights.size());
    std::ranges::transform(weights, addresses_.begin(), address_of);
  }

  std::mutex mutex_;
  Arena arena_;
  const size_t most_calls_;
  const bool stays_awake_;
  std::map<std::vector<int64_t>, Known> known_;
  size_t calls_ = 0;
  std::vector<const void*> addresses_;
};

}  // namespace myops
