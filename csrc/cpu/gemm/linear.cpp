// Linear layers with packed weights. Those that share their input and their packing are one GEMM.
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

bool are_packed_alike(const Weight& a, const Weight& b) {
  return a.format == b.format && a.nr == b.nr && a.kr == b.kr;
}

}  // namespace

void multiply(const Linears& job) {
  constexpr int kMostParts = 4;  // queries, keys, values and a gate
  for (const Linear *next = job.layers, *end = next + job.count; next != end;) {
    const Weight& weight = next->weight;
    const StridedSource input({job.input, 1, job.rows, weight.k});
    std::optional<Layer> layers[kMostParts];
    Gemm::Part parts[kMostParts];
    int count = 0;
    for (; count < kMostParts && next != end && are_packed_alike(next->weight, weight);
         ++count, ++next) {
      const Layer& layer = layers[count].emplace(*next);
      parts[count] = {&layer.weight, &layer.epilogue, next->weight.n};
      if (weight.k == 0) layer.epilogue.apply_to_zeros(1, job.rows, next->weight.n);
    }
    if (weight.k == 0) continue;
    Gemm gemm{&input, parts, job.rows, weight.k, 1, 1, count, job.is_gated && count == 2};
    const GemmConfig& config = config_for(weight, job.input.dtype);
    const QuantizedSource quantized(job.quantized_input, config, weight.k);
    if (job.quantized_input.data && job.quantized_input.format == weight.format)
      gemm.a = &quantized;
    std::optional<RowQuantizer> quantizer;
    if (job.quantized_result.data && next == end)
      gemm.quantizer = &quantizer.emplace(job.quantized_result, end[-1].out, end[-1].weight.n);
    multiply(gemm, config, job.input.dtype);
  }
}

}  // namespace myops::cpu
