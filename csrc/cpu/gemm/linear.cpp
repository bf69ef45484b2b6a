// Linear layers with packed weights. Those that share their input and their packing are one GEMM.
#include "core/grouping.h"
#include "cpu/gemm/drivers.h"
#include "cpu/gemm/gemm.h"

namespace myops::cpu {
namespace {

struct Layer {
  Layer(const Linears& job, const Linear& layer, const GemmConfig& config)
      : strided({job.input, 1, job.rows, layer.weight.k}),
        // A table's values are decoded with their balance.
        balance(config.pack_balanced_a ? layer.weight.balance : nullptr),
        prepared(job.input, job.gathered, balance),
        weight(layer.weight, layer.weight.n),
        epilogue(layer.out, layer.post_ops) {
    if (job.gathered || balance) input = &prepared;
    for (const QuantizedRows& rows : job.quantized_inputs) {
      if (rows.is_for(layer.weight)) input = &quantized.emplace(rows, config, layer.weight.k);
    }
  }

  StridedSource strided;
  const BFloat16* balance;
  InputSource prepared;
  std::optional<QuantizedSource> quantized;
  const Source* input = &strided;  // one of those three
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
    const GemmConfig& config = config_for(weight, job.input.dtype);
    std::optional<Layer> layers[kMostParts];
    Gemm::Part parts[kMostParts];
    int count = 0;
    for (; count < kMostParts && next != end && are_packed_alike(next->weight, weight);
         ++count, ++next) {
      const Layer& layer = layers[count].emplace(job, *next, config);
      const bool shares_input = layer.balance == layers[0]->balance;
      if (!shares_input && !layer.quantized && !suits_gemv(job.rows, weight.k, config)) break;
      parts[count] = {&layer.weight, &layer.epilogue, next->weight.n,
                      shares_input ? nullptr : layer.input};
      if (weight.k == 0) layer.epilogue.apply_to_zeros(1, job.rows, next->weight.n);
    }
    if (weight.k == 0) continue;
    Gemm gemm{layers[0]->input, parts, job.rows, weight.k, 1, 1, count, job.is_gated && count == 2};
    std::optional<RowQuantizer> quantizer;
    if (job.quantized_result.data && next == end) {
      gemm.quantizer = &quantizer.emplace(job.quantized_result, end[-1].out, end[-1].weight.n);
      gemm.least_width = quantizer->group();
    }
    multiply(gemm, config, job.input.dtype);
  }
}

void multiply_backward(const Matrices& out, const Matrices& gradient, int64_t rows,
                       const Weight& weight, Range features, bool may_use_int16) {
  const StridedSource a({gradient, 1, rows, weight.n});
  const TransposedWeightSource b(weight, features.first, gradient.dtype);
  const Epilogue epilogue(out, {});
  const Gemm::Part part{&b, &epilogue, features.count};
  Gemm gemm{&a, &part, rows, weight.n};
  gemm.least_width = kBlockFeatures;
  // A row must not depend on its batch, so their number has no say.
  const GemmConfig* const config =
      may_use_int16 ? int16_config(INT32_MAX, weight.k, weight.n, gradient.dtype) : nullptr;
  multiply(gemm, config ? *config : unpadded_config(gradient.dtype, weight.n), gradient.dtype);
}

}  // namespace myops::cpu
