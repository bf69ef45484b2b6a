// A graph that AOTInductor has compiled, with the weights that it takes before the call's inputs.
#include <torch/csrc/inductor/aoti_runner/model_container_runner_cpu.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include <thread>

namespace myops {
namespace {

class Program : public torch::CustomClassHolder {
 public:
  // An instance holds no weights and no buffers, so every core can have one.
  Program(const std::string& library, std::vector<at::Tensor> weights)
      : runner_(library, std::max(std::thread::hardware_concurrency(), 1u)),
        weights_(std::move(weights)) {}

  std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs) {
    std::vector<at::Tensor> all;
    all.reserve(weights_.size() + inputs.size());
    all.assign(weights_.begin(), weights_.end());
    for (const at::Tensor& input : inputs)
      all.push_back(input.resolve_conj().resolve_neg().contiguous());
    const c10::AutoGradMode without_gradients(false);
    return runner_.boxed_run(std::move(all));
  }

 private:
  torch::inductor::AOTIModelContainerRunnerCpu runner_;
  const std::vector<at::Tensor> weights_;
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.class_<Program>("Program")
      .def(torch::init<std::string, std::vector<at::Tensor>>())
      .def("run", &Program::run);
}

}  // namespace myops
