#include "cpu/ukernels/config.h"

#include <utility>

namespace myops::cpu {
namespace {

const GemmConfig* search(DType a, Operation operation, Format format, bool is_plain) {
  for (const ConfigList* list = kConfigTable; *list; ++list) {
    for (ConfigList row = *list; *row; ++row) {
      const GemmConfig& config = **row;
      if (this_cpu.uses(config.needs) && config.operation == operation && config.format == format &&
          (config.dtypes >> static_cast<int>(a) & 1) && (!is_plain || config.kr == 1))
        return &config;
    }
  }
  return nullptr;
}

// Weights push the table out of the caches, so each thread remembers its last answers.
const GemmConfig* find(DType a, Operation operation, Format format, bool is_plain) {
  constexpr int kAnswers = 13;
  thread_local std::pair<uint64_t, const GemmConfig*> answers[kAnswers];
  const uint32_t key = static_cast<int>(a) << 17 | static_cast<int>(operation) << 9 |
                       static_cast<int>(format) << 1 | is_plain;
  const uint64_t question = uint64_t{this_cpu.enabled} << 32 | 1u << 31 | key;
  auto& [asked, answer] = answers[key % kAnswers];
  if (asked != question) asked = question, answer = search(a, operation, format, is_plain);
  return answer;
}

}  // namespace

const GemmConfig* fastest_config(DType a, Operation operation, Format format) {
  return find(a, operation, format, /*is_plain=*/false);
}

const GemmConfig& plain_config(DType a, Operation operation) {
  return *find(a, operation, Format::Floats, /*is_plain=*/true);
}

const GemmConfig* int16_config(DType a) {
  return this_cpu.gains_from_int16() ? fastest_config(a, Operation::Product, Format::Int16)
                                     : nullptr;
}

const GemmConfig& config_for(const Weight& weight, DType a) {
  // No kernel reads a table.
  if (weight.nr == 1) return *fastest_config(a);
  const GemmConfig& fastest = *fastest_config(a, Operation::Product, weight.format);
  return fastest.reads(weight) || !plain_config(a).reads(weight) ? fastest : plain_config(a);
}

}  // namespace myops::cpu
