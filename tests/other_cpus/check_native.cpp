// Runs the rows of the config table that this processor has the instructions for.
#include "config_checks.h"

int main(int, char** arguments) {
  using namespace cpu;
  this_cpu.present = this_cpu.enabled = kSse2 | kAvx2;
  for (const auto& [name, feature] : {std::pair("avx512_f", kAvx512),
                                      {"avx512_bf16", kAvx512Bf16},
                                      {"avx512_vnni", kAvx512Vnni},
                                      {"avx_vnni", kAvxVnni}}) {
    for (char** given = arguments; *given; ++given)
      this_cpu.enabled |= std::strcmp(*given, name) ? 0 : feature;
  }
  check_configs(32);
  std::printf("native: %d checks passed\n", checks);
}
