// Runs the AVX-512 kernels for floats, rows and attention on the software model.
#include <tuple>

#include "cpu/pointwise/map.h"
#include "cpu/pointwise/roots.h"
#include "quantized_checks.h"
#include "row_checks.h"

int main() {
  static_assert(avx512::kVectorBytes == 64);
  const auto apply = [](Function function, auto... inputs) {
    auto out = std::get<0>(std::tie(inputs...));
    using T = typename decltype(out)::value_type;
    const MapKernel kernel = function == Function::Sqrt ? avx512::roots_kernel<T>(false)
                                                        : avx512::find_kernel<T>(function);
    const size_t count = out.size(), padded = round_up(count, kernel.lanes);
    out.resize(padded), (inputs.resize(padded), ...);
    const void* from[] = {inputs.data()...};
    kernel.run(out.data(), from, 0, padded);
    out.resize(count);
    return out;
  };
  check_floats<float>(apply, 50000);
  check_floats<double>(apply, 50000);
  check_rows_and_attention();
  for (auto kernels :
       {avx512::quantized_kernels, avx512_vnni::quantized_kernels, avx2_vnni::quantized_kernels})
    check_quantized_kernels("modelled", kernels, avx512::quantize_rows, avx512::quantize_panel);
  std::printf("avx512, modelled: %d checks passed\n", checks);
}
