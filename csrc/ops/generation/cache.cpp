#include "ops/generation/cache.h"

#include <ATen/ops/empty.h>

#include "ops/generation/operators.h"
#include "ops/transforms/transforms.h"

namespace myops {
namespace {

using Cache = c10::intrusive_ptr<PagedCache>;
using Layers = std::span<PagedLayer>;
using Numbers = std::vector<int64_t>;

struct Step {
  Layers layers;
  at::IntArrayRef padding;
};

thread_local const Step* current = nullptr;

const Step& current_step() {
  TORCH_CHECK(current, "it runs only within a step of generate");
  return *current;
}

Cache make(Numbers windows, bool narrows) {
  std::vector<PagedLayer> layers;
  for (const int64_t window : windows) layers.emplace_back(larger(window, 0), narrows);
  return c10::make_intrusive<PagedCache>(std::move(layers));
}

Cache clone(const Cache& cache) {
  return cache->with_layers(0, cache->size(), [](Layers layers) {
    return c10::make_intrusive<PagedCache>(std::vector(layers.begin(), layers.end()));
  });
}

// Its batch and its length.
Numbers sizes(const Cache& cache, int64_t index) {
  return cache->with_layers(
      index, index + 1, [](Layers layer) { return Numbers{layer[0].batch(), layer[0].length()}; });
}

// They are those of the positions from `first` on.
void assign(const Cache& cache, int64_t index, const at::Tensor& keys, const at::Tensor& values,
            int64_t first, Numbers padding) {
  check_keys_and_values("PagedCache", keys, values);
  TORCH_CHECK(keys.is_cpu() && first >= 0, "myops: a cache must be on the CPU");
  cache->with_layers(index, index + 1, [&](Layers layer) {
    PagedLayer filled = layer[0];
    filled.start_at(first), filled.write(keys, values, padding), filled.commit();
    layer[0] = std::move(filled);
  });
}

// The keys and the values that a layer holds, or nothing.
std::vector<at::Tensor> tensors(const Cache& cache, int64_t index) {
  return cache->with_layers(index, index + 1, [](Layers layers) {
    PagedLayer& layer = layers[0];
    const PageLayout& layout = layer.layout();
    const int64_t held = layer.length() - layer.begin();
    std::vector<at::Tensor> both;
    for (int i = 0; held > 0 && layer.batch() > 0 && i < 2; ++i) {
      both.push_back(
          at::empty({layer.batch(), layout.heads, held, i ? layout.value_size : layout.key_size},
                    layer.type()));
      layer.read(both.back(), layer.begin(), i);
    }
    return both;
  });
}

void crop(const Cache& cache, int64_t first, int64_t last, int64_t tokens) {
  TORCH_CHECK_VALUE(tokens >= 0, "myops: a cache cannot be cropped by ", tokens, " tokens");
  cache->with_layers(first, last, [&](Layers layers) {
    for (const PagedLayer& layer : layers) layer.check_crop(tokens);
    for (PagedLayer& layer : layers) layer.crop(tokens);
  });
}

void select(const Cache& cache, int64_t first, int64_t last, Numbers chosen) {
  cache->with_layers(first, last, [&](Layers layers) {
    for (const PagedLayer& layer : layers) {
      for (const int64_t index :
           layer.length() > layer.begin() ? at::IntArrayRef(chosen) : at::IntArrayRef())
        TORCH_CHECK_INDEX(0 <= index && index < layer.batch(), "myops: the cache has no sequence ",
                          index);
    }
    for (PagedLayer& layer : layers) layer.select(chosen);
  });
}

void wait_for_crops(const Cache& cache, int64_t index, bool waits) {
  cache->with_layers(index, index + 1, [=](Layers layer) { layer[0].wait_for_crops(waits); });
}

// As a step's cached_attention does, with its usual scale.
at::Tensor attend(const Cache& cache, int64_t index, const at::Tensor& query,
                  std::optional<at::Tensor> mask, std::optional<double> softcap,
                  std::optional<at::Tensor> sinks) {
  at::Tensor result;
  cache->during({}, [&] {
    result = call("_myops::cached_attention", "",
                  {query, query, index, mask, c10::IValue(), softcap, sinks});
  });
  return result;
}

}  // namespace

void PagedCache::during(at::IntArrayRef padding, c10::function_ref<void()> body) {
  with_layers(0, size(), [&](Layers layers) {
    const Step step{layers, padding};
    const auto ends = c10::make_scope_exit([&, outer = std::exchange(current, &step)] {
      current = outer;
      for (PagedLayer& layer : layers) layer.roll_back();
    });
    body();
    for (PagedLayer& layer : layers) layer.commit();
  });
}

PagedLayer& PagedCache::current_layer(int64_t index) {
  const Layers layers = current_step().layers;
  TORCH_CHECK_INDEX(0 <= index && index < std::ssize(layers), "the cache has no layer ", index);
  return layers[index];
}

at::IntArrayRef PagedCache::current_padding() {
  return current_step().padding;
}

void define_paged_cache(torch::Library& library) {
  library.class_<PagedCache>("PagedCache")
      .def(torch::init([](Numbers windows, bool narrows) { return make(windows, narrows); }))
      .def("clone", clone)
      .def("sizes", sizes)
      .def("assign", assign)
      .def("tensors", tensors)
      .def("crop", crop)
      .def("select", select)
      .def("wait_for_crops", wait_for_crops)
      .def("attend", attend);
}

}  // namespace myops
