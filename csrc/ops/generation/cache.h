// A KV cache for generation. A compiled step reaches it through its thread rather than through its
// arguments, so the step's sizes and addresses stay the same while the cache grows.
#pragma once

#include <c10/util/ScopeExit.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include <atomic>
#include <span>

#include "ops/generation/layer.h"

namespace myops {

class PagedCache : public torch::CustomClassHolder {
 public:
  explicit PagedCache(std::vector<PagedLayer> layers) : layers_(std::move(layers)) {}

  // Runs a step, whose operators use this cache. If it fails, the cache is as it was. `padding` is
  // that of PagedLayer::write.
  void during(at::IntArrayRef padding, c10::function_ref<void()> step);

  // Of the step that is running on this thread.
  static PagedLayer& current_layer(int64_t index);
  static at::IntArrayRef current_padding();

  // Gives body(layers), for those from `first` to before `last`.
  template <class Body>
  auto with_layers(int64_t first, int64_t last, const Body& body) {
    TORCH_CHECK_INDEX(0 <= first && first <= last && last <= size(), "myops: the cache has ",
                      size(), " layers");
    TORCH_CHECK(!is_in_use_.exchange(true, std::memory_order_acquire),
                "myops: another call is using this cache, so give each call its own");
    const auto releases =
        c10::make_scope_exit([this] { is_in_use_.store(false, std::memory_order_release); });
    return body(std::span(layers_).subspan(first, last - first));
  }

  int64_t size() const { return layers_.size(); }

 private:
  std::vector<PagedLayer> layers_;
  std::atomic<bool> is_in_use_{false};
};

// As `torch.classes._myops.PagedCache`. A class whose methods take one is defined after it.
void define_paged_cache(torch::Library& library);

}  // namespace myops
