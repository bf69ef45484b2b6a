// Linear layers with packed weights. Those that share their input and their packing are one GEMM.
#include <algorithm>
#include <vector>

#include "cpu/gemm/drivers.h"
#include "cpu/gemm/gemm.h"

namespace myops::cpu {
namespace {

struct Layer {
  explicit Layer(const Linear& layer)
      : weight(layer.weight, layer.weight.n), epilogue(layer.out, layer.post_ops) {}

  WeightSource weight;
  Epilogue epilogue;
};

void multiply_alike(const Linears& job, const Gemm::Part* parts) {
  const Weight& weight = job.layers[0].weight;
  const StridedSource input(job.input, 1, job.rows, weight.k);
  Gemm gemm{&input, parts, job.rows, weight.k};
  gemm.part_count = job.count, gemm.is_gated = job.is_gated;
  multiply(gemm, config_for(weight, job.input.dtype), job.input.dtype);
}

}  // namespace

void multiply(const Linears& job) {
  const Weight& first = job.layers[0].weight;
  if (job.count == 1) {
    const Layer layer(job.layers[0]);
    const Gemm::Part part{&layer.weight, &layer.epilogue, first.n};
    return first.k == 0 ? layer.epilogue.apply_to_zeros(1, job.rows, first.n)
                        : multiply_alike(job, &part);
  }
  const Linear* const end = job.layers + job.count;
  const auto is_alike = [&](const Linear& layer) {
    const Weight& weight = layer.weight;
    return weight.format == first.format && weight.nr == first.nr && weight.kr == first.kr;
  };
  if (first.k == 0 || !std::all_of(job.layers, end, is_alike)) {
    for (const Linear* layer = job.layers; layer != end; ++layer)
      multiply(Linears{job.input, job.rows, layer, 1, false});
    return;
  }
  const std::vector<Layer> layers(job.layers, end);
  std::vector<Gemm::Part> parts(job.count);
  for (int i = 0; i < job.count; ++i)
    parts[i] = {&layers[i].weight, &layers[i].epilogue, job.layers[i].weight.n};
  multiply_alike(job, parts.data());
}

}  // namespace myops::cpu
