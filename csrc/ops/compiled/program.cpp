// A graph that AOTInductor has compiled, with the weights that it takes before the call's inputs.
#include <torch/csrc/inductor/aoti_runner/model_container_runner_cpu.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include <thread>

#include "cpu/runtime/parallel.h"
#include "ops/common/spare_blocks.h"
#include "ops/compiled/replayer.h"
#include "ops/compiled/tokens.h"
#include "ops/generation/cache.h"

namespace myops {
namespace {

class Program : public torch::CustomClassHolder {
 public:
  // With a `mask`, the graph skips padding: it also takes the tokens that `locate_tokens` finds in
  // that input, and its last output says whether the model has hidden all the others.
  Program(const std::string& library, bool can_be_recorded, bool has_images, Tensors weights,
          std::optional<int64_t> mask, std::vector<int64_t> always)
      : runner_(library, std::max(std::thread::hardware_concurrency(), 1u)),
        can_be_recorded_(can_be_recorded),
        replayer_(/*arena_bytes=*/(has_images ? 256 : 2) << 20, /*most_calls=*/4096,
                  /*stays_awake=*/false),
        weights_(std::move(weights)),
        mask_(mask),
        always_(std::move(always)) {}

  Tensors run(const Tensors& inputs) {
    if (!mask_) return run_with(inputs, {}, &replayer_);
    const at::Tensor& mask = inputs.at(*mask_);
    if (credit_ > 0) {
      if (const auto tokens = locate_tokens(mask, always_); tokens[0].numel() > 0) {
        Tensors outputs = run_with(inputs, tokens, &replayer_);
        const bool holds = *outputs.back().const_data_ptr<bool>();
        credit_ += holds ? 1 : -1;
        if (holds) return outputs;
      }
    }
    return run_with(inputs, locate_tokens(mask.new_ones(mask.sizes()), {}), &replayer_);
  }

  // A step of generation. One that `is_small` runs with the threads awake throughout, and so
  // Inductor's loops run on one.
  Tensors step(const c10::intrusive_ptr<PagedCache>& cache, const Tensors& inputs,
               const std::vector<int64_t>& padding, bool is_small) {
    Tensors outputs;
    cache->during(padding, [&] { outputs = run_with(inputs, {}, is_small ? &steps_ : nullptr); });
    return outputs;
  }

 private:
  Tensors run_with(const Tensors& inputs, const Tensors& tokens, Replayer* replayer) {
    const c10::AutoGradMode without_gradients(false);
    Tensors given;
    given.reserve(inputs.size() + tokens.size());
    for (const at::Tensor& input : inputs)
      given.push_back(
          (input.is_conj() || input.is_neg() ? input.resolve_conj().resolve_neg() : input)
              .contiguous());
    given.insert(given.end(), tokens.begin(), tokens.end());
    const auto graph = [&](Tensors all) {
      all.insert(all.begin(), weights_.begin(), weights_.end());
      const auto run = [&] { all = runner_.boxed_run(std::move(all)); };
      replayer == &steps_ ? cpu::with_threads_awake(run) : run();
      return all;
    };
    return can_be_recorded_ && replayer ? replayer->run(weights_, std::move(given), graph)
                                        : graph(std::move(given));
  }

  // An instance of its code holds no weights and no buffers, so every core can have one.
  torch::inductor::AOTIModelContainerRunnerCpu runner_;
  const bool can_be_recorded_;
  // A job that needs more bytes takes long enough without a recording. Images are so large that
  // malloc would return their pages after each call. A step has large logits, and speculation gives
  // it many lengths.
  Replayer replayer_;
  Replayer steps_{/*arena_bytes=*/32 << 20, /*most_calls=*/16384, /*stays_awake=*/true};
  const KeepSpareBlocks spare_blocks_;
  const Tensors weights_;
  const std::optional<int64_t> mask_;
  const std::vector<int64_t> always_;
  std::atomic<int64_t> credit_{3};  // a model that mostly fails to hide them is no longer tried
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define_paged_cache(library);
  library.class_<Program>("Program")
      .def(torch::init<std::string, bool, bool, Tensors, std::optional<int64_t>,
                       std::vector<int64_t>>())
      .def("run", &Program::run)
      .def("step", &Program::step);
}

}  // namespace myops
