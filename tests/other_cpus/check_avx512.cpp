// Runs the AVX-512 kernels for floats, rows and attention on the software model, and every row of
// the config table.
#include <tuple>

#include "config_checks.h"
#include "cpu/pointwise/map.h"
#include "cpu/pointwise/roots.h"
#include "row_checks.h"

int main() {
  using namespace cpu;
  this_cpu.present = this_cpu.enabled =
      kSse2 | kAvx2 | kAvx512 | kAvxVnni | kAvx512Vnni | kAvx512Bf16;
  static_assert(avx512::kVectorBytes == 64);
  const auto apply = [](Function function, auto... inputs) {
    auto out = std::get<0>(std::tie(inputs...));
    using T = typename decltype(out)::value_type;
    const MapKernel kernel = function == Function::Sqrt ? avx512::roots_kernel<T>(false)
                                                        : avx512::find_kernel<T>(function);
    const size_t count = out.size(), padded = round_up(count, kernel.lanes);
    out.resize(padded), (inputs.resize(padded), ...);
    const void* from[] = {inputs.data()...};
    kernel.run(out.data(), from, 0, padded, kOneRow);
    out.resize(count);
    return out;
  };
  check_floats<float>(apply, 50000);
  check_floats<double>(apply, 50000);
  check_rows_and_attention();
  const int64_t dots_before = model::bfloat16_dots;
  check_attention<BFloat16>(70, 130, 16, /*is_causal=*/false, /*masked=*/false);
  expect(model::bfloat16_dots > dots_before, "attention's kernel for bfloat16");
  expect(check_configs(16) == 0, "a row was skipped");
  std::printf("avx512, modelled: %d checks passed\n", checks);
}
