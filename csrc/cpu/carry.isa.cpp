#include "cpu/carry.h"

#include "math/simd/convert.h"

namespace myops::MYOPS_ISA {

void carry(double* totals, void* data, DType dtype, int64_t count, bool is_last) {
  using D = Vec<double>;
  const auto move = [=](auto* sums) MYOPS_LAMBDA {
    for (int64_t i = 0; i < count; i += kCount<D>) {
      const D total = load<D>(totals + i) + load_as<D>(sums + i);
      store(totals + i, total);
      store_as(sums + i, is_last ? total : D{});
    }
  };
  dtype == DType::Float ? move(static_cast<float*>(data)) : move(static_cast<double*>(data));
}

}  // namespace myops::MYOPS_ISA
